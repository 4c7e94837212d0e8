//! What differs between two versions of a spec, in words.

use std::collections::BTreeMap;

use throng_schema::{Operation, Spec};

pub fn changes(before: &Spec, after: &Spec) -> Vec<String> {
    let mut old: BTreeMap<_, _> =
        before.operations.iter().map(|operation| (&operation.id, operation)).collect();
    let mut lines = Vec::new();
    for operation in &after.operations {
        let id = &operation.id;
        let Some(mut was) = old.remove(id).map(|earlier| facts(before, earlier)) else {
            lines.push(format!("+ {id}"));
            continue;
        };
        for (name, is) in facts(after, operation) {
            lines.extend(match was.remove(&name) {
                None => Some(format!("~ {id}: {name} was added ({is})")),
                Some(was) => (was != is).then(|| format!("~ {id}: {name} was {was}, and is {is}")),
            });
        }
        lines.extend(was.keys().map(|name| format!("~ {id}: {name} was removed")));
    }
    lines.extend(old.keys().map(|id| format!("- {id}")));
    lines
}

fn facts(spec: &Spec, operation: &Operation) -> BTreeMap<String, String> {
    let mut facts = spec.fields(operation);
    facts.extend(
        operation
            .outcomes()
            .into_iter()
            .map(|outcome| (format!("outcome {outcome}"), "declared".to_owned())),
    );
    facts.insert("the address".into(), format!("`{}`", operation.prefix));
    facts.extend(
        operation.soap().map(|soap| ("the action".to_owned(), format!("`{}`", soap.action))),
    );
    facts
}

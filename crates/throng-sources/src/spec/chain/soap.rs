//! SOAP has no paths, so `placeOrder` is taken to give the `orderId` of `getOrder`.

use std::collections::HashMap;

use throng_message::field::{quoted, xpath_literal};
use throng_schema::{Fill, Name, Node, Operation, Spec, words};

use super::{Binding, Chains, Effect, Need, identified, singular};
use crate::spec::slug;

const CREATING: [&str; 14] = [
    "create", "add", "place", "new", "register", "submit", "open", "insert", "make", "book",
    "start", "begin", "login", "logon",
];
const CHANGING: [&str; 9] =
    ["update", "set", "change", "modify", "edit", "rename", "reset", "move", "put"];
const ERASING: [&str; 5] = ["delete", "remove", "purge", "drop", "destroy"];
const DELETING: [&str; 9] =
    ["delete", "remove", "cancel", "close", "purge", "drop", "destroy", "clear", "logout"];

/// An operation that makes something, and the fields of its reply.
struct Maker {
    index: usize,
    noun: String,
    fields: Vec<(String, bool)>,
}

pub fn link(spec: &Spec, requests: &[(Node, Vec<Name>)], chains: &mut Chains) {
    let mut makers = HashMap::<&str, Vec<Maker>>::new();
    for (index, operation) in spec.operations.iter().enumerate() {
        let (effect, noun) = meaning(operation);
        chains.of[index].effect = effect;
        if effect == Effect::Creates {
            let leaves = leaves(&spec.sample_reply(operation, Fill::Typical.into()));
            let fields = leaves
                .into_iter()
                .filter_map(|(mut way, is_number)| Some((way.pop()?, is_number)))
                .collect();
            makers.entry(&operation.group).or_default().push(Maker { index, noun, fields });
        }
    }
    for (index, operation) in spec.operations.iter().enumerate() {
        let Some(makers) = makers.get(operation.group.as_str()) else { continue };
        let own_noun = meaning(operation).1;
        for (field, is_number) in leaves(&requests[index].0) {
            let name = &field[field.len() - 1];
            let Some(noun) = identified(name) else { continue };
            let noun = if noun.is_empty() { own_noun.clone() } else { noun };
            let gives = |maker: &'_ Maker| {
                Some((maker.index, maker.field_for(name, &noun, is_number)?.to_owned()))
            };
            let Some((supplier, given)) = makers.iter().find_map(gives) else { continue };
            let is_encoded = spec.operations[supplier].soap().is_some_and(|soap| soap.is_encoded());
            let binding =
                Binding { field, key: slug(&given, "_"), query: query(&given, is_encoded) };
            let is_added = chains.add(index, Need { supplier, bindings: vec![binding] }, &noun);
            let chain = &mut chains.of[index];
            if is_added
                && chain.effect >= Effect::Changes
                && (chain.target.is_none() || noun == own_noun)
            {
                chain.target = Some(chain.needs.len() - 1);
            }
        }
    }
    for (chain, operation) in chains.of.iter_mut().zip(&spec.operations) {
        let erases = words(&operation.name).iter().any(|word| ERASING.contains(&word.as_str()));
        chain.is_destructive = erases && chain.effect == Effect::Deletes && chain.target.is_none();
    }
}

/// What the verb in its name says, and the rest of the name.
fn meaning(operation: &Operation) -> (Effect, String) {
    let mut words = words(&operation.name);
    let verbs = [
        (Effect::Deletes, &DELETING[..]),
        (Effect::Creates, &CREATING),
        (Effect::Changes, &CHANGING),
        (Effect::Reads, &["get", "find", "read", "fetch"]),
    ];
    let effect_of = |word: &String| {
        verbs.iter().find(|(_, verbs)| verbs.contains(&word.as_str())).map(|(effect, _)| *effect)
    };
    let found = words.iter().enumerate().find_map(|(at, word)| Some((at, effect_of(word)?)));
    found.iter().for_each(|(at, _)| drop(words.remove(*at)));
    words.retain(|word| word != "by" && word != "id");
    (found.map_or(Effect::Reads, |(_, effect)| effect), singular(&words.join("_")))
}

/// The way to each value in an envelope, and whether it is a number.
fn leaves(envelope: &Node) -> Vec<(Vec<String>, bool)> {
    let mut found = Vec::new();
    envelope.visit(&mut |trail, _| {
        let node = trail[trail.len() - 1];
        if let Some(leaf) =
            node.leaf().filter(|leaf| !node.is_attribute && leaf.scalar.choices.is_empty())
        {
            found.push((
                trail.iter().map(|node| node.name.local.to_string()).collect(),
                leaf.scalar.kind.is_number(),
            ));
        }
    });
    found
}

impl Maker {
    fn field_for(&self, name: &str, noun: &str, is_number: bool) -> Option<&str> {
        let is_its_own = self.noun == noun
            || self.noun.is_empty() && ["session", "auth", "access"].contains(&noun);
        let fields = is_its_own.then_some(&self.fields)?;
        let mut fit =
            fields.iter().filter(|field| field.1 == is_number).map(|field| field.0.as_str());
        let named = |wanted: &str| fit.clone().find(|field| field.eq_ignore_ascii_case(wanted));
        named(name)
            .or_else(|| named("id"))
            .or_else(|| fit.next().filter(|_| self.fields.len() == 1))
    }
}

fn query(name: &str, is_encoded: bool) -> String {
    let element = format!("//*[local-name()={}]", xpath_literal(name));
    // SOAP encoding may put the value in another element, and point at that.
    let either = format!("{element}[not(@href)] | //*[@id=substring({element}/@href, 2)]");
    format!("xpath {}", quoted(&format!("string({})", if is_encoded { either } else { element })))
}

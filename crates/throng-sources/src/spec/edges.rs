//! Cases with one value at the edge of its rules, or just past it.

use std::collections::BTreeMap;

use throng_schema::{Fill, Node};

use super::author::{Author, Call};
use crate::writer::Scenario;

/// For one operation. The seed picks them where there are more.
const MOST_CASES: usize = 24;

struct Variation {
    title: String,
    route: Vec<usize>,
    /// `None` leaves the field out.
    text: Option<String>,
    is_valid: bool,
}

pub fn write(
    author: &mut Author,
    index: usize,
    files: &mut BTreeMap<String, Scenario>,
    name: &str,
) {
    let mut call = author.main_call(index, Some(Fill::Full));
    call.tag = Some("boundaries");
    let mut all = variations(&call, author.options.seed);
    all.sort_by(|one, other| one.title.cmp(&other.title));
    all.dedup_by(|one, other| one.title == other.title);
    let mut random = fastrand::Rng::with_seed(author.options.seed);
    while all.len() > MOST_CASES {
        all.remove(random.usize(..all.len()));
    }
    for Variation { title, route, text, is_valid } in all {
        let mut varied = call.clone();
        match text {
            Some(text) => varied
                .tree
                .at_mut(&route)
                .and_then(Node::leaf_mut)
                .into_iter()
                .for_each(|leaf| leaf.text.clone_from(&text)),
            None => drop(varied.tree.remove(&route)),
        }
        let title = format!("{}: {title}", author.spec.operations[index].id);
        author.case(super::file(files, name.to_owned()), &title, &varied, |step| {
            step.directives.extend((!is_valid).then(|| "probe value".to_owned()));
        });
    }
}

fn variations(call: &Call, seed: u64) -> Vec<Variation> {
    let mut found = Vec::new();
    call.tree.visit(&mut |trail, route| {
        let node = trail[trail.len() - 1];
        let Some(leaf) = node.leaf().filter(|leaf| leaf.variable.is_none()) else { return };
        // An empty segment would name another resource.
        let in_path = &*trail[0].name.local == "path";
        let path = Node::path(trail);
        let mut add = |label: &str, text, is_valid| {
            let title = format!("{} {label}", path.trim_start_matches("Body."));
            found.push(Variation { title, route: route.to_vec(), text, is_valid });
        };
        let edges = leaf.scalar.edges(&node.name.local, seed).into_iter();
        edges
            .filter(|edge| !(in_path && edge.text.is_empty()))
            .for_each(|edge| add(edge.label, Some(edge.text), edge.is_valid));
        if node.required && !in_path && !node.repeats {
            add("left out", None, false);
        }
    });
    found
}

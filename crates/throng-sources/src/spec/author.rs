//! Writes a case: what must exist first, the call itself, and the cleaning up.

use std::collections::{BTreeMap, BTreeSet};

use throng_message::field::quoted;
use throng_schema::{Fill, Leaf, Name, Node, Spec, Wishes, words};

use super::chain::{Chains, Effect, LIKE_UNIQUE, UNIQUE};
use super::{DESTRUCTIVE, Options, request, wishes};
use crate::writer::{Scenario, Step};

/// Starts the variables of what a case makes for itself.
const OWN: &str = "new_";
const LONGEST_SUMMARY: usize = 110;

pub struct Author<'a> {
    pub spec: &'a Spec,
    pub options: &'a Options,
    pub chains: &'a Chains,
    pub requests: &'a [(Node, Vec<Name>)],
    /// The operations whose shared set-up some case includes.
    included: BTreeSet<usize>,
}

/// A request whose ids and names are variables.
#[derive(Clone)]
pub struct Call {
    pub index: usize,
    pub tree: Node,
    /// What a case that is not an operation's plain one is tagged with, which is also its folder.
    pub tag: Option<&'static str>,
    /// Each variable that another operation gives, with the sample that it replaced.
    taken: Vec<(String, String)>,
    settings: Vec<String>,
}

/// Whether a server is likely to refuse a second thing with the same value in this field.
pub fn is_unique_field(name: &str) -> bool {
    let words = words(name);
    let is_personal =
        matches!(words.first().map(String::as_str), Some("first" | "last" | "full" | "display"));
    !is_personal
        && words.last().is_some_and(|last| {
            ["name", "username", "login", "slug", "title", "email"].contains(&last.as_str())
        })
}

fn leaf_at<'n>(tree: &'n mut Node, way: &[impl AsRef<str>]) -> Option<&'n mut Leaf> {
    way.iter().try_fold(tree, |node, name| node.child_mut(name.as_ref()))?.leaf_mut()
}

impl<'a> Author<'a> {
    pub fn new(
        spec: &'a Spec,
        options: &'a Options,
        chains: &'a Chains,
        requests: &'a [(Node, Vec<Name>)],
    ) -> Self {
        Self { spec, options, chains, requests, included: BTreeSet::new() }
    }

    /// `fill` is for more than the typical fields.
    pub fn main_call(&self, index: usize, fill: Option<Fill>) -> Call {
        let chain = &self.chains.of[index];
        self.call(index, fill, chain.target.map(|target| (chain.needs[target].supplier, OWN)))
    }

    /// `own` is a supplier whose variables have a prefix.
    fn call(&self, index: usize, fill: Option<Fill>, own: Option<(usize, &str)>) -> Call {
        let chain = &self.chains.of[index];
        let operation = &self.spec.operations[index];
        let bindings = || {
            chain
                .needs
                .iter()
                .flat_map(|need| need.bindings.iter().map(move |binding| (need.supplier, binding)))
        };
        let bound = bindings()
            .filter(|(_, binding)| binding.field[0] == "body")
            .map(|(_, binding)| &binding.field[1]);
        // A thing that others find by its name has to be given one.
        let names =
            self.chains.supplies.get(&index).into_iter().flat_map(|supply| supply.captures.keys());
        let also: Vec<_> = bound.chain(names.filter(|key| is_unique_field(key))).cloned().collect();
        let tree = match fill {
            None if also.is_empty() => self.requests[index].0.clone(),
            _ => {
                self.spec
                    .sample_request(
                        operation,
                        Wishes {
                            fill: fill.unwrap_or_default(),
                            also: &also,
                            ..wishes(self.options)
                        },
                    )
                    .0
            }
        };
        let mut call = Call { index, tree, tag: None, taken: Vec::new(), settings: Vec::new() };
        for (supplier, binding) in bindings() {
            let prefix = own.filter(|(own, _)| *own == supplier).map(|(_, prefix)| prefix);
            let variable = format!(
                "{}{}_{}",
                prefix.unwrap_or_default(),
                self.chains.supplies[&supplier].name,
                binding.key
            );
            if let Some(leaf) = leaf_at(&mut call.tree, &binding.field) {
                let sample = if leaf.scalar.kind.is_number() && leaf.text.parse::<u32>().is_ok() {
                    leaf.text.clone()
                } else {
                    quoted(&leaf.text)
                };
                leaf.variable = Some(variable.clone());
                call.taken.push((variable.clone(), sample));
            }
            // An update keeps the name, by which the thing is deleted afterwards.
            if let Some(leaf) = leaf_at(&mut call.tree, &["body", &binding.key])
                .filter(|_| prefix.is_some() && operation.method != "POST")
            {
                leaf.variable = Some(variable);
            }
        }
        if operation.method == "POST" || chain.chosen.is_some() {
            call.make_names_unique(chain.chosen.as_deref());
        }
        call
    }

    pub fn step(&self, call: &Call) -> Step {
        let mut step = request::step(&self.spec.operations[call.index], &call.tree, self.options);
        step.directives.splice(..0, call.settings.iter().cloned());
        step
    }

    pub fn case(
        &mut self,
        out: &mut Scenario,
        title: &str,
        call: &Call,
        adjust: impl FnOnce(&mut Step),
    ) {
        let chains = self.chains;
        let operation = &self.spec.operations[call.index];
        let chain = &chains.of[call.index];
        self.heading(out, title, call);
        let target = chain.target.map(|target| chain.needs[target].supplier);
        let before =
            chain.needs.iter().chain(target.iter().flat_map(|target| &chains.of[*target].needs));
        let shared: BTreeSet<_> =
            before.map(|need| need.supplier).filter(|supplier| Some(*supplier) != target).collect();
        for supplier in shared {
            let up = if call.tag.is_some() { "../" } else { "" };
            out.directive(&format!("include {up}setup/{}.hurl", chains.supplies[&supplier].name));
            self.included.insert(supplier);
        }
        if let Some(target) = target {
            out.step(&self.supplying(target, OWN));
        }
        if let Some(preparation) = chain.preparation {
            out.step(&self.aside(
                "before",
                &self.call(preparation, None, target.map(|target| (target, OWN))),
            ));
        }
        // A sample id may be somebody else's, so only a request that changes nothing makes do with one.
        let is_harmless = chain.effect == Effect::Reads
            || operation.soap().is_some() && chain.effect == Effect::Creates;
        for (variable, sample) in &call.taken {
            out.directive(&if is_harmless {
                format!("without {variable} use {sample}")
            } else {
                format!("without {variable} skip")
            });
        }
        let mut step = Step { name: Some(title.to_owned()), ..self.step(call) };
        let is_cleaned_up = chain.effect == Effect::Creates
            && chains.supplies.get(&call.index).is_some_and(|supply| supply.remover.is_some());
        if is_cleaned_up {
            step.directives.push("optional captures".into());
            step.captures = self.captures(call.index, OWN);
        }
        adjust(&mut step);
        out.step(&step);
        let is_left = |target: &usize| {
            chains.supplies[target].remover != Some(call.index) || call.tag.is_some()
        };
        if let Some(made) = is_cleaned_up.then_some(call.index).or(target.filter(is_left)) {
            self.clean_up(out, "teardown", made, OWN);
        }
    }

    fn heading(&self, out: &mut Scenario, title: &str, call: &Call) {
        out.directive(&format!("case {title}"));
        match call.tag {
            Some(tag) => out.directive(&format!("tags {tag}")),
            None => {
                let summary = self.spec.operations[call.index]
                    .summary
                    .trim()
                    .lines()
                    .next()
                    .unwrap_or_default();
                out.comment(&summary[..summary.floor_char_boundary(LONGEST_SUMMARY)]);
            }
        }
        if self.chains.of[call.index].is_destructive && !self.options.destructive {
            out.directive(&format!("needs tag {DESTRUCTIVE}"));
            // A load takes no notice of `needs`.
            out.directive("weight 0");
        }
        if let Some(name) = self.requests[call.index].1.first()
            && let Some(reason) = self.spec.documents.missing().first()
        {
            out.directive(&format!("skip {} is not declared, since {reason}", name.local));
        }
    }

    /// A step that serves the case without being judged, since its operation has a case of its own.
    fn aside(&self, when: &str, call: &Call) -> Step {
        let mut step = Step {
            name: Some(format!("{when}: {}", self.spec.operations[call.index].id)),
            ..self.step(call)
        };
        step.directives.push("optional".into());
        step
    }

    fn captures(&self, supplier: usize, prefix: &str) -> Vec<(String, String)> {
        let supply = &self.chains.supplies[&supplier];
        supply
            .captures
            .iter()
            .map(|(key, query)| (format!("{prefix}{}_{key}", supply.name), query.clone()))
            .collect()
    }

    fn supplying(&self, supplier: usize, prefix: &str) -> Step {
        Step {
            captures: self.captures(supplier, prefix),
            ..self.aside("before", &self.call(supplier, None, None))
        }
    }

    fn clean_up(&self, out: &mut Scenario, block: &str, supplier: usize, prefix: &str) {
        let Some(remover) = self.chains.supplies[&supplier].remover else { return };
        out.directive(block);
        out.step(&self.aside("after", &self.call(remover, None, Some((supplier, prefix)))));
        out.directive("end");
        out.gap();
    }

    /// A file for each thing that cases share.
    pub fn setups(&self) -> BTreeMap<String, String> {
        let mut pending = Vec::from_iter(self.included.iter().copied());
        let mut files = BTreeMap::new();
        while let Some(supplier) = pending.pop() {
            let name = format!("setup/{}.hurl", self.chains.supplies[&supplier].name);
            if files.contains_key(&name) {
                continue;
            }
            let mut out = Scenario::default();
            for earlier in self.chains.of[supplier]
                .needs
                .iter()
                .map(|need| need.supplier)
                .collect::<BTreeSet<_>>()
            {
                out.directive(&format!("include {}.hurl", self.chains.supplies[&earlier].name));
                pending.push(earlier);
            }
            out.directive("setup per run");
            out.step(&self.supplying(supplier, ""));
            out.directive("end");
            out.gap();
            self.clean_up(&mut out, "teardown per run", supplier, "");
            files.insert(name, out.finish());
        }
        files
    }
}

impl Call {
    fn make_names_unique(&mut self, chosen: Option<&str>) {
        let email = format!("{UNIQUE}_email");
        let forms =
            [(UNIQUE, LIKE_UNIQUE), (email.as_str(), &format!("{LIKE_UNIQUE}@example.test"))];
        let mut used = BTreeSet::new();
        for field in self.tree.child_mut("body").and_then(Node::children_mut).into_iter().flatten()
        {
            let is_wanted = is_unique_field(&field.name.local);
            let form = usize::from(field.name.local.to_lowercase().ends_with("email"));
            if let Some(leaf) = field.leaf_mut().filter(|leaf| {
                is_wanted && leaf.variable.is_none() && leaf.scalar.accepts(forms[form].1)
            }) {
                leaf.variable = Some(forms[form].0.to_owned());
                used.insert(form);
            }
        }
        if let Some(leaf) = chosen.and_then(|name| leaf_at(&mut self.tree, &["path", name])) {
            leaf.variable = Some(UNIQUE.to_owned());
            used.insert(0);
        }
        // Not from the seed, or two runs with one seed would take each other's things for their own.
        self.settings.extend(
            (!used.is_empty())
                .then(|| format!("set {UNIQUE} = substring(\"t{{{{newUuid}}}}\", 0, 9)")),
        );
        self.settings.extend(
            used.contains(&1).then(|| format!("set {email} = {UNIQUE} + \"@example.test\"")),
        );
    }
}

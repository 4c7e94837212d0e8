//! Which operation gives the ids that another needs, told from paths, names and the spec's links.

mod rest;
mod soap;

use std::collections::{BTreeMap, BTreeSet};

use throng_schema::{Language, Name, Node, Spec, words};

use super::slug;

/// The variable that holds a name which nothing else has.
pub const UNIQUE: &str = "unique";
/// A value of that shape, to see whether a field's rules allow it.
pub const LIKE_UNIQUE: &str = "t3f2b8c1e";

/// In the order in which cases are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Creates,
    #[default]
    Reads,
    Changes,
    Deletes,
}

#[derive(Debug, Default)]
pub struct Chain {
    pub effect: Effect,
    pub needs: Vec<Need>,
    /// The need that it changes, which is therefore made for it alone.
    pub target: Option<usize>,
    /// The path parameter by which it names what it makes.
    pub chosen: Option<String>,
    /// An operation on the same path, which makes the relation that this one reads or deletes.
    pub preparation: Option<usize>,
    /// It changes something that the run did not create.
    pub is_destructive: bool,
}

/// One thing that a request refers to.
#[derive(Clone, Debug)]
pub struct Need {
    pub supplier: usize,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug)]
pub struct Binding {
    /// The names on the way to a field of the request.
    pub field: Vec<String>,
    /// What the supplier calls the value, and the query that captures it there.
    pub key: String,
    pub query: String,
}

/// What others take from an operation.
#[derive(Debug, Default)]
pub struct Supply {
    /// Unique in the spec.
    pub name: String,
    /// Queries by key.
    pub captures: BTreeMap<String, String>,
    /// The operation that deletes what this one made.
    pub remover: Option<usize>,
}

#[derive(Default)]
pub struct Chains {
    /// By the number of the operation.
    pub of: Vec<Chain>,
    pub supplies: BTreeMap<usize, Supply>,
    supply_names: BTreeSet<String>,
}

impl Chains {
    pub fn find(spec: &Spec, requests: &[(Node, Vec<Name>)]) -> Self {
        let mut chains =
            Self { of: requests.iter().map(|_| Chain::default()).collect(), ..Self::default() };
        match spec.language {
            Language::Wsdl => soap::link(spec, requests, &mut chains),
            Language::OpenApi => rest::link(spec, requests, &mut chains),
        }
        chains
    }

    /// Returns false, and adds nothing, if the need would lead round in a circle. `noun` names a new supply.
    fn add(&mut self, index: usize, need: Need, noun: &str) -> bool {
        if self.leads_to(need.supplier, index) {
            return false;
        }
        if !self.supplies.contains_key(&need.supplier) {
            let noun = slug(noun, "_");
            let mut names =
                (1..).map(|count| if count == 1 { noun.clone() } else { format!("{noun}{count}") });
            let name = names.find(|name| self.supply_names.insert(name.clone()));
            self.supplies.insert(
                need.supplier,
                Supply { name: name.unwrap_or_default(), ..Supply::default() },
            );
        }
        let captures =
            need.bindings.iter().map(|binding| (binding.key.clone(), binding.query.clone()));
        self.supplies.entry(need.supplier).or_default().captures.extend(captures);
        self.of[index].needs.push(need);
        true
    }

    fn leads_to(&self, from: usize, to: usize) -> bool {
        let mut pending = vec![from];
        let mut seen = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if seen.insert(index) {
                pending.extend(self.of[index].needs.iter().map(|need| need.supplier));
            }
        }
        seen.contains(&to)
    }
}

/// `pullRequests` and `pull_request` are both `pull_request`.
fn singular(name: &str) -> String {
    let name = words(name).join("_");
    let endings = [
        ("ies", "y"),
        ("sses", "ss"),
        ("ches", "ch"),
        ("xes", "x"),
        ("uses", "us"),
        ("ss", "ss"),
        ("us", "us"),
        ("s", ""),
    ];
    let shortened = endings
        .iter()
        .find_map(|(plural, one)| Some(format!("{}{one}", name.strip_suffix(plural)?)));
    shortened.unwrap_or(name)
}

/// What a field such as `orderId` is the id of.
fn identified(field: &str) -> Option<String> {
    let words = words(field);
    let (last, noun) = words.split_last()?;
    ["id", "sid", "uuid", "guid", "number", "no", "key", "token"]
        .contains(&last.as_str())
        .then(|| noun.join("_"))
}

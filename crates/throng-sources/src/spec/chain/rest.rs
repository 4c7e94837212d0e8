//! Paths say what belongs to what: `POST /pets` makes the `{id}` of `/pets/{id}`.

use foldhash::HashMap;
use throng_message::field::quoted;
use throng_schema::openapi::Segment;
use throng_schema::{Content, Fill, Name, Node, Spec, words};

use super::{Binding, Chains, Effect, LIKE_UNIQUE, Need, UNIQUE, identified, singular};
use crate::spec::slug;

/// Fields that name a thing, the likeliest first.
const NAMING: [&str; 8] = ["name", "login", "username", "slug", "key", "sid", "uuid", "id"];
const PEOPLE: [&str; 6] = ["collaborator", "member", "assignee", "follower", "author", "owner"];
const NUMBERING: [&str; 3] = ["number", "index", "id"];

struct Linker<'a> {
    spec: &'a Spec,
    requests: &'a [(Node, Vec<Name>)],
    paths: Vec<&'a [Segment]>,
    /// Of GET and POST.
    replies: Vec<Option<Node>>,
    /// What the paths are about.
    nouns: Vec<String>,
    /// The first operation with a method and a path, whatever its parameters are called.
    addresses: HashMap<(&'a str, Vec<Option<&'a str>>), usize>,
    /// The POSTs to a collection, by its noun.
    makers: HashMap<String, Vec<usize>>,
    /// The POSTs that link to an operation, by its name.
    linkers: HashMap<&'a str, Vec<usize>>,
    /// The GETs that give a list.
    lists: Vec<usize>,
}

/// Parameters that stand together in a path, and name one thing.
struct Slot<'a> {
    index: usize,
    /// The path before them, and the path with them.
    before: &'a [Segment],
    through: &'a [Segment],
    names: Vec<&'a str>,
}

pub fn link(spec: &Spec, requests: &[(Node, Vec<Name>)], chains: &mut Chains) {
    let paths = spec.operations.iter().map(|operation| {
        let segments = operation.route().map_or(&[][..], |route| &route.segments);
        if segments.last().is_some_and(|last| last.0.is_empty()) {
            &segments[..segments.len() - 1]
        } else {
            segments
        }
    });
    let replies = spec.operations.iter().map(|operation| {
        let gives = matches!(operation.method.as_str(), "GET" | "POST");
        gives
            .then(|| spec.sample_reply(operation, Fill::Census.into()).child("body").cloned())
            .flatten()
    });
    let linker = Linker::new(spec, requests, paths.collect(), replies.collect());
    (0..requests.len()).for_each(|index| linker.link_path(index, chains));
    (0..requests.len()).for_each(|index| linker.link_fields(index, chains));
    (0..requests.len()).for_each(|index| linker.note_remover(index, chains));
}

fn is_alike(one: &Segment, other: &Segment) -> bool {
    one.fixed() == other.fixed()
}

fn is_same(one: &[Segment], other: &[Segment]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_alike(one, other))
}

fn noun(path: &[Segment]) -> String {
    let mut nouns = path
        .iter()
        .rev()
        .filter_map(Segment::fixed)
        .filter(|word| !["new", "create", "add"].contains(word));
    singular(nouns.next().unwrap_or_default())
}

impl<'a> Linker<'a> {
    fn new(
        spec: &'a Spec,
        requests: &'a [(Node, Vec<Name>)],
        paths: Vec<&'a [Segment]>,
        replies: Vec<Option<Node>>,
    ) -> Self {
        let nouns = paths.iter().map(|path| noun(path)).collect();
        let (addresses, makers, linkers, lists) = Default::default();
        let mut linker =
            Self { spec, requests, paths, replies, nouns, addresses, makers, linkers, lists };
        for (index, operation) in spec.operations.iter().enumerate() {
            let method = operation.method.as_str();
            let path = linker.paths[index];
            linker
                .addresses
                .entry((method, path.iter().map(Segment::fixed).collect()))
                .or_insert(index);
            if method == "GET" && linker.replies[index].as_ref().and_then(items).is_some() {
                linker.lists.push(index);
            } else if method == "POST" {
                if path.last().is_some_and(|last| last.fixed().is_some()) {
                    linker.makers.entry(linker.nouns[index].clone()).or_default().push(index);
                }
                for link in operation
                    .route()
                    .and_then(|route| route.success())
                    .iter()
                    .flat_map(|reply| &reply.links)
                {
                    linker.linkers.entry(&link.operation).or_default().push(index);
                }
            }
        }
        linker
    }
    fn method(&self, index: usize) -> &str {
        &self.spec.operations[index].method
    }

    fn at(&self, method: &str, path: &[Segment]) -> Option<usize> {
        self.addresses.get(&(method, path.iter().map(Segment::fixed).collect())).copied()
    }

    fn slots(&self, index: usize) -> Vec<Slot<'_>> {
        let path = self.paths[index];
        let mut end = 0;
        let mut slots = Vec::new();
        for run in path.chunk_by(|one, next| one.fixed().is_some() == next.fixed().is_some()) {
            let before = &path[..end];
            let names = run.iter().flat_map(Segment::parameters).collect::<Vec<_>>();
            end += run.len();
            slots.extend((!names.is_empty()).then(|| Slot {
                index,
                before,
                through: &path[..end],
                names,
            }));
        }
        slots
    }

    fn link_path(&self, index: usize, chains: &mut Chains) {
        let method = self.method(index);
        let path = self.paths[index];
        let slots = self.slots(index);
        let last = path.last().and_then(Segment::fixed).map(|word| words(word).join("_"));
        let effect = match method {
            // A POST to a verb below a thing, such as `/orders/{id}/cancel`, changes that thing.
            "POST" if !slots.is_empty() && last.is_none_or(|word| word == noun(path)) => {
                Effect::Changes
            }
            "POST" => Effect::Creates,
            "PUT" | "PATCH" => Effect::Changes,
            "DELETE" => Effect::Deletes,
            _ => Effect::Reads,
        };
        let mut is_own = !slots.is_empty();
        let mut is_found = false;
        let mut target = None;
        let mut is_borrowed = false;
        for slot in &slots {
            let need = self.made(slot).or_else(|| self.chosen(slot)).or_else(|| self.listed(slot));
            target = None;
            match need {
                Some(need)
                    if need.supplier == index
                        && need.bindings[0].key == "name"
                        && slot.through.len() == path.len() =>
                {
                    chains.of[index].chosen = Some(slot.names[0].to_owned());
                }
                Some(need) => {
                    let from = self.paths[need.supplier];
                    let is_made = self.method(need.supplier) != "GET";
                    let is_added = chains.add(index, need, &noun(from));
                    is_own &= is_added && is_made;
                    is_found |= !is_made;
                    is_borrowed = slot.through.len() < path.len()
                        || !is_same(&from[..from.len().min(slot.before.len())], slot.before);
                    target = (is_added && is_made).then(|| chains.of[index].needs.len() - 1);
                }
                None => is_own = false,
            }
        }
        let chain = &mut chains.of[index];
        chain.effect = if chain.chosen.is_some() { Effect::Creates } else { effect };
        chain.target = target.filter(|_| chain.effect >= Effect::Changes);
        chain.is_destructive =
            if method == "POST" { is_found } else { effect >= Effect::Changes && !is_own };
        chain.preparation = self
            .at("PUT", path)
            .filter(|_| is_own && is_borrowed && matches!(method, "GET" | "DELETE"));
    }

    /// Fields such as `petId`, and the `id` in the body of `PUT /pets`.
    fn link_fields(&self, index: usize, chains: &mut Chains) {
        let path = self.paths[index];
        for place in ["query", "body"] {
            for field in self.requests[index].0.child(place).map_or(&[][..], Node::children) {
                let name = &*field.name.local;
                let Some(thing) = identified(name).filter(|thing| !thing.is_empty()) else {
                    continue;
                };
                let bind = |supplier| {
                    Some(Need {
                        supplier,
                        bindings: vec![self.bind(supplier, index, place, name, &thing)?],
                    })
                };
                if let Some(need) = self.makers(&thing, path).into_iter().find_map(bind) {
                    chains.add(index, need, &thing);
                }
            }
        }
        let is_update =
            matches!(self.method(index), "PUT" | "PATCH") && self.slots(index).is_empty();
        let Some(supplier) = self.at("POST", path).filter(|_| is_update) else { return };
        let whole = self.spec.sample_request(&self.spec.operations[index], Fill::Census.into()).0;
        let id = whole.child("body").and_then(|body| body.child("id"));
        let found = id.and_then(|id| self.find(supplier, id, &noun(path)));
        let Some((key, query)) = found else { return };
        let need = Need {
            supplier,
            bindings: vec![Binding { field: vec!["body".into(), "id".into()], key, query }],
        };
        if chains.add(index, need, &noun(path)) {
            let chain = &mut chains.of[index];
            (chain.target, chain.is_destructive) = (Some(chain.needs.len() - 1), false);
        }
    }

    fn note_remover(&self, index: usize, chains: &mut Chains) {
        let chain = &chains.of[index];
        let path = self.paths[index];
        let is_removal = chain.effect == Effect::Deletes
            && !chain.is_destructive
            && path.last().is_some_and(|last| last.fixed().is_none());
        let Some(supplier) =
            chain.target.filter(|_| is_removal).map(|target| chain.needs[target].supplier)
        else {
            return;
        };
        let has_all = chain.needs.iter().all(|need| chains.leads_to(supplier, need.supplier));
        if let Some(supply) = chains
            .supplies
            .get_mut(&supplier)
            .filter(|_| has_all && self.nouns[index] == self.nouns[supplier])
        {
            supply.remover = supply
                .remover
                .filter(|known| self.paths[*known].len() <= path.len())
                .or(Some(index));
        }
    }

    /// The POSTs that make such a thing. Those that need the least beyond what `near` names come first.
    fn makers(&self, thing: &str, near: &[Segment]) -> Vec<usize> {
        let mut found = self.makers.get(thing).cloned().unwrap_or_default();
        found.sort_by_key(|other| distance(self.paths[*other], near));
        found
    }

    fn made(&self, slot: &Slot) -> Option<Need> {
        let last = *slot.names.last()?;
        let by_name = identified(last).unwrap_or_else(|| singular(last));
        let by_name =
            by_name.strip_suffix("name").map_or(&*by_name, |thing| thing.trim_end_matches('_'));
        let by_name = if PEOPLE.contains(&by_name) { "user" } else { by_name };
        let outer = noun(&slot.before[..slot.before.len().saturating_sub(1)]);
        // `POST /wiki/new` makes what `/wiki/page/{name}` shows.
        let is_near = |other: &usize| {
            slot.before.len() > 1
                && self.paths[*other].len() == slot.before.len()
                && distance(self.paths[*other], slot.before).0 == 0
                && self.paths[*other]
                    .last()
                    .and_then(Segment::fixed)
                    .is_some_and(|word| singular(word) != outer)
        };
        let mut candidates = (self.at("POST", slot.before).into_iter())
            .chain(self.makers(&noun(slot.before), slot.before))
            .chain(self.makers(by_name, slot.before))
            .chain(self.makers(&outer, slot.before).into_iter().filter(is_near))
            .filter(|supplier| *supplier != slot.index);
        self.linked(slot).or_else(|| candidates.find_map(|supplier| self.supplied(supplier, slot)))
    }

    /// As the spec's own links say.
    fn linked(&self, slot: &Slot) -> Option<Need> {
        let name = &self.spec.operations[slot.index].name;
        self.linkers.get(name.as_str())?.iter().find_map(|&supplier| {
            let links = &self.spec.operations[supplier].route()?.success()?.links;
            let bind = |parameter: &&str| {
                let link = links
                    .iter()
                    .find(|link| link.operation == *name && link.parameter == *parameter)?;
                let (key, query) = capture(&link.pointer.split('/').skip(1).collect::<Vec<_>>());
                Some(Binding { field: vec!["path".into(), link.parameter.clone()], key, query })
            };
            Some(Need { supplier, bindings: slot.names.iter().map(bind).collect::<Option<_>>()? })
        })
    }

    /// The client names the thing, by sending it to its own address.
    fn chosen(&self, slot: &Slot) -> Option<Need> {
        let [name] = slot.names[..] else { return None };
        let rules = &self.requests[slot.index].0.child("path")?.child(name)?.leaf()?.scalar;
        let supplier = self.at("POST", slot.through).or_else(|| self.at("PUT", slot.through))?;
        let binding = Binding {
            field: vec!["path".into(), name.into()],
            key: "name".into(),
            query: format!("variable \"{UNIQUE}\""),
        };
        rules.accepts(LIKE_UNIQUE).then(|| Need { supplier, bindings: vec![binding] })
    }

    /// The first of those that exist already.
    fn listed(&self, slot: &Slot) -> Option<Need> {
        let is_reachable = |other: &usize| {
            *other != slot.index && distance(self.paths[*other], slot.before).0 == 0
        };
        let (mut lists, thing): (Vec<_>, _) =
            (self.lists.iter().copied().filter(is_reachable).collect(), noun(slot.before));
        lists.sort_by_key(|other| distance(self.paths[*other], slot.before));
        let own = lists.iter().filter(|other| self.nouns[**other] == thing);
        let has_field = |other: &&usize| {
            let item = self.replies[**other].as_ref().and_then(items).map(|(_, item)| item);
            let is_telling = |name: &&str| !NAMING.contains(name) && !NUMBERING.contains(name);
            slot.names
                .iter()
                .all(|name| is_telling(name) && item.is_some_and(|item| item.child(name).is_some()))
        };
        own.chain(lists.iter().filter(has_field))
            .find_map(|supplier| self.supplied(*supplier, slot))
    }

    fn supplied(&self, supplier: usize, slot: &Slot) -> Option<Need> {
        let bindings = slot
            .names
            .iter()
            .map(|name| self.bind(supplier, slot.index, "path", name, &self.nouns[supplier]));
        let bindings: Vec<_> = bindings.collect::<Option<_>>()?;
        let are_distinct = bindings.windows(2).all(|pair| pair[0].key != pair[1].key);
        are_distinct.then_some(Need { supplier, bindings })
    }

    fn bind(
        &self,
        supplier: usize,
        index: usize,
        place: &str,
        name: &str,
        thing: &str,
    ) -> Option<Binding> {
        let (key, query) =
            self.find(supplier, self.requests[index].0.child(place)?.child(name)?, thing)?;
        Some(Binding { field: vec![place.into(), name.into()], key, query })
    }

    /// The key and the query of the value for a field, in the supplier's reply.
    fn find(&self, supplier: usize, wanted: &Node, thing: &str) -> Option<(String, String)> {
        let name = words(&wanted.name.local).join("_");
        let rules = &wanted.leaf()?.scalar;
        let reply = self.replies[supplier].as_ref().filter(|_| rules.choices.is_empty())?;
        let wrapped = || {
            ["data", "result", thing].into_iter().find_map(|name| {
                Some((vec![name], reply.child(name).filter(|inner| inner.leaf().is_none())?))
            })
        };
        let (mut way, item) = if self.method(supplier) == "GET" {
            items(reply)?
        } else {
            wrapped().unwrap_or((Vec::new(), reply))
        };
        let is_number = rules.kind.is_number();
        let is_id = name == "id" || name.ends_with("_id");
        let fits = |field: &Node| {
            field.leaf().is_some_and(|leaf| {
                leaf.scalar.kind.is_number() == is_number || is_id && !is_number
            })
        };
        let named = |owner: &'_ Node, name: &str| {
            let field = owner
                .children()
                .iter()
                .find(|field| words(&field.name.local).join("_") == name && fits(field));
            field.map(|field| field.name.local.clone())
        };
        let usual = |owner: &Node| {
            if is_number { &NUMBERING[..] } else { &NAMING }
                .iter()
                .find_map(|name| named(owner, name))
        };
        let inner = item
            .child(&wanted.name.local)
            .filter(|inner| matches!(inner.content, Content::Fields(_)));
        way.extend(inner.map(|inner| &*inner.name.local));
        let last_word = name.rsplit('_').next().unwrap_or_default();
        let field = match inner {
            Some(inner) => usual(inner),
            None => [&name, last_word, &format!("{name}_name")]
                .iter()
                .find_map(|name| named(item, name))
                .or_else(|| usual(item)),
        };
        if let Some(field) = field {
            return Some(capture(&[&way[..], &[&*field]].concat()));
        }
        // A new thing's id may stand beside the thing, and a spec may call it a string here and a number there.
        if matches!(name.as_str(), "id" | "pk")
            && self.method(supplier) == "POST"
            && reply.child("id").is_some_and(|id| id.leaf().is_some())
        {
            return Some(capture(&["id"]));
        }
        // A reply may leave out the name that the request gave.
        let sent = self.requests[supplier].0.child("body").filter(|_| !is_number && !is_id)?;
        let is_sent = [name.as_str(), "name", "title"]
            .iter()
            .any(|name| crate::spec::author::is_unique_field(name) && named(sent, name).is_some());
        is_sent.then(|| ("name".to_owned(), format!("variable \"{UNIQUE}\"")))
    }
}

/// How many parameters `path` has beyond what it shares with `near`, then how little it shares, then its length.
fn distance(path: &[Segment], near: &[Segment]) -> (usize, usize, usize) {
    let shared = path.iter().zip(near).take_while(|(one, other)| is_alike(one, other)).count();
    (path[shared..].iter().flat_map(Segment::parameters).count(), near.len() - shared, path.len())
}

/// The way to the first item of a reply that is a list or holds one, and that item.
fn items(reply: &Node) -> Option<(Vec<&str>, &Node)> {
    let is_list = |node: &&Node| matches!(node.content, Content::List(_));
    if is_list(&reply) {
        return Some((vec!["0"], reply.children().first()?));
    }
    let list = reply.children().iter().find(is_list).filter(|_| reply.children().len() <= 4)?;
    Some((vec![&list.name.local, "0"], list.children().first()?))
}

fn capture(way: &[&str]) -> (String, String) {
    let step = |name: &&str| match () {
        () if name.parse::<u32>().is_ok() => format!("[{name}]"),
        () if name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') => format!(".{name}"),
        () => format!("[{}]", serde_json::Value::from(*name)),
    };
    let named: Vec<_> = way.iter().copied().filter(|name| *name != "0").collect();
    (
        slug(&named.join("_"), "_"),
        format!("jsonpath {}", quoted(&format!("${}", way.iter().map(step).collect::<String>()))),
    )
}

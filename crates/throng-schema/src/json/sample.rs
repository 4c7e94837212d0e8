//! A valid value for a schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Direction, MOST_STEPS, Schemas, last_name, list, members, plain, strings, type_of};
use crate::scalar::is_descriptive;
use crate::tree::MOST_NODES;
use crate::{Content, Fill, Name, Node, Wishes};

const MOST_DEPTH: usize = 48;
/// How many combinations of alternatives are tried for one value.
const MOST_TRIES: usize = 12;

pub(crate) struct Sampler<'s> {
    schemas: &'s Schemas,
    wishes: Wishes<'s>,
    direction: Direction,
    /// The objects being filled in, each by the schemas that declare its fields.
    open: Vec<Vec<&'s Value>>,
    made: usize,
}

/// All the schemas that one value has to satisfy, once an alternative has been taken wherever there are several.
#[derive(Default)]
struct Facts<'s> {
    parts: Vec<&'s Value>,
    /// The names of the schemas that were referred to.
    names: Vec<&'s str>,
    /// The number of the combination to take, and how many there are.
    pick: usize,
    combinations: usize,
}

impl<'s> Facts<'s> {
    fn each(&self, keyword: &'static str) -> impl Iterator<Item = &'s Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    fn counts(&self, keyword: &'static str) -> impl Iterator<Item = usize> {
        self.each(keyword)
            .filter_map(Value::as_u64)
            .map(|count| count.min(MOST_NODES as u64) as usize)
    }

    fn kind(&self) -> &'s str {
        let has = |keywords: &[&'static str]| {
            keywords.iter().any(|keyword| self.each(keyword).next().is_some())
        };
        let is_allowed = |kind: &&str| {
            self.each("type").all(|kinds| {
                strings(kinds)
                    .any(|other| other == *kind || (other, *kind) == ("number", "integer"))
            })
        };
        let declared = || self.each("type").flat_map(strings).filter(is_allowed);
        let given = self
            .each("const")
            .chain(self.each("enum").flat_map(list))
            .find(|value| !value.is_null());
        declared()
            .find(|kind| *kind != "null")
            .or(declared().next())
            .or(given.map(type_of))
            .unwrap_or(match () {
                () if has(&["properties", "additionalProperties", "required"]) => "object",
                () if has(&["items", "prefixItems"]) => "array",
                () if has(&["minimum", "maximum"]) => "number",
                () => "string",
            })
    }

    fn is_nullable(&self) -> bool {
        self.each("nullable").any(|flag| *flag == true)
            || self.each("type").flat_map(strings).any(|kind| kind == "null")
    }

    /// The field that names the kind of object, and the value that says this one.
    fn discriminator(&self) -> Option<(&'s str, &'s str)> {
        let discriminator = self.each("discriminator").next()?;
        let field = discriminator.as_str().or(discriminator["propertyName"].as_str())?;
        let branches = || self.each("oneOf").chain(self.each("anyOf")).flat_map(list);
        let is_branch = |name: &&str| {
            branches().any(|branch| branch["$ref"].as_str().map(last_name) == Some(*name))
        };
        let name = self.names.iter().copied().find(is_branch).or(self.names.first().copied())?;
        let mapped = members(&discriminator["mapping"])
            .find(|(_, target)| target.as_str().map(last_name) == Some(name));
        Some((field, mapped.map_or(name, |(value, _)| value)))
    }
}

impl<'s> Sampler<'s> {
    pub fn new(schemas: &'s Schemas, wishes: Wishes<'s>, direction: Direction) -> Self {
        Self { schemas, wishes, direction, open: Vec::new(), made: 0 }
    }

    /// If no instance is finite, it is an empty object.
    pub fn sample(&mut self, name: &str, schema: &'s Value) -> Node {
        self.node(name, &[schema]).unwrap_or_else(|| Node::group(Name::plain(name), Vec::new()))
    }

    fn facts(&self, schemas: &[&'s Value], pick: usize) -> Facts<'s> {
        let mut facts = Facts { pick, combinations: 1, ..Facts::default() };
        schemas.iter().for_each(|schema| self.gather(schema, &mut facts, MOST_STEPS));
        facts
    }

    fn gather(&self, schema: &'s Value, facts: &mut Facts<'s>, steps: usize) {
        if steps == 0 || facts.parts.iter().any(|known| std::ptr::eq(*known, schema)) {
            return;
        }
        facts.parts.push(schema);
        let reference = schema["$ref"].as_str();
        facts.names.extend(reference.map(last_name));
        let referred = reference.and_then(|reference| self.schemas.target(reference));
        referred
            .into_iter()
            .chain(list(&schema["allOf"]))
            .for_each(|part| self.gather(part, facts, steps - 1));
        for keyword in ["oneOf", "anyOf"] {
            let mut branches: Vec<_> = list(&schema[keyword]).collect();
            branches.sort_by_key(|branch| branch["type"] == "null");
            if self.wishes.fill != Fill::Census && !branches.is_empty() {
                let count = branches.len();
                branches = vec![branches[facts.pick % count]];
                (facts.pick, facts.combinations) =
                    (facts.pick / count, facts.combinations.saturating_mul(count));
            }
            branches.into_iter().for_each(|branch| self.gather(branch, facts, steps - 1));
        }
    }

    /// `None` if it would have to hold itself.
    fn node(&mut self, name: &str, schemas: &[&'s Value]) -> Option<Node> {
        let facts = self.facts(schemas, 0);
        let first = self.attempt(name, &facts);
        let is_intricate =
            facts.combinations > 1 || facts.each("not").chain(facts.each("if")).next().is_some();
        if !is_intricate
            || self.wishes.fill == Fill::Census
            || first.as_ref().is_some_and(|node| self.is_valid(node, schemas))
        {
            return first;
        }
        // Another branch may end where this one does not, and more fields may tell alike branches apart.
        let wished = self.wishes.fill;
        let mut fallback = first;
        for (fill, pick) in [wished, Fill::Full]
            .into_iter()
            .flat_map(|fill| (0..facts.combinations.min(MOST_TRIES)).map(move |pick| (fill, pick)))
            .skip(1)
        {
            let mut facts = self.facts(schemas, pick);
            let made = self.made;
            facts
                .parts
                .extend(facts.each("then").filter(|_| fill == Fill::Full).collect::<Vec<_>>());
            self.wishes.fill = fill;
            let node = self.attempt(name, &facts);
            self.wishes.fill = wished;
            if node.as_ref().is_some_and(|node| self.is_valid(node, schemas)) {
                return node;
            }
            (fallback, self.made) = (fallback.or(node), self.made.max(made + 1));
        }
        fallback
    }

    fn is_valid(&self, node: &Node, schemas: &[&Value]) -> bool {
        let fits = |value: Value| {
            schemas
                .iter()
                .all(|schema| self.schemas.check(schema, &value, self.direction).is_empty())
        };
        serde_json::from_str(&node.to_json().text).is_ok_and(fits)
    }

    fn attempt(&mut self, name: &str, facts: &Facts<'s>) -> Option<Node> {
        self.made += 1;
        if self.made > MOST_NODES || self.open.len() > MOST_DEPTH {
            return None;
        }
        let fixed = facts
            .each("const")
            .chain(facts.each("enum").flat_map(list))
            .find(|value| value.is_array() || value.is_object());
        let content = match (fixed, facts.kind()) {
            (Some(value), _) => Some(Content::from_json(value)),
            (_, "null") => Some(Content::Nil),
            (_, "object") => self.inside(facts, "properties", |sampler| sampler.object(facts)),
            (_, "array") => self.inside(facts, "items", |sampler| sampler.array(name, facts)),
            (_, kind) => {
                let scalar = Arc::new(self.schemas.scalar(&facts.parts, kind));
                let text = scalar.sample(name, self.wishes.seed);
                self.made += scalar.cost_in_nodes(&text);
                Some(Content::value(text, &scalar))
            }
        };
        let content = content.or(facts.is_nullable().then_some(Content::Nil))?;
        let mut node =
            Node { nillable: facts.is_nullable(), ..Node::new(Name::plain(name), content) };
        if self.direction == Direction::Request && self.wishes.fill != Fill::Census {
            self.set_apart(&mut node, facts);
        }
        Some(node)
    }

    /// Open branches of a `oneOf` often overlap. A null in a field that only the other declares rules that one out.
    fn set_apart(&self, node: &mut Node, facts: &Facts<'s>) {
        let is_taken = |branch: &Value| facts.parts.iter().any(|part| std::ptr::eq(*part, branch));
        for other in facts.each("oneOf").flat_map(list).filter(|branch| !is_taken(branch)) {
            let theirs = self.facts(&[other], 0);
            let is_theirs_alone = |(name, schema): &(&String, &'s Value)| {
                let is_ours = facts.each("properties").any(|ours| ours.get(name).is_some());
                !is_ours && node.child(name).is_none() && !self.facts(&[schema], 0).is_nullable()
            };
            let telling = theirs.each("properties").flat_map(members).find(is_theirs_alone);
            let telling = telling.filter(|_| self.is_valid(node, &[other]));
            if let (Some((name, _)), Content::Fields(fields)) = (telling, &mut node.content) {
                fields.push(Node::new(Name::plain(name), Content::Nil));
            }
        }
    }

    fn inside(
        &mut self,
        facts: &Facts<'s>,
        keyword: &'static str,
        fill: impl FnOnce(&mut Self) -> Option<Content>,
    ) -> Option<Content> {
        let own: Vec<_> = facts.each(keyword).collect();
        let is_own = |open: &&Vec<&Value>| {
            open.len() == own.len() && open.iter().zip(&own).all(|(a, b)| std::ptr::eq(*a, *b))
        };
        // An object may stand inside itself once, with its required fields alone.
        if !own.is_empty()
            && self.open.iter().filter(is_own).count()
                > usize::from(self.wishes.fill == Fill::Typical)
        {
            return (keyword == "items" && facts.counts("minItems").all(|least| least == 0))
                .then(|| Content::List(Vec::new()));
        }
        self.open.push(own);
        let content = fill(self);
        self.open.pop();
        content
    }

    fn object(&mut self, facts: &Facts<'s>) -> Option<Content> {
        let mut fields: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        facts
            .each("properties")
            .flat_map(members)
            .for_each(|(name, schema)| fields.entry(name).or_default().push(schema));
        let discriminator = facts.discriminator();
        let mut required: Vec<_> = facts
            .each("required")
            .flat_map(strings)
            .chain(discriminator.map(|(field, _)| field))
            .collect();
        required.extend(
            facts.each("dependentRequired").flat_map(members).flat_map(|(_, names)| strings(names)),
        );
        for name in &required {
            fields.entry(name).or_insert_with(|| facts.each("additionalProperties").collect());
        }
        let mut nodes = Vec::new();
        let mut passed_over = Vec::new();
        for (name, schemas) in &fields {
            let own = self.facts(schemas, 0);
            if own.parts.iter().any(|part| self.direction.excludes(part)) {
                continue;
            } else if required.contains(name) {
                nodes.push(Node { required: true, ..self.node(name, schemas)? });
            } else if self.wants(name, &own) {
                nodes.extend(
                    self.node(name, schemas).filter(|node| !matches!(node.content, Content::Nil)),
                );
            } else {
                passed_over.push((own.kind() != "string", *name));
            }
        }
        // An empty body tests little.
        let least = facts
            .counts("minProperties")
            .max()
            .unwrap_or(0)
            .max(usize::from(self.open.len() == 1 && !fields.is_empty()));
        passed_over.sort_unstable();
        for (_, name) in passed_over.into_iter().take(least.saturating_sub(nodes.len())) {
            nodes.extend(self.node(name, &fields[name]));
        }
        for number in nodes.len()..facts.counts("minProperties").max().unwrap_or(0) {
            nodes.extend(self.node(
                &format!("key{number}"),
                &facts.each("additionalProperties").collect::<Vec<_>>(),
            ));
        }
        if let Some((field, value)) = discriminator {
            let leaf =
                nodes.iter_mut().find(|node| &*node.name.local == field).and_then(Node::leaf_mut);
            leaf.filter(|leaf| leaf.scalar.accepts(value))
                .into_iter()
                .for_each(|leaf| leaf.text = value.to_owned());
        }
        nodes.sort_by_key(|node| !node.required);
        nodes.truncate(facts.counts("maxProperties").min().unwrap_or(usize::MAX));
        Some(Content::Fields(nodes))
    }

    /// A made-up value in an optional field is the commonest reason for a refusal, so a typical request has few.
    fn wants(&self, name: &str, facts: &Facts) -> bool {
        let (deepest, most) = self.wishes.fill.limits();
        let is_asked_for =
            self.open.len() <= 2 && self.wishes.also.iter().any(|wanted| wanted == name);
        let is_harmless = || {
            is_descriptive(name)
                && !matches!(facts.kind(), "object" | "array")
                && facts.each("deprecated").all(|flag| *flag != true)
        };
        is_asked_for
            || self.open.len() <= deepest
                && self.made < most
                && (self.wishes.fill != Fill::Typical || is_harmless())
    }

    fn array(&mut self, name: &str, facts: &Facts<'s>) -> Option<Content> {
        let least = facts.counts("minItems").max().unwrap_or(0);
        let fixed: Vec<_> =
            facts.each("prefixItems").chain(facts.each("items")).flat_map(list).collect();
        let others: Vec<_> = facts
            .each("items")
            .chain(facts.each("contains"))
            .filter(|items| items.is_object())
            .collect();
        let count =
            least.max(fixed.len()).max(1).min(facts.counts("maxItems").min().unwrap_or(usize::MAX));
        let examples: Vec<_> = facts.each("example").flat_map(list).map(plain).collect();
        let mut items: Vec<Node> = Vec::new();
        for index in 0..count {
            let Some(mut item) =
                self.node(name, fixed.get(index).map_or(&others, std::slice::from_ref))
            else {
                return (index >= least).then_some(Content::List(items));
            };
            let is_unique = facts.each("uniqueItems").any(|flag| *flag == true);
            vary(&mut item, examples.get(index), if is_unique { index } else { 0 });
            items.push(Node { name: Name::default(), ..item });
        }
        Some(Content::List(items))
    }
}

/// Takes the list's own example, or makes the item differ from those before it.
fn vary(item: &mut Node, example: Option<&String>, index: usize) {
    let Some(leaf) = item.leaf_mut() else {
        return item
            .children_mut()
            .into_iter()
            .flatten()
            .for_each(|field| vary(field, None, index));
    };
    let counted = leaf
        .text
        .parse::<f64>()
        .map_or(format!("{}{index}", leaf.text), |number| (number + index as f64).to_string());
    let others = [
        leaf.scalar.choices.get(index).cloned(),
        Some(counted),
        Some(leaf.scalar.sample("", index as u64)),
    ];
    let mut candidates =
        example.cloned().into_iter().chain(others.into_iter().flatten().filter(|_| index > 0));
    if let Some(text) = candidates.find(|text| leaf.scalar.accepts(text)) {
        leaf.text = text;
    }
}

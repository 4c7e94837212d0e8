//! JSONPath, as RFC 9535 defines it.

mod dialect;
mod scan;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::str::FromStr;

use serde_json::Value;

use crate::BadQuery;

/// The library's parser takes twice as long for each filter inside a filter.
const MAX_NESTING: usize = 12;

/// A query, compiled once.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath {
    query: serde_json_path::JsonPath,
    /// Set if the query has only names, indices and wildcards, so that it can be answered without building a tree.
    plain: Option<Vec<Step>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Name(String),
    Index(i64),
    Every,
}

/// The tree of one JSON text, which its queries build at most once.
#[derive(Default)]
pub struct JsonTree(OnceCell<Value>);

/// A match, which costs nothing until it is read.
#[derive(Clone, Copy)]
pub enum JsonMatch<'a> {
    Text(&'a [u8]),
    Node(&'a Value),
}

impl<'a> JsonMatch<'a> {
    pub fn value(self) -> Result<Cow<'a, Value>, serde_json::Error> {
        match self {
            Self::Text(text) => serde_json::from_slice(text).map(Cow::Owned),
            Self::Node(node) => Ok(Cow::Borrowed(node)),
        }
    }

    /// How many items it has, if it is a list.
    pub fn length(self) -> Option<usize> {
        match self {
            Self::Text(text) => scan::length(text),
            Self::Node(node) => node.as_array().map(Vec::len),
        }
    }
}

impl FromStr for JsonPath {
    type Err = BadQuery;

    fn from_str(text: &str) -> Result<Self, BadQuery> {
        BadQuery::check_limits(text, MAX_NESTING)?;
        let parse = |text: &str| {
            serde_json_path::JsonPath::parse(text)
                .map(|query| Self { query, plain: plain_steps(text) })
        };
        parse(text).or_else(|error| {
            parse(&dialect::standardised(text)).map_err(|_| BadQuery(error.to_string()))
        })
    }
}

impl JsonPath {
    /// Every match. Numbers keep their digits, and an object's members come in the order of their names, as in Hurl.
    pub fn select<'a>(
        &self,
        json: &'a [u8],
        tree: &'a JsonTree,
    ) -> Result<Vec<JsonMatch<'a>>, serde_json::Error> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let root = match tree.0.get() {
            Some(root) => root,
            None if let Some(found) =
                self.plain.as_ref().and_then(|steps| scan::find(json, steps)) =>
            {
                return Ok(found.into_iter().map(JsonMatch::Text).collect());
            }
            None => serde_json::from_slice(json).map(|root| tree.0.get_or_init(|| root))?,
        };
        Ok(self.query.query(root).into_iter().map(JsonMatch::Node).collect())
    }
}

/// Reads a query that is known to be valid.
fn plain_steps(text: &str) -> Option<Vec<Step>> {
    let mut rest = text.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = plain_step(rest)?;
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

fn plain_step(text: &str) -> Option<(Step, &str)> {
    if let Some(rest) = text.strip_prefix("[*]").or_else(|| text.strip_prefix(".*")) {
        return Some((Step::Every, rest));
    }
    if let Some(text) = text.strip_prefix('.') {
        let (name, rest) = text
            .split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        return (!name.is_empty()).then(|| (Step::Name(name.to_owned()), rest));
    }
    let (inside, rest) = text.strip_prefix('[')?.split_once(']')?;
    match inside.strip_prefix(['\'', '"']).and_then(|name| name.strip_suffix(&inside[..1])) {
        Some(name) => {
            (!name.contains(['\'', '"', '\\'])).then(|| (Step::Name(name.to_owned()), rest))
        }
        None => Some((Step::Index(inside.parse().ok()?), rest)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn select(path: &str, json: &str) -> String {
        let tree = JsonTree::default();
        let found = path.parse::<JsonPath>().unwrap().select(json.as_bytes(), &tree).unwrap();
        found.iter().for_each(|one| {
            assert_eq!(one.length(), one.value().unwrap().as_array().map(Vec::len))
        });
        Value::from_iter(found.iter().map(|one| one.value().unwrap().into_owned())).to_string()
    }

    #[test]
    fn numbers_keep_their_digits_and_members_come_by_name() {
        let json = r#"{"z": 123456789012345678901234567890, "a": 1.50, "a": 2.0}"#;
        assert_eq!(select("$.z", json), "[123456789012345678901234567890]");
        assert_eq!(select("$.a", json), "[2.0]");
        assert_eq!(select("$.*", json), "[2.0,123456789012345678901234567890]");
        assert_eq!(select("$[?@ > 1 && @ < 3]", json), "[2.0]");
    }

    #[test]
    fn a_name_may_hold_hyphens_and_a_bracket_may_follow_a_dot() {
        let json = r#"{"a-b": [{".[c": 1, "d-e": 2.5}]}"#;
        assert_eq!(select("$.a-b.[0].['.[c']", json), "[1]");
        assert_eq!(select("$..d-e", json), "[2.5]");
        assert_eq!(select("$.a-b[?@.d-e > 2.5e-1]..['d-e']", json), "[2.5]");
    }

    #[test]
    fn what_is_skipped_must_still_be_json() {
        let path: JsonPath = "$.a".parse().unwrap();
        for json in [
            &br#"{"a":1,"b":[1,]}"#[..],
            br#"{"a":1} x"#,
            br#"{"a":1"#,
            b"{\"a\":1,\"b\":\"\xff\"}",
            b"",
        ] {
            assert!(path.select(json, &JsonTree::default()).is_err(), "{json:?}");
        }
    }

    #[test]
    fn deep_queries_and_documents_are_refused() {
        assert!(format!("${}{}", "[?@".repeat(500), "]".repeat(500)).parse::<JsonPath>().is_err());
        assert!(
            "$..a"
                .parse::<JsonPath>()
                .unwrap()
                .select("[".repeat(100_000).as_bytes(), &JsonTree::default())
                .is_err()
        );
    }

    fn document() -> impl Strategy<Value = Value> {
        let leaf = prop::sample::select(vec![
            json!(null),
            json!(true),
            json!(-1),
            json!(2.5),
            json!("a\n"),
        ]);
        leaf.prop_recursive(3, 30, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec(("[aé\"]", inner), 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #[test]
        fn the_shortcut_agrees_with_the_tree(
            document in document(),
            text in r#"\$(\.a|\.é|\['a'\]|\["é"\]|\['"'\]|\[[01]\]|\[-[123]\]|\[\*\]|\['a','é'\]|\.\.a|\.\*){0,3}"#,
        ) {
            let path: JsonPath = text.parse().unwrap();
            let expected: Vec<_> = path.query.query(&document).into_iter().cloned().collect();
            prop_assert_eq!(select(&text, &format!("{document:#}")), Value::from(expected).to_string());
        }
    }
}

//! JSONPath, as RFC 9535 defines it.

use std::str::FromStr;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::BadQuery;

/// The library's parser takes twice as long for each filter inside a filter.
const MAX_NESTING: usize = 12;

/// A query, compiled once.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath {
    query: serde_json_path::JsonPath,
    /// Set if the query only names members and indices, so that it can be answered without building a tree.
    plain: Option<Vec<Step>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Name(String),
    Index(usize),
}

impl FromStr for JsonPath {
    type Err = BadQuery;

    fn from_str(text: &str) -> Result<Self, BadQuery> {
        BadQuery::check_limits(text, MAX_NESTING)?;
        let query = serde_json_path::JsonPath::parse(text).map_err(|error| BadQuery(error.to_string()))?;
        Ok(Self { query, plain: plain_steps(text) })
    }
}

impl JsonPath {
    /// Every match. Numbers keep their digits, and an object's members come in the order of their names, as in Hurl.
    pub fn select(&self, json: &[u8]) -> Result<Vec<Value>, serde_json::Error> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let Some(steps) = &self.plain else {
            return Ok(self.query.query(&serde_json::from_slice(json)?).into_iter().cloned().collect());
        };
        let mut reader = serde_json::Deserializer::from_str(str::from_utf8(json).map_err(Error::custom)?);
        let found = Follow(steps).deserialize(&mut reader)?;
        reader.end()?;
        Ok(found.into_iter().collect())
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
    if let Some(text) = text.strip_prefix('.') {
        let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        return (!name.is_empty()).then(|| (Step::Name(name.to_owned()), rest));
    }
    let (inside, rest) = text.strip_prefix('[')?.split_once(']')?;
    match inside.strip_prefix(['\'', '"']).and_then(|name| name.strip_suffix(&inside[..1])) {
        Some(name) => (!name.contains(['\'', '"', '\\'])).then(|| (Step::Name(name.to_owned()), rest)),
        None => Some((Step::Index(inside.parse().ok()?), rest)),
    }
}

/// Builds the value that the steps lead to, and only checks the rest.
struct Follow<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for Follow<'_> {
    type Value = Option<Value>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        match self.0.split_first() {
            None => serde::Deserialize::deserialize(reader).map(Some),
            Some((step, rest)) => reader.deserialize_any(Enter { step, rest }),
        }
    }
}

struct Enter<'a> {
    step: &'a Step,
    rest: &'a [Step],
}

macro_rules! nothing_inside {
    ($($visit:ident($($kind:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $kind)?) -> Result<Self::Value, E> {
            Ok(None)
        }
    )*};
}

impl<'de> Visitor<'de> for Enter<'_> {
    type Value = Option<Value>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("JSON")
    }

    nothing_inside!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        for index in 0.. {
            if *self.step == Step::Index(index) {
                let Some(inside) = items.next_element_seed(Follow(self.rest))? else { break };
                found = inside;
            } else if items.next_element::<IgnoredAny>()?.is_none() {
                break;
            }
        }
        Ok(found)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(wanted) = members.next_key_seed(IsNamed(self.step))? {
            if wanted {
                found = members.next_value_seed(Follow(self.rest))?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}

/// Compares a member's name without copying it.
struct IsNamed<'a>(&'a Step);

impl<'de> DeserializeSeed<'de> for IsNamed<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<bool, D::Error> {
        reader.deserialize_str(self)
    }
}

impl Visitor<'_> for IsNamed<'_> {
    type Value = bool;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a name")
    }

    fn visit_str<E>(self, name: &str) -> Result<bool, E> {
        Ok(matches!(self.0, Step::Name(wanted) if wanted == name))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn select(path: &str, json: &str) -> String {
        Value::from(path.parse::<JsonPath>().unwrap().select(json.as_bytes()).unwrap()).to_string()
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
    fn what_is_skipped_must_still_be_json() {
        let path: JsonPath = "$.a".parse().unwrap();
        for json in [&br#"{"a":1,"b":[1,]}"#[..], br#"{"a":1} x"#, br#"{"a":1"#, b"{\"a\":1,\"b\":\"\xff\"}", b""] {
            assert!(path.select(json).is_err(), "{json:?}");
        }
    }

    #[test]
    fn deep_queries_and_documents_are_refused() {
        assert!(format!("${}{}", "[?@".repeat(500), "]".repeat(500)).parse::<JsonPath>().is_err());
        assert!("$..a".parse::<JsonPath>().unwrap().select("[".repeat(100_000).as_bytes()).is_err());
    }

    fn document() -> impl Strategy<Value = Value> {
        let leaf = prop::sample::select(vec![json!(null), json!(true), json!(-1), json!(2.5), json!("a\n")]);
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
            text in r#"\$(\.a|\.é|\['a'\]|\["é"\]|\['"'\]|\[[01]\]|\[-1\]|\['a','é'\]|\.\.a|\.\*){0,3}"#,
        ) {
            let path: JsonPath = text.parse().unwrap();
            let expected: Vec<_> = path.query.query(&document).into_iter().cloned().collect();
            prop_assert_eq!(path.select(format!("{document:#}").as_bytes()).unwrap(), expected);
        }
    }
}

//! JSONPath, as RFC 9535 defines it.

mod dialect;
mod index;
mod select;
mod simple;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::str::FromStr;

use serde_json::Value;

use self::index::{Index, Node};
use crate::BadQuery;

/// The library's parser takes twice as long for each filter inside a filter.
const MAX_NESTING: usize = 12;

/// A query, compiled once.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath {
    query: serde_json_path::JsonPath,
    /// Set if the query can be answered without a tree.
    simple: Option<simple::Path>,
}

/// A text that may be JSON. All queries on it share one pass over it, and one tree if any needs that.
pub struct JsonText<'a> {
    text: &'a str,
    index: OnceCell<Option<Index<'a>>>,
    tree: OnceCell<Value>,
}

impl<'a> JsonText<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self { text, index: OnceCell::new(), tree: OnceCell::new() }
    }

    fn index(&self) -> Option<&Index<'a>> {
        self.index.get_or_init(|| Index::new(self.text)).as_ref()
    }

    fn tree(&self) -> Result<&Value, serde_json::Error> {
        match self.tree.get() {
            Some(tree) => Ok(tree),
            None => serde_json::from_str(self.text).map(|tree| self.tree.get_or_init(|| tree)),
        }
    }
}

/// A match, which costs nothing until it is read.
#[derive(Clone, Copy)]
pub struct JsonMatch<'a>(MatchedNode<'a>);

#[derive(Clone, Copy)]
enum MatchedNode<'a> {
    InText(Node<'a>),
    InTree(&'a Value),
}

impl<'a> JsonMatch<'a> {
    pub fn value(self) -> Result<Cow<'a, Value>, serde_json::Error> {
        match self.0 {
            MatchedNode::InText(node) => serde_json::from_str(node.text()).map(Cow::Owned),
            MatchedNode::InTree(value) => Ok(Cow::Borrowed(value)),
        }
    }

    /// How many items it has, if it is a list.
    pub fn length(self) -> Option<usize> {
        match self.0 {
            MatchedNode::InText(node) => node.is_list().then(|| node.length()),
            MatchedNode::InTree(value) => value.as_array().map(Vec::len),
        }
    }
}

impl FromStr for JsonPath {
    type Err = BadQuery;

    fn from_str(text: &str) -> Result<Self, BadQuery> {
        BadQuery::check_limits(text, MAX_NESTING)?;
        let parse = |text: &str| {
            serde_json_path::JsonPath::parse(text)
                .map(|query| Self { query, simple: simple::Path::parse(text) })
        };
        parse(text).or_else(|error| {
            parse(&dialect::standardised(text)).map_err(|_| BadQuery(error.to_string()))
        })
    }
}

impl JsonPath {
    /// Every match. Numbers keep their digits, and an object's members come in the order of their names, as in Hurl.
    pub fn select<'a>(&self, json: &'a JsonText) -> Result<Vec<JsonMatch<'a>>, serde_json::Error> {
        let in_text = self.simple.as_ref().and_then(|path| path.select(json.index()?.root()));
        Ok(match in_text {
            Some(nodes) => nodes.into_iter().map(MatchedNode::InText).map(JsonMatch).collect(),
            None => {
                let values = self.query.query(json.tree()?);
                values.into_iter().map(MatchedNode::InTree).map(JsonMatch).collect()
            }
        })
    }
}

#[cfg(test)]
mod tests;

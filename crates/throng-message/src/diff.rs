//! What differs between two trees: JSON, XML, or the widgets of a screen.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use crate::field::{FieldKind, Key, body_fields};

/// An item that is only in the old version, only in the new one, or in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pair<T> {
    Removed(T),
    Added(T),
    Both(T, T),
}

/// Pairs the items that have the same key, in their order. Items that are only in `after` come
/// last.
pub fn pair_up<T, K: Eq + Hash>(
    before: impl IntoIterator<Item = T>,
    after: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Pair<T>> {
    let mut after: Vec<_> = after.into_iter().map(Some).collect();
    let mut places = HashMap::<K, VecDeque<usize>>::new();
    for (place, item) in after.iter().flatten().enumerate() {
        places.entry(key(item)).or_default().push_back(place);
    }
    let pair = |item: T| match places
        .get_mut(&key(&item))
        .and_then(|places| after[places.pop_front()?].take())
    {
        Some(other) => Pair::Both(item, other),
        None => Pair::Removed(item),
    };
    let mut pairs: Vec<_> = before.into_iter().map(pair).collect();
    pairs.extend(after.into_iter().flatten().map(Pair::Added));
    pairs
}

/// Pairs two roots, and then the children of each pair by [`pair_up`]. Of an added or removed
/// subtree, only the root is listed.
pub fn diff_trees<T: Copy, K: Eq + Hash, C: IntoIterator<Item = T>>(
    before: T,
    after: T,
    children: impl Fn(T) -> C,
    key: impl Fn(&T) -> K,
) -> Vec<Pair<T>> {
    let mut pairs = Vec::new();
    let mut pending = vec![Pair::Both(before, after)];
    while let Some(pair) = pending.pop() {
        if let Pair::Both(before, after) = pair {
            pending.extend(pair_up(children(before), children(after), &key).into_iter().rev());
        }
        pairs.push(pair);
    }
    pairs
}

/// One value that differs between two bodies. `None` means that the body lacks it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Such as `items[2].price` or `Envelope.Body.Quote.@currency`.
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// The values that differ between two JSON or XML bodies. Layout, the order of names and XML
/// prefixes do not count. A JSON string is shown in quotes, so that a change of type shows. Any
/// other body is compared whole.
pub fn diff_bodies(before: &str, after: &str) -> Vec<Difference> {
    let pairs = pair_up(values(before), values(after), |(path, _)| path.clone());
    let difference = |pair| match pair {
        Pair::Both((path, before), (_, after)) => (before != after).then_some(Difference {
            path,
            before: Some(before),
            after: Some(after),
        }),
        Pair::Removed((path, value)) => Some(Difference { path, before: Some(value), after: None }),
        Pair::Added((path, value)) => Some(Difference { path, before: None, after: Some(value) }),
    };
    pairs.into_iter().filter_map(difference).collect()
}

/// The path and value of each field in the body.
fn values(body: &str) -> Vec<(String, String)> {
    let mut values = Vec::new();
    let is_read = body_fields(body, None, |field| {
        let mut path = String::new();
        for key in field.path {
            if !matches!(key, Key::Index(_)) {
                path.extend((!path.is_empty()).then_some('.'));
                crate::write_path(&[*key], &mut path);
            }
            if let Key::Index(index) | Key::Element(_, index @ 1..) = key {
                path += &format!("[{index}]");
            }
        }
        let value = field.value();
        let shown = match field.kind {
            FieldKind::JsonString => format!("\"{value}\""),
            _ => value.trim().into(),
        };
        values.push((path, shown));
    });
    if is_read { values } else { vec![(crate::Digest::WHOLE.into(), body.into())] }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_values_count() {
        assert_eq!(
            diff_bodies("<a:x xmlns:a='u'><y>1</y><z>2</z></a:x>", "<x>\n <z>2</z><y> 1 </y></x>"),
            []
        );
        let found = diff_bodies(r#"{"a":[1,2],"b":1}"#, r#"{"b":"1","a":[1],"c":null}"#);
        let paths: Vec<_> = found
            .iter()
            .map(|one| (&*one.path, one.before.as_deref(), one.after.as_deref()))
            .collect();
        assert_eq!(
            paths,
            [("a[1]", Some("2"), None), ("b", Some("1"), Some("\"1\"")), ("c", None, Some("null"))]
        );
    }

    #[test]
    fn a_lost_subtree_is_named_once() {
        let children = |node: &'static str| match node {
            "old" => vec!["list", "button"],
            "new" => vec!["button"],
            "list" => vec!["row"],
            _ => vec![],
        };
        let pairs = diff_trees("old", "new", children, |node| *node);
        assert_eq!(
            pairs,
            [Pair::Both("old", "new"), Pair::Removed("list"), Pair::Both("button", "button")]
        );
    }

    proptest! {
        #[test]
        fn every_item_is_in_one_pair(before: Vec<bool>, after: Vec<bool>) {
            let pairs = pair_up(&before, &after, |item| **item);
            let count = |test: fn(&&Pair<&bool>) -> bool| pairs.iter().filter(test).count();
            prop_assert_eq!(count(|pair| !matches!(pair, Pair::Added(_))), before.len());
            prop_assert_eq!(count(|pair| !matches!(pair, Pair::Removed(_))), after.len());
        }
    }
}

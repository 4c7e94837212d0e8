//! Hurl's predicates.

use std::cmp::Ordering;
use std::net::{Ipv4Addr, Ipv6Addr};

use regex::Regex;
use throng_model::syntax::PredicateKind;

use super::{Value, dates};

/// Whether the predicate holds. `None` if it does not apply to these types, which fails with or
/// without `not`.
pub fn holds(
    kind: PredicateKind,
    actual: Option<&Value>,
    expected: Option<&Value>,
) -> Option<bool> {
    match (actual, expected) {
        (None, _) => Some(false),
        (Some(actual), Some(expected)) => holds_between(kind, actual, expected),
        (Some(actual), None) => holds_for(kind, actual),
    }
}

fn holds_between(kind: PredicateKind, actual: &Value, expected: &Value) -> Option<bool> {
    use PredicateKind::*;
    let order = |test: fn(Ordering) -> bool| actual.compare(expected).map(test);
    let bytes = || match (actual, expected) {
        (Value::Text(actual), Value::Text(expected)) => {
            Some((actual.as_bytes(), expected.as_bytes()))
        }
        (Value::Bytes(actual), Value::Bytes(expected)) => Some((&**actual, &**expected)),
        _ => None,
    };
    match (kind, actual, expected) {
        (Equal, ..) => Some(actual == expected),
        (NotEqual, ..) => Some(actual != expected),
        (Greater, ..) => order(Ordering::is_gt),
        (GreaterOrEqual, ..) => order(Ordering::is_ge),
        (Less, ..) => order(Ordering::is_lt),
        (LessOrEqual, ..) => order(Ordering::is_le),
        (StartsWith, ..) => bytes().map(|(whole, part)| whole.starts_with(part)),
        (EndsWith, ..) => bytes().map(|(whole, part)| whole.ends_with(part)),
        (Contains | Includes, Value::List(items), _) => Some(items.contains(expected)),
        (Contains, ..) => bytes().map(|(whole, part)| memchr::memmem::find(whole, part).is_some()),
        (Matches, Value::Text(text), Value::Regex(regex)) => Some(regex.is_match(text)),
        (Matches, Value::Text(text), Value::Text(pattern)) => {
            Some(Regex::new(pattern).ok()?.is_match(text))
        }
        _ => None,
    }
}

fn holds_for(kind: PredicateKind, actual: &Value) -> Option<bool> {
    use PredicateKind::*;
    let has_fraction = |digits: &str| digits.contains('.');
    Some(match (kind, actual) {
        (Exists, _) => !matches!(actual, Value::Nodes(0)),
        (IsEmpty, _) => size(actual)? == 0,
        (IsIpv4, Value::Text(text)) => text.parse::<Ipv4Addr>().is_ok(),
        (IsIpv6, Value::Text(text)) => text.parse::<Ipv6Addr>().is_ok(),
        (IsIsoDate, Value::Text(text)) => dates::is_iso(text),
        (IsUuid, Value::Text(text)) => is_uuid(text),
        (IsIpv4 | IsIpv6 | IsIsoDate | IsUuid, _) => return None,
        (IsInteger, Value::Numeral(digits)) => !has_fraction(digits),
        (IsFloat, Value::Numeral(digits)) => has_fraction(digits),
        (IsBoolean, Value::Bool(_))
        | (IsDate, Value::Date(_))
        | (IsString, Value::Text(_))
        | (IsFloat | IsNumber, Value::Float(_))
        | (IsInteger | IsNumber, Value::Integer(_))
        | (IsNumber, Value::Numeral(_))
        | (IsList | IsCollection, Value::List(_) | Value::Bytes(_))
        | (IsObject | IsCollection, Value::Object(_) | Value::Nodes(_)) => true,
        _ => false,
    })
}

/// The number of characters, bytes, items, members or nodes in a value.
pub fn size(value: &Value) -> Option<usize> {
    Some(match value {
        Value::Text(text) => text.chars().count(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.len(),
        Value::Object(members) => members.len(),
        Value::Nodes(count) => *count,
        _ => return None,
    })
}

fn is_uuid(text: &str) -> bool {
    let wrapped =
        text.strip_prefix("urn:uuid:").or_else(|| text.strip_prefix('{')?.strip_suffix('}'));
    let inner = wrapped.unwrap_or(text);
    let groups = || inner.split('-').map(str::len);
    let shaped = groups().eq([8, 4, 4, 4, 12]) || (wrapped.is_none() && groups().eq([32]));
    shaped && inner.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

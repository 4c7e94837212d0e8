//! Follows a plain path through JSON text in one pass, checking all of it and building nothing.

use super::Step;

/// As serde_json's.
const MAX_DEPTH: usize = 127;

/// How many items a list has.
pub fn length(json: &[u8]) -> Option<usize> {
    let mut count = 0;
    list(json.strip_prefix(b"[")?, b']', |item| value(item, MAX_DEPTH).inspect(|_| count += 1))
        .map(|_| count)
}

/// The text of each match. `None` leaves the question to the full parser, which explains what is wrong with invalid JSON.
pub fn find<'a>(json: &'a [u8], steps: &[Step]) -> Option<Vec<&'a [u8]>> {
    let mut found = Vec::new();
    let rest = follow(json, steps, MAX_DEPTH, &mut found)?;
    (spaces(rest).is_empty() && (json.is_ascii() || str::from_utf8(json).is_ok())).then_some(found)
}

/// This and the functions below return the text after what they have read.
fn follow<'a>(
    json: &'a [u8],
    steps: &[Step],
    depth: usize,
    found: &mut Vec<&'a [u8]>,
) -> Option<&'a [u8]> {
    let json = spaces(json);
    let earlier = found.len();
    match (steps, json) {
        ([], _) => value(json, depth).inspect(|rest| found.push(&json[..json.len() - rest.len()])),
        ([Step::Name(wanted), steps @ ..], [b'{', members @ ..]) => list(members, b'}', |member| {
            let (name, rest) = name(member)?;
            if name.contains(&b'\\') {
                return None;
            }
            if name != wanted.as_bytes() {
                return value(rest, depth.checked_sub(1)?);
            }
            // Of two members with one name, the last counts.
            found.truncate(earlier);
            follow(rest, steps, depth.checked_sub(1)?, found)
        }),
        ([Step::Index(wanted), steps @ ..], [b'[', items @ ..]) => {
            let wanted = if *wanted < 0 { length(json)? as i64 + wanted } else { *wanted };
            let mut indices = 0..;
            let depth = depth.checked_sub(1)?;
            list(items, b']', |item| {
                if indices.next()? == wanted {
                    follow(item, steps, depth, found)
                } else {
                    value(item, depth)
                }
            })
        }
        ([Step::Every, steps @ ..], [b'[', items @ ..]) => {
            list(items, b']', |item| follow(item, steps, depth.checked_sub(1)?, found))
        }
        // Members come in the order of their names.
        ([Step::Every, ..], [b'{', ..]) => None,
        _ => value(json, depth),
    }
}

#[inline(always)]
fn value(json: &[u8], depth: usize) -> Option<&[u8]> {
    match spaces(json) {
        [b'"', rest @ ..] => string(rest),
        [b't', b'r', b'u', b'e', rest @ ..] | [b'n', b'u', b'l', b'l', rest @ ..] => Some(rest),
        [b'f', b'a', b'l', b's', b'e', rest @ ..] => Some(rest),
        nested @ [b'{' | b'[', ..] => container(nested, depth.checked_sub(1)?),
        [b'-', rest @ ..] | rest => number(rest),
    }
}

fn container(json: &[u8], depth: usize) -> Option<&[u8]> {
    match json.split_first()? {
        (b'{', members) => list(members, b'}', |member| value(name(member)?.1, depth)),
        (_, items) => list(items, b']', |item| value(item, depth)),
    }
}

#[inline(always)]
fn list<'a>(
    mut json: &'a [u8],
    close: u8,
    mut item: impl FnMut(&'a [u8]) -> Option<&'a [u8]>,
) -> Option<&'a [u8]> {
    if let Some(rest) = spaces(json).strip_prefix(&[close]) {
        return Some(rest);
    }
    loop {
        match spaces(item(json)?).split_first()? {
            (b',', rest) => json = rest,
            (&byte, rest) => return (byte == close).then_some(rest),
        }
    }
}

/// A member's name as written, and the text after its colon.
#[inline(always)]
fn name(json: &[u8]) -> Option<(&[u8], &[u8])> {
    let start = spaces(json).strip_prefix(b"\"")?;
    let rest = string(start)?;
    Some((&start[..start.len() - rest.len() - 1], spaces(rest).strip_prefix(b":")?))
}

#[inline(always)]
fn string(mut json: &[u8]) -> Option<&[u8]> {
    loop {
        json = match plain_characters(json) {
            [b'"', rest @ ..] => return Some(rest),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', rest @ ..] => rest,
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => {
                &rest[4..]
            }
            [b' '..=b'[' | b']'.., rest @ ..] => rest,
            _ => return None,
        };
    }
}

/// Skips, eight bytes at a time, up to a quote, a backslash or a control character.
#[inline(always)]
fn plain_characters(mut json: &[u8]) -> &[u8] {
    const ONES: u64 = u64::MAX / 255;
    let below =
        |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    while let Some((word, rest)) = json.split_first_chunk() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        match equal(b'"') | equal(b'\\') | below(word, b' ') {
            0 => json = rest,
            special => return &json[special.trailing_zeros() as usize / 8..],
        }
    }
    json
}

#[inline(always)]
fn number(json: &[u8]) -> Option<&[u8]> {
    let json = json.strip_prefix(b"0").or_else(|| digits(json))?;
    match json.strip_prefix(b".").map_or(Some(json), digits)? {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
            digits(exponent)
        }
        rest => Some(rest),
    }
}

#[inline(always)]
fn digits(json: &[u8]) -> Option<&[u8]> {
    let count = json.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &json[count..])
}

#[inline(always)]
fn spaces(mut json: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] = json {
        json = rest;
    }
    json
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]

        #[test]
        fn exactly_what_serde_json_accepts_is_accepted(
            place in 0..70usize,
            removed in 0..2usize,
            inserted in r#"[-+.eE0"\\,:\[\]{} \t\x01\x7fu]{0,2}"#,
        ) {
            let mut json = br#"{"a": [0, -1.5e+3, true, null, {}, []], "long name": "12345678\n\u00e9"}"#.to_vec();
            json.splice(place..place + removed, inserted.bytes());
            let is_valid = serde_json::from_slice::<serde_json::Value>(&json).is_ok();
            prop_assert_eq!(find(&json, &[]).is_some(), is_valid, "{}", json.escape_ascii());
        }
    }
}

//! Numbers and ids that a sender makes up for each message.

use std::collections::HashSet;
use std::ops::Range;

use super::clock::{DAY, read_time};
use super::{Context, Sighting, Volatile, has_any, most};
use crate::personal::Personal;

/// A version 4 UUID that happens to have no letters.
const UUID: &str = "########-####-4###-8###-############";
/// Fewer counting digits would repeat within one run.
const FEWEST_DIGITS: usize = 6;
const STAMPS: [&str; 8] = [
    "%Y%m%d%H%M%S%3f",
    "%Y%m%d%H%M%S",
    "%y%m%d%H%M%S",
    "%s%3f",
    "%s",
    "%Y-%m-%d",
    "%Y%m%d",
    "%y%m%d",
];
#[rustfmt::skip]
const NAMES: [&str; 22] = [
    "serialno", "seqno", "seqnum", "sequence", "trace", "nonce", "requestid", "request_id", "request-id", "reqid", "req_id",
    "msgid", "messageid", "message_id", "correlation", "idempoten", "jnlno", "flowno", "liushui", "lsh", "流水", "报文标识",
];

/// Whether the value could be an id: one short word with a digit in it.
pub fn is_id(value: &str) -> bool {
    value.len() <= 80
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte))
        && value.bytes().any(|byte| byte.is_ascii_digit())
}

fn is_uuid(value: &str) -> bool {
    let fits = |(byte, shape): (u8, u8)| {
        if shape == b'-' { byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    value.len() == UUID.len() && value.bytes().zip(UUID.bytes()).all(fits)
}

pub fn learn(name: &str, sightings: &[Sighting], context: Context) -> Option<Volatile> {
    let count = sightings.len();
    let values = || sightings.iter().map(|seen| seen.value);
    // A few repeat, because senders retry.
    let is_unique = || values().collect::<HashSet<_>>().len() * 100 >= count * 93;
    let is_personal = || most(values().take(40), 6, |value| Personal::of_value(value).is_some());
    if context == Context::Refers || !most(values(), 9, is_id) || !is_unique() || is_personal() {
        return None;
    }
    let longest = values().map(str::len).max()?;
    let example = values().rev().find(|value| value.len() == longest && is_id(value))?;
    let alike: Vec<_> =
        sightings.iter().copied().filter(|seen| seen.value.len() == longest).collect();
    let stamp = stamp(&alike[..alike.len().min(64)]);
    let rises = most(sightings.windows(2), 9, |pair| {
        (pair[0].value.len(), pair[0].value) < (pair[1].value.len(), pair[1].value)
    });
    let is_random = longest >= 16
        && most(values(), 9, |value| {
            value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        });
    let counts = context == Context::Counts
        || stamp.is_some()
        || longest >= 6 && has_any(name, &NAMES)
        || rises && count >= if longest >= 6 { 8 } else { 100 }
        || is_random && count >= 50 && !example.bytes().all(|byte| byte.is_ascii_digit());
    counts.then(|| Volatile::Serial {
        shape: if is_uuid(example) { UUID.into() } else { shape(example, &alike, stamp) },
    })
}

/// Where the values spell the time of their sending, and how.
fn stamp(alike: &[Sighting]) -> Option<(Range<usize>, &'static str)> {
    let length = alike.first()?.value.len();
    let mut places =
        STAMPS.into_iter().flat_map(|format| (0..length).map(move |start| (start, format)));
    places.find_map(|(start, format)| {
        let read = |seen: &Sighting| {
            let (time, width) = read_time(format, seen.value.get(start..)?)?;
            let is_near = seen
                .at
                .map_or(format.starts_with("%Y%m%d") && time > 18_000 * DAY && start <= 4, |at| {
                    (time - at).abs() < 2 * DAY
                });
            (is_near && width < length).then_some(width)
        };
        let width = alike.iter().take(3).find_map(read)?;
        // The zeros before a counter also spell midnight.
        let is_midnight = |seen: &Sighting| {
            format.contains("%H")
                && seen.value.get(start..start + width).is_some_and(|own| own.contains("000000"))
        };
        if most(alike, 9, is_midnight) {
            return None;
        }
        most(alike, 9, |seen| read(seen).is_some()).then_some((start..start + width, format))
    })
}

/// What never changes at the start stays, and so does every letter. The other digits count.
fn shape(example: &str, alike: &[Sighting], stamp: Option<(Range<usize>, &str)>) -> String {
    let column = |at: usize| alike.iter().map(move |seen| seen.value.as_bytes()[at]);
    let bytes = example.as_bytes();
    if bytes.len() < FEWEST_DIGITS && bytes[0] != b'0' && bytes.iter().all(u8::is_ascii_digit) {
        return "1########".into();
    }
    let (dated, format) = stamp.unwrap_or((0..0, ""));
    let changes = |at: &usize| !dated.contains(at) && column(*at).any(|byte| byte != bytes[*at]);
    let places: Vec<_> = (0..bytes.len())
        .filter(|at| !dated.contains(at) && column(*at).any(|byte| byte.is_ascii_digit()))
        .collect();
    let mut first = places.iter().position(changes).unwrap_or(places.len());
    // The zeros before a counter are room for it.
    let is_room = |index: usize| {
        bytes[places[index]] == b'0' && places.get(index + 1) == Some(&(places[index] + 1))
    };
    while first > 0 && (places.len() - first < FEWEST_DIGITS || is_room(first - 1)) {
        first -= 1;
    }
    let mut shape = bytes.to_vec();
    places[first..].iter().for_each(|at| shape[*at] = b'#');
    if shape[0] == b'#' && column(0).all(|byte| byte != b'0') && bytes.len() > FEWEST_DIGITS {
        shape[0] = bytes[0];
    }
    let mut shape = String::from_utf8_lossy(&shape).into_owned();
    shape.replace_range(dated, format);
    for (finest, digits) in [("%3f", "###"), ("%S", "##"), ("%M", "##"), ("%s", "1#########")] {
        if shape.matches('#').count() < FEWEST_DIGITS {
            shape = shape.replace(finest, digits);
        }
    }
    shape
}

//! Numbers and ids that a sender makes up for each message.

use std::collections::HashSet;
use std::ops::Range;

use super::clock::{DAY, read_time};
use super::{FieldSample, FieldUsage, Volatile, has_any, most};
use crate::personal::Personal;

/// A version 4 UUID that happens to have no letters.
const UUID: &str = "########-####-4###-8###-############";
/// With fewer counter digits, serials would repeat within one run.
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
/// Parts of field names that suggest a serial.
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
    let mut pairs = value.bytes().zip(UUID.bytes());
    value.len() == UUID.len()
        && pairs.all(
            |(byte, shape)| if shape == b'-' { byte == b'-' } else { byte.is_ascii_hexdigit() },
        )
}

/// Finds the shape of a field whose values are serials.
pub fn learn(name: &str, samples: &[FieldSample], usage: FieldUsage) -> Option<Volatile> {
    let count = samples.len();
    let values = || samples.iter().map(|sample| sample.value);
    // A few repeat, because senders retry.
    let is_unique = || values().collect::<HashSet<_>>().len() * 100 >= count * 93;
    let is_personal = || most(values().take(40), 6, |value| Personal::of_value(value).is_some());
    if usage == FieldUsage::Reference || !most(values(), 9, is_id) || !is_unique() || is_personal()
    {
        return None;
    }
    let longest = values().map(str::len).max()?;
    let example = values().rev().find(|value| value.len() == longest && is_id(value))?;
    let same_length: Vec<_> =
        samples.iter().copied().filter(|sample| sample.value.len() == longest).collect();
    let stamp = stamp(&same_length[..same_length.len().min(64)]);
    let rises = most(samples.windows(2), 9, |pair| {
        (pair[0].value.len(), pair[0].value) < (pair[1].value.len(), pair[1].value)
    });
    let is_random = longest >= 16
        && most(values(), 9, |value| {
            value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        });
    let is_serial = usage == FieldUsage::Serial
        || stamp.is_some()
        || longest >= 6 && has_any(name, &NAMES)
        || rises && count >= if longest >= 6 { 8 } else { 100 }
        || is_random && count >= 50 && !example.bytes().all(|byte| byte.is_ascii_digit());
    is_serial.then(|| Volatile::Serial {
        shape: if is_uuid(example) { UUID.into() } else { shape(example, &same_length, stamp) },
    })
}

/// The position and format of the time of sending within values of equal length.
fn stamp(same_length: &[FieldSample]) -> Option<(Range<usize>, &'static str)> {
    let length = same_length.first()?.value.len();
    let mut places =
        STAMPS.into_iter().flat_map(|format| (0..length).map(move |start| (start, format)));
    places.find_map(|(start, format)| {
        let read = |sample: &FieldSample| {
            let (time, width) = read_time(format, sample.value.get(start..)?)?;
            let is_near = sample
                .at
                .map_or(format.starts_with("%Y%m%d") && time > 18_000 * DAY && start <= 4, |at| {
                    (time - at).abs() < 2 * DAY
                });
            (is_near && width < length).then_some(width)
        };
        let width = same_length.iter().take(3).find_map(read)?;
        // A counter's leading zeros would also parse as midnight.
        let is_midnight = |sample: &FieldSample| {
            format.contains("%H")
                && sample.value.get(start..start + width).is_some_and(|own| own.contains("000000"))
        };
        if most(same_length, 9, is_midnight) {
            return None;
        }
        most(same_length, 9, |sample| read(sample).is_some())
            .then_some((start..start + width, format))
    })
}

/// The serial's shape: letters and the constant prefix stay, and the other digits become `#`.
fn shape(
    example: &str,
    same_length: &[FieldSample],
    stamp: Option<(Range<usize>, &str)>,
) -> String {
    let column = |at: usize| same_length.iter().map(move |sample| sample.value.as_bytes()[at]);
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
    // A counter's leading zeros are part of it.
    let is_leading_zero = |index: usize| {
        bytes[places[index]] == b'0' && places.get(index + 1) == Some(&(places[index] + 1))
    };
    while first > 0 && (places.len() - first < FEWEST_DIGITS || is_leading_zero(first - 1)) {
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

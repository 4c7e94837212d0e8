//! Dates, timestamps and serial numbers: the fields that differ each time the same message is sent.
//!
//! They are recognized by their values and by how those change. A field's name only decides a close
//! case.

mod clock;
mod serial;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

pub use clock::{DAY, is_time, read_time};
pub use serial::is_id;

use crate::field::quoted;

/// How a field is made afresh for each message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Volatile {
    /// The time of sending, moved by some minutes, in a `strftime` format.
    Time { format: String, minutes: i64 },
    /// Never the same twice. The shape is a `strftime` format with a `#` for each digit that
    /// counts.
    Serial { shape: String },
}

/// One value of a field. A field's samples are passed in the order of sending.
#[derive(Clone, Copy, Debug)]
pub struct FieldSample<'a> {
    pub value: &'a str,
    /// When it was sent, in milliseconds from 1970, in any time zone.
    pub at: Option<i64>,
}

/// What the rest of the traffic says about a field whose values never repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldUsage {
    #[default]
    Unknown,
    /// It changes while the rest of the message repeats, or it is a serial in other messages.
    Serial,
    /// Its values appeared in earlier messages, so they refer to something that exists.
    Reference,
}

impl Volatile {
    /// Decides from a field's name and values whether it is a time or a serial.
    pub fn of(name: &str, samples: &[FieldSample], usage: FieldUsage) -> Option<Self> {
        let name = name.to_lowercase();
        let samples: Vec<_> =
            samples.iter().copied().filter(|sample| !sample.value.is_empty()).collect();
        if samples.is_empty()
            || has_any(
                &name,
                &["birth", "dob", "生日", "出生", "geburt", "naissance", "nacimiento"],
            )
        {
            return None;
        }
        clock::learn(&name, &samples).or_else(|| serial::learn(&name, &samples, usage))
    }

    /// Whether this value should be generated anew. A field that mostly holds today's date may also
    /// hold one that a user chose.
    pub fn covers(&self, sample: FieldSample) -> bool {
        match self {
            Self::Time { format, minutes } => clock::is_current(format, *minutes, sample),
            Self::Serial { .. } => !sample.value.is_empty(),
        }
    }

    /// The scenario expression that generates a value. `zone` is used if the format has no time
    /// zone.
    pub fn expression(&self, zone: Option<&str>) -> String {
        let zone = |format: &str| {
            let is_universal =
                format.ends_with(['Z', 'T']) || format.contains("%s") || !format.contains('%');
            zone.filter(|_| !is_universal).map(|zone| format!(", {}", quoted(zone)))
        };
        match self {
            Self::Serial { shape } => {
                format!("fresh({}{})", quoted(shape), zone(shape).unwrap_or_default())
            }
            Self::Time { format, minutes: 0 } => {
                let zone = zone(format).map(|zone| format!(", newDate{zone}"));
                format!("date({}{})", quoted(format), zone.unwrap_or_default())
            }
            Self::Time { format, minutes } => {
                let (sign, amount) = shift(*minutes);
                format!(
                    "date({}, newDate {sign} {amount}{})",
                    quoted(format),
                    zone(format).unwrap_or_default()
                )
            }
        }
    }
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.contains(part))
}

/// Whether at least `tenths` tenths of the items pass.
fn most<T>(items: impl IntoIterator<Item = T>, tenths: usize, test: impl Fn(T) -> bool) -> bool {
    let mut passed = 0;
    let mut all = 0;
    for item in items {
        passed += usize::from(test(item));
        all += 1;
    }
    all > 0 && passed * 10 >= all * tenths
}

/// The sign and size of an offset, such as `+` and `1d`.
fn shift(minutes: i64) -> (char, String) {
    let amount = if minutes % 1440 == 0 {
        format!("{}d", minutes.abs() / 1440)
    } else {
        format!("{}m", minutes.abs())
    };
    (if minutes < 0 { '-' } else { '+' }, amount)
}

/// `time %Y-%m-%d`, `time+1d %Y%m%d` or `serial ORD########`.
impl fmt::Display for Volatile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Serial { shape } => write!(out, "serial {shape}"),
            Self::Time { format, minutes: 0 } => write!(out, "time {format}"),
            Self::Time { format, minutes } => {
                let (sign, amount) = shift(*minutes);
                write!(out, "time{sign}{amount} {format}")
            }
        }
    }
}

impl FromStr for Volatile {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (kind, format) = text.split_once(' ')?;
            if kind == "serial" {
                return format.contains('#').then(|| Self::Serial { shape: format.into() });
            }
            let minutes = match kind.strip_prefix("time")? {
                "" => 0,
                days if days.ends_with('d') => {
                    i64::from(days.trim_end_matches('d').parse::<i16>().ok()?) * 1440
                }
                minutes => minutes.strip_suffix('m')?.parse::<i32>().ok()?.into(),
            };
            format.contains('%').then(|| Self::Time { format: format.into(), minutes })
        };
        read().ok_or(
            r#"expected something like "time %Y-%m-%d", "time+1d %Y%m%d" or "serial ORD########""#,
        )
    }
}

//! Dates, timestamps and serial numbers: the fields that differ each time the same message is sent.
//!
//! They are told by their values and by how those behave. A field's name only tips a close decision.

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
    /// Never the same twice. The shape is a `strftime` format with a `#` for each digit that counts.
    Serial { shape: String },
}

/// One value of a field. A field's sightings are in the order of sending.
#[derive(Clone, Copy, Debug)]
pub struct Sighting<'a> {
    pub value: &'a str,
    /// When it was sent, in milliseconds from 1970, in any time zone.
    pub at: Option<i64>,
}

/// What the rest of the traffic says about a field whose values never repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Context {
    #[default]
    Silent,
    /// Its values stood in earlier messages, so they name something that exists.
    Refers,
    /// It changes while the rest of the message repeats, or it is a serial in other messages.
    Counts,
}

impl Volatile {
    pub fn of(name: &str, sightings: &[Sighting], context: Context) -> Option<Self> {
        let name = name.to_lowercase();
        let sightings: Vec<_> =
            sightings.iter().copied().filter(|seen| !seen.value.is_empty()).collect();
        if sightings.is_empty()
            || has_any(
                &name,
                &["birth", "dob", "生日", "出生", "geburt", "naissance", "nacimiento"],
            )
        {
            return None;
        }
        clock::learn(&name, &sightings).or_else(|| serial::learn(&name, &sightings, context))
    }

    /// Whether this value is one to make afresh. A field that mostly holds today's date may also hold a chosen one.
    pub fn covers(&self, seen: Sighting) -> bool {
        match self {
            Self::Time { format, minutes } => clock::is_current(format, *minutes, seen),
            Self::Serial { .. } => !seen.value.is_empty(),
        }
    }

    /// A scenario's computed value that makes one. `zone` is for a time that does not name its own.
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
    let (passed, all) = items
        .into_iter()
        .fold((0, 0), |(passed, all), item| (passed + usize::from(test(item)), all + 1));
    all > 0 && passed * 10 >= all * tenths
}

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

//! Personal data: finding it by shape and by name, and putting keyed stand-ins in its place.

mod checks;
mod names;
mod pseudonym;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;

pub use names::{could_name_people, is_persons_name};
pub use pseudonym::Pseudonyms;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Personal {
    Card,
    Account,
    NationalId,
    Phone,
    Email,
    Name,
    Address,
    Token,
}

type Found = Vec<(Range<usize>, Personal)>;

impl Personal {
    /// What the whole value is, by its shape and check digits.
    pub fn of_value(value: &str) -> Option<Self> {
        scan::find(value).first().filter(|(span, _)| span.len() == value.len()).map(|(_, kind)| *kind)
    }

    /// Whether something in the text has the shape of personal data.
    pub fn is_in(text: &str) -> bool {
        !scan::find(text).is_empty()
    }

    /// Whether a field that is named like this kind really holds one: `account` may also hold `savings`.
    pub fn fits(self, value: &str) -> bool {
        let digits = || value.bytes().filter(u8::is_ascii_digit).count();
        match self {
            Self::Card | Self::Account | Self::NationalId | Self::Phone => digits() >= 5,
            Self::Email => value.contains('@'),
            Self::Name => value.contains(char::is_alphabetic) && !matches!(value, "null" | "true" | "false"),
            Self::Address => value.contains(char::is_alphabetic) && (value.contains(' ') || !value.is_ascii()),
            Self::Token => !matches!(value, "" | "null" | "true" | "false" | "[]" | "{}"),
        }
    }
}

/// Values that one field showed to be personal, so that they are found where nothing names them.
#[derive(Default)]
pub struct Known {
    kinds: HashMap<Box<str>, Personal, foldhash::fast::RandomState>,
    /// By their first bytes, with a bit for each length.
    lengths: HashMap<[u8; Self::SHORTEST], u128, foldhash::fast::RandomState>,
}

impl Known {
    /// A shorter value would be found in too many other places.
    const SHORTEST: usize = 6;

    pub fn add(&mut self, value: &str, kind: Personal) {
        if let Some(start) = value.as_bytes().first_chunk().filter(|_| value.len() < 128)
            && !self.kinds.contains_key(value)
        {
            *self.lengths.entry(*start).or_default() |= 1 << value.len();
            self.kinds.insert(value.into(), kind);
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        let mut found = Found::new();
        self.find(text, &mut found);
        !found.is_empty()
    }

    fn find(&self, text: &str, found: &mut Found) {
        let bytes = text.as_bytes();
        let joined = |at: usize| {
            at > 0 && bytes[at - 1].is_ascii_alphanumeric() && bytes.get(at).is_some_and(u8::is_ascii_alphanumeric)
        };
        for (start, first) in bytes.array_windows().enumerate().filter(|(start, _)| !joined(*start)) {
            let mut lengths = self.lengths.get(first).copied().unwrap_or(0);
            while let Some(length) = lengths.checked_ilog2() {
                let span = start..start + length as usize;
                let kind = text.get(span.clone()).filter(|_| !joined(span.end)).and_then(|value| self.kinds.get(value));
                found.extend(kind.map(|kind| (span, *kind)));
                lengths ^= 1 << length;
            }
        }
    }
}

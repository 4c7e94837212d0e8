//! Exact division of work among machines and threads.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Part `index` of `of`. It owns every `of`-th user, arrival and data row, so no coordination is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedShare")]
pub struct Share {
    index: u64,
    of: u64,
}

/// A share as it was read, before its numbers are checked.
#[derive(Deserialize)]
struct UncheckedShare {
    index: u64,
    of: u64,
}

impl TryFrom<UncheckedShare> for Share {
    type Error = &'static str;

    fn try_from(UncheckedShare { index, of }: UncheckedShare) -> Result<Self, Self::Error> {
        Self::new(index, of).ok_or("a share's index must be below the number of shares")
    }
}

impl Share {
    pub const WHOLE: Self = Self { index: 0, of: 1 };

    pub fn new(index: u64, of: u64) -> Option<Self> {
        (index < of).then_some(Self { index, of })
    }

    pub fn index(self) -> u64 {
        self.index
    }

    pub fn of(self) -> u64 {
        self.of
    }

    /// The number, in the whole run, of this share's `n`-th item.
    pub fn nth(self, n: u64) -> u64 {
        n * self.of + self.index
    }

    /// How many of the first `total` items are this share's.
    pub fn count(self, total: u64) -> u64 {
        total / self.of + u64::from(self.index < total % self.of)
    }

    /// This share's items among all.
    pub fn pick<T>(self, all: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        all.into_iter().skip(self.index as usize).step_by(self.of as usize)
    }

    /// Divides this share again. Together the parts own exactly what it owns.
    pub fn split(self, parts: u64) -> impl Iterator<Item = Self> {
        (0..parts).map(move |part| Self { index: self.nth(part), of: self.of * parts })
    }
}

impl Default for Share {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = |(index, of): (&str, &str)| {
            Self::new(index.parse().ok()?, of.parse::<u32>().ok()?.into())
        };
        text.split_once('/')
            .and_then(numbers)
            .ok_or("expected I/N with I below N: three shares are 0/3, 1/3 and 2/3")
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}/{}", self.index, self.of)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_impossible_share_is_not_read() {
        let read = |text| serde_json::from_str::<Share>(text).ok();
        let all =
            [r#"{"index":0,"of":0}"#, r#"{"index":5,"of":1}"#, r#"{"index":1,"of":2}"#].map(read);
        assert_eq!(all, [None, None, Share::new(1, 2)]);
    }

    proptest! {
        #[test]
        fn machines_with_any_number_of_threads_own_each_item_once(
            threads in prop::collection::vec(1..6u64, 1..6),
            total in 0..200u64,
        ) {
            let machines = Share::WHOLE.split(threads.len() as u64);
            let shares = machines.zip(&threads).flat_map(|(machine, &threads)| machine.split(threads));
            let mut items: Vec<_> = shares.flat_map(|share| (0..share.count(total)).map(move |n| share.nth(n))).collect();
            items.sort_unstable();
            prop_assert_eq!(items, (0..total).collect::<Vec<_>>());
        }
    }
}

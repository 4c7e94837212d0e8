//! Finding secrets that were declared or learned, in time that does not grow with their number.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use foldhash::HashMap;
use memchr::memmem;

use super::Spans;

/// Up to this many spellings, a vectorised search for each is faster than the index.
const FEW: usize = 48;
/// Spellings are indexed by their first bytes.
const PREFIX: usize = 4;

/// Every spelling of every secret. A clone shares them, and keeps what is added to it in a new layer.
#[derive(Clone, Default)]
pub struct KnownSecrets {
    layers: Vec<Arc<Layer>>,
    pub longest: usize,
}

#[derive(Clone, Default)]
struct Layer {
    spellings: HashMap<Box<[u8]>, Edges>,
    lengths_by_prefix: HashMap<[u8; PREFIX], Vec<usize>>,
    too_short_to_index: Vec<Box<[u8]>>,
}

/// In base64, the characters beside a spelling may hold bits of the secret and of its neighbours.
#[derive(Clone, Copy, Default)]
struct Edges {
    before: bool,
    after: bool,
}

impl KnownSecrets {
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    /// Adds it as it is, as a form writes it, in hexadecimal, and in base64 at each alignment.
    pub fn add(&mut self, secret: &str) {
        self.add_spelling(secret, Edges::default());
        self.add_spelling(&secret.replace(' ', "+"), Edges::default());
        if secret.len() >= 4 {
            self.add_spelling(&hex::encode(secret), Edges::default());
            self.add_spelling(&hex::encode_upper(secret), Edges::default());
        }
        for offset in 0..3 {
            let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
            let own = (offset * 8).div_ceil(6)..(shifted.len() * 8 / 6).max(offset + 1);
            let edges = Edges { before: offset > 0, after: !shifted.len().is_multiple_of(3) };
            for alphabet in [STANDARD_NO_PAD, URL_SAFE_NO_PAD].iter().filter(|_| own.len() >= 4) {
                self.add_spelling(&alphabet.encode(&shifted)[own.clone()], edges);
            }
        }
    }

    fn add_spelling(&mut self, spelling: &str, edges: Edges) {
        if self.layers.last_mut().and_then(Arc::get_mut).is_none() {
            self.layers.push(Arc::default());
        }
        let layer = self.layers.last_mut().and_then(Arc::get_mut).expect("it is not shared");
        let bytes = spelling.as_bytes();
        self.longest = self.longest.max(bytes.len());
        if let Some(known) = layer.spellings.get_mut(bytes) {
            known.before |= edges.before;
            known.after |= edges.after;
            return;
        }
        layer.spellings.insert(bytes.into(), edges);
        let Some(prefix) = bytes.first_chunk() else {
            return layer.too_short_to_index.push(bytes.into());
        };
        let lengths = layer.lengths_by_prefix.entry(*prefix).or_default();
        if !lengths.contains(&bytes.len()) {
            lengths.push(bytes.len());
        }
    }

    pub fn find(&self, text: &str) -> Spans {
        let bytes = text.as_bytes();
        let is_base64 = |at: usize| {
            bytes.get(at).is_some_and(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte))
        };
        let mut spans = Spans::new();
        for layer in &self.layers {
            layer.find(bytes, |start, length, edges| {
                let end = start + length;
                let before = edges.before && start.checked_sub(1).is_some_and(is_base64);
                let after = edges.after && is_base64(end);
                spans.push(start - usize::from(before)..end + usize::from(after));
            });
        }
        spans
    }
}

impl Layer {
    /// Calls `found` with the start and the length of each spelling in the text.
    fn find(&self, text: &[u8], mut found: impl FnMut(usize, usize, Edges)) {
        let mut search = |spelling: &[u8], edges| {
            if spelling.len() <= text.len() {
                memmem::find_iter(text, spelling).for_each(|at| found(at, spelling.len(), edges));
            }
        };
        if self.spellings.len() <= FEW {
            return self.spellings.iter().for_each(|(spelling, edges)| search(spelling, *edges));
        }
        self.too_short_to_index.iter().for_each(|spelling| search(spelling, Edges::default()));
        for (start, prefix) in text.array_windows().enumerate() {
            for &length in self.lengths_by_prefix.get(prefix).into_iter().flatten() {
                let candidate = text.get(start..start + length);
                if let Some(edges) = candidate.and_then(|bytes| self.spellings.get(bytes)) {
                    found(start, length, *edges);
                }
            }
        }
    }
}

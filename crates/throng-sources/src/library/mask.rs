//! Personal data out of logged messages.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use serde::Deserialize;
use throng_message::field::{Field, FieldKind, rewrite};
use throng_message::names_path;
use throng_message::personal::{Known, Personal, Pseudonyms, could_name_people, is_persons_name};

use super::place;
use crate::logs::Logged;

/// Documents within a document's strings are opened this deep.
const DEEPEST: usize = 4;

/// What the user has said about fields, by the end of their paths.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Masking {
    pub keep: Vec<String>,
    pub mask: BTreeMap<String, Personal>,
    /// Test values, of which each real value always gets the same.
    pub map: BTreeMap<String, Vec<String>>,
}

pub struct Masks<'a> {
    pub(super) key: Pseudonyms,
    masking: &'a Masking,
    pub(super) known: Known,
    /// By path: what the name says that it holds, and whether that could be a person's name.
    names: HashMap<String, (Option<Personal>, bool)>,
    mapped: HashMap<String, String>,
}

/// Whether what lies between two fields has a digit, a comment, a foreign letter or words apart.
fn is_more_than_markup(gap: &str) -> bool {
    let is_telling = |[one, next]: &[u8; 2]| {
        matches!(one, b'0'..=b'9' | b'@' | b'!' | 0x80..)
            || *one == b' ' && next.is_ascii_uppercase()
    };
    gap.as_bytes().array_windows().any(is_telling)
}

pub type Edits = Vec<(Range<usize>, String)>;

impl<'a> Masks<'a> {
    pub fn new(key: Pseudonyms, masking: &'a Masking) -> Self {
        Self {
            key,
            masking,
            known: Known::default(),
            names: HashMap::default(),
            mapped: HashMap::default(),
        }
    }

    fn about(&self, path: &str) -> (Option<Personal>, bool) {
        self.names.get(path).copied().unwrap_or_else(|| {
            let told = self
                .masking
                .mask
                .iter()
                .find(|(name, _)| names_path(name, path))
                .map(|(_, kind)| *kind);
            (
                told.or_else(|| Personal::of_name(place::last_name(path))),
                could_name_people(place::last_name(path)),
            )
        })
    }

    fn kind(&self, path: &str, value: &str) -> Option<Personal> {
        let (named, could_be_name) = self.about(path);
        named
            .filter(|kind| kind.fits(value))
            .or((could_be_name && is_persons_name(value)).then_some(Personal::Name))
    }

    fn is_kept(&self, path: &str) -> bool {
        self.masking.keep.iter().any(|name| names_path(name, path))
    }

    /// Remembers what its fields show to be personal, so that it is also found in free text.
    pub fn learn(&mut self, logged: &Logged) {
        let mut learn = |path: &str, field: &Field| {
            if !self.names.contains_key(path) {
                self.names.insert(path.into(), self.about(path));
            }
            let value = field.value();
            let mut kind = self.kind(path, value.trim());
            if let Some((_, choices)) = self
                .masking
                .map
                .iter()
                .find(|(name, choices)| names_path(name, path) && !choices.is_empty())
            {
                let choice = &choices
                    [(self.key.number(value.trim().as_bytes()) % choices.len() as u64) as usize];
                self.mapped.insert(value.trim().into(), choice.clone());
                kind = kind.or(Some(Personal::Account));
            }
            kind.filter(|_| !self.is_kept(path))
                .into_iter()
                .for_each(|kind| self.known.add(value.trim(), kind));
        };
        place::in_request(logged, |_, path, field| learn(path, field));
        place::in_body(logged.response.as_deref().unwrap_or_default(), learn);
    }

    /// `None` if there is nothing personal in it.
    pub(super) fn value(&self, path: &str, value: &str) -> Option<String> {
        self.value_within(path, value.trim(), 0)
    }

    fn value_within(&self, path: &str, value: &str, depth: usize) -> Option<String> {
        if self.is_kept(path) {
            return None;
        }
        if self.masking.map.keys().any(|name| names_path(name, path))
            && self.mapped.contains_key(value)
        {
            return self.mapped.get(value).cloned();
        }
        if depth < DEEPEST && value.starts_with(['{', '[', '<']) {
            let edits = self.body_edits(value, depth + 1);
            return (!edits.is_empty()).then(|| rewrite(value, edits));
        }
        self.text(value, self.kind(path, value))
    }

    fn text(&self, text: &str, named: Option<Personal>) -> Option<String> {
        Pseudonyms::replace(text, named, &self.known, |kind, value| {
            self.mapped.get(value).cloned().unwrap_or_else(|| self.key.of(kind, value))
        })
    }

    fn edit(&self, path: &str, field: &Field, depth: usize) -> Option<(Range<usize>, String)> {
        let masked = self.value_within(path, field.value().trim(), depth)?;
        let is_broken = field.kind == FieldKind::JsonOther
            && (masked.starts_with('0') || masked.parse::<f64>().is_err());
        let written = if is_broken {
            format!("\"{}\"", FieldKind::JsonString.escape(&masked))
        } else {
            field.kind.escape(&masked).into()
        };
        Some((field.span.clone(), written))
    }

    pub(super) fn body_edits(&self, body: &str, depth: usize) -> Edits {
        let mut edits = Edits::new();
        let mut at = 0;
        // Between the fields are names, comments, and all of a body that has no fields.
        let between = |span: Range<usize>| Some((span.clone(), self.text(body.get(span)?, None)?));
        place::in_body(body, |path, field| {
            if body.get(at..field.span.start).is_some_and(is_more_than_markup) {
                edits.extend(between(at..field.span.start));
            }
            edits.extend(self.edit(path, field, depth));
            at = field.span.end;
        });
        edits.extend(between(at..body.len()));
        edits
    }

    pub(super) fn target_edits(&self, target: &str) -> Edits {
        let mut edits = Edits::new();
        place::in_target(target, |path, field| {
            // A segment is named by the one before it, as in `/accounts/123456`.
            let before = target[..field.span.start]
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .unwrap_or_default();
            let is_id = field.kind == FieldKind::Segment
                && field.raw.contains(|c: char| c.is_ascii_digit() || c == '%');
            edits.extend(self.edit(
                if is_id { before.trim_end_matches('s') } else { path },
                field,
                0,
            ));
        });
        edits
    }

    /// Masks the target, the body and the response.
    pub fn apply(&self, logged: &mut Logged) {
        logged
            .target
            .iter_mut()
            .for_each(|target| *target = rewrite(target, self.target_edits(target)));
        for body in [&mut logged.body, &mut logged.response].into_iter().flatten() {
            *body = rewrite(body, self.body_edits(body, 0));
        }
    }
}

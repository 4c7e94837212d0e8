//! Hiding secrets and personal data in whatever is shown or stored.

mod escapes;
mod fields;
pub(crate) mod shapes;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use memchr::memmem;

use self::escapes::{Escape, Unescaped};
pub use self::fields::is_secret_name;
use crate::Headers;

const MASK: &str = "***";
/// How far past a cut the text is read, so that a secret which straddles the cut is still recognised.
const LOOK_AHEAD: usize = 16 << 10;
/// A message with more secret-looking values than this is a list, and searching for each would be quadratic.
const MAX_LEARNED: usize = 64;
/// Layers of escaping that are looked through, as for a URL within JSON.
const LAYERS: usize = 2;

type Spans = Vec<Range<usize>>;

/// Hides the secrets that it was told, and whatever looks like a credential or is surely personal data.
#[derive(Clone, Default)]
pub struct Masker {
    forms: BTreeSet<Form>,
    is_published: bool,
}

/// One way in which a secret is written.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    text: String,
    /// In base64, the characters at the edges hold bits of the secret and of its neighbours.
    before: usize,
    after: usize,
}

impl Masker {
    pub fn new(secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut masker = Self::default();
        secrets.into_iter().for_each(|secret| masker.add(secret.as_ref()));
        masker
    }

    /// For what a site shows to everybody, where an e-mail address or a long number is part of a page's name.
    pub fn for_published_text(self) -> Self {
        Self { is_published: true, ..self }
    }

    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.is_empty() {
            return;
        }
        // Logs are masked a line at a time.
        if secret.contains('\n') {
            secret.lines().filter(|line| line.len() >= 16).for_each(|line| self.add(line));
        }
        let hex = hex::encode(secret);
        let long_hex = [hex.to_uppercase(), hex].into_iter().filter(|hex| hex.len() >= 8);
        let plain = [secret.to_owned(), secret.replace(' ', "+")].into_iter().chain(long_hex);
        self.forms.extend(plain.map(|text| Form { text, before: 0, after: 0 }));
        for (alphabet, offset) in
            [STANDARD_NO_PAD, URL_SAFE_NO_PAD].iter().flat_map(|a| [(a, 0), (a, 1), (a, 2)])
        {
            let encoded = alphabet.encode([&[0; 2][..offset], secret.as_bytes()].concat());
            let own = &encoded
                [(offset * 8).div_ceil(6)..((offset + secret.len()) * 8 / 6).max(offset + 1)];
            if own.len() >= 4 {
                let before = offset.min(1);
                let after = ((offset + secret.len()) % 3).min(1);
                self.forms.insert(Form { text: own.to_owned(), before, after });
            }
        }
    }

    /// Takes the credentials in a message as secrets, so that they are also hidden where nothing names them.
    pub fn learn(&mut self, headers: &Headers, text: &str) {
        let text = &text[..text.floor_char_boundary(LOOK_AHEAD * 4)];
        let in_headers = headers.iter().flat_map(|(name, value)| {
            let spans = fields::in_header(name, value).into_iter();
            spans.map(move |span| &value[span])
        });
        let found = in_headers.chain(fields::in_text(text).into_iter().map(|span| &text[span]));
        // A plain word or a short value would be hidden in too many other places.
        let distinctive = found
            .filter(|value| value.len() >= 8 && !value.bytes().all(|c| c.is_ascii_alphabetic()));
        for value in distinctive.take(MAX_LEARNED) {
            self.add(value);
            for unescaped in
                Escape::ALL.into_iter().filter_map(|escape| Unescaped::of(value, escape))
            {
                self.add(&unescaped.text);
            }
        }
    }

    /// For any text: a URL, a body of any type, a message.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(text, self.spans(text))
    }

    /// The first `limit` bytes of a text, masked as they would be in the whole.
    pub fn start_of<'a>(&self, text: &'a str, limit: usize) -> Cow<'a, str> {
        let longest = self.forms.iter().map(|form| form.text.len()).max().unwrap_or(0);
        let read =
            &text[..text.floor_char_boundary(limit.saturating_add(LOOK_AHEAD + 4 * longest))];
        hide(&text[..text.floor_char_boundary(limit)], self.spans(read))
    }

    pub fn header<'a>(&self, name: &str, value: &'a str) -> Cow<'a, str> {
        hide(value, [fields::in_header(name, value), self.spans(value)].concat())
    }

    pub fn headers(&self, headers: &Headers) -> Vec<(String, String)> {
        let masked = |(name, value)| {
            (hide(name, self.declared(name)).into(), self.header(name, value).into())
        };
        headers.iter().map(masked).collect()
    }

    /// Whether the text holds a secret that was declared or learned, in any form.
    pub fn holds_secret(&self, text: &str) -> bool {
        !self.forms.is_empty()
            && !through_escapes(text, LAYERS, &|text| self.declared(text)).is_empty()
    }

    /// As [`Self::holds_secret`], but quick, since it does not look through escapes.
    pub fn holds_plainly(&self, text: &str) -> bool {
        self.forms.iter().any(|form| text.contains(&form.text))
    }

    /// Whether a body has a value under a name such as `password`, declared or not.
    pub fn names_secret(text: &str) -> bool {
        fields::in_text(text).iter().any(|span| !span.is_empty())
    }

    /// Hides only those secrets, for a body that the user asked to see.
    pub fn secrets_in<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(text, through_escapes(text, LAYERS, &|text| self.declared(text)))
    }

    fn spans(&self, text: &str) -> Spans {
        let find = |text: &str| {
            let personal =
                if self.is_published { Spans::new() } else { shapes::personal_data(text) };
            let named = if self.is_published {
                fields::in_text(text)
            } else {
                fields::with_personal(text, !personal.is_empty())
            };
            [self.declared(text), named, shapes::credentials(text), personal].concat()
        };
        through_escapes(text, LAYERS, &find)
    }

    fn declared(&self, text: &str) -> Spans {
        let mut spans = self.forms_in(text);
        // Base64 is often wrapped into lines.
        if let Some(view) = self.forms.first().and_then(|_| Unescaped::of(text, Escape::LineBreak))
        {
            let before_line_end = |span: Range<usize>| {
                span.start..text[..span.end].trim_end_matches(['\r', '\n']).len()
            };
            spans.extend(
                self.forms_in(&view.text)
                    .into_iter()
                    .map(|span| before_line_end(view.original(span))),
            );
        }
        spans
    }

    fn forms_in(&self, text: &str) -> Spans {
        let edge = |at: Option<usize>, width: usize| {
            let byte = at.and_then(|at| text.as_bytes().get(at));
            width
                * usize::from(
                    byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte)),
                )
        };
        let found = self.forms.iter().flat_map(|form| {
            memmem::find_iter(text.as_bytes(), &form.text).map(move |start| {
                let end = start + form.text.len();
                start - edge(start.checked_sub(1), form.before)..end + edge(Some(end), form.after)
            })
        });
        found.collect()
    }
}

fn through_escapes(text: &str, layers: usize, find: &impl Fn(&str) -> Spans) -> Spans {
    let mut spans = find(text);
    for view in Escape::ALL
        .into_iter()
        .filter(|_| layers > 0)
        .filter_map(|escape| Unescaped::of(text, escape))
    {
        spans.extend(
            through_escapes(&view.text, layers - 1, find)
                .into_iter()
                .map(|span| view.original(span)),
        );
    }
    spans
}

/// Spans may overlap, and may reach past the text.
fn hide(text: &str, mut spans: Spans) -> Cow<'_, str> {
    spans.retain(|span| !span.is_empty() && span.start < text.len());
    if spans.is_empty() {
        return text.into();
    }
    spans.sort_unstable_by_key(|span| span.start);
    let mut shown = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        if span.start > done || shown.is_empty() {
            shown.extend([&text[done..span.start], MASK]);
        }
        done = done.max(span.end.min(text.len()));
    }
    (shown + &text[done..]).into()
}

#[cfg(test)]
mod tests;

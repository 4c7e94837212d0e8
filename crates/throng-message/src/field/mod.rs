//! Every place in a message that holds a value, with its span.
//!
//! Each `*_fields` function takes the text of one part of a message, and visits its fields in order
//! without copying them.

mod html;
mod json;
mod pairs;
mod query;
#[cfg(test)]
mod tests;
mod xml;

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub use html::html_fields;
pub use json::json_fields;
pub use pairs::{cookie_fields, form_fields, header_fields, url_fields};
pub use query::{quoted, xpath_literal};
pub use xml::xml_fields;

/// A deeper document is not walked.
const MAX_DEPTH: usize = 256;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The kind of place, which decides how a value is escaped there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldKind {
    Header,
    Cookie,
    Query,
    Segment,
    Form,
    /// Its span leaves out the quotes.
    JsonString,
    /// A number, `true`, `false`, `null`, or an empty array or object.
    JsonOther,
    /// An attribute, or all that stands in an element without children.
    Xml,
    HtmlInput,
}

/// One step of the path to a field. Names are as written, still escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    Name(&'a str),
    /// The position in an array or in a URL's path, from 0.
    Index(usize),
    /// An XML element, with the number of earlier siblings of that name.
    Element(&'a str, usize),
    Attribute(&'a str),
}

/// One value in a message, and where it is.
#[derive(Clone, Debug)]
pub struct Field<'a, 'path> {
    pub kind: FieldKind,
    pub path: &'path [Key<'a>],
    /// The position of `raw` in the text that was scanned.
    pub span: Range<usize>,
    /// The value as written.
    pub raw: &'a str,
}

impl<'a, 'path> Field<'a, 'path> {
    /// `raw` is a slice of `text`.
    fn within(text: &str, kind: FieldKind, path: &'path [Key<'a>], raw: &'a str) -> Self {
        let start = raw.as_ptr().addr() - text.as_ptr().addr();
        Self { kind, path, span: start..start + raw.len(), raw }
    }

    #[inline]
    pub fn value(&self) -> Cow<'a, str> {
        self.kind.unescape(self.raw)
    }

    /// The last name in its path, without an XML prefix. It is empty for a URL's path segment.
    pub fn name(&self) -> Cow<'a, str> {
        let name = self.path.iter().rev().find_map(|key| match *key {
            Key::Name(name) if self.kind == FieldKind::JsonOther => Some(json::unescape(name)),
            Key::Name(name) => Some(self.kind.unescape(name)),
            Key::Element(name, _) | Key::Attribute(name) => Some(local(name).into()),
            Key::Index(_) => None,
        });
        name.unwrap_or_default()
    }
}

fn local(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, local)| local)
}

impl FieldKind {
    #[inline]
    pub fn unescape(self, raw: &str) -> Cow<'_, str> {
        match self {
            Self::Header | Self::Cookie | Self::JsonOther => raw.into(),
            Self::Query | Self::Form if raw.contains('+') => {
                percent_decode_str(&raw.replace('+', " ")).decode_utf8_lossy().into_owned().into()
            }
            Self::Query | Self::Form | Self::Segment => percent_decode_str(raw).decode_utf8_lossy(),
            Self::JsonString => json::unescape(raw),
            Self::Xml => xml::unescape(raw),
            Self::HtmlInput => crate::links::tags::unescape(raw),
        }
    }

    /// What to write in a field's span so that it holds `value`.
    pub fn escape(self, value: &str) -> Cow<'_, str> {
        match self {
            Self::Header | Self::Cookie | Self::JsonOther => value.into(),
            Self::Query | Self::Form | Self::Segment => utf8_percent_encode(value, RESERVED).into(),
            Self::JsonString => json::escape(value),
            Self::Xml | Self::HtmlInput => quick_xml::escape::escape(value),
        }
    }
}

/// Visits the fields of a body. The first character decides the format, or else the content type.
///
/// Returns false if the body is not JSON, XML, HTML or a form, or if it is broken. The fields
/// before an error are still visited.
pub fn body_fields<'a>(
    text: &'a str,
    content_type: Option<&str>,
    visit: impl FnMut(&Field<'a, '_>),
) -> bool {
    let is =
        |word: &str| content_type.is_some_and(|named| named.to_ascii_lowercase().contains(word));
    match text.trim_start_matches('\u{feff}').trim_ascii_start().as_bytes().first() {
        Some(b'{' | b'[') => return json_fields(text, visit),
        Some(b'<') if is("html") => html_fields(text, visit),
        Some(b'<') => return xml_fields(text, visit),
        _ if is("x-www-form-urlencoded") => form_fields(text, visit),
        _ => return false,
    }
    true
}

/// The text with each span replaced. Spans come in order; one that overlaps an earlier one is left
/// out.
pub fn rewrite(
    text: &str,
    edits: impl IntoIterator<Item = (Range<usize>, impl AsRef<str>)>,
) -> String {
    let mut out = String::with_capacity(text.len());
    let mut at = 0;
    for (span, replacement) in edits {
        if span.start >= at {
            out.extend([&text[at..span.start], replacement.as_ref()]);
            at = span.end;
        }
    }
    out + &text[at..]
}

//! The attributes and childless elements of an XML text, in one pass. Entities are never expanded.

use std::borrow::Cow;
use std::collections::HashMap;

use quick_xml::events::{BytesStart, Event};

use super::{Field, FieldKind, Key, MAX_DEPTH};

/// Visits each field. Returns false if the text is not one whole document, after visiting the
/// fields before the error.
///
/// Namespace declarations are not fields. Nor is `<a/>`, which has no place for a value.
pub fn xml_fields<'a>(text: &'a str, mut visit: impl FnMut(&Field<'a, '_>)) -> bool {
    let document = text.trim_start_matches('\u{feff}');
    let mut reader = quick_xml::Reader::from_str(document);
    let mut path = Vec::with_capacity(8);
    let mut siblings = SiblingCounts::default();
    let mut content = None;
    let mut has_root = false;
    loop {
        let before = reader.buffer_position() as usize;
        let (tag, is_open) = match reader.read_event() {
            Ok(Event::Start(tag)) if path.len() < MAX_DEPTH => (tag, true),
            Ok(Event::Empty(tag)) => (tag, false),
            Ok(Event::End(_)) => {
                if let Some(start) = content.take() {
                    visit(&Field::within(text, FieldKind::Xml, &path, &document[start..before]));
                }
                siblings.close(path.len());
                path.pop();
                continue;
            }
            Ok(Event::Eof) => return has_root && path.is_empty(),
            Ok(Event::Start(_)) | Err(_) => return false,
            Ok(_) => continue,
        };
        let name = slice(text, tag.name().0.as_ptr(), tag.name().0.len());
        path.push(Key::Element(name, siblings.count(path.len(), name)));
        attributes(text, &tag, &mut path, &mut visit);
        content = is_open.then_some(reader.buffer_position() as usize);
        has_root = true;
        if !is_open {
            path.pop();
        }
    }
}

/// Borrows a slice again from `text`. quick-xml's slices point into it, but have a shorter
/// lifetime.
fn slice(text: &str, start: *const u8, length: usize) -> &str {
    let start = start.addr() - text.as_ptr().addr();
    &text[start..start + length]
}

fn attributes<'a>(
    text: &'a str,
    tag: &BytesStart,
    path: &mut Vec<Key<'a>>,
    visit: &mut impl FnMut(&Field<'a, '_>),
) {
    for attribute in tag.attributes().with_checks(false).map_while(Result::ok) {
        let name = slice(text, attribute.key.0.as_ptr(), attribute.key.0.len());
        if name != "xmlns" && !name.starts_with("xmlns:") {
            path.push(Key::Attribute(name));
            let raw = slice(text, attribute.value.as_ptr(), attribute.value.len());
            visit(&Field::within(text, FieldKind::Xml, path, raw));
            path.pop();
        }
    }
}

/// How often each name has occurred among the children of the open elements.
#[derive(Default)]
struct SiblingCounts<'a> {
    /// The first names of each depth, the deepest last. A short list is quicker than a map.
    few: Vec<NameCount<'a>>,
    /// Further names by depth, for the rare element with too many to search.
    many: Vec<HashMap<&'a str, usize>>,
}

struct NameCount<'a> {
    depth: usize,
    name: &'a str,
    repeats: usize,
}

impl<'a> SiblingCounts<'a> {
    const FEW: usize = 64;

    /// Counts an element, and returns the number of earlier siblings with its name.
    fn count(&mut self, depth: usize, name: &'a str) -> usize {
        let mut searched = 0;
        for entry in self.few.iter_mut().rev().take_while(|entry| entry.depth == depth) {
            if entry.name == name {
                entry.repeats += 1;
                return entry.repeats;
            }
            searched += 1;
        }
        if searched < Self::FEW {
            self.few.push(NameCount { depth, name, repeats: 0 });
            return 0;
        }
        self.many.resize_with(depth + 1, HashMap::new);
        *self.many[depth].entry(name).and_modify(|count| *count += 1).or_default()
    }

    fn close(&mut self, depth: usize) {
        while self.few.pop_if(|entry| entry.depth == depth).is_some() {}
        self.many.truncate(depth);
    }
}

#[inline]
pub(super) fn unescape(raw: &str) -> Cow<'_, str> {
    fn plain(text: &str) -> Cow<'_, str> {
        quick_xml::escape::unescape(text).unwrap_or(text.into())
    }
    if !raw.bytes().any(|byte| matches!(byte, b'<' | b'&')) {
        return raw.into();
    }
    let mut out = String::new();
    let mut rest = raw;
    while let Some((before, markup)) = rest.split_once('<') {
        out += &plain(before);
        let data = markup.strip_prefix("![CDATA[");
        let close = match data {
            Some(_) => "]]>",
            None if markup.starts_with('!') => "-->",
            None => "?>",
        };
        let (inside, after) = data.unwrap_or(markup).split_once(close).unwrap_or_default();
        out.extend(data.map(|_| inside));
        rest = after;
    }
    (out + &plain(rest)).into()
}

//! The inputs of a page.

use super::{Field, FieldKind, Key};
use crate::links::tags::{Tags, Token};

/// Visits each `<input>` that has a name and a value.
pub fn html_fields<'a>(html: &'a str, mut visit: impl FnMut(&Field<'a, '_>)) {
    let mut tags = Tags::new(html);
    while let Some(token) = tags.next() {
        let Token::Start(element) = token else { continue };
        let written = |name: &str| {
            tags.attributes.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).copied()
        };
        if element.eq_ignore_ascii_case("input")
            && let (Some((_, name)), Some((_, value))) = (written("name"), written("value"))
// The empty value of an attribute without `=` is not a slice of the page, so it has no span.
            && html.as_bytes().as_ptr_range().contains(&value.as_ptr())
        {
            visit(&Field::within(html, FieldKind::HtmlInput, &[Key::Name(name)], value));
        }
        tags.raw_content(&element.to_ascii_lowercase());
    }
}

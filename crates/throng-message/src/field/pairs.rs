//! Fields that are a flat list: headers, cookies, forms, and the parts of a URL.

use super::{Field, FieldKind, Key};

/// Visits the headers in lines such as [`crate::Headers::as_wire`] gives.
pub fn header_fields<'a>(lines: &'a str, mut visit: impl FnMut(&Field<'a, '_>)) {
    for (name, value) in lines.lines().filter_map(|line| line.split_once(':')) {
        visit(&Field::within(lines, FieldKind::Header, &[Key::Name(name)], value.trim_ascii()));
    }
}

/// Visits the cookies in the value of a `Cookie` header.
pub fn cookie_fields<'a>(header: &'a str, mut visit: impl FnMut(&Field<'a, '_>)) {
    for (name, value) in header.split(';').filter_map(|pair| pair.split_once('=')) {
        visit(&Field::within(
            header,
            FieldKind::Cookie,
            &[Key::Name(name.trim_ascii())],
            value.trim_ascii(),
        ));
    }
}

/// Visits the fields of a URL-encoded form.
pub fn form_fields<'a>(body: &'a str, visit: impl FnMut(&Field<'a, '_>)) {
    parameters(body, body, FieldKind::Form, visit);
}

/// Visits the path segments and then the query parameters of a URL or a request target.
pub fn url_fields<'a>(url: &'a str, mut visit: impl FnMut(&Field<'a, '_>)) {
    let address = url.split_once('#').map_or(url, |(address, _)| address);
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    let path = match address.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
        Some((_, rest)) => &rest[rest.find('/').unwrap_or(rest.len())..],
        None => address,
    };
    let segments = path.strip_prefix('/').unwrap_or(path).split('/').enumerate();
    for (index, segment) in segments.filter(|(_, segment)| !segment.is_empty()) {
        visit(&Field::within(url, FieldKind::Segment, &[Key::Index(index)], segment));
    }
    parameters(url, query, FieldKind::Query, visit);
}

fn parameters<'a>(
    text: &'a str,
    list: &'a str,
    kind: FieldKind,
    mut visit: impl FnMut(&Field<'a, '_>),
) {
    for (name, value) in list.split('&').filter_map(|pair| pair.split_once('=')) {
        visit(&Field::within(text, kind, &[Key::Name(name)], value));
    }
}

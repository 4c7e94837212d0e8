//! Values whose name says that they are secret or personal.

use std::ops::Range;

use super::Spans;
use crate::personal::{Personal, is_persons_name};

const ENDINGS: [&str; 24] = [
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "pwd",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "subscriptionkey",
    "secretstring",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "jwt",
    "csrf",
    "xsrf",
    "sessionid",
    "sessid",
    "samlresponse",
    "cardnumber",
];
const WHOLE_NAMES: [&str; 8] = ["pass", "pw", "pin", "otp", "totp", "cvv", "cvc", "sid"];
const QUALIFIERS: [&str; 6] = ["confirmation", "confirm", "again", "repeat", "hash", "value"];
/// These also name harmless things, so only a long value with a digit in it counts.
const VAGUE_ENDINGS: [&str; 6] = ["key", "sig", "signature", "auth", "session", "verifier"];

/// Whether a variable, header or field of this name holds a password, a token or the like.
pub fn is_secret_name(name: &str) -> bool {
    let ends_in = |word: &str| {
        name.rsplit(['_', '-', '.']).next().is_some_and(|last| last.eq_ignore_ascii_case(word))
    };
    if ends_in("pass") || ends_in("pw") {
        return true;
    }
    let name = squeeze(name);
    let name =
        QUALIFIERS.iter().find_map(|qualifier| name.strip_suffix(qualifier)).unwrap_or(&name);
    WHOLE_NAMES.contains(&name) || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// The last part of a name such as `user[pass_word2]`, in lower-case letters.
fn squeeze(name: &str) -> String {
    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
    let name = name.trim_end_matches(['[', ']']).rsplit('[').next().unwrap_or_default();
    name.chars()
        .filter(char::is_ascii_alphabetic)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

fn is_secret_field(name: &str, value: &str) -> bool {
    let is_opaque =
        value.len() >= 16 && value.contains(|c: char| c.is_ascii_digit()) && !value.contains(' ');
    let is_vague =
        || name == "code" || VAGUE_ENDINGS.iter().any(|ending| squeeze(name).ends_with(ending));
    !value.starts_with("{{") && (is_secret_name(name) || is_opaque && is_vague())
}

pub fn in_header(name: &str, value: &str) -> Spans {
    let name = name.to_ascii_lowercase();
    let mut start = 0;
    let cookies = value.split(';').filter_map(|cookie| {
        let span = start + cookie.find('=').map_or(0, |sign| sign + 1)..start + cookie.len();
        start = span.end + 1;
        Some(span).filter(|span| !value[span.clone()].starts_with("{{"))
    });
    match name.as_str() {
        "cookie" => cookies.collect(),
        "set-cookie" => cookies.take(1).collect(),
        _ => {
            let scheme = value
                .split_once(' ')
                .filter(|(scheme, _)| name.ends_with("authorization") && scheme.len() < 20);
            let start = scheme.map_or(0, |(scheme, _)| scheme.len() + 1);
            is_secret_field(&name, &value[start..])
                .then_some(start..value.len())
                .into_iter()
                .collect()
        }
    }
}

type IsWanted<'a> = &'a dyn Fn(&str, &str) -> bool;

pub fn in_text(text: &str) -> Spans {
    wanted_in(text, &is_secret_field)
}

/// People's names and addresses too. A bare `name` is more often a thing's, unless the text `has_people` in it.
pub fn with_personal(text: &str, has_people: bool) -> Spans {
    let is_personal = |name: &str, value: &str| match Personal::of_name(name) {
        // Which account was used is what a failure is traced by.
        Some(Personal::Name) if squeeze(name).ends_with("username") => false,
        Some(kind @ (Personal::Name | Personal::Address)) => kind.fits(value),
        _ => has_people && name.eq_ignore_ascii_case("name") && is_persons_name(value),
    };
    wanted_in(text, &|name, value| {
        is_secret_field(name, value) || !value.starts_with("{{") && is_personal(name, value)
    })
}

/// In queries, forms, multipart bodies, JSON, XML, HTML inputs and quoted headers, whole or in pieces.
fn wanted_in(text: &str, is_wanted: IsWanted) -> Spans {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.[]%".contains(byte);
    let mut spans = Spans::new();
    let mut at = 0;
    while let Some(gap) = text.as_bytes()[at..].iter().position(is_name) {
        let start = at + gap;
        at = start + text.as_bytes()[start..].iter().take_while(|byte| is_name(byte)).count();
        let found = values_named(text, start..at, is_wanted);
        // An input's value may stand before its name.
        at = found.iter().fold(at, |at, span| at.max(span.end));
        spans.extend(found);
    }
    spans
}

/// A value is looked for this far ahead when its name is not secret, so that the work stays linear.
const PEEK: usize = 1024;

fn values_named(text: &str, name_span: Range<usize>, is_wanted: IsWanted) -> Spans {
    let before = &text[..name_span.start];
    let name = &text[name_span.clone()];
    let end = name_span.end;
    if !text[end..].starts_with(['=', '"', '\'', ':', '>', ' ']) {
        return Spans::new();
    }
    if matches!(name, "input" | "INPUT" | "meta") && before.ends_with('<') {
        return in_input(text, end, is_wanted).into_iter().collect();
    }
    let is_header = ["authorization", "cookie", "set-cookie"]
        .iter()
        .any(|header| name.eq_ignore_ascii_case(header));
    if is_header && text[end..].starts_with(": ") {
        let line = until(text, end + 2, &['\r', '\n']);
        let spans = in_header(name, &text[line.clone()]).into_iter();
        // The empty span moves the search past this line.
        let past = std::iter::once(line.end..line.end);
        return spans
            .map(|span| line.start + span.start..line.start + span.end)
            .chain(past)
            .collect();
    }
    let is_value =
        |text| value_after(text, before, end).filter(|span| is_wanted(name, &text[span.clone()]));
    let near = &text[..text.floor_char_boundary(end + PEEK)];
    is_value(near).and_then(|_| value_after(text, before, end)).into_iter().collect()
}

/// The value of the name that follows `before` and ends at `end`.
fn value_after(text: &str, before: &str, end: usize) -> Option<Range<usize>> {
    let rest = &text[end..];
    let offset = |tail: &str| text.len() - tail.len();
    if opens_element(before) {
        let (tag, content) =
            rest.split_once('>').filter(|(tag, _)| !tag.ends_with('/') && !tag.contains('<'))?;
        let cdata = content.trim_start().strip_prefix("<![CDATA[");
        let cdata =
            cdata.map(|data| offset(data)..offset(data) + data.find("]]>").unwrap_or(data.len()));
        let span = cdata.unwrap_or_else(|| until(text, end + tag.len() + 1, &['<']));
        return Some(span).filter(|span| !text[span.clone()].trim().is_empty());
    }
    if let Some(part) = rest.strip_prefix("\"\r\n").filter(|_| before.ends_with("; name=\"")) {
        let content = part.strip_prefix("\r\n").or_else(|| Some(part.split_once("\r\n\r\n")?.1))?;
        return Some(
            offset(content)..offset(content) + content.find("\r\n--").unwrap_or(content.len()),
        );
    }
    let unquoted = rest.strip_prefix(['"', '\'']).filter(|_| before.ends_with(&rest[..1]));
    let value =
        unquoted.unwrap_or(rest).trim_start_matches(' ').strip_prefix([':', '='])?.trim_start();
    let value =
        value.strip_prefix('[').filter(|_| unquoted.is_some()).map_or(value, str::trim_start);
    match value.bytes().next()? {
        b'"' | b'\'' => Some(quoted(text, offset(value))),
        b'0'..=b'9' if unquoted.is_some() => {
            Some(until(text, offset(value), &[',', '}', ']', ' ', '\r', '\n']))
        }
        _ if rest.starts_with('=') && offset(value) == end + 1 => {
            Some(until(text, end + 1, &['&', ';', '#', '"', '<', '>', ' ', '\r', '\n']))
        }
        // A line of YAML, of settings or of headers. A plain word is rather prose, or a query in a scenario.
        first
            if !b"{[".contains(&first)
                && starts_line(before)
                && !text[end..offset(value)].contains('\n') =>
        {
            let line = until(text, offset(value), &['\r', '\n']);
            let word = text[line.clone()].trim_end();
            let is_opaque =
                !word.contains(' ') && !word.bytes().all(|byte| byte.is_ascii_lowercase());
            is_opaque.then(|| line.start..line.start + word.len())
        }
        _ => None,
    }
}

fn starts_line(before: &str) -> bool {
    matches!(before.trim_end_matches([' ', '\t']).bytes().next_back(), None | Some(b'\n'))
}

fn opens_element(before: &str) -> bool {
    let unprefixed = before
        .strip_suffix(':')
        .map(|prefix| prefix.trim_end_matches(|c: char| c.is_alphanumeric()));
    unprefixed.unwrap_or(before).ends_with('<')
}

fn until(text: &str, start: usize, ends: &[char]) -> Range<usize> {
    start..text[start..].find(ends).map_or(text.len(), |length| start + length)
}

/// What is inside the quote at `open`; all the rest if it is never closed.
fn quoted(text: &str, open: usize) -> Range<usize> {
    let mut escaped = false;
    let length = text.as_bytes()[open + 1..].iter().position(|&byte| {
        let closes = !escaped && byte == text.as_bytes()[open];
        escaped = !escaped && byte == b'\\';
        closes
    });
    open + 1..length.map_or(text.len(), |length| open + 1 + length)
}

/// The value of an `input` or `meta` tag whose attributes start at `at`.
fn in_input(text: &str, mut at: usize, is_wanted: IsWanted) -> Option<Range<usize>> {
    let mut value = None;
    let mut names = Vec::new();
    loop {
        let attribute = until(text, at, &['=', '<', '>']);
        let Some(rest) = text[attribute.end..].strip_prefix('=').map(str::trim_start) else {
            break;
        };
        let start = text.len() - rest.len();
        let span = if rest.starts_with(['"', '\'']) {
            quoted(text, start)
        } else {
            until(text, start, &[' ', '>'])
        };
        at = span.end;
        match text[attribute]
            .split([' ', '\t', '\n', '"', '\''])
            .rfind(|word| !word.is_empty())
            .map(squeeze)
            .as_deref()
        {
            Some("value" | "content") => value = Some(span),
            Some("name" | "id" | "type") => names.push(&text[span]),
            _ => {}
        }
    }
    value.filter(|value| names.iter().any(|name| is_wanted(name, &text[value.clone()])))
}

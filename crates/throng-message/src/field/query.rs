//! Writes the Hurl query, JSONPath or XPath that selects a field.

use std::fmt::Write;

use super::{Field, FieldKind, Key, json, local};

impl Field<'_, '_> {
    /// The Hurl query that reads this field from a response.
    pub fn query(&self) -> String {
        let name = self.name();
        match (self.kind, self.path) {
            (FieldKind::Header, _) => format!("header {}", quoted(&name)),
            (FieldKind::Cookie, _) => format!("cookie {}", quoted(&name)),
            (FieldKind::Query, _) => format!("url urlQueryParam {}", quoted(&name)),
            (FieldKind::Segment, [Key::Index(index)]) => {
                format!(r#"url regex "^([^?]*)" split "/" nth {} urlDecode"#, index + 3)
            }
            (FieldKind::Segment | FieldKind::Form, _) => {
                format!(r#"body replaceRegex "^" "http://form/?" urlQueryParam {}"#, quoted(&name))
            }
            (FieldKind::JsonString | FieldKind::JsonOther, path) => {
                format!("jsonpath {}", quoted(&Key::jsonpath(path)))
            }
            (FieldKind::Xml, path) => {
                format!("xpath {}", quoted(&format!("string({})", Key::xpath(path))))
            }
            (FieldKind::HtmlInput, _) => {
                format!(
                    "xpath {}",
                    quoted(&format!("string(//input[@name={}]/@value)", xpath_literal(&name)))
                )
            }
        }
    }
}

impl Key<'_> {
    pub fn jsonpath(path: &[Self]) -> String {
        let is_plain = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let mut out = String::from("$");
        for key in path {
            let _ = match *key {
                Key::Index(index) => write!(out, "[{index}]"),
                Key::Name(name) if is_plain(name) => write!(out, ".{name}"),
                Key::Name(name) | Key::Element(name, _) | Key::Attribute(name) => {
                    write!(
                        out,
                        "['{}']",
                        json::escape(&json::unescape(name))
                            .replace("\\\"", "\"")
                            .replace('\'', "\\'")
                    )
                }
            };
        }
        out
    }

    /// The XPath of a field. It uses local names, since a server may choose other prefixes.
    pub fn xpath(path: &[Self]) -> String {
        let mut out = String::new();
        for key in path {
            let _ = match *key {
                Key::Element(name, 0) | Key::Name(name) => {
                    write!(out, "/*[local-name()='{}']", local(name))
                }
                Key::Element(name, earlier) => {
                    write!(out, "/*[local-name()='{}'][{}]", local(name), earlier + 1)
                }
                Key::Attribute(name) if name.contains(':') => {
                    write!(out, "/@*[local-name()='{}']", local(name))
                }
                Key::Attribute(name) => write!(out, "/@{name}"),
                Key::Index(index) => write!(out, "/*[{}]", index + 1),
            };
        }
        out
    }
}

/// Any text as a string in a scenario, with its quotes.
pub fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for (at, c) in text.char_indices() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str(r"\n"),
            _ if c.is_control() || text[at..].starts_with("{{") => out.extend(c.escape_unicode()),
            _ => out.push(c),
        }
    }
    out + "\""
}

/// Any text as a string in XPath 1.0, which has no escapes.
pub fn xpath_literal(text: &str) -> String {
    match (text.contains('\''), text.contains('"')) {
        (false, _) => format!("'{text}'"),
        (true, false) => format!("\"{text}\""),
        (true, true) => format!("concat('{}')", text.replace('\'', "',\"'\",'")),
    }
}

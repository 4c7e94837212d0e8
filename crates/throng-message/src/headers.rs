//! Header fields, kept as the lines that cross the wire.

use percent_encoding::{AsciiSet, percent_encode};

/// Header fields in order, as `Name: value` lines.
///
/// Most headers of a load test are never read, so they are stored as one block and split on demand.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers {
    lines: String,
}

/// A name or value that would not stay one header on the wire.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadHeader {
    #[error("{0:?} is not a valid header name")]
    Name(String),
    #[error("the value of header {0} holds a line break or a NUL")]
    Value(String),
}

impl Headers {
    /// Takes lines that an HTTP parser has already accepted, without the blank line that ends them.
    pub fn from_wire(lines: &[u8]) -> Self {
        if let Ok(lines) = str::from_utf8(lines) {
            return Self { lines: lines.to_owned() };
        }
        let text = |line: &[u8]| match line.get(..9) {
            // Percent-encoding lets a redirect send the same bytes back, whatever their encoding.
            Some(name) if name.eq_ignore_ascii_case(b"Location:") => {
                percent_encode(line, &AsciiSet::EMPTY).to_string()
            }
            _ => String::from_utf8_lossy(line).into_owned(),
        };
        Self { lines: lines.split_inclusive(|byte| *byte == b'\n').map(text).collect() }
    }

    pub fn with_capacity(bytes: usize) -> Self {
        Self { lines: String::with_capacity(bytes) }
    }

    /// The lines, each with its line end.
    pub fn as_wire(&self) -> &[u8] {
        self.lines.as_bytes()
    }

    pub fn push(&mut self, name: &str, value: &str) -> Result<(), BadHeader> {
        if !is_token(name) {
            return Err(BadHeader::Name(name.to_owned()));
        }
        if memchr::memchr3(b'\r', b'\n', 0, value.as_bytes()).is_some() {
            return Err(BadHeader::Value(name.to_owned()));
        }
        self.lines.reserve(name.len() + value.len() + 4);
        self.lines.extend([name, ": ", value, "\r\n"]);
        Ok(())
    }

    pub fn append(&mut self, other: &Headers) {
        self.lines.push_str(&other.lines);
    }

    pub fn remove(&mut self, name: &str) {
        if self.contains(name) {
            let kept = self
                .lines
                .split_inclusive('\n')
                .filter(|line| value_if_named(line, name).is_none());
            self.lines = kept.collect();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lines()
            .filter_map(|line| line.split_once(':'))
            .map(|(name, value)| (name, value.trim_ascii()))
    }

    /// Every value of a header, whose name is matched without regard to case.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.lines().filter_map(move |line| value_if_named(line, name))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Whether a header that is a list, such as `Connection`, has this token.
    pub fn lists(&self, name: &str, token: &str) -> bool {
        self.all(name)
            .flat_map(|value| value.split(','))
            .any(|item| item.trim_ascii().eq_ignore_ascii_case(token))
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', self.as_wire())
            .map(move |end| &self.lines[std::mem::replace(&mut start, end + 1)..end])
    }
}

fn value_if_named<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let named = line.as_bytes().get(name.len()) == Some(&b':')
        && line[..name.len()].eq_ignore_ascii_case(name);
    named.then(|| line[name.len() + 1..].trim_ascii())
}

fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_!#$%&'*+.^`|~".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_in_any_case_and_keep_their_order() {
        let mut headers = Headers::from_wire(b"Set-Cookie: a=1\r\nX:y\nset-cookie:  b=2 \r\n");
        assert_eq!(headers.all("SET-COOKIE").collect::<Vec<_>>(), ["a=1", "b=2"]);
        headers.remove("Set-Cookie");
        assert_eq!(headers.iter().collect::<Vec<_>>(), [("X", "y")]);
    }

    #[test]
    fn a_location_keeps_bytes_that_are_not_utf8() {
        let headers = Headers::from_wire(b"X: \xe9\r\nlocation: /caf\xe9%20?a=b\r\n");
        assert_eq!(
            headers.iter().collect::<Vec<_>>(),
            [("X", "\u{fffd}"), ("location", "/caf%E9%20?a=b")]
        );
    }

    #[test]
    fn a_value_cannot_start_another_header() {
        let mut headers = Headers::default();
        assert_eq!(headers.push("X", "a\r\nAdmin: yes"), Err(BadHeader::Value("X".into())));
        assert_eq!(headers.push("X Y", "a"), Err(BadHeader::Name("X Y".into())));
        assert!(headers.as_wire().is_empty());
    }
}

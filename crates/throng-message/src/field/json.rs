//! The leaves of a JSON text, in one pass.

use std::borrow::Cow;

use super::{Field, FieldKind, Key, MAX_DEPTH};

/// Visits each leaf. Returns false if the text is not one whole JSON value, after visiting the
/// fields before the error.
pub fn json_fields<'a>(text: &'a str, visit: impl FnMut(&Field<'a, '_>)) -> bool {
    let at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut scanner = JsonScanner { text, at, path: Vec::with_capacity(8), visit };
    scanner.value().is_some() && scanner.peek().is_none()
}

/// A recursive descent parser that visits each leaf and builds no tree.
struct JsonScanner<'a, F> {
    text: &'a str,
    at: usize,
    path: Vec<Key<'a>>,
    visit: F,
}

impl<'a, F: FnMut(&Field<'a, '_>)> JsonScanner<'a, F> {
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, mark: u8) -> Option<()> {
        (self.peek()? == mark).then(|| self.at += 1)
    }

    #[inline(always)]
    fn value(&mut self) -> Option<()> {
        let (kind, raw) = match self.peek()? {
            b'"' => (FieldKind::JsonString, self.string()?),
            b'{' => return self.members(b'}'),
            b'[' => return self.members(b']'),
            _ => (FieldKind::JsonOther, self.scalar()?),
        };
        (self.visit)(&Field::within(self.text, kind, &self.path, raw));
        Some(())
    }

    fn members(&mut self, close: u8) -> Option<()> {
        let start = self.at;
        self.at += 1;
        if self.take(close).is_some() {
            (self.visit)(&Field::within(
                self.text,
                FieldKind::JsonOther,
                &self.path,
                &self.text[start..self.at],
            ));
            return Some(());
        }
        (self.path.len() < MAX_DEPTH).then_some(())?;
        for index in 0.. {
            let mut key = Key::Index(index);
            if close == b'}' {
                key = Key::Name(self.string()?);
                self.take(b':')?;
            }
            self.path.push(key);
            self.value()?;
            self.path.pop();
            if self.take(b',').is_none() {
                break;
            }
        }
        self.take(close)
    }

    #[inline(always)]
    fn string(&mut self) -> Option<&'a str> {
        self.take(b'"')?;
        let start = self.at;
        let bytes = self.text.as_bytes();
        loop {
            self.at += quote_or_backslash(bytes.get(self.at..)?)? + 1;
            if bytes[self.at - 1] == b'"' {
                return self.text.get(start..self.at - 1);
            }
            self.at += 1;
        }
    }

    fn scalar(&mut self) -> Option<&'a str> {
        let rest = &self.text[self.at..];
        let is_numeric = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let length = match rest.as_bytes() {
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
                rest.bytes().take_while(is_numeric).count()
            }
            _ => ["true", "false", "null"].into_iter().find(|word| rest.starts_with(word))?.len(),
        };
        self.at += length;
        Some(&rest[..length])
    }
}

/// Finds the first `"` or `\`. Most strings are too short to repay a call to `memchr`, so the first
/// 16 bytes are tested as one integer.
#[inline(always)]
fn quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    if let Some(near) = bytes.first_chunk() {
        let equal = |mark: u8| {
            let difference = u128::from_le_bytes(*near) ^ (ONES * u128::from(mark));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        let found = equal(b'"') | equal(b'\\');
        if found != 0 {
            return Some(found.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr2(b'"', b'\\', bytes)
}

/// An invalid escape leaves the text as it is.
#[inline]
pub(super) fn unescape(raw: &str) -> Cow<'_, str> {
    if !raw.as_bytes().contains(&b'\\') {
        return raw.into();
    }
    serde_json::from_str::<String>(&format!("\"{raw}\"")).map_or(raw.into(), Cow::Owned)
}

pub(super) fn escape(value: &str) -> Cow<'_, str> {
    if !value.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        return value.into();
    }
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned().into()
}

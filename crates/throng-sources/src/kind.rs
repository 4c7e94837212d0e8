//! What a source is, told from its content.

use memchr::memmem;

/// Enough to hold the members that name a format, which exporters write first.
const START: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Har,
    Postman,
    Curl,
}

impl Kind {
    /// It looks at little more than the start, so that a cut file is still known, and its reader can say that it is cut.
    pub fn of(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let start = &text[..text.floor_char_boundary(START)];
        let has = |word: &str| memmem::find(text.as_bytes(), word.as_bytes()).is_some();
        let first_member = start.strip_prefix('{').map(str::trim_start);
        match first_member {
            Some(member) if member.starts_with("\"log\"") => Some(Self::Har),
            Some(_) if has("/json/collection/v2") || has("\"_postman_id\"") => Some(Self::Postman),
            Some(_) if has("\"startedDateTime\"") && has("\"entries\"") => Some(Self::Har),
            None if start.lines().any(is_curl) => Some(Self::Curl),
            _ => None,
        }
    }
}

fn is_curl(line: &str) -> bool {
    matches!(
        line.trim_start_matches(['$', '>', ' ', '\t']).split_whitespace().next(),
        Some("curl" | "curl.exe")
    )
}

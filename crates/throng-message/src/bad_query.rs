//! Why a JSONPath or XPath query cannot be used.

const MAX_LENGTH: usize = 4096;

/// A query that is invalid or exceeds a limit. The text says why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadQuery(pub(crate) String);

impl BadQuery {
    /// Limits a query's length and nesting. Its parser is recursive, and a value captured from a
    /// response can become part of a query.
    pub(crate) fn check_limits(query: &str, max_nesting: usize) -> Result<(), Self> {
        if query.len() > MAX_LENGTH {
            return Err(Self(format!("it is longer than {MAX_LENGTH} bytes")));
        }
        let mut depth = 0usize;
        let mut quote = None;
        let mut characters = query.chars();
        // Only JSONPath has escapes in its strings.
        let has_escapes = query.starts_with('$');
        while let Some(character) = characters.next() {
            match (quote, character) {
                (Some(_), '\\') if has_escapes => drop(characters.next()),
                (Some(open), _) if open == character => quote = None,
                (None, '\'' | '"') => quote = Some(character),
                (None, '(' | '[') => depth += 1,
                (None, ')' | ']') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > max_nesting {
                return Err(Self(format!("its brackets nest more than {max_nesting} deep")));
            }
        }
        Ok(())
    }
}

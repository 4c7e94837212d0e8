//! Lines added to a scenario that somebody else may have edited.

use std::ops::Range;

/// The edits that add each line to a section of its step's response.
pub fn additions(
    text: &str,
    section: &str,
    mut lines: Vec<(Range<usize>, String)>,
) -> Vec<(Range<usize>, String)> {
    lines.sort_by_key(|(step, _)| step.start);
    let end_of_line = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let add = |own: &[(Range<usize>, String)]| {
        let step = &own[0].0;
        let lines = own.iter().map(|(_, line)| format!("{line}\n")).collect::<String>();
        let written = &text[step.clone()];
        let (at, head) = match (written.find(&format!("\n{section}")), written.find("\n[Asserts]"))
        {
            (Some(at), _) => (
                written[at + 1..].find('\n').map_or(written.len(), |end| at + end + 2),
                String::new(),
            ),
            (None, Some(at)) => (at + 1, format!("{section}\n")),
            (None, None) => (
                written.len(),
                format!("{}{section}\n", if written.contains("\nHTTP") { "" } else { "HTTP *\n" }),
            ),
        };
        let gap = if written[..at].ends_with('\n') { "" } else { "\n" };
        (step.start + at..step.start + at, format!("{gap}{head}{lines}").replace('\n', end_of_line))
    };
    lines.chunk_by(|one, other| one.0 == other.0).map(add).collect()
}

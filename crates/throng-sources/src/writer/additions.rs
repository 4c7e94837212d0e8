//! Adds lines to a scenario that somebody else may have edited.

use std::ops::Range;

/// The edits that add each line to a section of its step's response. Each line comes with the span
/// of its step.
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
        let mut head = String::new();
        let at = if let Some(at) = written.find(&format!("\n{section}")) {
            written[at + 1..].find('\n').map_or(written.len(), |end| at + end + 2)
        } else if let Some(at) = written.find("\n[Asserts]") {
            head = format!("{section}\n");
            at + 1
        } else {
            let status = if written.contains("\nHTTP") { "" } else { "HTTP *\n" };
            head = format!("{status}{section}\n");
            written.len()
        };
        let gap = if written[..at].ends_with('\n') { "" } else { "\n" };
        let inserted = format!("{gap}{head}{lines}").replace('\n', end_of_line);
        (step.start + at..step.start + at, inserted)
    };
    lines.chunk_by(|one, other| one.0 == other.0).map(add).collect()
}

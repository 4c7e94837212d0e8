//! The terminal: a live view while a run lasts, and a summary after it.
//!
//! Everything is written with styles. `anstream` takes them out again where they are not wanted.

mod cases;
mod failures;
mod live;
mod steps;
mod style;
mod table;
mod verdict;

pub use cases::Verbosity;
pub use live::Live;
use throng_model::{Command, Run};

/// Sections, a blank line apart. The verdict is last, where the eye is when the run ends.
pub fn summary(run: &Run) -> String {
    let mut sections = match run.outline.command {
        Command::Run => vec![cases::section(run)],
        _ => vec![failures::section(run), steps::heading(run), steps::table(run), steps::details(run)],
    };
    sections.push(verdict::section(run));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

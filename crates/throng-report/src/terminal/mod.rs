//! The terminal: a live view while a run lasts, and a summary after it.
//!
//! Everything is written with styles. `anstream` takes them out again where they are not wanted.

mod app;
mod cases;
pub mod console;
mod failures;
mod history;
mod live;
mod nodes;
pub mod progress;
mod site;
mod smoke;
mod steps;
pub mod style;
mod table;
mod verdict;

pub use cases::Verbosity;
pub use history::pair;
pub use live::Live;
pub use progress::Progress;
pub use table::Table;
use throng_model::{Results, Run};

/// Sections, a blank line apart. The verdict is last, where the eye is when the run ends.
pub fn summary(run: &Run) -> String {
    let mut sections = match &run.results {
        Results::Tests(_) => vec![cases::section(run)],
        Results::Smoke(_) => smoke::sections(run),
        Results::App(_) => vec![app::section(run)],
        Results::Load | Results::Crawl(_) | Results::Browse(_) => vec![
            failures::section(run),
            steps::heading(run),
            steps::table(run),
            crate::metrics::MetricTable::of(run).terminal(),
            steps::details(run) + &site::section(run),
        ],
    };
    sections.push(crate::covered::terminal(run));
    sections.push(crate::writes::terminal(run));
    sections.extend([nodes::section(run), history::comparison(run), verdict::section(run)]);
    join(sections)
}

/// `after` has the comparison's ending, and `pair` is from before that. Walks are shown without a verdict.
pub fn comparison(pair: String, before: &Run, after: &Run, has_verdict: bool) -> String {
    let (changes, verdict) = match has_verdict {
        true => (history::comparison(after), history::verdict(after)),
        false => (String::new(), String::new()),
    };
    join(vec![
        pair,
        history::walks(before, after),
        changes,
        verdict + &style::indent(&verdict::findings(after)),
    ])
}

fn join(mut sections: Vec<String>) -> String {
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

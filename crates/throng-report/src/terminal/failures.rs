//! Failing exchanges.

use std::collections::BTreeSet;

use throng_model::{Failure, Run};

use super::style::{BOLD, DIM, indent, paint};
use crate::text;

const MOST_KINDS: usize = 5;
const MOST_BODY: usize = 600;

/// The first failure of each kind, whichever step it was in.
pub fn section(run: &Run) -> String {
    let mut kinds = BTreeSet::new();
    let firsts: Vec<_> = run.failures.iter().filter(|failure| kinds.insert(&failure.kind)).collect();
    let titled = |failure: &&Failure| {
        let title = paint(BOLD, format!("First failure of its kind in {}: {}", failure.step, failure.kind));
        format!("{title}\n{}", indent(&show(failure)))
    };
    let mut shown: Vec<_> = firsts.iter().take(MOST_KINDS).map(titled).collect();
    if firsts.len() > MOST_KINDS {
        shown.push(paint(DIM, format!("{} more kinds are in --html and --json.", firsts.len() - MOST_KINDS)) + "\n");
    }
    shown.join("\n")
}

/// The line that failed, the exchange, and the curl command that sends it again.
pub fn show(failure: &Failure) -> String {
    let mut out = failure.diagnostic.render(true) + "\n";
    if let Some(trace) = &failure.trace {
        out += &text::trace(trace, MOST_BODY);
        if !trace.curl.is_empty() {
            out += &(paint(DIM, format!("$ {}", trace.curl)) + "\n");
        }
    }
    out
}

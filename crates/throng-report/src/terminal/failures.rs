//! Failing exchanges.

use std::collections::BTreeSet;

use throng_model::{Failure, Run, Trace};

use super::style::{BOLD, DIM, indent, paint};
use crate::text;

const MOST_KINDS: usize = 5;
pub const MOST_BODY: usize = 600;
const MOST_COMMAND: usize = 8_000;

/// The first failure of each kind, whichever step it was in.
pub fn section(run: &Run) -> String {
    let mut kinds = BTreeSet::new();
    let firsts: Vec<_> =
        run.failures.iter().filter(|failure| kinds.insert(&failure.kind)).collect();
    let titled = |failure: &&Failure| {
        let title =
            paint(BOLD, format!("First failure of its kind in {}: {}", failure.step, failure.kind));
        format!("{title}\n{}", indent(&show(failure)))
    };
    let mut shown: Vec<_> = firsts.iter().take(MOST_KINDS).map(titled).collect();
    if firsts.len() > MOST_KINDS {
        shown.push(
            paint(
                DIM,
                format!("{} more kinds are in --html and --json.", firsts.len() - MOST_KINDS),
            ) + "\n",
        );
    }
    shown.join("\n")
}

/// The line that failed, the exchange, and the curl command that sends it again.
pub fn show(failure: &Failure) -> String {
    let exchange = failure.trace.as_ref().map(|trace| exchange(trace, MOST_BODY));
    failure.diagnostic.render(true) + "\n" + &exchange.unwrap_or_default()
}

pub fn exchange(trace: &Trace, most_body: usize) -> String {
    let command = match trace.curl.len() {
        0 => String::new(),
        length if length > most_body.max(MOST_COMMAND) => {
            paint(DIM, "The curl command is long; --json has it.") + "\n"
        }
        _ => paint(DIM, format!("$ {}", trace.curl)) + "\n",
    };
    text::trace(trace, most_body) + &command
}

//! Functional tests.

use throng_model::{Case, CaseState, Run};

use super::failures;
use super::style::{BAD, GOOD, PLAIN, indent, paint};
use crate::text;

/// What is shown as soon as a case has ended.
pub fn live(case: &Case) -> String {
    let style = if matches!(case.state, CaseState::Failed | CaseState::Error) { BAD } else { GOOD };
    let failures: String = case.failures.iter().map(|failure| indent(&failures::show(failure))).collect();
    format!("{} {}\n{failures}", paint(style, case.state.as_str()), paint(PLAIN, case.title()))
}

pub fn section(run: &Run) -> String {
    text::counted(run.cases.len() as u64, "test") + "\n"
}

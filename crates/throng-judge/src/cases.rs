//! Functional tests as findings.

use throng_model::{Case, CaseState, Finding, Severity};

/// The rules of the findings that only repeat a case's result.
pub const CASE_RULES: [&str; 3] = [FAILED, ERROR, FLAKY];
const FAILED: &str = "test-failed";
const ERROR: &str = "test-error";
const FLAKY: &str = "test-flaky";

pub fn finding(case: &Case) -> Option<Finding> {
    let (rule, severity, fallback) = match case.state {
        CaseState::Passed | CaseState::Skipped { .. } => return None,
        CaseState::Flaky => (FLAKY, Severity::Warning, "passed after failing"),
        CaseState::Failed => (FAILED, Severity::Error, "failed"),
        CaseState::Error => (ERROR, Severity::Error, "could not be run to its end"),
    };
    let first = case.failures.first();
    let message = match first {
        Some(failure) if case.state == CaseState::Flaky => {
            format!("{fallback}: {}", failure.diagnostic)
        }
        Some(failure) => failure.diagnostic.to_string(),
        None => fallback.to_owned(),
    };
    let mut finding =
        Finding::new(rule, severity, case.title(), message).with("file", case.file.as_str());
    if let Some(place) = first.and_then(|failure| failure.diagnostic.place.as_ref()) {
        finding = finding.with("file", place.file.as_str()).with("line", place.line);
    }
    Some(finding)
}

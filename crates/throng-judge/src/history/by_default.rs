//! The comparison that every run gets without asking for a baseline.

use std::collections::BTreeSet;
use std::time::Duration;

use throng_model::units::show_duration;
use throng_model::{
    BaselineComparison, Ending, Finding, Results, Rule, Run, Severity, StepTally, Verdict,
};

use super::{Baseline, compare};
use crate::{is_error, judge};

/// A slowdown is gross if the median is so many times, and by so much, above each earlier one.
const GROSS_FACTOR: u32 = 3;
const GROSS_MARGIN: Duration = Duration::from_millis(50);
/// Fewer runs that nobody pinned do not show what is usual.
const FEWEST_RUNS: usize = 3;
/// The median of fewer requests may be one cold start.
const FEWEST_REQUESTS: u64 = 5;

/// As [`judge`], with what has changed since the baseline.
pub fn judge_by_default(run: &Run, baseline: &Baseline, is_pinned: bool) -> Ending {
    let mut ending = judge(run);
    let Some(newest) = baseline.runs.first().filter(|_| ending.verdict != Verdict::Incomplete)
    else {
        return ending;
    };
    match run.results {
        Results::Load | Results::Browse(_) => add_slowdowns(&mut ending, run, baseline, is_pinned),
        // Tests are judged as Hurl judges them, whatever came before.
        Results::Tests(_) => add_changes(&mut ending, run, baseline, newest, false),
        Results::Crawl(_) => add_changes(&mut ending, run, baseline, newest, is_pinned),
        Results::Smoke(_) | Results::App(_) => {}
    }
    ending
}

/// Says what is new and what was fixed. What only history shows is a warning, unless it `may_fail`.
fn add_changes(ending: &mut Ending, run: &Run, baseline: &Baseline, newest: &Run, may_fail: bool) {
    let change = compare(run, baseline);
    if change.verdict == Verdict::Incomplete {
        return;
    }
    let retried = ending.findings.iter().filter(|finding| finding.rule == Rule::TestFlaky);
    let retried: BTreeSet<_> = retried.map(|finding| finding.subject.clone()).collect();
    for mut finding in change.findings {
        match finding.rule.as_str() {
            // The run reports these itself, so history only adds that they are new.
            "newly-failing" | "newly-broken" => finding.severity = Severity::Info,
            "flaky" if retried.contains(&finding.subject) => continue,
            _ if !may_fail => finding.severity = finding.severity.max(Severity::Warning),
            _ => {}
        }
        if is_error(&finding) {
            ending.verdict = Verdict::Failed;
        }
        ending.findings.push(finding);
    }
    let baseline = vec![newest.outline.id.clone()];
    ending.comparison =
        Some(BaselineComparison { baseline, steps: Vec::new(), metrics: Vec::new() });
}

/// Adds the steps that became clearly slower. That is an error if the baseline is a pinned run or the
/// slowdown is gross, and otherwise a warning.
fn add_slowdowns(ending: &mut Ending, run: &Run, baseline: &Baseline, is_pinned: bool) {
    let newest = &baseline.runs[0];
    let change = compare(run, baseline);
    let mut slower = change.findings;
    slower.retain(|finding| finding.rule == Rule::Slower);
    if !is_pinned {
        slower.iter_mut().for_each(|finding| finding.severity = Severity::Warning);
    }
    if is_pinned || baseline.runs.len() >= FEWEST_RUNS {
        for (name, step) in run.tally.in_order() {
            let Some(mut gross) = gross_slowdown(name, step, &baseline.runs) else { continue };
            gross.reproduce =
                format!("throng compare {} {}", newest.outline.short_id(), run.outline.short_id());
            slower.retain(|finding| finding.subject != name);
            slower.push(gross);
        }
    }
    if slower.iter().any(is_error) {
        ending.verdict = Verdict::Failed;
    }
    if !slower.is_empty() {
        ending.comparison = change.comparison;
        ending.findings.extend(slower);
    }
}

fn gross_slowdown(name: &str, step: &StepTally, earlier: &[Run]) -> Option<Finding> {
    let median = |step: &StepTally| {
        (step.requests >= FEWEST_REQUESTS).then(|| step.latency.percentile(50.0))
    };
    let now = median(step)?;
    let medians: Option<Vec<_>> =
        earlier.iter().map(|run| median(run.tally.steps.get(name)?)).collect();
    let slowest = medians?.into_iter().max()?;
    if now < slowest * GROSS_FACTOR || now < slowest + GROSS_MARGIN {
        return None;
    }
    let message = format!(
        "is far slower: p50 went from at most {} to {}; if that is meant, pin this run",
        show_duration(slowest),
        show_duration(now)
    );
    let finding = Finding::new("slower", Severity::Error, name, message)
        .with("percentile", 50.0)
        .with("before_ms", slowest.as_secs_f64() * 1e3)
        .with("after_ms", now.as_secs_f64() * 1e3);
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::example::load;

    /// The verdict and the severities for a run of so many milliseconds, after these.
    fn judged(millis: u64, earlier: &[u64], is_pinned: bool) -> (Verdict, Vec<Severity>) {
        let run = |millis| load(&[("a", 100, 0, millis)], &[]);
        let runs = earlier.iter().copied().map(run).collect();
        let baseline = Baseline { runs, earlier: Vec::new(), tolerance: 0.25 };
        let ending = judge_by_default(&run(millis), &baseline, is_pinned);
        (ending.verdict, ending.findings.iter().map(|finding| finding.severity).collect())
    }

    #[test]
    fn a_slowdown_warns_unless_it_is_gross_or_a_run_is_pinned() {
        let quiet = (Verdict::Passed, vec![]);
        let warned = (Verdict::Passed, vec![Severity::Warning]);
        let failed = (Verdict::Failed, vec![Severity::Error]);
        assert_eq!(judged(200, &[], false), quiet);
        assert_eq!(judged(11, &[10, 10, 10], true), quiet);
        assert_eq!(judged(20, &[10], true), failed);
        assert_eq!(judged(200, &[10, 10], false), warned);
        assert_eq!(judged(200, &[10, 10, 10], false), failed);
        assert_eq!(judged(200, &[10, 100, 10], false), warned);
        assert_eq!(judged(40, &[10, 10, 10], false), warned);
    }
}

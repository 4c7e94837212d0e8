//! Each step's latency, failures and throughput against the baseline's.

use std::collections::BTreeSet;
use std::time::Duration;

use throng_model::units::{show_count, show_duration, show_number};
use throng_model::{
    Finding, Histogram, LatencyChange, Metric, Results, Run, Severity, StepComparison, StepFigures,
    StepTally, Verdict,
};

use super::Baseline;
use super::latency::{PERCENTILES, median};

/// A failure rate must rise by this much, and by more than chance explains.
const FAILURE_FLOOR: f64 = 0.005;
const FAILURE_SCORE: f64 = 3.3;
/// Throughput from fewer requests says little.
const FEWEST_REQUESTS: u64 = 200;

pub fn compare(
    run: &Run,
    baseline: &Baseline,
    is_comparable: bool,
) -> (Vec<StepComparison>, Vec<Finding>) {
    // A suite is compared by its cases, and a crawl by its findings.
    if run.results.is_tests() {
        return Default::default();
    }
    let is_judged = is_comparable && !matches!(run.results, Results::Crawl(_));
    let alike = baseline.earlier.iter().filter(|earlier| earlier.verdict() == Verdict::Passed);
    let alike: Vec<_> =
        alike.filter(|earlier| earlier.outline.has_same_load(&run.outline)).collect();
    let mut seen = BTreeSet::new();
    let names = [run].into_iter().chain(baseline.runs.first()).flat_map(|run| run.tally.in_order());
    let mut rows = Vec::new();
    let mut findings = Vec::new();
    for (name, _) in names.filter(|(name, step)| step.requests > 0 && seen.insert(*name)) {
        let now = tallies([run], name);
        let before = tallies(&baseline.runs, name);
        let shift = match (now.first(), before.is_empty()) {
            _ if !is_judged => LatencyChange::NotComparable,
            (None, _) => LatencyChange::Vanished,
            (Some(_), true) => LatencyChange::New,
            (Some((_, step)), false) => {
                findings.extend(failures(name, step, &before, baseline.tolerance));
                let earlier = tallies(alike.iter().copied(), name);
                latency(name, step, [&before, &earlier], baseline.tolerance, &mut findings)
            }
        };
        // Visitors wander, so their steps come and go.
        findings.extend(presence(name, shift).filter(|_| matches!(run.results, Results::Load)));
        rows.push(StepComparison {
            name: name.to_owned(),
            before: figures(&before),
            after: figures(&now),
            shift,
        });
    }
    findings.extend(throughput(run, baseline).filter(|_| is_judged));
    (rows, findings)
}

type Tallies<'a> = [(&'a Run, &'a StepTally)];

fn tallies<'a>(
    runs: impl IntoIterator<Item = &'a Run>,
    name: &str,
) -> Vec<(&'a Run, &'a StepTally)> {
    let ran =
        |run: &'a Run| Some((run, run.tally.steps.get(name).filter(|step| step.requests > 0)?));
    runs.into_iter().filter_map(ran).collect()
}

fn figures(tallies: &Tallies) -> Option<StepFigures> {
    let middle = |metric: Metric| {
        median(tallies.iter().map(|(run, step)| metric.measure(step, run.throughput_time())))
    };
    let time = |percent| middle(Metric::Percentile(percent)).map(Duration::from_secs_f64);
    Some(StepFigures {
        requests: middle(Metric::Requests)? as u64,
        rate: middle(Metric::Rate)?,
        failure_rate: middle(Metric::FailedShare)?,
        p50: time(50.0)?,
        p95: time(95.0)?,
        p99: time(99.0)?,
    })
}

fn presence(name: &str, shift: LatencyChange) -> Option<Finding> {
    match shift {
        LatencyChange::New => {
            Some(Finding::new("new-step", Severity::Info, name, "is not in the baseline"))
        }
        LatencyChange::Vanished => Some(Finding::new(
            "vanished-step",
            Severity::Warning,
            name,
            "ran in the baseline, but not now",
        )),
        _ => None,
    }
}

fn latency(
    name: &str,
    step: &StepTally,
    runs: [&Tallies; 2],
    tolerance: f64,
    findings: &mut Vec<Finding>,
) -> LatencyChange {
    let [before, earlier]: [Vec<&Histogram>; 2] =
        runs.map(|runs| runs.iter().map(|(_, step)| &step.latency).collect());
    let mut shift = LatencyChange::TooFewSamples;
    for percentile in &PERCENTILES {
        let Some((now, then)) = percentile.read(&[&step.latency]).zip(percentile.read(&before))
        else {
            break;
        };
        let noise = percentile.noise(&earlier);
        if percentile.is_clearly_above(now, then, tolerance, noise) {
            let [shown_then, shown_now] =
                [then, now].map(|estimate| show_duration(Duration::from_secs_f64(estimate.value)));
            let rise = (now.value / then.value - 1.0) * 100.0;
            let message = format!(
                "is {rise:.0}% slower: p{} went from {shown_then} to {shown_now}",
                percentile.percent
            );
            let finding = Finding::new("slower", percentile.severity, name, message)
                .with("percentile", percentile.percent);
            findings.push(
                finding.with("before_ms", then.value * 1e3).with("after_ms", now.value * 1e3),
            );
            return LatencyChange::Slower;
        }
        if shift == LatencyChange::TooFewSamples {
            shift = if percentile.is_clearly_above(then, now, tolerance, noise) {
                LatencyChange::Faster
            } else {
                LatencyChange::Steady
            };
        }
    }
    shift
}

fn failures(name: &str, step: &StepTally, before: &Tallies, tolerance: f64) -> Vec<Finding> {
    let mut pooled = StepTally::default();
    before.iter().for_each(|(_, earlier)| pooled.merge(earlier));
    let worst = before.iter().map(|(_, earlier)| earlier.failure_rate()).fold(0.0, f64::max);
    let now = step.failure_rate();
    let then = pooled.failure_rate();
    let both = (step.failed + pooled.failed) as f64 / (step.requests + pooled.requests) as f64;
    let chance = FAILURE_SCORE
        * (both * (1.0 - both) * (1.0 / step.requests as f64 + 1.0 / pooled.requests as f64))
            .sqrt();
    let has_risen = step.failed >= 5
        && now - then > chance.max(FAILURE_FLOOR)
        && now >= worst * (1.0 + tolerance);
    let risen = has_risen.then(|| {
        let message = format!(
            "fails more often: {}%, up from {}%",
            show_number(now * 100.0),
            show_number(then * 100.0)
        );
        Finding::new("more-failures", Severity::Error, name, message)
            .with("before", then)
            .with("after", now)
    });
    let new = step.errors.iter().filter(|(kind, _)| !pooled.errors.contains_key(*kind)).map(
        |(kind, count)| {
            let message = format!("has a new kind of error: {kind} ×{}", show_count(*count));
            Finding::new("new-error", Severity::Warning, name, message).with("kind", kind.as_str())
        },
    );
    let last_kinds = before.iter().take(1).flat_map(|(_, last)| last.errors.keys());
    let vanished = last_kinds.filter(|kind| !step.errors.contains_key(*kind)).map(|kind| {
        Finding::new("vanished-error", Severity::Info, name, format!("no longer fails with {kind}"))
            .with("kind", kind.as_str())
    });
    risen.into_iter().chain(new).chain(vanished).collect()
}

/// Only a warning, and only for the whole: one slow step holds back all the others, and is named for itself.
fn throughput(run: &Run, baseline: &Baseline) -> Option<Finding> {
    let rate = |run: &Run| {
        Some(run.tally.total().requests)
            .filter(|count| *count >= FEWEST_REQUESTS)
            .map(|count| run.per_second(count))
    };
    let now = rate(run)?;
    let then = median(baseline.runs.iter().filter_map(rate))?;
    let message = format!("throughput fell from {}/s to {}/s", show_number(then), show_number(now));
    let finding = Finding::new("lower-throughput", Severity::Warning, "", message)
        .with("before", then)
        .with("after", now);
    (then >= now * (1.0 + baseline.tolerance)).then_some(finding)
}

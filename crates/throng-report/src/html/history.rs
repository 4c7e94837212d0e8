//! The run beside its baseline, and among the runs before it.

use maud::{Markup, html};
use throng_model::{LatencyChange, Results, Run, StepComparison, StepTally, Verdict};

use super::overview::verdict_tone;
use super::parts::{self, badge, count, figure, time};
use crate::chart::{Chart, Mark, Series, Shape, Unit};
use crate::comparison::{self, COLUMNS};
use crate::text;

const MOST_STEPS: usize = 1000;

pub fn baseline(run: &Run) -> Option<Markup> {
    let comparison = comparison::of(run)?;
    let row = |step: &StepComparison| {
        let tone = match step.shift {
            LatencyChange::Slower => "bad",
            LatencyChange::Faster => "good",
            LatencyChange::Vanished => "warn",
            _ => "plain",
        };
        html! {
            (parts::name(&step.name, None))
            @for change in comparison::changes(step) {
                (figure(change.ratio.unwrap_or(1.0), html! { (change.after) small { (change.before) " " b { (change.percent) } } }))
            }
            td { (badge(tone, step.shift.label())) }
        }
    };
    let figures = COLUMNS.map(|column| format!(">{column}"));
    let headings: Vec<_> =
        ["Step"].into_iter().chain(figures.iter().map(String::as_str)).chain(["Latency"]).collect();
    Some(html! {
        p.note { (text::line(&comparison::title(comparison))) ". Under each figure are the baseline's and the change." }
        (parts::table("Baseline", &headings, comparison.steps.iter().take(MOST_STEPS).map(row).collect(), None))
        @if let Some(metrics) = crate::metrics::MetricTable::of_comparison(&comparison.metrics).html() { (metrics) }
    })
}

pub fn trend(run: &Run, earlier: &[Run]) -> Option<Markup> {
    trend_until(run, run.verdict(), earlier)
}

/// The trend up to a run that has this verdict.
pub fn trend_until(run: &Run, verdict: Verdict, earlier: &[Run]) -> Option<Markup> {
    let verdict_of =
        |other: &Run| if other.outline.id == run.outline.id { verdict } else { other.verdict() };
    earlier.first().filter(|_| run.app().is_none())?;
    let runs: Vec<_> =
        earlier.iter().rev().chain([run]).map(|run| (run, run.tally.total())).collect();
    let at = |index: usize| (index as f64 + 0.5) / runs.len() as f64;
    let chart = |title: &str, unit, series| {
        let point = |(index, (run, _)): (usize, &(&Run, _))| Mark {
            at: at(index),
            label: format!("{}, {}", text::date(run.outline.started_at), verdict_of(run).as_str()),
        };
        let ends = [
            (0, runs[0].0.outline.started_at.strftime("%b %-d").to_string()),
            (earlier.len(), "this run".to_owned()),
        ];
        let ticks = ends.map(|(index, label)| Mark { at: at(index), label }).into();
        Chart {
            title: title.to_owned(),
            unit,
            points: runs.iter().enumerate().map(point).collect(),
            ticks,
            rules: Vec::new(),
            series,
        }
    };
    let series = |name, colour, value: &dyn Fn(&Run, &StepTally) -> Option<f64>| Series {
        name,
        colour,
        shape: Shape::Line,
        values: runs.iter().map(|(run, total)| value(run, total)).collect(),
    };
    let percentiles =
        [("p50", "blue", 50.0), ("p95", "violet", 95.0)].map(|(name, colour, percent)| {
            series(name, colour, &|_, total| {
                (total.requests > 0).then(|| total.latency.percentile(percent).as_secs_f64())
            })
        });
    let second = match &run.results {
        Results::Tests(_) => {
            let failing = |run: &Run, _: &StepTally| {
                Some(run.cases().iter().filter(|case| case.state.has_failed()).count() as f64)
            };
            chart("Failed tests by run", Unit::Count, vec![series("failed", "red", &failing)])
        }
        _ => {
            let rate =
                series("requests", "green", &|run, total| Some(run.per_second(total.requests)));
            chart("Requests a second by run", Unit::PerSecond, vec![rate])
        }
    };
    let headings = ["Started", "Run", "Commit", "Verdict", ">Requests", ">Failed", ">p50", ">p95"];
    Some(html! {
        div.charts { (chart("Latency by run", Unit::Seconds, percentiles.into())) (second) }
        details.bare {
            summary { "The " (runs.len()) " runs" }
            (parts::table("Runs", &headings, runs.iter().rev().map(|(run, total)| row(run, verdict_of(run), total)).collect(), None))
        }
    })
}

fn row(run: &Run, verdict: Verdict, total: &StepTally) -> Markup {
    html! {
        (parts::name(&text::date(run.outline.started_at), None))
        td { code { (run.outline.short_id()) } }
        td { code { (text::line(text::commit(&run.outline))) } }
        td { (badge(verdict_tone(verdict), verdict.as_str())) }
        (count(total.requests))
        (figure(total.failure_rate(), text::failures(total)))
        (time(total.latency.percentile(50.0))) (time(total.latency.percentile(95.0)))
    }
}

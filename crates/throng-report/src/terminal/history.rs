//! Runs beside one another.

use throng_model::units::{show_count, show_duration};
use throng_model::{DurationStats, LatencyChange, Run, Times, Verdict};

use super::style::{self, BAD, BOLD, DIM, GOOD, PLAIN, WARN, paint};
use super::table::Table;
use crate::comparison::{self, COLUMNS};
use crate::text;

const MOST_STEPS: usize = 40;

pub fn comparison(run: &Run) -> String {
    let Some(comparison) = run.ending.as_ref().and_then(|ending| ending.comparison.as_ref()) else {
        return String::new();
    };
    let title = paint(BOLD, comparison::title(comparison));
    if comparison.steps.is_empty() {
        return title + "\n";
    }
    let mut steps: Vec<_> = comparison.steps.iter().collect();
    if steps.len() > MOST_STEPS {
        steps.sort_by_key(|step| step.shift != LatencyChange::Slower);
    }
    let mut table = Table::new(&[&["Step"], &COLUMNS[..], &["Latency"]].concat(), 1);
    for step in steps.iter().take(MOST_STEPS) {
        let style = match step.shift {
            LatencyChange::Slower => BAD,
            LatencyChange::Faster => GOOD,
            LatencyChange::Vanished => WARN,
            _ => PLAIN,
        };
        table.row(comparison::cells(step).into_iter().map(|cell| (style, cell)));
    }
    if steps.len() > MOST_STEPS {
        table.row([(DIM, format!("and {} more", steps.len() - MOST_STEPS))]);
    }
    match crate::metrics::MetricTable::of_comparison(&comparison.metrics).terminal() {
        metrics if metrics.is_empty() => format!("{title}\n{table}"),
        metrics => format!("{title}\n{table}\n{metrics}"),
    }
}

/// Which two runs are compared, each with its own verdict.
pub fn pair(before: &Run, after: &Run) -> String {
    let mut table =
        Table::new(&["", "Run", "Started", "Verdict", "Commit", "Test", "Load"], usize::MAX);
    for (role, run) in [("Before", before), ("After", after)] {
        let outline = &run.outline;
        table.row([
            (BOLD, role.to_owned()),
            (PLAIN, outline.short_id().to_owned()),
            (PLAIN, text::date(outline.started_at)),
            (style::of_verdict(run.verdict()), run.verdict().as_str().to_owned()),
            (PLAIN, text::commit(outline).to_owned()),
            (PLAIN, format!("{} {}", outline.command.as_str(), outline.test)),
            (PLAIN, text::setting(&run.outline)),
        ]);
    }
    table.to_string()
}

pub fn verdict(run: &Run) -> String {
    let words = match run.verdict() {
        Verdict::Passed => "nothing is clearly worse than before",
        Verdict::Failed => "worse than before",
        Verdict::Incomplete => "the runs cannot be judged against each other",
    };
    format!("{}  {words}\n", style::verdict(run.verdict()))
}

/// Crawls and visitors, side by side.
pub fn walks(before: &Run, after: &Run) -> String {
    if before.site().is_empty() || after.site().is_empty() {
        return String::new();
    }
    let [before_figures, after_figures] = [before, after].map(|run| {
        let coverage = run.site().coverage;
        let survey = &run.site().survey;
        let reached = format!(
            "{} of {} ({})",
            show_count(coverage.reached),
            show_count(coverage.known),
            text::percent(coverage.share())
        );
        let times = |spread: DurationStats| {
            [spread.min(), spread.mean(), spread.max()].map(show_duration).join(" / ")
        };
        let counts = [survey.timeouts, survey.errors, survey.exceptions].map(show_count);
        [reached].into_iter().chain(survey.times.spreads().map(times)).chain(counts)
    });
    let times = Times::NAMES.map(|name| format!("{name}, min / mean / max"));
    let names = ["coverage".to_owned()]
        .into_iter()
        .chain(times)
        .chain(["timeouts", "errors", "exceptions"].map(str::to_owned));
    let mut table = Table::new(&["", "Before", "After"], 1);
    for (name, (before, after)) in names.zip(before_figures.zip(after_figures)) {
        table.row([name, before, after].map(|cell| (PLAIN, cell)));
    }
    table.to_string()
}

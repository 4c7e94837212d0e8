//! Each named metric beside the baseline's. Only the user knows whether more is better, so a
//! change is shown and not judged.

use std::collections::BTreeSet;

use throng_model::{MetricComparison, MetricValue, Run};

use super::latency::median;

pub fn compare(run: &Run, baseline: &[Run]) -> Vec<MetricComparison> {
    let runs = [run].into_iter().chain(baseline.first());
    let names: BTreeSet<_> = runs.flat_map(Run::notable_metrics).map(|(name, _)| name).collect();
    let mut rows = Vec::new();
    for name in names {
        let figures = |run: &Run| figures(run, name);
        let after = figures(run);
        let before: Vec<_> = baseline.iter().flat_map(figures).collect();
        let mut seen = BTreeSet::new();
        for (figure, _) in after.iter().chain(&before).filter(|(figure, _)| seen.insert(*figure)) {
            let median_of = |figures: &[(&str, f64)]| {
                median(figures.iter().filter(|(own, _)| own == figure).map(|(_, value)| *value))
            };
            rows.push(MetricComparison {
                name: name.clone(),
                figure: (*figure).to_owned(),
                before: median_of(&before),
                after: median_of(&after),
            });
        }
    }
    rows
}

/// The figures of a metric that do not depend on how long the run lasted, by their names.
fn figures(run: &Run, name: &str) -> Vec<(&'static str, f64)> {
    match run.tally.metrics.get(name) {
        None => Vec::new(),
        Some(MetricValue::Counter(count)) => vec![("rate", run.per_second(count))],
        Some(MetricValue::Distribution(values)) => {
            vec![("p50", values.percentile(50.0)), ("p95", values.percentile(95.0))]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_is_compared_with_the_median_of_the_baseline() {
        let run = |depth: f64, orders: u64| {
            let mut run = crate::example::load(&[], &[]);
            run.tally.metrics.record("depth", depth);
            run.tally.metrics.count("orders", orders);
            run
        };
        let rows = compare(&run(9.0, 0), &[run(2.0, 10), run(3.0, 20), run(70.0, 90)]);
        let rows: Vec<_> = rows
            .iter()
            .map(|row| format!("{} {} {:?} {:?}", row.name, row.figure, row.before, row.after))
            .collect();
        let expected = [
            "depth p50 Some(3.0) Some(9.0)",
            "depth p95 Some(3.0) Some(9.0)",
            "orders rate Some(2.0) None",
        ];
        assert_eq!(rows, expected);
    }
}

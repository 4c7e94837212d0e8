//! Latency, throughput, users and failures over the time of a run.

use std::time::Duration;

use maud::{Markup, html};
use throng_model::{MetricValue, Metrics, Run, TimelinePoint};

use crate::chart::{Chart, Mark, Scale, Series, Shape, Unit};
use crate::text::clock;

/// A chart is too narrow to show more points.
const MOST_POINTS: usize = 400;

/// The timeline's points, with neighbours merged until there are at most `most`.
pub fn thinned(run: &Run, most: usize) -> Vec<TimelinePoint> {
    let mut moments = run.timeline.points();
    let together = moments.len().div_ceil(most);
    let merged = std::iter::from_fn(|| {
        let mut first = moments.next()?;
        moments.by_ref().take(together - 1).for_each(|next| first.absorb(&next));
        Some(first)
    });
    merged.collect()
}

pub fn charts(run: &Run) -> Option<Markup> {
    let moments = thinned(run, MOST_POINTS);
    let scale = Scale::clock(
        moments.last().filter(|_| moments.len() > 1 && !run.results.is_tests())?.end(),
    );
    let chart = |title: &str, unit, series| {
        let point = |moment: &TimelinePoint| Mark {
            at: scale.place((moment.start + moment.length / 2).as_secs_f64()),
            label: format!("{} to {}", clock(moment.start), clock(moment.end())),
        };
        let tick = |tick: &f64| Mark {
            at: scale.place(*tick),
            label: clock(Duration::from_secs_f64(*tick)),
        };
        let points = moments.iter().map(point).collect();
        let ticks = scale.ticks.iter().map(tick).collect();
        Chart { title: title.to_owned(), unit, points, ticks, rules: Vec::new(), series }
    };
    let series = |name, colour, shape, value: &dyn Fn(&TimelinePoint) -> Option<f64>| Series {
        name,
        colour,
        shape,
        values: moments.iter().map(value).collect(),
    };
    let percentiles = [("p50", "blue", 50.0), ("p95", "violet", 95.0), ("p99", "amber", 99.0)].map(
        |(name, colour, percent)| {
            series(name, colour, Shape::Line, &|moment| {
                (moment.requests > 0).then(|| moment.latency.percentile(percent).as_secs_f64())
            })
        },
    );
    let requests = series("requests", "green", Shape::Area, &|moment| {
        Some(moment.per_second(moment.requests))
    });
    let failures =
        series("failures", "red", Shape::Area, &|moment| Some(moment.per_second(moment.failed)));
    let users = series("users", "blue", Shape::Area, &|moment| Some(moment.users as f64));
    let metric_chart = |(name, metric): (&String, MetricValue)| {
        let index = run.timeline.metrics().iter().position(|known| known == name)?;
        let totals =
            |moment: &TimelinePoint| moment.metrics.get(index).copied().unwrap_or_default();
        let measured =
            |moment: &TimelinePoint| Some(totals(moment)).filter(|totals| totals.count > 0);
        Some(match metric {
            MetricValue::Counter(_) => {
                let rate = series("rate", "green", Shape::Area, &|moment| {
                    Some(moment.per_second(totals(moment).count))
                });
                let name = if name == Metrics::ITERATIONS { "Iterations" } else { name };
                chart(&format!("{name} a second"), Unit::PerSecond, vec![rate])
            }
            MetricValue::Distribution(_) => {
                let mean =
                    series("mean", "blue", Shape::Line, &|moment| Some(measured(moment)?.mean()));
                let max =
                    series("max", "amber", Shape::Line, &|moment| Some(measured(moment)?.max));
                chart(name, Unit::Number, vec![mean, max])
            }
        })
    };
    Some(html! {
        div.charts {
            (chart("Latency", Unit::Seconds, percentiles.into()))
            (chart("Requests a second", Unit::PerSecond, vec![requests]))
            (chart("Failures a second", Unit::PerSecond, vec![failures]))
            (chart("Active users", Unit::Count, vec![users]))
            @for chart in run.notable_metrics().filter_map(metric_chart) { (chart) }
        }
    })
}

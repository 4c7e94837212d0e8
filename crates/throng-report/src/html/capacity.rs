//! Latency and throughput against load, from the probes of a search for capacity.

use std::time::Duration;

use maud::{Markup, html};
use throng_model::units::show_number;
use throng_model::{CapacityProbe, Run};

use super::parts;
use crate::chart::{Chart, Mark, Scale, Series, Shape, Unit};
use crate::text;

pub fn section(run: &Run) -> Option<Markup> {
    let probes = CapacityProbe::all_of(run);
    probes.first()?;
    let scale = Scale::covering(Unit::PerSecond, probes.iter().map(|probe| probe.rate));
    let mark = |rate: f64, label: String| Mark { at: scale.place(rate), label };
    let capacity = probes.iter().rfind(|probe| probe.objection.is_none());
    let chart = |title: &str, unit, series| Chart {
        title: title.to_owned(),
        unit,
        points: probes.iter().map(|probe| mark(probe.rate, per_second(probe.rate))).collect(),
        ticks: scale.ticks.iter().map(|rate| mark(*rate, per_second(*rate))).collect(),
        rules: Vec::from_iter(capacity.map(|probe| mark(probe.rate, "capacity".to_owned()))),
        series,
    };
    let series = |name, colour, value: fn(&CapacityProbe) -> f64| Series {
        name,
        colour,
        shape: Shape::Line,
        values: probes.iter().map(|probe| (probe.requests > 0).then(|| value(probe))).collect(),
    };
    let percentiles = vec![
        series("p50", "blue", |probe| probe.p50_ms / 1e3),
        series("p95", "violet", |probe| probe.p95_ms / 1e3),
        series("p99", "amber", |probe| probe.p99_ms / 1e3),
    ];
    let throughput = vec![series("requests", "green", |probe| probe.throughput)];
    let headings =
        ["Iterations", ">Requests", ">Failed", ">Completed", ">p50", ">p95", ">p99", "Outcome"];
    Some(html! {
        p.note { "Each point is a probe at a rate of iterations. The rest of this report is about the best one." }
        div.charts {
            (chart("Latency against load", Unit::Seconds, percentiles))
            (chart("Requests completed a second against load", Unit::PerSecond, throughput))
        }
        (parts::table("Probes", &headings, probes.iter().map(row).collect(), None))
    })
}

fn row(probe: &CapacityProbe) -> Markup {
    let time = |milliseconds: f64| {
        parts::time(Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or_default())
    };
    html! {
        (parts::name(&per_second(probe.rate), None))
        (parts::count(probe.requests))
        (parts::count(probe.failed))
        (parts::figure(probe.throughput, text::rate(probe.throughput)))
        (time(probe.p50_ms)) (time(probe.p95_ms)) (time(probe.p99_ms))
        td { (text::line(probe.objection.as_deref().unwrap_or("holds"))) }
    }
}

fn per_second(rate: f64) -> String {
    format!("{}/s", show_number(rate))
}

//! A run so far, in the text format that Prometheus scrapes.

use std::fmt::{Display, Write};

use throng_model::{Run, StepKind, StepTally};

use crate::text;

/// Upper bounds in microseconds. A time may fall on the wrong side of one by the histogram's 0.2%.
const BOUNDS: [u32; 17] = [
    250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
    2_500_000, 5_000_000, 10_000_000, 30_000_000, 60_000_000,
];

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(self.text, "# HELP throng_{name} {help}\n# TYPE throng_{name} {kind}");
    }

    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let quoted = |value| text::line(value).replace('\\', r"\\").replace('"', "\\\"");
        let labels: Vec<_> =
            labels.iter().map(|(name, value)| format!("{name}=\"{}\"", quoted(value))).collect();
        let labels =
            if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.text, "throng_{}{suffix}{labels} {value}", self.family);
    }

    fn histogram(&mut self, label: (&str, &str), step: &StepTally) {
        let mut buckets = step.latency.iter().peekable();
        let mut below = 0;
        for bound in BOUNDS {
            let within = std::iter::from_fn(|| {
                buckets.next_if(|(time, _)| time.as_micros() <= bound.into())
            });
            below += within.map(|(_, count)| count).sum::<u64>();
            self.sample("_bucket", &[label, ("le", &(f64::from(bound) / 1e6).to_string())], below);
        }
        let spread = step.latency.spread();
        self.sample("_bucket", &[label, ("le", "+Inf")], spread.count);
        self.sample("_sum", &[label], spread.sum_us as f64 / 1e6);
        self.sample("_count", &[label], spread.count);
    }
}

type Count = fn(&StepTally) -> u64;

const COUNTERS: [(&str, &str, Count); 4] = [
    ("requests_total", "Requests that have ended.", |step| step.requests),
    ("failed_requests_total", "Requests that have failed.", |step| step.failed),
    ("sent_bytes_total", "Bytes sent.", |step| step.bytes_sent),
    ("received_bytes_total", "Bytes received.", |step| step.bytes_received),
];

pub fn page(run: &Run) -> String {
    let outline = &run.outline;
    let mut page = Page::default();
    let (steps, groups): (Vec<_>, Vec<_>) =
        run.tally.in_order().into_iter().partition(|(_, step)| step.kind == StepKind::Request);
    page.family("run_info", "gauge", "The run that is under way.");
    let environment = outline.environment.as_deref().unwrap_or_default();
    let share = outline.share.to_string();
    let about = [
        ("run", outline.short_id()),
        ("command", outline.command.as_str()),
        ("test", &outline.test),
        ("environment", environment),
        ("share", &share),
    ];
    page.sample("", &about, 1);
    page.family("users", "gauge", "Users that are active.");
    page.sample("", &[], run.timeline.moments().next_back().map_or(0, |now| now.users));
    page.family("iterations_total", "counter", "Iterations that have ended.");
    page.sample("", &[], run.tally.iterations());
    for (name, help, count) in COUNTERS {
        page.family(name, "counter", help);
        steps.iter().for_each(|(name, step)| page.sample("", &[("step", name)], count(step)));
    }
    page.family("responses_total", "counter", "Responses by status.");
    for (name, step) in &steps {
        step.statuses.iter().for_each(|(status, count)| {
            page.sample("", &[("step", name), ("status", &status.to_string())], count)
        });
    }
    page.family("errors_total", "counter", "Failures by kind.");
    for (name, step) in &steps {
        step.errors
            .iter()
            .for_each(|(kind, count)| page.sample("", &[("step", name), ("kind", kind)], count));
    }
    page.family(
        "request_duration_seconds",
        "histogram",
        "From when a request was due to its last byte.",
    );
    steps.iter().for_each(|(name, step)| page.histogram(("step", name), step));
    page.family("group_duration_seconds", "histogram", "The time of a group of requests.");
    groups.iter().for_each(|(name, group)| page.histogram(("group", name), group));
    page.text
}

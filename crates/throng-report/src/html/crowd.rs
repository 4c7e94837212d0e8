//! What volunteers saw, by country, browser and node, and for each resource.

use std::collections::BTreeMap;

use maud::{Markup, html};
use throng_model::crowd::{Crowd, Group, Outcome, differs};
use throng_model::units::show_duration;
use throng_model::{Run, Times};

use super::parts::{badge, count, figure, left_out, name, table, time};
use crate::{chart, text};

const MOST_GROUPS: usize = 200;
const MOST_RESOURCES: usize = 1500;

pub fn section(run: &Run) -> Option<Markup> {
    let crowd = run.crowd.as_ref()?;
    let groupings = [
        ("Country", crowd.by(|node| &node.country)),
        ("Browser", crowd.by(|node| &node.browser)),
        ("Node", crowd.by(|node| &node.name)),
    ];
    Some(html! {
        p.note { "These are volunteers' claims. No address weighs more than the median one in a mean or a percentile." }
        @for (title, groups) in &groupings {
            (counts(title, groups))
            details { summary { "Latency, response and processing time by " (title.to_lowercase()) } (times(title, groups)) }
        }
        (resources(crowd, &groupings[0].1))
    })
}

fn longest(groups: &BTreeMap<&String, Group>, kind: usize) -> f64 {
    groups.values().map(|group| group.times[kind].p50.as_secs_f64()).fold(1e-6, f64::max)
}

fn counts(title: &str, groups: &BTreeMap<&String, Group>) -> Markup {
    let longest = longest(groups, 1);
    let rows = groups.iter().take(MOST_GROUPS).map(|(key, group)| {
        let response = group.times[1];
        html! {
            (name(key, None)) (count(group.nodes as u64))
            @for number in [group.requests, group.errors, group.exceptions, group.timeouts] { (count(number)) }
            td { (chart::bar("blue", response.p50.as_secs_f64() / longest)) } (time(response.p50)) (time(response.p95))
        }
    });
    let headings = [
        title,
        ">Nodes",
        ">Requests",
        ">4xx and 5xx",
        ">Exceptions",
        ">Timeouts",
        "Median response time",
        ">p50",
        ">p95",
    ];
    table(&format!("By {}", title.to_lowercase()), &headings, rows.collect(), None)
}

fn times(title: &str, groups: &BTreeMap<&String, Group>) -> Markup {
    let mut rows = Vec::new();
    for (kind, colour) in ["violet", "blue", "green"].into_iter().enumerate() {
        let longest = longest(groups, kind);
        rows.extend(groups.iter().take(MOST_GROUPS).map(|(key, group)| {
            let times = group.times[kind];
            html! {
                (name(key, None)) td { (Times::NAMES[kind]) } (count(group.nodes as u64))
                td { (chart::bar(colour, times.p50.as_secs_f64() / longest)) }
                @for figure in [times.min, times.mean, times.p50, times.p95, times.max] { (time(figure)) }
            }
        }));
    }
    let headings = [title, "Time", ">Nodes", "Median", ">Min", ">Mean", ">p50", ">p95", ">Max"];
    table(&format!("Times by {}", title.to_lowercase()), &headings, rows, None)
}

fn resources(crowd: &Crowd, countries: &BTreeMap<&String, Group>) -> Markup {
    let mut all: Vec<_> = crowd.urls.iter().zip(crowd.by_url()).collect();
    all.sort_by_cached_key(|(_, seen)| (!differs(seen), std::cmp::Reverse(seen.len())));
    let rows = all.iter().take(MOST_RESOURCES).map(|(url, seen)| {
        html! {
            (name(&text::shorten(url, 80), differs(seen).then_some("differs")))
            @for country in countries.keys() { (cell(seen.get(country))) }
        }
    });
    let headings: Vec<_> = ["Resource".into()]
        .into_iter()
        .chain(countries.keys().map(|country| format!(">{country}")))
        .collect();
    html! {
        (table("Resources across countries", &headings.iter().map(String::as_str).collect::<Vec<_>>(), rows.collect(), None))
        (left_out(all.len(), MOST_RESOURCES, "resource"))
    }
}

fn cell(seen: Option<&Group>) -> Markup {
    let Some((group, usual)) = seen.and_then(|group| Some((group, group.usual?))) else {
        return figure(0.0, "");
    };
    let median = group.times[1].p50;
    let tone = if matches!(usual, Outcome::Status(..400)) { "plain" } else { "bad" };
    let shown = html! { (badge(tone, &usual.to_string())) " " (show_duration(median)) " " span.note { (text::counted(group.nodes as u64, "node")) } };
    figure(median.as_secs_f64(), shown)
}

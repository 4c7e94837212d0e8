//! The HTML of the fleet.

use maud::{Markup, html};
use serde_json::json;
use throng_report::html::parts::{badge, count, figure, left_out, name};
use throng_report::text;

use super::{Availability, Node};
use crate::accounts::Caller;
use crate::web::form::action;
use crate::web::page::{empty, heading, table_or, when};

const MOST_SHOWN: usize = 300;

pub fn page(caller: &Caller, hub_url: &str, nodes: Vec<Node>) -> Markup {
    let token = action("POST /api/tokens", "Make a token for nodes")
        .body(json!({"name": "Nodes", "kind": "node"}));
    let content = html! {
        (heading("Fleet", html! { a.button href="/volunteer" { "Volunteer page" } }))
        div.stack data-live="/fleet/live" { (node_list(nodes)) }
        @if caller.is_administrator {
            section {
                h2 { "Add a node" }
                p { "Run this on any machine that can reach the hub. It needs no open port." }
                pre { "THRONG_TOKEN=… throng node " (hub_url) " --label region=eu" }
                (token.show("token"))
            }
        }
    };
    caller.page("Fleet", content)
}

/// The part of the page that refreshes itself.
pub fn node_list(mut nodes: Vec<Node>) -> Markup {
    nodes.sort_by(|one, other| {
        (one.state, &one.profile.name).cmp(&(other.state, &other.profile.name))
    });
    let headings = [
        "Node",
        "State",
        "Id",
        "System",
        ">Threads",
        "Labels",
        ">Bandwidth",
        ">Runs",
        ">Busy for",
        "Since",
    ];
    let none = empty(
        "No node is connected",
        "Until one is, runs that ask for no node are sent by the hub itself.",
    );
    html! {
        p.counts {
            @for state in [Availability::Free, Availability::Busy, Availability::Gone] {
                @let (tone, word) = tone_and_word(state);
                (badge(tone, &format!("{} {word}", nodes.iter().filter(|node| node.state == state).count())))
            }
        }
        (table_or("Nodes", &headings, nodes.iter().take(MOST_SHOWN).map(row), none))
        (left_out(nodes.len(), MOST_SHOWN, "node"))
    }
}

fn tone_and_word(state: Availability) -> (&'static str, &'static str) {
    match state {
        Availability::Free => ("good", "free"),
        Availability::Busy => ("blue", "busy"),
        Availability::Gone => ("plain", "gone"),
    }
}

fn row(node: &Node) -> Markup {
    let profile = &node.profile;
    let (tone, word) = tone_and_word(node.state);
    let megabits = profile.bandwidth.map(|bits| bits as f64 / 1e6);
    html! {
        (name(&profile.name, None))
        td { (badge(tone, word)) }
        td { code { (profile.id.get(..8).unwrap_or_default()) } }
        td { (profile.os) @if let Some(browser) = &profile.browser { ", " (browser) } }
        (count(profile.cores.into()))
        td { @for (label, value) in profile.all_labels() { span.tag { (label) "=" (value) } " " } }
        (figure(megabits.unwrap_or_default(), megabits.map(|megabits| format!("{megabits:.0} Mbit/s")).unwrap_or_default()))
        (count(node.runs.unsigned_abs()))
        (figure(node.busy_seconds, text::clock(std::time::Duration::from_secs_f64(node.busy_seconds))))
        (when(node.since))
    }
}

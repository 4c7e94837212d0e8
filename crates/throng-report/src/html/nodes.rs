//! What each machine did, and each group of them.

use maud::{Markup, html};
use throng_model::{NodeState, NodeTally, Run};

use super::parts::{badge, count, left_out, name, table, time};

const MOST_SHOWN: usize = 200;

pub fn section(run: &Run) -> Option<Markup> {
    let groups: Vec<_> = run.label_rows().into_iter().take(MOST_SHOWN).collect();
    (!run.nodes.is_empty()).then(|| {
        html! {
            @if !groups.is_empty() { (node_table("Label", &groups)) }
            (node_table("Node", &run.nodes[..run.nodes.len().min(MOST_SHOWN)]))
            (left_out(run.nodes.len(), MOST_SHOWN, "node"))
        }
    })
}

pub fn node_table(title: &str, nodes: &[NodeTally]) -> Markup {
    let has_times = nodes.iter().any(|node| node.latency.spread().count > 0);
    let row = |node: &NodeTally| {
        let tone = match node.state {
            NodeState::Done => "good",
            NodeState::Lost => "bad",
            NodeState::Preparing | NodeState::Running => "blue",
        };
        html! {
            (name(&node.name, None))
            td { (badge(tone, node.state.as_str())) " " @for (label, value) in &node.labels { span.tag { (label) "=" (value) } " " } }
            (count(node.requests)) (count(node.failed))
            @if has_times { @for percent in [50.0, 95.0, 99.0] { (time(node.latency.percentile(percent))) } }
        }
    };
    let headings = [title, "State", ">Requests", ">Failed", ">p50", ">p95", ">p99"];
    table(
        &format!("{title}s"),
        &headings[..if has_times { 7 } else { 4 }],
        nodes.iter().map(row).collect(),
        None,
    )
}

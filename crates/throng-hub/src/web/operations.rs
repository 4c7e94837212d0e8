//! Health and metrics, for whoever operates the hub.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::State;
use axum::http::StatusCode;

use super::Routes;
use crate::accounts::Caller;
use crate::{ApiResult, Hub};

/// Responses by the first digit of their status.
#[derive(Default)]
pub struct Counters([AtomicU64; 5]);

impl Counters {
    pub fn count(&self, status: StatusCode) {
        self.0[usize::from(status.as_u16() / 100 - 1).min(4)].fetch_add(1, Ordering::Relaxed);
    }
}

pub fn routes() -> Routes {
    Routes::new()
        .api("GET /healthz", "Whether the hub lives", async || "ok\n")
        .open()
        .api("GET /readyz", "Whether the hub can use its store", ready)
        .open()
        .api("GET /metrics", "This hub's figures, for Prometheus", metrics)
}

async fn ready(State(hub): State<Hub>) -> ApiResult<&'static str> {
    hub.store.ping().await?;
    Ok("ok\n")
}

async fn metrics(State(hub): State<Hub>, _: Caller) -> String {
    let mut text = String::new();
    let gauges = [
        ("nodes", "Nodes connected to", hub.connections.count()),
        ("runs", "Runs conducted by", hub.active_runs.count()),
    ];
    for (name, help, value) in gauges {
        let name = format!("throng_hub_{name}");
        let _ =
            writeln!(text, "# HELP {name} {help} this hub.\n# TYPE {name} gauge\n{name} {value}");
    }
    let name = "throng_hub_responses_total";
    let _ = writeln!(text, "# HELP {name} Responses by class of status.\n# TYPE {name} counter");
    for (class, count) in (1..).zip(&hub.counters.0) {
        let _ = writeln!(text, "{name}{{status=\"{class}xx\"}} {}", count.load(Ordering::Relaxed));
    }
    text
}

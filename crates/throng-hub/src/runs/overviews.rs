//! A project's tests side by side: how each is going, and what its latest run found.

use axum::Json;
use axum::extract::State;
use maud::{Markup, html};
use serde::Serialize;
use throng_model::Finding;
use throng_report::html::parts::{badge, count, time};
use throng_report::{chart, html as report, text};
use utoipa::ToSchema;

use super::api::{self, Summary};
use super::pages::{no_runs, test_cell, verdict_badge};
use crate::accounts::Access;
use crate::web::Routes;
use crate::web::page::{empty, heading, table_or, when};
use crate::{Answer, Hub};

const SEARCHED: u32 = 2000;
const MOST_TESTS: usize = 50;
const MOST_RUNS: usize = 30;
const MOST_FINDINGS: usize = 20;

#[derive(Serialize, ToSchema)]
struct Trend {
    /// The test's last 30 runs that have ended, the newest first.
    runs: Vec<Summary>,
}

#[derive(Serialize, ToSchema)]
struct Found {
    run: Summary,
    /// The 20 gravest, as in the JSON report.
    #[schema(value_type = Vec<Object>)]
    findings: Vec<Finding>,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/projects/{project}/trends",
            "The 50 tests that ran last",
            async |State(hub), access| trends(&hub, &access).await.map(Json),
        )
        .lists::<Trend>()
        .api(
            "GET /api/projects/{project}/findings",
            "What their latest runs found",
            async |State(hub), access| findings(&hub, &access).await.map(Json),
        )
        .lists::<Found>()
        .page("/p/{project}/trends", trends_page)
        .page("/p/{project}/findings", findings_page)
}

async fn trends(hub: &Hub, access: &Access) -> Answer<Vec<Trend>> {
    let mut trends = Vec::<Trend>::new();
    for run in api::summaries(hub, &api::within(access), SEARCHED)
        .await?
        .into_iter()
        .filter(|run| !run.is_running)
    {
        let is_same = |trend: &Trend| {
            let known = &trend.runs[0].entry.outline;
            let new = &run.entry.outline;
            known.test == new.test
                && known.command == new.command
                && known.environment == new.environment
                && throng_session::share_a_history(new, known)
        };
        match trends.iter().position(is_same) {
            Some(known) if trends[known].runs.len() < MOST_RUNS => trends[known].runs.push(run),
            None if trends.len() < MOST_TESTS => trends.push(Trend { runs: vec![run] }),
            _ => {}
        }
    }
    Ok(trends)
}

async fn findings(hub: &Hub, access: &Access) -> Answer<Vec<Found>> {
    let mut found = Vec::new();
    for run in
        trends(hub, access).await?.into_iter().filter_map(|trend| trend.runs.into_iter().next())
    {
        let findings = hub
            .store
            .load_brief(&run.id)
            .await?
            .findings()
            .into_iter()
            .take(MOST_FINDINGS)
            .cloned()
            .collect();
        found.push(Found { run, findings });
    }
    Ok(found)
}

async fn trends_page(State(hub): State<Hub>, access: Access) -> Answer<Markup> {
    let rows = trends(&hub, &access).await?.into_iter().map(|Trend { runs }| {
        let latest = &runs[0];
        let history = throng_session::history_qualifier(&latest.entry.outline);
        let passed = runs.iter().filter(|run| run.verdict == "passed").count();
        let over_time: Vec<_> = runs.iter().rev().map(|run| Some(run.p95_ms)).collect();
        html! {
            (test_cell(&access, latest)) td.wraps { (text::line(&history)) } td { (verdict_badge(latest)) } (when(latest.started_at))
            td.figure { (passed) " of " (runs.len()) } (count(latest.failed)) (time(latest.entry.p95))
            td { (chart::sparkline("p95 over time", over_time)) }
        }
    });
    let headings = [
        "Test",
        "History",
        "Latest",
        "When",
        ">Passed",
        ">Failed requests",
        ">p95",
        "p95 over time",
    ];
    Ok(access.page(
        "trends",
        "Trends",
        html! { (heading("Trends", html! {})) (table_or("Tests", &headings, rows, no_runs(&access))) },
    ))
}

async fn findings_page(State(hub): State<Hub>, access: Access) -> Answer<Markup> {
    let found = findings(&hub, &access).await?;
    let mut all: Vec<_> = found
        .iter()
        .flat_map(|found| found.findings.iter().map(|finding| (&found.run, finding)))
        .collect();
    all.sort_by_key(|(_, finding)| finding.severity);
    let rows = all.into_iter().map(|(run, finding)| {
        let (tone, word, _) = report::severity(finding.severity);
        html! {
            (test_cell(&access, run)) td { (badge(tone, word)) } td { (finding.rule.as_str()) }
            td.wraps { b { (text::line(&finding.subject)) } " " (text::line(&finding.message)) }
        }
    });
    let none = if found.is_empty() {
        no_runs(&access)
    } else {
        empty("Nothing was found", "The latest run of every test is clean.")
    };
    let table = table_or("Findings", &["Test", "Severity", "Rule", "What"], rows, none);
    Ok(access.page("findings", "Findings", html! { (heading("Findings", html! {})) (table) }))
}

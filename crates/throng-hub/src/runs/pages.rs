//! The list of runs, and a run's page: live while it lasts, and then its report.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::json;
use throng_report::html::parts::{badge, count, time};
use throng_report::{html as report, text};

use super::api::{self, Against, FORMATS, PAGE, Search, Summary};
use super::{Phase, Progress};
use crate::accounts::{Access, Role};
use crate::web::form::action;
use crate::web::page::{empty, heading, table_or, when};
use crate::web::{Query, Routes, aside, encoded};
use crate::{Answer, Hub};

pub fn routes() -> Routes {
    Routes::new()
        .page("/p/{project}/runs", list)
        .page("/p/{project}/runs/{run}", run)
        .page("/p/{project}/runs/{run}/live", live)
}

pub fn path_of(project: &str, run: &str) -> String {
    format!("/p/{project}/runs/{run}")
}

pub fn verdict_badge(summary: &Summary) -> Markup {
    if summary.is_running {
        badge("blue", "running")
    } else {
        badge(report::verdict_tone(summary.entry.verdict), &summary.verdict)
    }
}

/// The cell that names a run's test, and leads to the run.
pub fn test_cell(access: &Access, summary: &Summary) -> Markup {
    html! {
        th scope="row" {
            a href=(path_of(&access.project.name, &summary.id)) { (text::shorten(&text::line(&summary.test), 60)) }
            " " span.tag { (summary.command) }
            @if summary.pinned { " " span.tag { "pinned" } }
        }
    }
}

pub fn no_runs(access: &Access) -> Markup {
    let advice = html! {
        @if access.may_test() { a href=(access.at("new")) { "Start one" } " with no more than a URL, or add " } @else { "Testers can start one here, or add " }
        code { "--hub" } " to a command."
    };
    empty("No runs yet", advice)
}

async fn list(
    State(hub): State<Hub>,
    access: Access,
    Query(search): Query<Search>,
) -> Answer<Markup> {
    let test = search.test.clone().unwrap_or_default();
    let runs = api::list(&hub, &access, search).await?;
    let rows = runs.iter().map(|run| {
        html! {
            (test_cell(&access, run)) td { (verdict_badge(run)) } (when(run.started_at))
            td { (run.labels.get("by").map_or("", String::as_str)) }
            (time(run.entry.elapsed)) (count(run.requests)) (count(run.failed)) (time(run.entry.p95))
        }
    });
    let headings = ["Test", "Verdict", "Started", "By", ">Took", ">Requests", ">Failed", ">p95"];
    let content = html! {
        (heading("Runs", html! { @if access.may_test() { a.button.primary href=(access.at("new")) { "New run" } } }))
        div.stack {
            (table_or("Runs", &headings, rows, no_runs(&access)))
            @if let Some(last) = runs.get(PAGE as usize - 1) {
                p { a href={ "?test=" (encoded(&test)) "&before=" (last.started_at) } { "Older runs" } }
            }
        }
    };
    Ok(access.page("runs", "Runs", content))
}

async fn run(
    State(hub): State<Hub>,
    access: Access,
    Query(against): Query<Against>,
) -> Answer<Response> {
    let summary = api::find(&hub, &access, access.part("run")).await?;
    let call = |method, rest: &str| access.call(method, &format!("runs/{}{rest}", summary.id));
    if summary.is_running {
        let progress = api::progress_of(&hub, &summary).await.ok().flatten();
        let content = html! {
            (heading(&text::line(&summary.test), html! { @if access.may_test() { (action(call("POST", "/stop"), "Stop")) } }))
            div data-live=(access.at(&format!("runs/{}/live", summary.id))) { @if let Some(progress) = progress { (so_far(&progress)) } }
        };
        return Ok(access.page("runs", &summary.test, content).into_response());
    }
    let (run, earlier) = api::with_history(&hub, &access, against.baseline.as_deref()).await?;
    let toolbar = html! {
        div.actions.toolbar {
            @if !earlier.is_empty() {
                form.actions method="get" {
                    div { select name="baseline" aria-label="Baseline" {
                        @for before in &earlier {
                            option value=(before.outline.id) selected[against.baseline.as_ref() == Some(&before.outline.id)] {
                                (text::date(before.outline.started_at)) ", " (before.verdict().as_str())
                            }
                        }
                    } }
                    button { "Compare" }
                }
            }
            @for (ending, ..) in &FORMATS[..4] {
                a.button href={ "/api/projects/" (access.project.name) "/runs/" (summary.id) "/report/" (ending) } { (ending.to_uppercase()) }
            }
            @if access.may_test() {
                (action(call("PUT", "/pin"), if summary.pinned { "Unpin" } else { "Pin as baseline" }).body(json!({"pinned": !summary.pinned})))
            }
            @if access.role == Role::Administrator { (action(call("DELETE", ""), "Delete").ask("Delete this run?").go(access.at("runs"))) }
        }
    };
    // A played page is in a frame that inherits this policy, and brings its styles and fonts within itself.
    let policy = (!run.playbacks().is_empty()).then(|| {
        let styles = "style-src 'self' 'unsafe-inline' data:; font-src data:";
        [(CONTENT_SECURITY_POLICY, crate::web::POLICY.replace("style-src 'self'", styles))]
    });
    let content = aside(move || html! { (toolbar) (report::content(&run, &earlier)) }).await?;
    Ok((policy, access.page("runs", &summary.test, content)).into_response())
}

async fn live(State(hub): State<Hub>, access: Access) -> Answer<Response> {
    let summary = api::find(&hub, &access, access.part("run")).await?;
    Ok(match api::progress_of(&hub, &summary).await? {
        Some(progress) => so_far(&progress).into_response(),
        None => StatusCode::RESET_CONTENT.into_response(),
    })
}

fn so_far(progress: &Progress) -> Markup {
    let Progress { phase, note, run, nodes, node_counts } = progress;
    let word = match phase {
        Phase::Waiting => "waiting",
        Phase::Preparing => "preparing",
        Phase::Running => "running",
        Phase::Stopping => "stopping",
    };
    html! {
        p.facts { (badge("blue", word)) span { (text::clock(run.elapsed)) } span { (text::setting(&run.outline)) } span { (text::line(note)) } }
        @if let Some(end) = run.outline.pace.duration() { progress aria-label="Progress" max=(end.as_secs_f64()) value=(run.elapsed.as_secs_f64()) {} }
        (report::so_far(run))
        @if !nodes.is_empty() {
            section {
                h2 { "Nodes" }
                p.counts { @for (state, count) in node_counts { span.tag { (count) " " (state.as_str()) } } }
                (report::node_table("Node", nodes))
            }
        }
    }
}

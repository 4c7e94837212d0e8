//! Sending one case or flow at once, and showing what came back.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::json;
use throng_message::field::body_fields;
use throng_model::{
    Case, CaseOptions, Diagnostic, Plan, Run, Secrets, Source, Stop, Trace, Verdict, Work,
};
use throng_report::html::parts::badge;
use throng_report::text;
use throng_session::{Executor, Judge, Outcome, Session, ThisMachine, masked, outline_of};
use throng_sources::recording::{Journey, correlate, read_har};
use utoipa::ToSchema;

use super::{add_project_files, catalog, editor, values};
use crate::accounts::Tester;
use crate::fleet::Wanted;
use crate::runs::{NewRun, RunKind, check_limits, checked_plan};
use crate::web::{Body, Routes, aside};
use crate::{Answer, Hub, Problem};

const LONGEST_SEND: Duration = Duration::from_secs(90);
const MOST_VALUES: usize = 200;
const MOST_EXCHANGES: usize = 50;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Send {
    path: String,
    #[serde(default)]
    id: String,
    /// Only so many steps, from the first.
    steps: Option<usize>,
    /// Also try a capture for each value that stands as it was recorded.
    #[serde(default)]
    correlate: bool,
}

#[derive(Serialize, ToSchema)]
struct Sent {
    /// `passed`, `failed` or `incomplete`, as for a run.
    verdict: &'static str,
    /// The result, with its failures and masked exchanges.
    #[schema(value_type = Object)]
    case: Case,
    /// The same, as the page shows it.
    markup: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .api("POST /api/projects/{project}/case/send", "Send a case or a flow from the hub", send)
        .takes::<Send>()
        .gives::<Sent>()
}

pub fn recording_name(id: &str) -> String {
    format!(".recording/{id}")
}

async fn parameters(hub: &Hub, project: &str, text: &str) -> Answer<Vec<correlate::Parameter>> {
    let name = recording_name(correlate::recording_id(text).unwrap_or_default());
    let recording = Source {
        text: values::private(hub, project, &name)
            .await?
            .ok_or_else(|| Problem::missing("recording on this hub"))?,
        name,
    };
    let text = text.to_owned();
    aside(move || Ok(correlate::parameters(&text, &Journey::new(read_har(&recording)?, &[]))))
        .await?
}

pub async fn with_capture(
    hub: &Hub,
    project: &str,
    text: &str,
    line: usize,
    name: String,
) -> Answer<String> {
    let all = parameters(hub, project, text).await?;
    let chosen = all
        .iter()
        .find(|it| it.line == line && it.name == name && it.source.is_some())
        .ok_or_else(|| Problem::missing("suggestion now"))?;
    Ok(correlate::apply(text, &[chosen]).0)
}

async fn send(
    State(hub): State<Hub>,
    Tester(access): Tester,
    Body(wish): Body<Send>,
) -> Answer<Json<Sent>> {
    let (book, place) =
        catalog::find(&catalog::of(&hub, &access.project.name).await?, &wish.path, &wish.id)?;
    let own = book.text(place);
    let parameters = if wish.correlate {
        parameters(&hub, &access.project.name, own).await?
    } else {
        Vec::new()
    };
    let (tried, lines) = correlate::trial(&[book.head(), own].concat(), &parameters);
    let mut new_run = NewRun {
        command: RunKind::Run,
        files: [(wish.path.clone(), tried)].into(),
        use_project: true,
        ..NewRun::default()
    };
    add_project_files(&hub, &access.project.name, &mut new_run).await?;
    let options = CaseOptions {
        keep_traces: true,
        to_entry: wish.steps,
        continue_on_error: wish.correlate,
        no_think: true,
        ..CaseOptions::default()
    };
    let secrets = Secrets(std::mem::take(&mut new_run.secrets));
    let path = wish.path.clone();
    let allow = Arc::new(access.project.allow.clone());
    let prepare = move || {
        let mut request = new_run.request()?;
        let scenarios = request.work.scenarios().iter().filter(|source| source.name == path);
        request.work = Work::Run { scenarios: scenarios.cloned().collect(), options };
        Arc::make_mut(&mut request.delivery.route).allow = Some(allow);
        checked_plan(request, &secrets).map(|plan| (plan, secrets))
    };
    let (plan, secrets) = aside(prepare).await??;
    check_limits(&hub, &access.project, &plan, &secrets, &Wanted::default())?;
    access.audit(&hub, "case sent", &format!("{} {}", wish.path, wish.id)).await?;
    let outcome = aside(move || run_once(&plan, &secrets)).await??;
    let run = outcome.run.read();
    let verdict = run.verdict();
    let case = run.cases().first().cloned().ok_or_else(|| {
        outcome.error.map_or_else(|| Problem::invalid("there is nothing to send"), Problem::from)
    })?;
    let markup = if wish.correlate {
        suggestions(&parameters, &correlate::changed(&lines, &case.failures))
    } else {
        result(&case, verdict, &editor::read(own)?)
    };
    Ok(Json(Sent { verdict: verdict.as_str(), case, markup: markup.0 }))
}

/// Blocks. The run is judged like any other, but it is not stored.
fn run_once(plan: &Plan, secrets: &Secrets) -> Result<Outcome, Diagnostic> {
    let outline = masked(outline_of(plan, "send"), secrets, &[]);
    let session = Session::new(Run::new(outline), Judge::without_history());
    let stop = session.stop_handle();
    let timer = tokio::spawn(async move {
        tokio::time::sleep(LONGEST_SEND).await;
        stop.request_stop(Stop::Now);
    });
    let outcome = session.run(|control| ThisMachine.execute(plan, secrets, control));
    timer.abort();
    outcome
}

fn suggestions(parameters: &[correlate::Parameter], changed: &[bool]) -> Markup {
    html! {
        h2 { "Suggestions" }
        @if !changed.contains(&true) { p { "No value that stands as it was recorded has changed." } }
        @for (parameter, source) in parameters.iter().zip(changed).filter(|(_, changed)| **changed).filter_map(|(it, _)| Some((it, it.source.as_ref()?))) {
            form.card.form data-change=(json!({"correlate": [parameter.line, parameter.name]})) data-forget {
                p { b { (parameter.name) } " is sent as it was recorded, and the server now gives another value in " code { (source.query) } }
                div.actions { button.primary { "Accept" } button type="button" data-reject { "Reject" } }
                output role="alert" {}
            }
        }
    }
}

fn result(case: &Case, verdict: Verdict, steps: &[editor::Step]) -> Markup {
    // After a loop, a condition or a redirect, the order no longer tells which step made an exchange.
    let plain_steps = steps
        .iter()
        .take_while(|step| step.blocks.iter().all(|block| block.starts_with("group")))
        .count();
    let is_redirect =
        |trace: &Trace| trace.reply.as_ref().is_ok_and(|reply| (301..=308).contains(&reply.status));
    let mut next = 0;
    html! {
        div.actions { h2 { "Response" } (badge(if verdict == Verdict::Passed { "good" } else { "bad" }, verdict.as_str())) }
        @for failure in &case.failures { pre.failure tabindex="0" { (text::block(&failure.diagnostic.render(false))) } }
        @for trace in case.traces.iter().take(MOST_EXCHANGES) {
            (exchange(trace, (next < plain_steps && !is_redirect(trace)).then(|| { next += 1; next - 1 })))
        }
    }
}

fn exchange(trace: &Trace, step: Option<usize>) -> Markup {
    let mut values = Vec::new();
    if let Ok(reply) = &trace.reply {
        let kind = reply
            .headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("content-type"))
            .map(|(_, kind)| kind.as_str());
        body_fields(&reply.body, kind, |field| {
            values.extend(
                (values.len() < MOST_VALUES).then(|| {
                    (field.name().into_owned(), field.query(), field.value().into_owned())
                }),
            )
        });
    }
    let outcome = trace.reply.as_ref().map_or_else(ToString::to_string, |reply| {
        if reply.status == 0 { "answered".into() } else { reply.status.to_string() }
    });
    html! {
        div.card.form {
            p { b { (text::line(&outcome)) } " " span.note { (trace.method) " " (text::shorten(&trace.url, 70)) ", " (throng_model::units::show_duration(trace.total)) } }
            div.values {
                @for (name, query, value) in &values {
                    details {
                        summary { span.note { (name) } code { (text::shorten(&text::line(value), 60)) } }
                        @if let Some(step) = step {
                            @let check = json!({"step": step, "query": query, "value": (!value.contains("***")).then_some(value)});
                            @let variable: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
                            div.actions {
                                form data-change=(json!({"edit": {"check": check}})) { button { "Check this value" } output role="alert" {} }
                                form.actions data-change=(json!({"edit": {"capture": {"step": step, "query": query}}})) {
                                    div { input type="text" name="edit.capture.name" value=(variable) aria-label="Name of the variable"; }
                                    button { "Capture" } output role="alert" {}
                                }
                            }
                        }
                    }
                }
            }
            details { summary { "The whole exchange" } pre tabindex="0" { (text::trace(trace, 16 << 10)) } }
        }
    }
}

//! The page of a case or a flow: its steps as a form and as text, beside what came back.

use axum::Json;
use axum::extract::State;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use throng_judge::smoke::state_of;
use throng_report::text;
use utoipa::ToSchema;

use super::catalog::{self, Book, Catalog};
use super::editor::{self, Step};
use super::file_pages::file_path;
use crate::accounts::Access;
use crate::web::form::{Kind, action, field};
use crate::web::page::heading;
use crate::web::{Query, Routes, encoded};
use crate::{Answer, Hub};

#[derive(Deserialize)]
struct Which {
    path: String,
    #[serde(default)]
    id: String,
}

#[derive(Serialize, ToSchema)]
struct CaseText {
    text: String,
    /// An edit names it.
    revision: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/projects/{project}/case",
            "A case's text",
            async |State(hub), access: Access, Query::<Which>(which)| {
                let (book, case) = catalog::find(
                    &catalog::of(&hub, &access.project.name).await?,
                    &which.path,
                    &which.id,
                )?;
                Answer::Ok(Json(CaseText {
                    text: book.text(case).into(),
                    revision: editor::revision(book.text(case)),
                }))
            },
        )
        .query(&["path", "id"])
        .gives::<CaseText>()
        .page("/p/{project}/case", page)
}

pub fn case_path(access: &Access, path: &str, id: &str) -> String {
    access.at(&format!("case?path={}&id={}", encoded(path), encoded(id)))
}

/// A form whose fields are laid over `change`, and saved as an edit of this case.
fn changing(change: Value, verb: &str, fields: Markup) -> Markup {
    html! { form.actions data-change=(change) { (fields) button { (verb) } output role="alert" {} } }
}

fn sending(wish: Value, verb: &str, is_main: bool) -> Markup {
    html! { form.action data-send=(wish) { button.primary[is_main] { (verb) } output role="alert" {} } }
}

fn step_card(place: usize, step: &Step, earlier: &[Step], is_flow: bool) -> Markup {
    let inputs = |is_in_body: bool| {
        html! {
            @for (number, field) in step.fields.iter().enumerate().filter(|(_, field)| field.is_in_body == is_in_body).take(300) {
                label.field { span { (field.name) } input type="text" data-kind="code" name={ "edit.values." (place) "_" (number) } value=(field.value) list={ "earlier-" (place) }; }
            }
        }
    };
    html! {
        div.card.form.step {
            div.actions { h2 { @if is_flow { (place + 1) ". " } (text::shorten(&step.title, 60)) } @for block in &step.blocks { span.tag { (block) } } }
            datalist id={ "earlier-" (place) } { @for name in earlier.iter().flat_map(|step| &step.captures) { option value={ "{{" (name) "}}" } {} } }
            form.stack data-change="{}" {
                div.fields { (inputs(true)) }
                details open[step.fields.iter().all(|field| !field.is_in_body)] { summary { "Address and headers" } div.stack { (inputs(false)) } }
                div.actions { button { "Save" } } output role="alert" {}
            }
            @if !step.captures.is_empty() { p.counts { span.note { "Gives" } @for name in &step.captures { span.tag { "{{" (name) "}}" } } } }
            @for (number, (check, _)) in step.checks.iter().enumerate() {
                (changing(json!({"edit": {"drop_check": {"step": place, "check": number}}}), "Remove the check", html! { code { (check) } }))
            }
            @if is_flow { (flow_tools(place)) }
        }
    }
}

fn flow_tools(place: usize) -> Markup {
    let wrap = |word: &str, label: &'static str, example: &'static str, verb: &str| {
        let input = html! { label.field { span { (label) } input type="text" name="edit.wrap.block" data-start=(word) placeholder=(example) required; } };
        changing(json!({"edit": {"wrap": {"step": place}}}), verb, input)
    };
    html! {
        div.actions {
            (sending(json!({"steps": place + 1}), "Run to here", false))
            @if place > 0 { (changing(json!({"edit": {"move_up": place}}), "Move up", html! {})) }
            (changing(json!({"edit": {"remove": place}}), "Remove", html! {}))
        }
        details {
            summary { "Condition, loop or data table" }
            div.stack.tools {
                (wrap("if ", "Only if", "balance > 100", "Add the condition"))
                (wrap("repeat ", "Repeat so many times", "3", "Add the loop"))
                @let table = field(Kind::Code, "table.csv", "Once for each row").example("amount,payee\n10,Ada").hint("Paste from a spreadsheet. A column is then {{amount}}.");
                (changing(json!({"table": {"step": place}}), "Add the table", html! { (table.required()) }))
            }
        }
    }
}

fn adding(catalog: &Catalog) -> Markup {
    let calls = catalog
        .iter()
        .filter(|book| !book.source.name.starts_with("flows/"))
        .take(1000)
        .filter_map(|book| {
            let has_passed = |case: &usize| state_of(book.known(*case)) == "passing";
            Some((
                book,
                book.shelf
                    .cases
                    .get((0..book.spans.len()).take(50).find(has_passed).unwrap_or_default())?,
            ))
        });
    let choice = html! {
        label.field { span { "Next call" } select name="add_call" data-kind="json" required {
            @for (book, case) in calls { option value=(json!([book.source.name, case.case])) { (book.shelf.interface.name) } }
        } }
    };
    html! { div.card.form.tools { (changing(json!({}), "Add the call", choice)) } }
}

fn history(book: &Book, case: usize) -> Markup {
    let logged = &book.shelf.cases[case];
    let known = book.known(case);
    html! {
        p.facts {
            (super::cases::state_badge(state_of(known)))
            @if let Some(known) = known {
                span { "Passed " (known.passes) " of " (text::counted(known.runs.into(), "good run")) }
                @if let Some(millis) = known.millis { span { "usually " (format!("{millis:.1}")) " ms" } }
                @if let Some(error) = &known.error { span.bad { "Last run: " (text::line(error)) } }
            }
            @if logged.seen > 0 { span { "Seen " (text::counted(logged.seen, "time")) " in the logs" } }
        }
    }
}

async fn page(
    State(hub): State<Hub>,
    access: Access,
    Query(Which { path, id }): Query<Which>,
) -> Answer<Markup> {
    let catalog = catalog::of(&hub, &access.project.name).await?;
    let (book, case) = catalog::find(&catalog, &path, &id)?;
    let own = book.text(case);
    let is_flow = path.starts_with("flows/");
    let steps = editor::read(own)?;
    let title = book.shelf.interface.name.trim_start_matches("flows/");
    let failure = super::last_failure::section(&hub, &access, &book, case).await?;
    let run = |command: &str, verb| {
        action(access.call("POST", "runs"), verb)
            .body(json!({"command": command, "paths": [path]}))
            .go(access.at("runs/{id}"))
    };
    let actions = html! {
        a.button href=(file_path(&access, &path)) { "Versions" }
        @if access.may_test() && !steps.is_empty() {
            @if is_flow {
                (run("run", "Run as a suite"))
                a.button href=(access.at(&format!("new?flow={}", encoded(&path)))) { "Load" }
                a.button href=(access.at(&format!("schedules?flow={}", encoded(&path)))) { "Schedule" }
            }
            @if own.contains("# throng: recording ") { (sending(json!({"correlate": true}), "Find changed values", false)) }
            (sending(json!({}), "Send", true))
        }
    };
    let content = html! {
        div #case data-case=(json!({"path": path, "id": id})) data-revision=(editor::revision(own)) data-api=(access.call("", "case").trim()) {
            (heading(title, actions))
            @if !is_flow { (history(&book, case)) }
            div.halves {
                fieldset.stack disabled[!access.may_test()] aria-label="Steps" {
                    @for (place, step) in steps.iter().enumerate().take(200) { (step_card(place, step, &steps[..place], is_flow)) }
                    @if is_flow { (adding(&catalog)) }
                    details.card.form {
                        summary { "Edit as text" }
                        form.stack data-change="{}" { (field(Kind::Code, "edit.text", "Hurl text").value(own)) div.actions { button { "Save the text" } } output role="alert" {} }
                    }
                }
                div.stack #response aria-live="polite" {
                    (failure.unwrap_or_else(|| crate::web::page::empty("Nothing sent yet", "Send it, and then click a value in the response to check it, or to pass it to a later call.")))
                }
            }
        }
    };
    Ok(access.page(if is_flow { "flows" } else { "cases" }, title, content))
}

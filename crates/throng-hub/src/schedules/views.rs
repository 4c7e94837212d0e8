//! The HTML of a project's schedules.

use maud::{Markup, html};
use serde_json::json;
use throng_report::html::parts::name;

use super::api::Schedule;
use crate::accounts::Access;
use crate::runs;
use crate::web::form::{InputKind, OnSuccess, action, field, form};
use crate::web::page::{empty, heading, table_or, when};

pub fn page(access: &Access, schedules: Vec<Schedule>, start: &runs::Start) -> Markup {
    let rows = schedules.into_iter().map(|schedule| row(access, schedule));
    let none = empty(
        "Nothing is scheduled",
        "A schedule starts a run by the clock, and the project's webhook tells when its verdict changes.",
    );
    let fields = html! {
        div.fields {
            (field(InputKind::Text, "name", "Name").example("Morning check").required())
            (field(InputKind::Text, "cron", "When").value("0 6 * * *").hint("Minute, hour, day, month, weekday").required())
            (field(InputKind::Text, "zone", "Time zone"))
        }
        (runs::new_run_fields("run.", (start, "run"), html! {}))
    };
    let content = html! {
        (heading("Schedules", html! {}))
        (table_or("Schedules", &["Name", "When", "Next", "Last", "Outcome", "Actions"], rows, none))
        @if access.may_test() {
            section { h2 { "New schedule" } (form(&access.call("POST", "schedules"), OnSuccess::Reload, "Add the schedule", fields)) }
        }
    };
    access.page("schedules", "Schedules", content)
}

fn row(access: &Access, schedule: Schedule) -> Markup {
    let call = |method, rest| access.call(method, &format!("schedules/{}{rest}", schedule.id));
    let is_paused = schedule.next_at.is_none();
    html! {
        (name(&schedule.name, is_paused.then_some("paused")))
        td { code { (schedule.cron) } " " span.note { (schedule.zone) } }
        (when(schedule.next_at)) (when(schedule.last_at))
        td.wraps[!schedule.last_problem.is_empty()] {
            @if !schedule.last_problem.is_empty() { span.bad { (schedule.last_problem) } }
            @else if !schedule.last_run.is_empty() { a href=(runs::path_of(&access.project.name, &schedule.last_run)) { "See the run" } }
        }
        td { @if access.may_test() { div.actions {
            (action(call("POST", "/runs"), "Run now").go(access.at("runs/{id}")))
            (action(call("PUT", "/pause"), if is_paused { "Resume" } else { "Pause" }).body(json!({"paused": !is_paused})))
            (action(call("DELETE", ""), "Delete").ask("Delete this schedule?"))
        } } }
    }
}

//! The list of projects, and a project's settings.

use axum::extract::State;
use axum::response::Redirect;
use maud::{Markup, html};
use serde_json::json;
use throng_report::html::parts::name;

use super::pages::audit_section;
use super::{Access, Caller, Project, Role, audit, projects};
use crate::web::Routes;
use crate::web::form::{Field, Kind, Then, action, field, form};
use crate::web::page::{empty, heading, table_or};
use crate::{Answer, Hub};

pub fn routes() -> Routes {
    Routes::new().page("/", start).page("/projects", list).page("/p/{project}/settings", settings)
}

async fn start(State(hub): State<Hub>, caller: Caller) -> Answer<Redirect> {
    Ok(match &projects::all(&hub, &caller).await?[..] {
        [only] => Redirect::to(&format!("/p/{}/runs", only.name)),
        _ => Redirect::to("/projects"),
    })
}

fn hosts(project: &Project, separator: &str) -> String {
    project.allow.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

fn allow_field() -> Field<'static> {
    field(Kind::Lines, "allow", "Hosts that it may connect to")
        .example("staging.shop.example\n*.test.example\n10.1.0.0/16")
        .hint("One on each line, with a port or without. * is every public address.")
}

async fn list(State(hub): State<Hub>, caller: Caller) -> Answer<Markup> {
    let rows = projects::all(&hub, &caller).await?.into_iter().map(|project| {
        html! { th scope="row" { a href={ "/p/" (project.name) "/runs" } { (project.name) } } td.wraps { (hosts(&project, ", ")) } }
    });
    let none = empty("You are in no project", "Ask an administrator to add you to one.");
    let fields =
        html! { (field(Kind::Text, "name", "Name").example("shop").required()) (allow_field()) };
    let content = html! {
        (heading("Projects", html! {}))
        (table_or("Projects", &["Project", "May connect to"], rows, none))
        @if caller.is_administrator {
            section { h2 { "New project" } (form("POST /api/projects", Then::Go("/p/{name}/runs"), "Make the project", fields)) }
        }
    };
    Ok(caller.page("Projects", content))
}

async fn settings(State(hub): State<Hub>, access: Access) -> Answer<Markup> {
    let project = &access.project;
    let is_administrator = access.role == Role::Administrator;
    let change = access.call("PATCH", "");
    let members = projects::members(&hub, &access).await?.into_iter().map(|member| {
        let remove = action(access.call("DELETE", &format!("members/{}", member.name)), "Remove");
        html! { (name(&member.name, None)) td { (member.role.as_str()) } td { @if is_administrator { div.actions { (remove) } } } }
    });
    let new_member = html! {
        div.fields {
            (field(Kind::Text, "name", "Person").required())
            (field(Kind::Choice(&Role::NAMES), "role", "Role").value("tester").hint("Viewers read, testers also edit and send, administrators also manage."))
        }
    };
    let webhook = field(Kind::Text, "webhook", "URL")
        .hint("It gets a POST when a test's verdict changes. Its host must be on the allow-list.");
    let content = html! {
        (heading("Settings", html! {}))
        (crate::workbench::values_section(&access, crate::workbench::list_values(&hub, &access).await?))
        section {
            h2 { "Allow-list" }
            @if access.caller.is_administrator {
                (form(&change, Then::Reload, "Save the list", html! { (allow_field().value(hosts(project, "\n"))) }))
            } @else {
                pre { (hosts(project, "\n")) }
                p.note { "An administrator of the hub can change it." }
            }
        }
        section {
            h2 { "Members" }
            (table_or("Members", &["Name", "Role", "Actions"], members, html! { p.note { "Only the hub's administrators can see this project." } }))
            @if is_administrator { (form(&access.call("POST", "members"), Then::Reload, "Add or change", new_member)) }
        }
        @if is_administrator {
            section {
                h2 { "Webhook" }
                @if let Some(url) = &project.webhook {
                    div.actions { "Changes are sent to " (url.host_str().unwrap_or_default()) (action(&change, "Remove").body(json!({"webhook": ""}))) }
                }
                (form(&change, Then::Reload, "Save the webhook", html! { (webhook.required()) }))
            }
            (audit_section(audit::latest(&hub, Some(&project.name), None).await?))
            section {
                h2 { "Delete" }
                (action(access.call("DELETE", ""), "Delete this project").ask("Delete the project with all its runs and files?").go("/projects"))
            }
        }
    };
    Ok(access.page("settings", "Settings", content))
}

//! The pages for signing in, one's own account, and the hub's people.

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use throng_report::html::parts::name;

use super::audit::AuditEntry;
use super::{Administrator, Caller, TokenKind, audit, people, tokens};
use crate::web::form::{Kind, Then, action, field, form};
use crate::web::page::{bare, heading, table_or, when};
use crate::web::{Query, Routes};
use crate::{Answer, Hub};

pub fn routes() -> Routes {
    Routes::new()
        .page("/sign-in", sign_in)
        .page("/welcome", welcome)
        .page("/account", account)
        .page("/people", everybody)
}

#[derive(Deserialize)]
struct Return {
    next: Option<String>,
}

async fn sign_in(Query(to): Query<Return>) -> Markup {
    let is_here = |path: &String| {
        path.starts_with('/')
            && !path.starts_with("//")
            && !path.contains(|c: char| c == '\\' || c.is_control())
    };
    let fields = html! {
        (field(Kind::Text, "name", "Name").required())
        (field(Kind::Password, "password", "Password").required())
    };
    let content = html! {
        (form("POST /api/session", Then::Go(&to.next.filter(is_here).unwrap_or("/".into())), "Sign in", fields))
        p.note { "No password yet? Open the link that the hub printed when it started, or ask an administrator for one." }
    };
    bare("Sign in", content)
}

async fn welcome() -> Markup {
    let fields = html! {
        input type="hidden" name="invitation";
        (field(Kind::NewPassword, "password", "Password").hint("At least 10 characters").required())
    };
    bare(
        "Choose your password",
        form("POST /api/welcome", Then::Go("/"), "Save and sign in", fields),
    )
}

async fn account(State(hub): State<Hub>, caller: Caller) -> Answer<Markup> {
    let rows = tokens::all(&hub, &caller).await?.into_iter().map(|token| {
        let revoke = action(format!("DELETE /api/tokens/{}", token.id), "Revoke")
            .ask("Whatever uses this token will stop working.");
        html! {
            (name(&token.name, (token.kind == TokenKind::Node).then_some("for nodes")))
            (when(token.created_at)) (when(token.used_at)) (when(token.expires_at)) td { div.actions { (revoke) } }
        }
    });
    let new_token = html! {
        div.fields {
            (field(Kind::Text, "name", "What it is for").example("Nightly CI").required())
            (field(Kind::Number, "days", "Days until it expires").example("never"))
        }
    };
    let passwords = html! {
        div.fields {
            (field(Kind::Password, "current", "Current password").required())
            (field(Kind::NewPassword, "password", "New password").hint("At least 10 characters").required())
        }
    };
    let content = html! {
        (heading(&caller.name, html! { (action("DELETE /api/session", "Sign out").go("/sign-in")) }))
        section {
            h2 { "API tokens" }
            p.note { "A token acts as you. Put it in " code { "THRONG_TOKEN" } " for " code { "--hub" } ", or send it to " a href="/openapi.json" { "the API" } " as a bearer token." }
            (table_or("Tokens", &["Name", "Made", "Last used", "Expires", "Actions"], rows, html! {}))
            (form("POST /api/tokens", Then::Show("token"), "Make a token", new_token))
        }
        section { h2 { "Password" } (form("PUT /api/me/password", Then::Reload, "Change the password", passwords)) }
    };
    Ok(caller.page("Account", content))
}

async fn everybody(State(hub): State<Hub>, Administrator(caller): Administrator) -> Answer<Markup> {
    let rows = people::all(&hub).await?.into_iter().map(|person| {
let path = format!("/api/users/{}", person.name);
let is_administrator = person.is_administrator;
        let rank = action(format!("PUT {path}"), if is_administrator { "Demote" } else { "Make administrator" });
        html! {
            (name(&person.name, is_administrator.then_some("administrator")))
            td { div.actions {
                (action(format!("POST {path}/invitation"), "New password link").show("link"))
                @if person.name != caller.name {
                    (rank.body(json!({"is_administrator": !is_administrator})))
                    (action(format!("DELETE {path}"), "Remove").ask(format!("Remove {} and their tokens?", person.name)))
                }
            } }
        }
    });
    let fields = html! {
        (field(Kind::Text, "name", "Name").hint("You get a link to pass on. Then add them to a project, under its Settings.").required())
        (field(Kind::Switch, "is_administrator", "Administrator of the whole hub"))
    };
    let content = html! {
        (heading("People", html! {}))
        div.stack {
            (table_or("People", &["Name", "Actions"], rows, html! {}))
            (form("POST /api/users", Then::Show("link"), "Invite", fields))
        }
        (audit_section(audit::latest(&hub, None, None).await?))
    };
    Ok(caller.page("People", content))
}

pub(super) fn audit_section(entries: Vec<AuditEntry>) -> Markup {
    let rows = entries.into_iter().map(|entry| {
        html! { (when(entry.done_at)) td { (entry.actor) } td { (entry.action) } td.wraps { (entry.subject) } td { (entry.project) } td { (entry.address) } }
    });
    let headings = ["When", "Who", "What", "Subject", "Project", "From"];
    let table =
        table_or("Audit log", &headings, rows, html! { p.note { "Nothing has been done yet." } });
    html! { section { h2 { "Audit log" } (table) } }
}

//! The part of the settings page that shows a project's variables and secrets.

use maud::{Markup, html};
use throng_report::html::parts::name;

use crate::accounts::Access;
use crate::web::form::{InputKind, OnSuccess, action, field, form};
use crate::web::page::table_or;
use crate::workbench::values::Value;

pub fn section(access: &Access, values: Vec<Value>) -> Markup {
    let rows = values.into_iter().map(|value| {
        let remove = action(access.call("DELETE", &format!("values/{}", value.name)), "Remove");
        html! { (name(&value.name, value.is_secret.then_some("secret"))) td { (value.value.unwrap_or("••••••".into())) } td { @if access.may_test() { div.actions { (remove) } } } }
    });
    let fields = html! {
        div.fields { (field(InputKind::Text, "name", "Variable").example("base").required()) (field(InputKind::Text, "value", "Value").example("https://staging.shop.example")) }
        (field(InputKind::Switch, "is_secret", "Secret: encrypted, and never shown again"))
    };
    html! {
        section {
            h2 { "Variables and secrets" }
            p.note { "Cases are sent to " code { "base" } " (a URL) and " code { "socket" } " (host:port). Harvested ones may need the secret " code { "token" } "." }
            (table_or("Variables", &["Name", "Value", "Actions"], rows, html! {}))
            @if access.may_test() { (form(&access.call("POST", "values"), OnSuccess::Reload, "Set", fields)) }
        }
    }
}

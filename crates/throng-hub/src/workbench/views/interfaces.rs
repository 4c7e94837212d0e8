//! The list of interfaces, the page of one, and the form that defines one.

use maud::{Markup, html};
use serde_json::json;
use throng_judge::smoke::rules_of;
use throng_report::html::parts::{count, name};

use crate::accounts::Access;
use crate::web::encoded;
use crate::web::form::{InputKind, OnSuccess, action, field, form};
use crate::web::page::{heading, table_or};
use crate::workbench::catalog::{CaseFile, Catalog};

const FIELD_ROWS: usize = 30;

pub fn list(access: &Access, catalog: &Catalog) -> Markup {
    let rows = catalog.iter().filter(|file| file.is_registered).take(1000).map(|file| {
        let interface = &file.listing.interface;
        let path = encoded(&file.source.name);
        html! {
            th scope="row" { a href=(access.at(&format!("interface?path={path}"))) { (interface.name) } }
            td { (interface.application) } td { span.tag { (json!(interface.protocol).as_str().unwrap_or_default()) } }
            td { code { (interface.success_field.as_deref().unwrap_or_default()) } }
            (count(file.spans.len() as u64)) (count(file.history.cases.values().filter(|case| case.error.is_some() && !case.is_retired).count() as u64))
        }
    });
    let table = table_or(
        "Interfaces",
        &["Interface", "Application", "Protocol", "Success field", ">Cases", ">Failing"],
        rows,
        super::no_cases(access),
    );
    let new = html! { @if access.may_test() { a.button.primary href=(access.at("define")) { "Define an interface" } } };
    access.page("interfaces", "Interfaces", html! { (heading("Interfaces", new)) (table) })
}

/// `version` is the registry's, which a change must give.
pub fn one(access: &Access, file: &CaseFile, version: i64) -> Markup {
    let path = &file.source.name;
    let interface = &file.listing.interface;
    let change_interface = access.call("PATCH", "interfaces");
    let rules = rules_of(&file.listing, &file.history).into_iter().take(500).map(|(field, own)| {
        html! {
            (name(field, own.is_given.then_some("set by hand")))
            td { @for rule in &own.rules { span.tag { (rule.as_str()) } " " } }
            td { @if access.may_test() && !own.rules.is_empty() { div.actions { (action(&change_interface, "Ignore").body(json!({"path": path, "version": version, "ignore": field}))) } } }
        }
    });
    let fields = html! {
        input type="hidden" name="path" value=(path);
        input type="hidden" name="version" data-kind="json" value=(version);
        div.fields {
            (field(InputKind::Text, "application", "Application").value(&interface.application))
            (field(InputKind::Text, "success_field", "Success field").value(interface.success_field.as_deref().unwrap_or_default()))
            (field(InputKind::Lines, "success", "Values that mean success").value(interface.success.join("\n")))
        }
    };
    let accept = action(access.call("POST", "runs"), "Accept as the new baseline")
        .body(json!({"command": "smoke", "paths": [path], "accept": true}));
    let actions = html! {
        a.button href=(access.at(&format!("cases?interface={}", encoded(path)))) { "Its cases" }
        @if access.may_test() { (accept.ask("Its cases are sent now, and what comes back becomes the baseline.").go(access.at("runs/{id}"))) }
    };
    let content = html! {
        (heading(&interface.name, actions))
        @if access.may_test() { (form(&change_interface, OnSuccess::Reload, "Save", fields)) }
        section {
            h2 { "Rules for the response" }
            (table_or("Rules", &["Field", "Must be", "Actions"], rules, html! { p.note { "None is learned yet. They come from the logs and from smoke tests." } }))
        }
    };
    access.page("interfaces", &interface.name, content)
}

pub fn definition_form(access: &Access) -> Markup {
    let row = |number: usize| {
        let key = |part: &str| format!("message.fields.n{number:02}.{part}");
        html! {
            fieldset.fields.row {
                (field(InputKind::Text, key("name"), "Field").example("account.number"))
                (field(InputKind::Choice(&["text", "number", "yes/no", "today"]), key("kind"), "Type"))
                (field(InputKind::Text, key("example"), "Example"))
                (field(InputKind::Switch, key("required"), "Required").value(true))
            }
        }
    };
    let fields = html! {
        div.fields {
            (field(InputKind::Text, "interface.name", "Name").example("Query a balance").required())
            (field(InputKind::Text, "interface.application", "Application").example("bank"))
            (field(InputKind::Choice(&["http", "socket"]), "interface.protocol", "Protocol"))
        }
        fieldset.fields data-for="interface.protocol http" {
            (field(InputKind::Choice(&["POST", "GET", "PUT", "PATCH", "DELETE"]), "interface.method", "Method"))
            (field(InputKind::Text, "interface.path", "Path").example("/api/balance"))
        }
        fieldset.fields data-for="interface.protocol socket" {
            (field(InputKind::Text, "interface.frame", "Framing").value("digits 6").hint("digits 6: the length in six digits comes first"))
            (field(InputKind::Text, "interface.charset", "Character set").example("UTF-8"))
        }
        div.fields {
            (field(InputKind::Choice(&["json", "xml"]), "message.format", "Format"))
            fieldset data-for="message.format xml" { (field(InputKind::Text, "message.root", "Outermost element").example("request")) }
        }
        h2 { "Its fields" }
        div.stack.rows { @for number in 0..FIELD_ROWS { (row(number)) } }
        details { summary { "Or paste a sample message" } div { (field(InputKind::Code, "message.sample", "Sample message")) } }
    };
    html! { (heading("New interface", html! {})) (form(&access.call("POST", "interfaces"), OnSuccess::Go(&access.at("case?path={path}")), "Make the interface", fields)) }
}

//! The registry of interfaces, and the rules that were learned for each.

use axum::Json;
use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use throng_judge::smoke::rules_of;

use throng_model::Interface;
use throng_report::html::parts::{count, name};
use throng_sources::library::{REGISTRY, registry_entry};
use utoipa::ToSchema;

use super::assembly::Message;
use super::catalog;
use super::catalog::RegistryFile;
use super::files::{self, File, Which};
use crate::accounts::{Access, Tester};
use crate::web::form::{Kind, Then, action, field, form};
use crate::web::page::{heading, table_or};
use crate::web::{Body, Query, Routes, encoded};
use crate::{Answer, Hub, Problem};

const FIELD_ROWS: usize = 30;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Definition {
    /// As an entry of interfaces.toml.
    #[schema(value_type = Object)]
    interface: Interface,
    message: Message,
}

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Amendment {
    path: String,
    /// The registry's.
    version: i64,
    application: Option<String>,
    success_field: Option<String>,
    success: Option<Vec<String>>,
    /// A field of the response that is to be held to no rule.
    ignore: Option<String>,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/projects/{project}/interfaces",
            "The registry",
            async |State(hub), access: Access| {
                catalog::registry(&hub, &access.project.name).await.map(
                    |RegistryFile { version, registry, .. }| {
                        Json(json!({"version": version, "interfaces": registry.interface}))
                    },
                )
            },
        )
        .api(
            "POST /api/projects/{project}/interfaces",
            "Define an interface, with its first cases",
            define,
        )
        .takes::<Definition>()
        .gives::<File>()
        .api("PATCH /api/projects/{project}/interfaces", "Change an interface", amend)
        .takes::<Amendment>()
        .page("/p/{project}/interfaces", list)
        .page("/p/{project}/interface", one)
        .page("/p/{project}/define", async |Tester(access)| {
            access.page("interfaces", "New interface", definition_form(&access))
        })
}

async fn define(
    State(hub): State<Hub>,
    Tester(access): Tester,
    Body(new): Body<Definition>,
) -> Answer<Json<File>> {
    let RegistryFile { version, text, mut registry } =
        catalog::registry(&hub, &access.project.name).await?;
    let taken = files::listing(&hub, &access.project.name).await?;
    let place = registry.add(new.interface, |file| taken.contains_key(file));
    let interface = &registry.interface[place];
    let cases = File {
        path: interface.file.clone(),
        version: 0,
        text: Some(new.message.cases(interface)?),
    };
    let entry =
        File { path: REGISTRY.into(), version, text: Some(text + &registry_entry(interface)) };
    Ok(Json(File { version: access.save(&hub, vec![entry, cases.clone()]).await?, ..cases }))
}

async fn amend(
    State(hub): State<Hub>,
    Tester(access): Tester,
    Body(change): Body<Amendment>,
) -> Answer<()> {
    let RegistryFile { text, registry, .. } = catalog::registry(&hub, &access.project.name).await?;
    let place = registry
        .interface
        .iter()
        .position(|interface| interface.file == change.path)
        .ok_or_else(|| Problem::missing("interface"))?;
    let mut document: toml_edit::DocumentMut = text.parse().map_err(Problem::invalid)?;
    let entry = &mut document["interface"][place];
    for (key, value) in
        [("application", change.application), ("success_field", change.success_field)]
    {
        value.into_iter().for_each(|value| entry[key] = toml_edit::value(value));
    }
    change.success.into_iter().for_each(|values| {
        entry["success"] = toml_edit::value(toml_edit::Array::from_iter(values))
    });
    change
        .ignore
        .into_iter()
        .for_each(|field| entry["rules"][&field] = toml_edit::value(toml_edit::Array::new()));
    let text = Some(document.to_string());
    access
        .save(&hub, vec![File { path: REGISTRY.into(), version: change.version, text }])
        .await
        .map(drop)
}

async fn list(State(hub): State<Hub>, access: Access) -> Answer<Markup> {
    let catalog = catalog::of(&hub, &access.project.name).await?;
    let rows = catalog.iter().filter(|book| book.is_registered).take(1000).map(|book| {
let interface = &book.shelf.interface;
let path = encoded(&book.source.name);
        html! {
            th scope="row" { a href=(access.at(&format!("interface?path={path}"))) { (interface.name) } }
            td { (interface.application) } td { span.tag { (json!(interface.protocol).as_str().unwrap_or_default()) } }
            td { code { (interface.success_field.as_deref().unwrap_or_default()) } }
            (count(book.spans.len() as u64)) (count(book.memory.cases.values().filter(|case| case.error.is_some() && !case.is_retired).count() as u64))
        }
    });
    let table = table_or(
        "Interfaces",
        &["Interface", "Application", "Protocol", "Success field", ">Cases", ">Failing"],
        rows,
        super::imports::nothing_yet(&access),
    );
    let new = html! { @if access.may_test() { a.button.primary href=(access.at("define")) { "Define an interface" } } };
    Ok(access.page("interfaces", "Interfaces", html! { (heading("Interfaces", new)) (table) }))
}

async fn one(
    State(hub): State<Hub>,
    access: Access,
    Query(Which { path, .. }): Query<Which>,
) -> Answer<Markup> {
    let (book, _) = catalog::find(&catalog::of(&hub, &access.project.name).await?, &path, "")?;
    let interface = &book.shelf.interface;
    let RegistryFile { version, .. } = catalog::registry(&hub, &access.project.name).await?;
    let amend = access.call("PATCH", "interfaces");
    let rules = rules_of(&book.shelf, &book.memory).into_iter().take(500).map(|(field, own)| {
        html! {
            (name(field, own.is_given.then_some("set by hand")))
            td { @for rule in &own.rules { span.tag { (rule.as_str()) } " " } }
            td { @if access.may_test() && !own.rules.is_empty() { div.actions { (action(&amend, "Ignore").body(json!({"path": path, "version": version, "ignore": field}))) } } }
        }
    });
    let fields = html! {
        input type="hidden" name="path" value=(path);
        input type="hidden" name="version" data-kind="json" value=(version);
        div.fields {
            (field(Kind::Text, "application", "Application").value(&interface.application))
            (field(Kind::Text, "success_field", "Success field").value(interface.success_field.as_deref().unwrap_or_default()))
            (field(Kind::Lines, "success", "Values that mean success").value(interface.success.join("\n")))
        }
    };
    let accept = action(access.call("POST", "runs"), "Accept as the new baseline")
        .body(json!({"command": "smoke", "paths": [path], "accept": true}));
    let actions = html! {
        a.button href=(access.at(&format!("cases?interface={}", encoded(&path)))) { "Its cases" }
        @if access.may_test() { (accept.ask("Its cases are sent now, and what comes back becomes the baseline.").go(access.at("runs/{id}"))) }
    };
    let content = html! {
        (heading(&interface.name, actions))
        @if access.may_test() { (form(&amend, Then::Reload, "Save", fields)) }
        section {
            h2 { "Rules for the response" }
            (table_or("Rules", &["Field", "Must be", "Actions"], rules, html! { p.note { "None is learned yet. They come from the logs and from smoke tests." } }))
        }
    };
    Ok(access.page("interfaces", &interface.name, content))
}

fn definition_form(access: &Access) -> Markup {
    let row = |number: usize| {
        let key = |part: &str| format!("message.fields.n{number:02}.{part}");
        html! {
            fieldset.fields.row {
                (field(Kind::Text, key("name"), "Field").example("account.number"))
                (field(Kind::Choice(&["text", "number", "yes/no", "today"]), key("kind"), "Type"))
                (field(Kind::Text, key("example"), "Example"))
                (field(Kind::Switch, key("required"), "Required").value(true))
            }
        }
    };
    let fields = html! {
        div.fields {
            (field(Kind::Text, "interface.name", "Name").example("Query a balance").required())
            (field(Kind::Text, "interface.application", "Application").example("bank"))
            (field(Kind::Choice(&["http", "socket"]), "interface.protocol", "Protocol"))
        }
        fieldset.fields data-for="interface.protocol http" {
            (field(Kind::Choice(&["POST", "GET", "PUT", "PATCH", "DELETE"]), "interface.method", "Method"))
            (field(Kind::Text, "interface.path", "Path").example("/api/balance"))
        }
        fieldset.fields data-for="interface.protocol socket" {
            (field(Kind::Text, "interface.frame", "Framing").value("digits 6").hint("digits 6: the length in six digits comes first"))
            (field(Kind::Text, "interface.charset", "Character set").example("UTF-8"))
        }
        div.fields {
            (field(Kind::Choice(&["json", "xml"]), "message.format", "Format"))
            fieldset data-for="message.format xml" { (field(Kind::Text, "message.root", "Outermost element").example("request")) }
        }
        h2 { "Its fields" }
        div.stack.rows { @for number in 0..FIELD_ROWS { (row(number)) } }
        details { summary { "Or paste a sample message" } div { (field(Kind::Code, "message.sample", "Sample message")) } }
    };
    html! { (heading("New interface", html! {})) (form(&access.call("POST", "interfaces"), Then::Go(&access.at("case?path={path}")), "Make the interface", fields)) }
}

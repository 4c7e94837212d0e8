//! The form that starts a run.

use maud::{Markup, html};

use crate::accounts::Tester;
use crate::web::Routes;
use crate::web::form::{Kind, Then, field, form};
use crate::web::page::heading;

const COMMANDS: [(&str, &str, &str); 5] = [
    ("crawl", "Crawl", "Find what is broken or slow"),
    ("browse", "Visitors", "People who click through the site"),
    ("load", "Load", "One URL or scenarios, many times"),
    ("run", "Suite", "Each scenario once"),
    ("smoke", "Smoke test", "The project's cases: is any worse?"),
];

/// What a link fills in.
#[derive(Default, serde::Deserialize)]
pub struct Start {
    command: Option<String>,
    flow: Option<String>,
}

pub fn routes() -> Routes {
    Routes::new().page("/p/{project}/new", async |Tester(access), crate::web::Query(start)| {
        let secrets = field(Kind::Pairs, "secrets", "Secrets")
            .example("password=…")
            .hint("Hidden in reports, and never stored");
        let fields = new_run_fields("", (&start, "load"), html! { (secrets) });
        let form =
            form(&access.call("POST", "runs"), Then::Go(&access.at("runs/{id}")), "Start", fields);
        access.page("runs", "New run", html! { (heading("New run", html! {})) (form) })
    })
}

/// The fields of a [`super::NewRun`], with `prefix` before their names.
pub fn new_run_fields(prefix: &str, (start, for_a_flow): (&Start, &str), more: Markup) -> Markup {
    let chosen =
        start.command.as_deref().or(start.flow.as_ref().map(|_| for_a_flow)).unwrap_or("crawl");
    let field = |kind, name: &str, label| field(kind, format!("{prefix}{name}"), label);
    let only = |commands: &str, fields: Markup| html! { fieldset.fields data-for={ (prefix) "command " (commands) } { (fields) } };
    html! {
        fieldset.choices aria-label="Kind of run" {
            @for (command, name, purpose) in COMMANDS {
                label { input type="radio" name={ (prefix) "command" } value=(command) checked[command == chosen]; b { (name) } small { (purpose) } }
            }
        }
        (field(Kind::Text, "url", "URL").example("https://staging.shop.example/").hint("Its host must be on the project's allow-list. Scenarios know it as {{base}}."))
        (only("smoke", html! {
            (field(Kind::Text, "harvest", "First harvest what is new from").example("https://search.example:9200/logs-*").hint("An Elasticsearch or OpenSearch index. The secret search_authorization is sent to it."))
        }))
        (only("load run", html! {
            (field(Kind::Lines, "paths", "The project's flows").value(start.flow.as_deref().unwrap_or_default()).example("flows/order.hurl"))
            (field(Kind::Files, "files", "Or upload scenarios").hint("Hurl files, with the data files that they name")) }))
        (only("load browse", html! {
            (field(Kind::Number, "users", "Users").example("10"))
            (field(Kind::Text, "rate", "Or a rate").example("200/s"))
            (field(Kind::Text, "duration", "Duration").example("30s"))
            (field(Kind::Text, "think", "Think time").example("1s..3s"))
        }))
        (only("browse", html! { (field(Kind::Number, "hops", "Links that each visitor follows").example("18")) }))
        (only("crawl", html! {
            (field(Kind::Number, "depth", "Depth").example("the whole site"))
            (field(Kind::Number, "leaves", "Links drawn at each level").example("all"))
        }))
        div.fields { (field(Kind::Number, "nodes", "Nodes").example("0").hint("With none, the hub itself sends"))
            (field(Kind::Number, "volunteers", "Volunteers").example("0").hint("The site needs a permit for them"))
        }
        details {
            summary { "More settings" }
            div.stack {
                div.fields {
                    (field(Kind::Lines, "require", "Requirements").example("p95<300ms"))
                    (field(Kind::Pairs, "variables", "Variables").example("name=value"))
                    (field(Kind::Text, "environment", "Environment").example("preview").hint("Its runs keep their history when the URL changes"))
                    (more)
                }
                div.fields {
                    (field(Kind::Pairs, "node_labels", "Only nodes with these labels").example("region=eu"))
                    (field(Kind::Lines, "countries", "Only in these countries").example("DE"))
                    (field(Kind::Text, "wait", "Wait for free nodes").example("5m"))
                }
                (only("crawl", html! { (field(Kind::Switch, "no_external", "Skip links to other sites")) }))
                (only("crawl browse", html! { (field(Kind::Switch, "each_node", "Give every volunteer a walk of its own")) }))
                (field(Kind::Switch, "insecure", "Accept any TLS certificate"))
            }
        }
    }
}

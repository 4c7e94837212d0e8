//! The page that searches cases.

use maud::{Markup, html};
use throng_judge::smoke::STATES;
use throng_model::units::show_count;
use throng_report::text;

use super::{case_path, state_badge};
use crate::accounts::Access;
use crate::web::encoded;
use crate::web::page::{empty, heading, table_or};
use crate::workbench::cases::{Hits, PAGE_SIZE, Search};
use crate::workbench::catalog::Catalog;

pub fn page(access: &Access, catalog: &Catalog, search: &Search, hits: &Hits) -> Markup {
    let rows = hits.cases.iter().map(|hit| {
        html! {
            th scope="row" {
                @if access.may_test() { input type="checkbox" data-case=(serde_json::json!([hit.path, hit.id])) aria-label={ "Choose " (hit.id) }; " " }
                a href=(case_path(access, &hit.path, &hit.id)) { (text::line(&hit.request)) }
            }
            td { (text::shorten(&hit.interface, 40)) } td { (state_badge(&hit.state)) } td { (text::shorten(hit.error.as_deref().unwrap_or_default(), 50)) }
        }
    });
    let none = if catalog.is_empty() {
        super::no_cases(access)
    } else {
        empty("No case matches", "Try fewer words, or another interface or state.")
    };
    let query = format!(
        "?words={}&interface={}&state={}&since={}",
        encoded(&search.words),
        encoded(&search.interface),
        encoded(&search.state),
        encoded(&search.since)
    );
    let content = html! {
        (heading("Cases", html! { span.note { (show_count(hits.count as u64)) " found" } }))
        div.stack {
            form.card.form.search method="get" {
                label.field { span { "Words" } input type="search" name="words" value=(search.words) placeholder="In a request, a response or an error"; }
                label.field { span { "Interface" } select name="interface" {
                    option value="" { "All" }
                    @for file in catalog.iter().take(1000) { option value=(file.source.name) selected[file.source.name == search.interface] { (file.listing.interface.name) } }
                } }
                label.field { span { "State" } select name="state" { option value="" { "All" } @for state in STATES { option selected[state == search.state] { (state) } } } }
                label.field { span { "Logged since" } input type="date" name="since" value=(search.since); }
                button.primary { "Search" }
            }
            @if access.may_test() && hits.count > 0 {
                form.actions data-chosen=(access.call("POST", "cases")) {
                    button type="button" data-all { "Choose all" }
                    @for verb in ["Retire", "Restore", "Copy", "Tag"] { button value=(verb.to_lowercase()) { (verb) } }
                    div { input type="text" name="tag" aria-label="Tag" placeholder="tag"; }
                    output role="alert" {}
                }
            }
            (table_or("Cases", &["Request", "Interface", "State", "Last error"], rows, none))
            @if search.skip.saturating_add(PAGE_SIZE) < hits.count { p { a href={ (query) "&skip=" (search.skip + PAGE_SIZE) } { "More cases" } } }
        }
    };
    access.page("cases", "Cases", content)
}

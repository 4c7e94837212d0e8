//! The workbench's HTML. A view is given its data, and reads nothing from the hub or the store.

pub mod case;
pub mod cases;
pub mod files;
pub mod imports;
pub mod interfaces;
pub mod overview;
pub mod response;
pub mod values;

use maud::{Markup, html};
use throng_judge::smoke::STATES;
use throng_report::html::parts::badge;

use crate::accounts::Access;
use crate::web::encoded;
use crate::web::page::empty;

pub fn case_path(access: &Access, path: &str, id: &str) -> String {
    access.at(&format!("case?path={}&id={}", encoded(path), encoded(id)))
}

fn file_path(access: &Access, path: &str) -> String {
    access.at(&format!("file?path={}", encoded(path)))
}

fn state_badge(state: &str) -> Markup {
    badge(
        ["blue", "good", "bad", "plain"]
            [STATES.iter().position(|known| *known == state).unwrap_or_default()],
        state,
    )
}

fn no_cases(access: &Access) -> Markup {
    let advice = html! { a href=(access.at("import")) { "Import" } " a log, a recording or a spec, or " a href=(access.at("define")) { "define an interface" } " from its documentation." };
    empty(
        "This project has no cases yet",
        if access.may_test() {
            advice
        } else {
            html! { "A tester can import some." }
        },
    )
}

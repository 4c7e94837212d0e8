//! The lists of flows and of all files, and the page of a file's versions.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::json;
use similar::{ChangeTag, TextDiff};
use throng_report::html::parts::{count, left_out};

use super::{case_path, file_path};
use crate::accounts::Access;
use crate::web::form::{InputKind, OnSuccess, action, field, form};
use crate::web::page::{empty, heading, table_or, when};
use crate::workbench::files::{CurrentText, Version};

const MOST_SHOWN: usize = 500;
const LARGEST_EDITED: usize = 200_000;

pub fn flows(access: &Access, all: &BTreeMap<String, i64>) -> Markup {
    let flows = all.iter().filter_map(|(path, version)| {
        Some((path.strip_prefix("flows/")?.strip_suffix(".hurl")?, path, version))
    });
    let rows = flows.map(|(name, path, version)| html! { th scope="row" { a href=(case_path(access, path, "")) { (name) } } (count(version.unsigned_abs())) });
    let none = empty(
        "No flows yet",
        "A flow puts calls in order, and passes values from one to the next. Name one below, or import a recording.",
    );
    let content = html! {
        (heading("Flows", html! {}))
        div.stack {
            (table_or("Flows", &["Flow", ">Version"], rows, none))
            @if access.may_test() {
                @let name = field(InputKind::Text, "name", "Name").example("Open an account and pay in").required();
                (form(&access.call("POST", "flows"), OnSuccess::Go(&access.at("case?path={path}")), "Make the flow", html! { (name) }))
            }
        }
    };
    access.page("flows", "Flows", content)
}

pub fn list(access: &Access, hub_url: &str, all: &BTreeMap<String, i64>) -> Markup {
    let rows = all.iter().take(MOST_SHOWN).map(|(path, version)| html! { th scope="row" { a href=(file_path(access, path)) { (path) } } (count(version.unsigned_abs())) });
    let content = html! {
        (heading("Files", html! {}))
        div.stack {
            p.note { "Engineers keep these in git with " code { "throng pull FOLDER --hub " (hub_url) " --project " (access.project.name) } " and " code { "throng push" } "." }
            (table_or("Files", &["File", ">Version"], rows, super::no_cases(access)))
            (left_out(all.len(), MOST_SHOWN, "file"))
        }
    };
    access.page("files", "Files", content)
}

/// What the page of a file shows.
pub struct FilePage {
    pub path: String,
    /// The newest first.
    pub versions: Vec<Version>,
    pub current: CurrentText,
    /// The version that the current text is compared with.
    pub compared: i64,
    pub compared_text: Option<String>,
}

pub fn file(access: &Access, page: FilePage) -> Markup {
    let FilePage { path, versions, current, compared, compared_text } = page;
    let CurrentText { version: current, text } = current;
    let latest = versions.first().map_or(0, |newest| newest.version);
    let rows = versions.iter().map(|old| {
        let restore = action(access.call("POST", "file/restore"), "Restore").body(json!({"path": path, "version": current, "restore": old.version}));
        html! {
            th scope="row" { "Version " (old.version) } td { (old.author) } (when(old.saved_at))
            td { @if old.version != latest { div.actions { a href={ (file_path(access, &path)) "&version=" (old.version) } { "Compare" } @if access.may_test() { (restore) } } } }
        }
    });
    let table = table_or("Versions", &["Version", "By", "Saved", "Actions"], rows, html! {});
    let fields = html! {
        input type="hidden" name="path" value=(path);
        input type="hidden" name="version" data-kind="json" value=(current);
        (field(InputKind::Code, "text", "Text").value(if text.len() <= LARGEST_EDITED { &text } else { "" }))
    };
    let editor = (access.may_test() && text.len() <= LARGEST_EDITED)
        .then(|| form(&access.call("PUT", "file"), OnSuccess::Reload, "Save", fields));
    let difference = compared_text.map(|old| changes(&old, &text));
    let delete = action(access.call("PUT", "file"), "Delete")
        .body(json!({"path": path, "version": current}))
        .ask("Delete this file? Its versions stay.");
    let content = html! {
        (heading(&path, html! { @if access.may_test() && current > 0 { (delete) } }))
        @if let Some(difference) = difference { section { h2 { "Changes since version " (compared) } (difference) } }
        section { h2 { "Versions" } (table) }
        @if let Some(editor) = editor { section { (editor) } }
    };
    access.page("files", &path, content)
}

fn changes(old: &str, new: &str) -> Markup {
    let difference =
        TextDiff::configure().timeout(std::time::Duration::from_millis(100)).diff_lines(old, new);
    let groups = difference.grouped_ops(3);
    html! {
        pre.changes tabindex="0" {
            @if groups.is_empty() { "Nothing differs." }
            @for change in groups.iter().flatten().flat_map(|operation| difference.iter_changes(operation)).take(MOST_SHOWN) {
                @match change.tag() {
                    ChangeTag::Delete => del { "- " (change) },
                    ChangeTag::Insert => ins { "+ " (change) },
                    ChangeTag::Equal => { "  " (change) },
                }
            }
        }
    }
}

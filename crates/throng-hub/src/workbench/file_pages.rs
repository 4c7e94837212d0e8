//! The flows and all other files, and each file's versions.

use axum::extract::State;
use maud::{Markup, html};
use serde_json::json;
use similar::{ChangeTag, TextDiff};
use throng_report::html::parts::{count, left_out};

use super::case_page::case_path;
use super::files::{self, Which};
use crate::accounts::Access;
use crate::web::form::{Kind, Then, action, field, form};
use crate::web::page::{empty, heading, table_or, when};
use crate::web::{Query, Routes, aside, encoded};
use crate::{Answer, Hub, Problem};

const MOST_SHOWN: usize = 500;
const LARGEST_EDITED: usize = 200_000;

pub fn routes() -> Routes {
    Routes::new()
        .page("/p/{project}/flows", flows)
        .page("/p/{project}/files", list)
        .page("/p/{project}/file", file)
}

pub fn file_path(access: &Access, path: &str) -> String {
    access.at(&format!("file?path={}", encoded(path)))
}

async fn flows(State(hub): State<Hub>, access: Access) -> Answer<Markup> {
    let all = files::listing(&hub, &access.project.name).await?;
    let flows = all.iter().filter_map(|(path, version)| {
        Some((path.strip_prefix("flows/")?.strip_suffix(".hurl")?, path, version))
    });
    let rows = flows.map(|(name, path, version)| html! { th scope="row" { a href=(case_path(&access, path, "")) { (name) } } (count(version.unsigned_abs())) });
    let none = empty(
        "No flows yet",
        "A flow puts calls in order, and passes values from one to the next. Name one below, or import a recording.",
    );
    let content = html! {
        (heading("Flows", html! {}))
        div.stack {
            (table_or("Flows", &["Flow", ">Version"], rows, none))
            @if access.may_test() {
                @let name = field(Kind::Text, "name", "Name").example("Open an account and pay in").required();
                (form(&access.call("POST", "flows"), Then::Go(&access.at("case?path={path}")), "Make the flow", html! { (name) }))
            }
        }
    };
    Ok(access.page("flows", "Flows", content))
}

async fn list(State(hub): State<Hub>, access: Access) -> Answer<Markup> {
    let all = files::listing(&hub, &access.project.name).await?;
    let rows = all.iter().take(MOST_SHOWN).map(|(path, version)| html! { th scope="row" { a href=(file_path(&access, path)) { (path) } } (count(version.unsigned_abs())) });
    let content = html! {
        (heading("Files", html! {}))
        div.stack {
            p.note { "Engineers keep these in git with " code { "throng pull FOLDER --hub " (hub.url) " --project " (access.project.name) } " and " code { "throng push" } "." }
            (table_or("Files", &["File", ">Version"], rows, super::imports::nothing_yet(&access)))
            (left_out(all.len(), MOST_SHOWN, "file"))
        }
    };
    Ok(access.page("files", "Files", content))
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

async fn file(
    State(hub): State<Hub>,
    access: Access,
    Query(Which { path, version }): Query<Which>,
) -> Answer<Markup> {
    let project = &access.project.name;
    let versions = files::versions(&hub, project, &path).await?;
    let (current, text) = files::text(&hub, project, &path).await?;
    let latest = versions.first().ok_or_else(|| Problem::missing("file"))?.version;
    let compared = version.unwrap_or(latest - 1);
    let old = files::read(&hub, project, &path, Some(compared))
        .await?
        .filter(|_| compared > 0)
        .and_then(|file| file.text);
    let rows = versions.iter().map(|old| {
        let restore = action(access.call("POST", "file/restore"), "Restore").body(json!({"path": path, "version": current, "restore": old.version}));
        html! {
            th scope="row" { "Version " (old.version) } td { (old.author) } (when(old.saved_at))
            td { @if old.version != latest { div.actions { a href={ (file_path(&access, &path)) "&version=" (old.version) } { "Compare" } @if access.may_test() { (restore) } } } }
        }
    });
    let table = table_or("Versions", &["Version", "By", "Saved", "Actions"], rows, html! {});
    let fields = html! {
        input type="hidden" name="path" value=(path);
        input type="hidden" name="version" data-kind="json" value=(current);
        (field(Kind::Code, "text", "Text").value(if text.len() <= LARGEST_EDITED { &text } else { "" }))
    };
    let editor = (access.may_test() && text.len() <= LARGEST_EDITED)
        .then(|| form(&access.call("PUT", "file"), Then::Reload, "Save", fields));
    let difference = aside(move || old.map(|old| changes(&old, &text))).await?;
    let delete = action(access.call("PUT", "file"), "Delete")
        .body(json!({"path": path, "version": current}))
        .ask("Delete this file? Its versions stay.");
    let content = html! {
        (heading(&path, html! { @if access.may_test() && current > 0 { (delete) } }))
        @if let Some(difference) = difference { section { h2 { "Changes since version " (compared) } (difference) } }
        section { h2 { "Versions" } (table) }
        @if let Some(editor) = editor { section { (editor) } }
    };
    Ok(access.page("files", &path, content))
}

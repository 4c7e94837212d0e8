//! Searching cases, and changing many at once.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use jiff::civil::Date;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use throng_judge::smoke::{STATES, state_of};
use throng_message::field::rewrite;
use throng_model::units::show_count;
use throng_report::html::parts::badge;
use throng_report::text;
use utoipa::ToSchema;

use super::case_page::case_path;
use super::catalog::{self, Book, Catalog};
use super::editor;
use super::files::File;
use crate::accounts::{Access, Tester};
use crate::web::page::{empty, heading, table_or};
use crate::web::{Body, Query, Routes, aside, encoded};
use crate::{Answer, Hub, Problem};

const PAGE: usize = 50;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Search {
    words: String,
    /// A file's path.
    interface: String,
    state: String,
    /// The day on or after which the logs showed it.
    since: String,
    skip: usize,
}

#[derive(Serialize, ToSchema)]
struct Hit {
    path: String,
    id: String,
    interface: String,
    request: String,
    state: String,
    error: Option<String>,
    logged_at: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
struct Hits {
    count: usize,
    /// Up to 50.
    cases: Vec<Hit>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Retire,
    Restore,
    Copy,
    Tag,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Action {
    action: Verb,
    tag: Option<String>,
    /// Each is a path and an id.
    #[serde(default)]
    cases: Vec<(String, String)>,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/projects/{project}/cases",
            "Search the cases and their results",
            async |State(hub), access: Access, Query(wish)| {
                search(catalog::of(&hub, &access.project.name).await?, wish).await.map(Json)
            },
        )
        .query(&["words", "interface", "state", "since", "skip"])
        .gives::<Hits>()
        .api("POST /api/projects/{project}/cases", "Retire, restore, copy or tag cases", act)
        .takes::<Action>()
        .page("/p/{project}/cases", page)
}

/// The cases of a book that hold every word.
fn holding(book: &Book, words: &[&str]) -> Vec<usize> {
    let Some(longest) = words.iter().max_by_key(|word| word.len()) else {
        return (0..book.ends.len()).collect();
    };
    let finder = memchr::memmem::Finder::new(longest);
    let mut from = 0;
    let mut found = Vec::new();
    while let Some(at) = finder.find(&book.words.as_bytes()[from..]) {
        let case = book.ends.partition_point(|end| *end <= from + at);
        let own =
            &book.words[case.checked_sub(1).map_or(0, |before| book.ends[before])..book.ends[case]];
        found.extend(
            (words.len() == 1 || words.iter().all(|word| own.contains(word))).then_some(case),
        );
        from = book.ends[case];
    }
    found
}

async fn search(catalog: Catalog, wish: Search) -> Answer<Hits> {
    let day = (!wish.since.is_empty())
        .then(|| wish.since.parse::<Date>().and_then(|day| day.in_tz("UTC")))
        .transpose();
    let since = day
        .map_err(|_| Problem::invalid("a day is written like 2027-01-31"))?
        .map(|day| day.timestamp().as_millisecond());
    aside(move || {
        let lower = wish.words.to_lowercase();
        let mut hits = Hits { count: 0, cases: Vec::new() };
        let words: Vec<_> = lower.split_whitespace().take(20).collect();
        for book in catalog
            .iter()
            .filter(|book| wish.interface.is_empty() || book.source.name == wish.interface)
        {
            let is_wanted = |case: &usize| {
                book.shelf.cases[*case].at >= since
                    && (wish.state.is_empty() || state_of(book.known(*case)) == wish.state)
            };
            for case in holding(book, &words).into_iter().filter(is_wanted) {
                hits.cases.extend(
                    (hits.count >= wish.skip && hits.cases.len() < PAGE).then(|| hit(book, case)),
                );
                hits.count += 1;
            }
        }
        hits
    })
    .await
}

fn hit(book: &Book, case: usize) -> Hit {
    let logged = &book.shelf.cases[case];
    let fields = editor::read(book.text(case)).into_iter().flatten().flat_map(|step| step.fields);
    let values: Vec<_> = fields
        .filter(|field| field.is_in_body && !field.value.is_empty() && !field.value.contains("{{"))
        .map(|field| field.value)
        .take(8)
        .collect();
    let first_line = book
        .text(case)
        .lines()
        .find(|line| !line.starts_with('#') && !line.trim().is_empty())
        .unwrap_or_default();
    Hit {
        path: book.source.name.clone(),
        id: logged.case.clone(),
        interface: book.shelf.interface.name.clone(),
        request: text::shorten(
            &if values.is_empty() {
                first_line.replace("{{base}}", "")
            } else {
                values.join(" · ")
            },
            70,
        )
        .into(),
        state: state_of(book.known(case)).into(),
        error: book.known(case).and_then(|known| known.error.clone()),
        logged_at: logged.at.and_then(|millis| Timestamp::from_millisecond(millis).ok()),
    }
}

async fn act(
    State(hub): State<Hub>,
    Tester(access): Tester,
    Body(deed): Body<Action>,
) -> Answer<()> {
    let catalog = catalog::of(&hub, &access.project.name).await?;
    let mut chosen = BTreeMap::<_, (_, Vec<_>)>::new();
    if !(1..=1000).contains(&deed.cases.len()) {
        return Err(Problem::invalid("choose from 1 to 1,000 cases"));
    }
    for (path, id) in &deed.cases {
        let (book, case) = catalog::find(&catalog, path, id)?;
        chosen.entry(path.clone()).or_insert((book, Vec::new())).1.push(case);
    }
    let mut files = Vec::new();
    let mut memories = Vec::new();
    for (path, (book, mut cases)) in chosen {
        cases.sort_unstable();
        if matches!(deed.action, Verb::Retire | Verb::Restore) {
            let mut memory = book.memory.clone();
            for known in cases.iter().map(|case| book.shelf.cases[*case].case.clone()) {
                memory.cases.entry(known).or_default().set_retired(deed.action == Verb::Retire);
            }
            memories.push((path, crate::json(&memory)));
            continue;
        }
        let changed = |case: &usize| match deed.action {
            Verb::Tag => editor::tagged(book.text(*case), deed.tag.as_deref().unwrap_or_default()),
            _ => editor::with_copy(book.text(*case), &crate::new_id()),
        };
        let edits: Answer<Vec<_>> =
            cases.iter().map(|case| Ok((book.spans[*case].clone(), changed(case)?))).collect();
        files.push(File {
            path,
            version: book.version(),
            text: Some(rewrite(&book.source.text, edits?)),
        });
    }
    if memories.is_empty() {
        return access.save(&hub, files).await.map(drop);
    }
    hub.store.save_case_history(&catalog::history_key(&access.project.name), &memories).await?;
    access
        .audit(
            &hub,
            if deed.action == Verb::Retire { "cases retired" } else { "cases restored" },
            &deed.cases.len().to_string(),
        )
        .await
}

pub fn state_badge(state: &str) -> Markup {
    badge(
        ["blue", "good", "bad", "plain"]
            [STATES.iter().position(|known| *known == state).unwrap_or_default()],
        state,
    )
}

async fn page(
    State(hub): State<Hub>,
    access: Access,
    Query(wish): Query<Search>,
) -> Answer<Markup> {
    let catalog = catalog::of(&hub, &access.project.name).await?;
    let hits = search(catalog.clone(), wish.clone()).await?;
    let rows = hits.cases.iter().map(|hit| {
        html! {
            th scope="row" {
                @if access.may_test() { input type="checkbox" data-case=(serde_json::json!([hit.path, hit.id])) aria-label={ "Choose " (hit.id) }; " " }
                a href=(case_path(&access, &hit.path, &hit.id)) { (text::line(&hit.request)) }
            }
            td { (text::shorten(&hit.interface, 40)) } td { (state_badge(&hit.state)) } td { (text::shorten(hit.error.as_deref().unwrap_or_default(), 50)) }
        }
    });
    let none = if catalog.is_empty() {
        super::imports::nothing_yet(&access)
    } else {
        empty("No case matches", "Try fewer words, or another interface or state.")
    };
    let same = format!(
        "?words={}&interface={}&state={}&since={}",
        encoded(&wish.words),
        encoded(&wish.interface),
        encoded(&wish.state),
        encoded(&wish.since)
    );
    let content = html! {
        (heading("Cases", html! { span.note { (show_count(hits.count as u64)) " found" } }))
        div.stack {
            form.card.form.search method="get" {
                label.field { span { "Words" } input type="search" name="words" value=(wish.words) placeholder="In a request, a response or an error"; }
                label.field { span { "Interface" } select name="interface" {
                    option value="" { "All" }
                    @for book in catalog.iter().take(1000) { option value=(book.source.name) selected[book.source.name == wish.interface] { (book.shelf.interface.name) } }
                } }
                label.field { span { "State" } select name="state" { option value="" { "All" } @for state in STATES { option selected[state == wish.state] { (state) } } } }
                label.field { span { "Logged since" } input type="date" name="since" value=(wish.since); }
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
            @if wish.skip.saturating_add(PAGE) < hits.count { p { a href={ (same) "&skip=" (wish.skip + PAGE) } { "More cases" } } }
        }
    };
    Ok(access.page("cases", "Cases", content))
}

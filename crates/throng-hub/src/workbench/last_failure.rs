//! What a case sent and got when it last failed, as its run has stored it.

use maud::{Markup, html};

use throng_model::{Command, Failure, Run};
use throng_report::html::failures::{cause, exchange};
use throng_report::text;
use throng_store::Filter;

use super::catalog::Book;
use crate::accounts::Access;
use crate::runs::path_of;
use crate::{Answer, Hub};

/// Of each command.
const RUNS_SEARCHED: u32 = 10;
const MOST_FAILURES: usize = 5;

/// Nothing, if the case passed when it last ran.
pub async fn section(
    hub: &Hub,
    access: &Access,
    book: &Book,
    case: usize,
) -> Answer<Option<Markup>> {
    let id = &book.shelf.cases[case].case;
    let recent = async |command| {
        let filter = Filter {
            project: Some(access.project.name.clone()),
            command: Some(command),
            ..Filter::default()
        };
        hub.store.list(&filter, RUNS_SEARCHED).await
    };
    if book.known(case).is_some_and(|known| known.error.is_some()) {
        for entry in recent(Command::Smoke).await? {
            let run = hub.store.load(&entry.outline.id).await?;
            if let Some(failure) = run.failures.iter().find(|failure| failure.step == *id) {
                return Ok(Some(show(access, &run, std::slice::from_ref(failure))));
            }
        }
    }
    for entry in recent(Command::Run).await? {
        let brief = hub.store.load_brief(&entry.outline.id).await?;
        let Some(place) = brief.cases().iter().position(|ran| ran.id == *id) else { continue };
        if !brief.cases()[place].state.has_failed() {
            break;
        }
        let run = hub.store.load(&entry.outline.id).await?;
        return Ok(run.cases().get(place).map(|ran| show(access, &run, &ran.failures)));
    }
    Ok(None)
}

fn show(access: &Access, run: &Run, failures: &[Failure]) -> Markup {
    html! {
        h2 { "When it failed" }
        p { "In " a href=(path_of(&access.project.name, &run.outline.id)) { "the run of " (text::date(run.outline.started_at)) } }
        @for failure in failures.iter().take(MOST_FAILURES) {
            div.card.form { (cause(failure)) @if let Some(trace) = &failure.trace { (exchange(trace)) } }
        }
    }
}

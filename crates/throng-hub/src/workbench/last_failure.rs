//! What a case sent and got when it last failed, as its run has stored it.

use throng_model::{Command, Failure, Outline};
use throng_store::Filter;

use super::catalog::CaseFile;
use crate::{ApiResult, Hub};

/// How many of the latest smoke tests are searched, and how many suites.
const RUNS_SEARCHED: u32 = 10;

/// A case's failures, and the run that they happened in.
pub struct LastFailure {
    pub run: Outline,
    pub failures: Vec<Failure>,
}

/// Returns `None` if the case passed when it last ran.
pub async fn find(
    hub: &Hub,
    project: &str,
    file: &CaseFile,
    case: usize,
) -> ApiResult<Option<LastFailure>> {
    let id = file.id(case);
    let recent = async |command| {
        let filter =
            Filter { project: Some(project.into()), command: Some(command), ..Filter::default() };
        hub.store.list(&filter, RUNS_SEARCHED).await
    };
    if file.history_of(case).is_some_and(|history| history.error.is_some()) {
        for entry in recent(Command::Smoke).await? {
            let run = hub.store.load(&entry.outline.id).await?;
            if let Some(failure) = run.failures.iter().find(|failure| failure.step == id) {
                return Ok(Some(LastFailure {
                    run: entry.outline,
                    failures: vec![failure.clone()],
                }));
            }
        }
    }
    for entry in recent(Command::Run).await? {
        let brief = hub.store.load_brief(&entry.outline.id).await?;
        let Some(index) = brief.cases().iter().position(|result| result.id == id) else { continue };
        if !brief.cases()[index].state.has_failed() {
            break;
        }
        let run = hub.store.load(&entry.outline.id).await?;
        let failures = run.cases().get(index).map(|result| result.failures.clone());
        return Ok(failures.map(|failures| LastFailure { run: entry.outline, failures }));
    }
    Ok(None)
}

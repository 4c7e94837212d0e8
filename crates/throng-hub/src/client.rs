//! A plan that runs on a hub's nodes, as if it ran here.

use std::time::Duration;

use throng_model::{Control, Diagnostic, Event, Stop};
use tokio::time::interval;

use crate::runs::{Submission, Told};
use crate::{Address, cannot_start, incomplete};

const CHECK_FOR_STOP: Duration = Duration::from_millis(50);

/// Emits the run's events as the engine would. If this process dies, the hub stops the run.
pub fn run_on(hub: &Address, project: &str, submission: &Submission, control: &Control) -> Result<(), Diagnostic> {
    let text = crate::json(submission);
    crate::runs::check_size(text.len())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    runtime.block_on(async {
        control.emit(Event::Held("waiting for the hub".into()));
        let project = crate::web::encoded(project);
        let mut link = hub.open(&format!("/api/projects/{project}/terminal")).await?;
        link.outbox.send_text(text.into());
        let (mut check, mut stop) = (interval(CHECK_FOR_STOP), Stop::No);
        loop {
            let told = tokio::select! {
                told = link.receive() => told,
                _ = check.tick() => {
                    if control.stop() > stop {
                        stop = control.stop();
                        link.outbox.send(&stop);
                    }
                    continue;
                }
            };
            match told.map_err(|cause| incomplete(format!("the hub was lost: {cause}")))? {
                Told::Accepted { path } => control.emit(Event::Note(format!("On the hub: {}{path}", hub.origin()))),
                Told::Event(event) => control.emit(event),
                Told::Ended(outcome) => return outcome,
            }
        }
    })
}

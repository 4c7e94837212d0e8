//! A terminal's end of a run on a hub.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use throng_model::{Control, Diagnostic, Event, Run, Stop};
use tokio::runtime::{Builder, Runtime};

use crate::link::Outbox;
use crate::runs::{Account, Said, Submission, Told};
use crate::{Address, cannot_start, incomplete};

const CHECK_FOR_STOP: Duration = Duration::from_millis(50);

/// If this is dropped, or the process dies, the hub stops the run.
#[derive(Debug)]
pub struct HubRun {
    outbox: Outbox,
    /// It closes after the end, or after an error.
    told: Receiver<Result<Told, String>>,
    /// Keeps the link alive, however long this end takes to judge.
    _runtime: Runtime,
}

fn lost(cause: impl std::fmt::Display) -> Diagnostic {
    incomplete(format!("the hub was lost: {cause}"))
}

impl HubRun {
    /// Returns once the hub has taken the run.
    pub fn start(
        hub: &Address,
        project: &str,
        submission: &Submission,
        control: &Control,
    ) -> Result<Self, Diagnostic> {
        let text = crate::json(submission);
        crate::runs::check_size(text.len())?;
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(cannot_start)?;
        control.emit(Event::Held("waiting for the hub".into()));
        let mut link = runtime.block_on(
            hub.open(&format!("/api/projects/{}/terminal", crate::web::encoded(project))),
        )?;
        link.outbox.send_text(text.into());
        match runtime.block_on(link.receive()).map_err(lost)? {
            Told::Accepted { path } => {
                control.emit(Event::Note(format!("On the hub: {}{path}", hub.origin())))
            }
            Told::Ended(Err(refusal)) => return Err(refusal),
            _ => return Err(lost("it did not take the run")),
        }
        let outbox = link.outbox.clone();
        let stop_handle = control.stop_handle();
        let (tell, told) = channel();
        runtime.spawn(async move {
            loop {
                let told = link.receive().await;
                if let Ok(Told::Stop(stop)) = told {
                    stop_handle.request_stop(stop);
                }
                let is_last = matches!(told, Ok(Told::Ended(_)) | Err(_));
                if tell.send(told).is_err() || is_last {
                    return;
                }
            }
        });
        Ok(Self { outbox, told, _runtime: runtime })
    }

    /// Emits the nodes' events as the engine would. Gives itself back if the hub then waits for the verdict.
    pub fn follow(self, control: &Control) -> Result<Option<Self>, Diagnostic> {
        let mut stop = Stop::No;
        loop {
            if control.stop() > stop {
                stop = control.stop();
                self.outbox.send(&Said::Stop(stop));
            }
            match self.told.recv_timeout(CHECK_FOR_STOP) {
                Ok(Ok(Told::Event(event))) => control.emit(event),
                Ok(Ok(Told::AwaitsVerdict)) => return Ok(Some(self)),
                Ok(Ok(Told::Ended(outcome))) => return outcome.map(|()| None),
                Ok(Err(cause)) => return Err(lost(cause)),
                Ok(Ok(_)) | Err(RecvTimeoutError::Timeout) => {}
                Err(error) => return Err(lost(error)),
            }
        }
    }

    /// Brings the hub's copy up to date. Once the run has its verdict, this waits until the hub has stored it.
    pub fn tell(&self, run: &Run) -> Result<(), Diagnostic> {
        self.outbox.send(&Said::Account(Box::new(Account::of(run))));
        if run.ending.is_none() {
            return Ok(());
        }
        loop {
            if let Told::Ended(outcome) = self.told.recv().map_err(lost)?.map_err(lost)? {
                return outcome;
            }
        }
    }
}

//! Storing a run while it lasts, so that little is lost if the process is killed, and at its end.

use std::time::{Duration, Instant};

use throng_model::Run;

use super::{Sink, SinkFailure};
use crate::History;

/// A shorter run is stored only once.
const FIRST_SAVE: Duration = Duration::from_millis(400);
/// Storing takes about this part of the time at most, however large the run grows or slow the database is.
const ONE_IN: u32 = 100;
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Keeps a run in the store. A failure to store never changes the exit status.
pub struct StoreSink<'a> {
    history: &'a History,
    started: Instant,
    due: Instant,
    retries: bool,
}

impl<'a> StoreSink<'a> {
    /// Tries once to store the finished run.
    pub fn new(history: &'a History) -> Self {
        let started = Instant::now();
        Self { history, started, due: started + FIRST_SAVE, retries: false }
    }

    /// For a server, which can wait: tries until the finished run is stored.
    pub fn retrying(history: &'a History) -> Self {
        Self { retries: true, ..Self::new(history) }
    }
}

impl Sink for StoreSink<'_> {
    fn work_started(&mut self) {
        // A file opens while the first request is under way. Any fault shows again at the end.
        self.history.open_if_local();
    }

    fn progress(&mut self, run: &Run) {
        let before = Instant::now();
        if before >= self.due {
            let _ = self.history.save(run);
            let usual = (self.started.elapsed() / 10).clamp(FIRST_SAVE, Duration::from_secs(10));
            // One slow save must not leave most of a young run unstored.
            let longest = self.started.elapsed().min(Duration::from_secs(300));
            self.due = Instant::now() + usual.max((before.elapsed() * ONE_IN).min(longest));
        }
    }

    fn finish(&mut self, run: &Run) -> Result<(), SinkFailure> {
        while let Err(error) = self.history.save(run) {
            if !self.retries {
                return Err(SinkFailure::Warning(format!("this run was not stored: {error}")));
            }
            std::thread::sleep(RETRY_AFTER);
        }
        Ok(())
    }
}

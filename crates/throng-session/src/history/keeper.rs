//! Storing a run while it lasts, so that little is lost if the process is killed.

use std::time::{Duration, Instant};

use throng_model::Run;

use super::History;

/// A shorter run is stored only once.
const FIRST: Duration = Duration::from_millis(400);
/// Storing takes about this part of the time at most, however large the run grows or slow the database is.
const ONE_IN: u32 = 100;

pub struct Keeper<'a> {
    history: &'a History,
    started: Instant,
    due: Instant,
}

impl<'a> Keeper<'a> {
    pub fn start(history: &'a History) -> Self {
        // A file opens while the first request is under way. Any fault shows again when the run is saved at its end.
        let _ = history.file().map(|_| history.with(async |_| Ok(())));
        let started = Instant::now();
        Self { history, started, due: started + FIRST }
    }

    pub fn update(&mut self, run: &Run) {
        let before = Instant::now();
        if before >= self.due {
            let _ = self.history.save(run);
            let usual = (self.started.elapsed() / 10).clamp(FIRST, Duration::from_secs(10));
            // One slow save must not leave most of a young run unstored.
            let longest = self.started.elapsed().min(Duration::from_secs(300));
            self.due = Instant::now() + usual.max((before.elapsed() * ONE_IN).min(longest));
        }
    }
}

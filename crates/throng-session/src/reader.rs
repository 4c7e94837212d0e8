//! Reading a run's events as they come.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use throng_model::{Control, Event, Run, Stop};
use throng_report::terminal::Live;

use crate::history::Keeper;
use crate::metrics::Metrics;

/// The reader wakes this often when no event comes, to keep the clock of the live view going.
const TICK: Duration = Duration::from_millis(500);
/// In a large suite, results gather for this long, since waking for each would cost as much as a small test.
const GATHER: Duration = Duration::from_millis(2);
const LARGE_SUITE: usize = 50;
const MOST_AT_ONCE: usize = 1000;

pub struct Reader<'a> {
    pub live: Option<Live>,
    pub keeper: Option<Keeper<'a>>,
    pub metrics: Option<Metrics>,
    /// Stops the run once a requirement clearly cannot hold.
    pub stop_handle: Option<Control>,
    pub copy: crate::Copier<'a>,
}

impl Reader<'_> {
    pub fn follow(
        &mut self,
        run: &mut Run,
        events: &Receiver<Event>,
        has_ended: impl Fn() -> bool,
    ) {
        loop {
            let had_ended = has_ended();
            match events.recv_timeout(TICK) {
                Ok(first) => {
                    if run.cases().len() >= LARGE_SUITE {
                        std::thread::sleep(GATHER);
                    }
                    for event in std::iter::once(first).chain(events.try_iter().take(MOST_AT_ONCE))
                    {
                        self.accept(run, event);
                    }
                }
                Err(RecvTimeoutError::Timeout) if !had_ended => {}
                Err(_) => return,
            }
            self.live.iter_mut().for_each(|live| live.update(run));
            self.keeper.iter_mut().filter(|_| !had_ended).for_each(|keeper| keeper.update(run));
        }
    }

    fn accept(&mut self, run: &mut Run, mut event: Event) {
        self.live.iter_mut().for_each(|live| live.announce(&event));
        if let Event::Started(outline) = &mut event {
            // It starts afresh, but replaces what is stored of it.
            outline.id.clone_from(&run.outline.id);
        }
        let is_window = matches!(event, Event::Window(_));
        let is_app = matches!(event, Event::App(_));
        run.accept(event);
        if is_app {
            // A fault shows again when the run is copied at its end.
            let _ = (self.copy)(run);
        }
        if !is_window {
            return;
        }
        self.metrics.iter().for_each(|metrics| metrics.update(run));
        if let Some(stop_handle) =
            self.stop_handle.as_ref().filter(|stop_handle| stop_handle.stop() == Stop::No)
            && let Some(reason) = throng_judge::lost_cause(run)
        {
            stop_handle.request_stop(Stop::Soon);
            run.accept(Event::Found(reason));
        }
    }
}

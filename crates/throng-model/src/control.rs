//! The two lines between a run and whoever watches it: events out, a request to stop in.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    No,
    /// Send nothing new, and wait a little for what is under way.
    Soon,
    /// Abandon what is under way.
    Now,
}

#[derive(Clone, Debug)]
pub struct Control {
    events: Sender<Event>,
    stop: Arc<AtomicU8>,
}

impl Control {
    pub fn new() -> (Self, Receiver<Event>) {
        let (events, received) = channel();
        (Self { events, stop: Arc::default() }, received)
    }

    /// A control that stops with this one, and whose events go elsewhere.
    pub fn tap(&self) -> (Self, Receiver<Event>) {
        let (events, received) = channel();
        (Self { events, stop: Arc::clone(&self.stop) }, received)
    }

    pub fn emit(&self, event: Event) {
        if self.events.send(event).is_err() {
            // Nobody is left to read the results.
            self.request_stop(Stop::Now);
        }
    }

    pub fn request_stop(&self, stop: Stop) {
        self.stop.fetch_max(stop as u8, Ordering::Relaxed);
    }

    pub fn stop(&self) -> Stop {
        [Stop::No, Stop::Soon, Stop::Now][usize::from(self.stop.load(Ordering::Relaxed))]
    }
}

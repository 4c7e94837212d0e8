//! Ctrl-C and SIGTERM: the first stops a run gently, the second at once, and the third ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use throng_model::{Control, Stop};

/// Turns the signals that the process gets into requests to stop a run.
pub struct Interrupts {
    fired: Arc<AtomicBool>,
}

impl Interrupts {
    /// Watches until the process ends, so that a signal cannot cut off the reports either.
    pub fn watch(control: Control) -> io::Result<Self> {
        let watch = Self { fired: Arc::default() };
        let fired = Arc::clone(&watch.fired);
        let mut stops = [Stop::Soon, Stop::Now].into_iter();
        throng_system::interrupt::watch(move |interrupt| {
            fired.store(true, Ordering::SeqCst);
            match stops.next() {
                Some(stop) => control.request_stop(stop),
                None => interrupt.end_process(),
            }
        })?;
        Ok(watch)
    }

    pub fn has_fired(&self) -> bool {
        self.fired.load(Ordering::SeqCst)
    }
}

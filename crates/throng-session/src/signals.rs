//! Ctrl-C and SIGTERM: the first stops a run gently, the second at once, and the third ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use throng_model::{Control, Stop};

pub struct Watch {
    fired: Arc<AtomicBool>,
}

impl Watch {
    /// Watches until the process ends, so that a signal cannot cut off the reports either.
    pub fn start(control: Control) -> io::Result<Self> {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let watch = Self { fired: Arc::default() };
        let fired = Arc::clone(&watch.fired);
        std::thread::Builder::new().spawn(move || {
            let mut stops = [Stop::Soon, Stop::Now].into_iter();
            for signal in signals.forever() {
                fired.store(true, Ordering::SeqCst);
                match stops.next() {
                    Some(stop) => control.request_stop(stop),
                    None => drop(signal_hook::low_level::emulate_default_handler(signal)),
                }
            }
        })?;
        Ok(watch)
    }

    pub fn has_fired(&self) -> bool {
        self.fired.load(Ordering::SeqCst)
    }
}

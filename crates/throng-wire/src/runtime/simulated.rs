//! A simulated clock, on which tests run minutes of timers in milliseconds.

use std::time::Duration;

use super::{RUNTIME, Runtime, block_on};

/// As [`block_on`], but no time passes while a task runs, and none is spent waiting for a timer.
///
/// Tasks must read the time with [`now`](super::now), and may not wait for sockets or other threads.
pub fn simulate<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.with(|runtime| runtime.is_simulated.set(true));
    let output = block_on(future);
    RUNTIME.with(|runtime| runtime.is_simulated.set(false));
    output
}

/// Lets simulated time pass without running any task, as when a process is stopped.
pub fn freeze(duration: Duration) {
    RUNTIME.with(|runtime| runtime.pass(duration));
}

impl Runtime {
    pub(super) fn advance_simulated_clock(&self, has_work: bool) {
        let (now, _) = self.clocks.get();
        if !has_work {
            let next = self.timers.borrow().next().expect("a simulated task waits for a timer");
            self.pass(next.saturating_duration_since(now));
        }
        let (now, _) = self.clocks.get();
        self.timers.borrow_mut().wake_due(now);
    }

    fn pass(&self, duration: Duration) {
        self.clocks.update(|(instant, wall)| (instant + duration, wall + duration));
        self.idle.update(|idle| idle + duration);
    }
}

//! When to take a short nap, so that one waking serves many replies.
//!
//! Being woken costs about as much as handling a reply. A nap does not make a reply look slower, because its
//! arrival time comes from the kernel; it can only make the next request leave later, by `LONGEST_NAP` at most.

use std::time::{Duration, Instant};

pub fn tune(name: &str, default: u64) -> u64 {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

const PERIOD: Duration = Duration::from_millis(2);

pub(super) struct Batching {
    period_start: Instant,
    events_in_period: u32,
    /// The mean time between events in the last period.
    gap: Duration,
    last_batch: u32,
    last_turn: Instant,
    longest: Duration,
    part: usize,
}

impl Batching {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            period_start: now,
            events_in_period: 0,
            gap: Duration::MAX,
            last_batch: 0,
            last_turn: now,
            longest: Duration::from_micros(tune("N", 100)),
            part: tune("P", 4) as usize,
        }
    }

    pub fn saw(&mut self, events: u32) {
        self.events_in_period += events;
        self.last_batch = events;
    }

    pub fn nap(&mut self, now: Instant, sockets: usize, timeout: Option<Duration>) -> Option<Duration> {
        if now - self.period_start >= PERIOD {
            self.gap = (now - self.period_start) / std::mem::take(&mut self.events_in_period).max(1);
            self.period_start = now;
        }
        let wanted = (sockets / self.part) as u32;
        let worked = now - super::recently();
        self.last_turn = now;
        let nap = self.gap.saturating_mul(wanted).min(self.longest).saturating_sub(worked);
        (cfg!(target_os = "linux") && timeout != Some(Duration::ZERO) && nap >= self.gap.saturating_mul(3))
            .then_some(nap)
    }
}

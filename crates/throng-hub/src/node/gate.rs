//! Where a node's engine waits for the conductor: to start, for a case, and for leave to change data.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use throng_model::{BoxFuture, CaseSource, Control, StartBarrier, Stop};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;

use crate::clock::Clock;
use crate::fleet::protocol::Report;
use crate::lock;

const CHECK_FOR_START: Duration = Duration::from_millis(5);
/// A later start is worth telling.
const LATE: Duration = Duration::from_millis(50);

pub type Tell = Arc<dyn Fn(String, Report) + Send + Sync>;

pub struct Gate {
    pub run: String,
    clock: Clock,
    tell: Tell,
    is_silent: AtomicBool,
    /// Shares that have yet to come to the gate.
    unready: AtomicUsize,
    start: OnceLock<Instant>,
    is_dealing: AtomicBool,
    cases: tokio::sync::Mutex<UnboundedReceiver<String>>,
    would_write: Mutex<HashMap<String, oneshot::Sender<()>>>,
}

impl Gate {
    pub fn new(run: String, clock: Clock, tell: Tell, cases: UnboundedReceiver<String>) -> Self {
        let (is_silent, unready, start, is_dealing, would_write) = Default::default();
        Self {
            run,
            clock,
            tell,
            is_silent,
            unready,
            start,
            is_dealing,
            cases: cases.into(),
            would_write,
        }
    }

    pub fn tell(&self, report: Report) {
        if !self.is_silent.load(Ordering::SeqCst) {
            (self.tell)(self.run.clone(), report);
        }
    }

    pub fn tell_ready(&self) {
        self.tell(Report::Ready { round_trip: self.clock.round_trip() });
    }

    pub fn fall_silent(&self) {
        self.is_silent.store(true, Ordering::SeqCst);
    }

    pub fn expect(&self, shares: usize) {
        self.unready.store(shares, Ordering::SeqCst);
    }

    pub fn open_at(&self, start: Instant) {
        let _ = self.start.set(start);
    }

    pub fn deal(&self) {
        self.is_dealing.store(true, Ordering::SeqCst);
    }

    pub fn let_write(&self, case: &str) {
        lock(&self.would_write).remove(case).map(|waiting| waiting.send(()));
    }
}

impl StartBarrier for Gate {
    fn await_start(&self, control: &Control) {
        if self.unready.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.tell_ready();
        }
        while control.stop() == Stop::No {
            let left = self.start.get().map_or(Some(CHECK_FOR_START), |start| {
                start.checked_duration_since(Instant::now())
            });
            let Some(left) = left else { break };
            std::thread::sleep(left.min(CHECK_FOR_START));
        }
        if let Some(late) = self.start.get().map(Instant::elapsed).filter(|late| *late > LATE) {
            self.tell(Report::Late(late));
        }
    }

    fn case_source(&self) -> Option<&dyn CaseSource> {
        self.is_dealing.load(Ordering::SeqCst).then_some(self)
    }
}

impl CaseSource for Gate {
    fn next_case(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(async { self.cases.lock().await.recv().await })
    }

    fn confirm_lease(&self, case: &str) -> BoxFuture<'_, ()> {
        let (give, given) = oneshot::channel();
        lock(&self.would_write).insert(case.to_owned(), give);
        self.tell(Report::WantsToWrite { case: case.to_owned() });
        Box::pin(async {
            if given.await.is_err() {
                std::future::pending::<()>().await;
            }
        })
    }
}

impl std::fmt::Debug for Gate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "the gate of run {}", self.run)
    }
}

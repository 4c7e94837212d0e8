//! What the users of one thread share.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use futures_lite::future::{or, pending};
use throng_model::{Control, Event, Plan, RunProblem, Share, StepKind, Stop, Tally};
use throng_wire::runtime::{recently, sleep, sleep_until};
use tokio::sync::Notify;

use super::recorder::Recorder;
use super::threads::Reported;
use super::{Flow, Sample, StepId, Turn, User, problem};

/// Keeps a user whose iterations send nothing from spinning.
const AFTER_NOTHING: Duration = Duration::from_millis(1);

pub struct Worker {
    pub share: Share,
    /// When the run started, the same on every thread.
    pub origin: Instant,
    /// When the warm-up ends.
    pub(super) counted_from: Instant,
    pub(super) deadline: Option<Instant>,
    /// This machine's share of the iterations.
    pub(super) machine: Share,
    seed: u64,
    control: Control,
    reported: Reported,
    recorder: RefCell<Recorder>,
    samples: Cell<u64>,
    over: Cell<bool>,
    end_held: Cell<bool>,
    ending: Notify,
    active: Cell<u64>,
    most_active: Cell<u64>,
}

/// Counts as one active user until it is dropped.
pub struct Active<'a>(&'a Worker);

impl Drop for Active<'_> {
    fn drop(&mut self) {
        self.0.active.update(|active| active - 1);
    }
}

impl Worker {
    pub(super) fn new(
        plan: &Plan,
        share: Share,
        origin: Instant,
        control: Control,
        reported: Reported,
    ) -> Self {
        Self {
            share,
            origin,
            counted_from: origin + plan.pace.warm_up,
            deadline: plan.pace.duration().map(|duration| origin + duration),
            machine: plan.share_of_work(),
            seed: plan.seed,
            control,
            reported,
            recorder: RefCell::default(),
            samples: Cell::new(0),
            over: Cell::new(false),
            end_held: Cell::new(false),
            ending: Notify::new(),
            active: Cell::new(0),
            most_active: Cell::new(0),
        }
    }

    /// The same name always gives the same step.
    pub fn step(&self, name: &str, kind: StepKind, order: u32) -> StepId {
        self.recorder.borrow_mut().step(name, kind, order)
    }

    /// Returns whether this is the step's first failure of its kind on this thread, and so worth showing.
    ///
    /// Nothing is counted during the warm-up, nor when this machine could not send.
    pub fn record(&self, step: StepId, sample: &Sample) -> bool {
        if let Some(shortage) = sample.fault.filter(|fault| fault.is_ours()) {
            self.problem(problem::out_of(shortage));
            return false;
        }
        self.samples.update(|samples| samples + 1);
        sample.start() >= self.counted_from && self.recorder.borrow_mut().record(step, sample)
    }

    /// Adds a value to the distribution of this name. Nothing is recorded during the warm-up.
    pub fn record_metric(&self, name: &str, value: f64) {
        if Instant::now() >= self.counted_from {
            self.recorder.borrow_mut().metrics.record(name, value);
        }
    }

    /// Passes an event on, unless another thread has already told of the same failure.
    pub fn emit(&self, event: Event) {
        if self.reported.is_news(&event) {
            self.control.emit(event);
        }
    }

    pub(super) fn problem(&self, problem: RunProblem) {
        self.emit(Event::Problem(problem));
    }

    /// Random numbers that depend only on the seed, this share and `purpose`.
    pub fn random(&self, purpose: impl Hash) -> fastrand::Rng {
        let mut hasher = DefaultHasher::new();
        (self.seed, self.share.index(), purpose).hash(&mut hasher);
        fastrand::Rng::with_seed(hasher.finish())
    }

    /// The time is up, or the user has asked to stop: nothing new is to be sent.
    pub fn is_over(&self) -> bool {
        self.over.get()
    }

    /// Waits, and returns false if the run has ended.
    pub async fn pause(&self, duration: Duration) -> bool {
        self.pause_until(Instant::now() + duration).await
    }

    pub async fn pause_until(&self, until: Instant) -> bool {
        if !self.is_over() {
            or(sleep_until(until), self.ending.notified()).await;
        }
        !self.is_over()
    }

    /// Waits for `future`, but not past the end of the run or `limit`.
    pub(super) async fn unless_over(
        &self,
        limit: Option<Instant>,
        future: impl Future<Output = ()>,
    ) {
        let limit = async {
            if let Some(limit) = limit { sleep_until(limit).await } else { pending().await }
        };
        if !self.is_over() {
            or(future, or(limit, self.ending.notified())).await;
        }
    }

    pub fn activate(&self) -> Active<'_> {
        self.active.update(|active| active + 1);
        self.most_active.update(|most| most.max(self.active.get()));
        Active(self)
    }

    pub(super) async fn iterate(&self, user: &mut impl User, turn: Turn) -> Flow {
        let samples = self.samples.get();
        let flow = user.iterate(turn).await;
        if self.samples.get() == samples {
            sleep(AFTER_NOTHING).await;
        } else if flow == Flow::Continue && recently() >= self.counted_from {
            self.recorder.borrow_mut().iterations += 1;
        }
        flow
    }

    /// Keeps the deadline from ending the run, so that an iteration that was due just before it still starts.
    pub(super) fn hold_the_end(&self) {
        self.end_held.set(true);
    }

    pub(super) fn release_the_end(&self) {
        self.end_held.set(false);
        self.check_for_the_end(Instant::now());
    }

    /// Ends the run if it is time, and returns how urgently the user wants it stopped.
    pub(super) fn check_for_the_end(&self, now: Instant) -> Stop {
        let stop = self.control.stop();
        let time_is_up =
            !self.end_held.get() && self.deadline.is_some_and(|deadline| now >= deadline);
        if (time_is_up || stop != Stop::No) && !self.over.replace(true) {
            self.ending.notify_waiters();
        }
        stop
    }

    /// The tally and the most active users since the last call.
    pub(super) fn take_window(&self) -> (Tally, u64) {
        (self.recorder.borrow_mut().take(), self.most_active.replace(self.active.get()))
    }
}

//! One share on each thread, and their tallies merged into one stream of windows.

use std::collections::{HashSet, VecDeque};
use std::num::NonZero;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use futures_lite::future::or;
use throng_model::{Control, Diagnostic, Event, Load, Plan, Stop, Tally, Window};
use throng_wire::runtime::{block_on, sleep_until};

use super::Worker;

const WINDOW: Duration = Duration::from_secs(1);
const CHECK_FOR_STOP: Duration = Duration::from_millis(50);
/// How long requests under way are awaited after Ctrl-C. At the deadline they have their whole timeout.
const GRACE: Duration = Duration::from_secs(2);

/// One for each core unless the plan says otherwise, and no more than there are users.
pub fn thread_count(plan: &Plan) -> u64 {
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
    let users = match plan.pace.load {
        Load::Users => plan.pace.peak().ceil() as u64,
        Load::Rate { max_users, .. } => max_users,
    };
    plan.threads.unwrap_or_else(cores).min(plan.share.count(users)).max(1)
}

/// Runs `work` on `threads` threads, each with its part of the plan's share. An error in one stops them all.
pub fn on_threads<F: Future<Output = Result<(), Diagnostic>>>(
    plan: &Plan,
    control: &Control,
    threads: u64,
    work: impl Fn(Rc<Worker>) -> F + Sync,
) -> Result<(), Diagnostic> {
    control.await_start();
    let ready = AtomicU64::new(0);
    let origin = OnceLock::new();
    let reported = Reported::default();
    let (sender, parts) = channel();
    let run_share = |thread, share, sender: std::sync::mpsc::Sender<Part>| {
        block_on(async {
            // A `Barrier` lets threads go one by one, and the last would wait for the first to stop being busy.
            let is_last = ready.fetch_add(1, Ordering::Relaxed) + 1 == threads;
            let origin = *if is_last { origin.get_or_init(Instant::now) } else { origin.wait() };
            let worker =
                Rc::new(Worker::new(plan, share, origin, control.clone(), reported.clone()));
            let report = |last: bool| {
                let (tally, users) = worker.take_window();
                let end = worker
                    .deadline
                    .map_or_else(Instant::now, |deadline| deadline.min(Instant::now()));
                let end = last.then(|| end.saturating_duration_since(worker.counted_from));
                let _ = sender.send(Part { thread, tally, users, end });
            };
            let outcome = or(work(Rc::clone(&worker)), keep_time(&worker, || report(false))).await;
            report(true);
            outcome.inspect_err(|_| control.request_stop(Stop::Now))
        })
    };
    std::thread::scope(|scope| {
        let senders = std::iter::repeat_n(sender, threads as usize);
        let shares = plan.share.split(threads).zip(senders).enumerate();
        let running: Vec<_> = shares
            .map(|(thread, (share, sender))| scope.spawn(move || run_share(thread, share, sender)))
            .collect();
        merge_windows(threads as usize, &parts, control);
        running
            .into_iter()
            .try_for_each(|thread| thread.join().expect("an engine thread does not panic"))
    })
}

/// Closes a window each second and ends the run on time. Returns when what is under way is to be abandoned.
async fn keep_time(worker: &Worker, close_window: impl Fn()) -> Result<(), Diagnostic> {
    let mut window_end = worker.counted_from + WINDOW;
    let mut give_up = None;
    loop {
        let now = Instant::now();
        // Replies that come after the deadline join the last window, so that waiting does not dilute the rate.
        let before_deadline =
            |time: Instant| worker.deadline.is_none_or(|deadline| time < deadline);
        while window_end <= now && before_deadline(window_end) {
            close_window();
            window_end += WINDOW;
        }
        match worker.check_for_the_end(now) {
            Stop::No => {}
            Stop::Soon if now < *give_up.get_or_insert(now + GRACE) => {}
            Stop::Soon | Stop::Now => return Ok(()),
        }
        let ahead =
            [Some(window_end), worker.deadline].into_iter().flatten().filter(|&time| time > now);
        sleep_until(ahead.fold(now + CHECK_FOR_STOP, Instant::min)).await;
    }
}

/// One thread's part of its next window.
struct Part {
    thread: usize,
    tally: Tally,
    users: u64,
    /// Set in a thread's last part: when it ended, from the end of the warm-up.
    end: Option<Duration>,
}

fn merge_windows(threads: usize, parts: &Receiver<Part>, control: &Control) {
    // For each thread that is still running, how many windows it has reported.
    let mut reported = vec![Some(0); threads];
    let mut open = VecDeque::<Window>::new();
    let mut emitted = 0;
    for part in parts {
        let Some(index) = reported[part.thread] else { continue };
        reported[part.thread] = part.end.is_none().then_some(index + 1);
        if index - emitted == open.len() {
            open.push_back(Window { start: WINDOW * index as u32, ..Window::default() });
        }
        let window = &mut open[index - emitted];
        window.tally.merge(&part.tally);
        window.users += part.users;
        window.length =
            window.length.max(part.end.map_or(WINDOW, |end| end.saturating_sub(window.start)));
        let whole = reported.iter().flatten().min().map_or(open.len(), |slowest| slowest - emitted);
        open.drain(..whole).for_each(|window| control.emit(Event::Window(window)));
        emitted += whole;
    }
}

/// The failures and problems that some thread has told of.
#[derive(Clone, Default)]
pub struct Reported(Arc<Mutex<HashSet<(String, String)>>>);

impl Reported {
    pub fn is_news(&self, event: &Event) -> bool {
        let key = match event {
            Event::Failed(failure) => (failure.step.clone(), failure.kind.clone()),
            Event::Problem(problem) => (problem.incomplete.to_string(), problem.rule.to_string()),
            _ => return true,
        };
        self.0.lock().expect("no panic while it is held").insert(key)
    }
}

//! An arrival rate: iterations start on time, each on a user that is free or on a new one.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use throng_model::{Arrival, Pace};
use throng_wire::runtime::{spawn, yield_now};

use super::arrivals::Arrivals;
use super::problem::Punctuality;
use super::{Flow, Turn, User, Worker};

/// When behind, replies are read after this many starts, or ever more users would be made while others are done.
const STARTING_TOGETHER: u32 = 32;
/// How long after the end a start that was due in time may still be made.
const LAST_CALL: Duration = Duration::from_millis(100);

/// The place where one side waits for the other's news.
struct Slot<T> {
    value: Cell<Option<T>>,
    waiting: RefCell<Waker>,
}

impl<T> Slot<T> {
    fn new() -> Self {
        Self { value: Cell::new(None), waiting: RefCell::new(Waker::noop().clone()) }
    }

    fn put(&self, value: T) {
        self.value.set(Some(value));
        self.waiting.borrow().wake_by_ref();
    }

    fn take(&self) -> impl Future<Output = T> {
        poll_fn(|context| {
            self.waiting.borrow_mut().clone_from(context.waker());
            self.value.take().map_or(Poll::Pending, Poll::Ready)
        })
    }
}

/// A user's next turn, or `None` to send it home.
type Seat = Rc<Slot<Option<Turn>>>;

struct Pool {
    /// The last to be free goes first, so that few connections are needed and those stay warm.
    free: RefCell<Vec<Seat>>,
    /// Present while every user is busy and no more may be made.
    wanted: RefCell<Option<Rc<Slot<()>>>>,
    exhausted: Cell<bool>,
}

pub async fn drive<U: User>(
    worker: &Rc<Worker>,
    pace: &Pace,
    arrival: Arrival,
    max_users: u64,
    mut new_user: impl FnMut(u64) -> U,
) {
    let pool = Rc::new(Pool {
        free: RefCell::default(),
        wanted: RefCell::default(),
        exhausted: Cell::new(false),
    });
    let most_users = worker.share.count(max_users).max(1) as usize;
    let mut arrivals = Arrivals::new(pace, arrival, worker.share, worker.random("arrivals"));
    let last_call = pace.duration().map(|duration| worker.origin + duration + LAST_CALL);
    let mut users = Vec::new();
    let mut punctuality = Punctuality::default();
    let mut in_a_row = 0;
    // Until when the wait for a free user, not this thread's slowness, explains a late start.
    let mut blocked_until = worker.origin;
    worker.hold_the_end();
    while let Some((number, offset)) = arrivals.next() {
        let due = worker.origin + offset;
        let mut now = Instant::now();
        if due > now || in_a_row == STARTING_TOGETHER {
            if due > now {
                worker.pause_until(due).await;
            } else {
                yield_now().await
            }
            (now, in_a_row) = (Instant::now(), 0);
        }
        if users.len() == most_users && pool.free.borrow().is_empty() {
            let freed = Rc::new(Slot::new());
            pool.wanted.replace(Some(Rc::clone(&freed)));
            worker.unless_over(last_call, freed.take()).await;
            now = Instant::now();
            blocked_until = now;
        }
        if worker.is_over() || pool.exhausted.get() {
            break;
        }
        if last_call.is_some_and(|last_call| now >= last_call) {
            punctuality.unsent = 1 + arrivals.left();
            break;
        }
        let seat = pool.free.borrow_mut().pop().unwrap_or_else(|| {
            let seat = Rc::new(Slot::new());
            let user = new_user(worker.share.nth(users.len() as u64));
            users.push((
                Rc::clone(&seat),
                spawn(Box::pin(work(Rc::clone(worker), user, Rc::clone(&seat), Rc::clone(&pool)))),
            ));
            seat
        });
        seat.put(Some(Turn { number, due: Some(due) }));
        in_a_row += 1;
        if offset >= pace.warm_up {
            punctuality.started(
                now.saturating_duration_since(due.max(blocked_until)),
                blocked_until > due,
            );
        }
    }
    // The last users take their turns before the end is announced.
    yield_now().await;
    if !pool.exhausted.get()
        && let Some(duration) = pace.duration().filter(|_| pace.iterations.is_none())
    {
        worker.pause_until(worker.origin + duration).await;
    }
    worker.release_the_end();
    punctuality
        .problems(max_users, blocked_until > worker.origin)
        .for_each(|problem| worker.problem(problem));
    users.iter().for_each(|(seat, _)| seat.put(None));
    for (_, task) in users {
        task.await;
    }
}

async fn work(worker: Rc<Worker>, mut user: impl User, seat: Seat, pool: Rc<Pool>) {
    while let Some(turn) = seat.take().await {
        let _active = worker.activate();
        if worker.iterate(&mut user, turn).await == Flow::Exhausted {
            pool.exhausted.set(true);
        }
        pool.free.borrow_mut().push(Rc::clone(&seat));
        if let Some(wanted) = pool.wanted.take() {
            wanted.put(());
        }
    }
    Box::pin(user.leave()).await;
}

//! Fixed users: each starts an iteration when its last one has ended.

use std::rc::Rc;
use std::time::{Duration, Instant};

use throng_model::{Pace, Share};
use throng_wire::runtime::{idle_time, recently, spawn, yield_now};

use super::levels::{Piece, next_shift, pieces};
use super::{Flow, Turn, User, Worker, problem};

/// Users start in groups of this size, so that the first are not kept waiting, and timed, while the rest connect.
const STARTING_TOGETHER: u64 = 64;

pub async fn drive<U: User>(worker: &Rc<Worker>, pace: &Pace, mut new_user: impl FnMut(u64) -> U) {
    let began = Instant::now();
    let idle_before = idle_time();
    let everyone = pace.peak().ceil() as u64;
    let pieces = Rc::<[Piece]>::from(pieces(pace));
    let mut tasks = Vec::new();
    for n in 0..worker.share.count(everyone) {
        let number = worker.share.nth(n);
        // Iterations are divided among machines as data rows are, and then among the machine's users.
        let turns = Share::new(number, worker.machine.of() * worker.machine.count(everyone));
        let turns = turns.expect("a share counts only users that exist");
        let most = pace.iterations.map_or(u64::MAX, |total| turns.count(total));
        let worker = Rc::clone(worker);
        let mut user = new_user(number);
        let pieces = Rc::clone(&pieces);
        // Lent, not moved: an async function would hold a second copy of the user.
        tasks.push(spawn(Box::pin(
            async move { work(&worker, &mut user, &pieces, turns, most).await },
        )));
        if (n + 1) % STARTING_TOGETHER == 0 {
            yield_now().await;
        }
    }
    for task in tasks {
        task.await;
    }
    if let Some(problem) = problem::saturated(began.elapsed(), idle_time() - idle_before) {
        worker.problem(problem);
    }
}

async fn work(worker: &Worker, user: &mut impl User, pieces: &[Piece], turns: Share, most: u64) {
    let instant =
        |seconds| Duration::try_from_secs_f64(seconds).ok().map(|offset| worker.origin + offset);
    let mut done = 0;
    let mut now = 0.0;
    'shifts: while let Some(shift) = next_shift(pieces, turns.index(), now).filter(|_| done < most)
    {
        if let Some(start) = instant(shift.start).filter(|_| shift.start > now) {
            worker.pause_until(start).await;
        }
        let end = instant(shift.end);
        let _active = worker.activate();
        while done < most && end.is_none_or(|end| recently() < end) {
            if worker.is_over()
                || worker.iterate(user, Turn { number: turns.nth(done), due: None }).await
                    == Flow::Exhausted
            {
                break 'shifts;
            }
            done += 1;
        }
        now = shift.end;
    }
    if done > 0 {
        Box::pin(user.leave()).await;
    }
}

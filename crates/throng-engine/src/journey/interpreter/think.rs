//! Looks ahead at the rest of an iteration that is ending early.

use std::time::Duration;

use fastrand::Rng;

use crate::journey::program::{Action, Op};

/// The think time from `next` to the end of the routine, as if each `if` held and each loop turned once.
pub fn think_time(routine: &[Op], mut next: usize, random: &mut Rng) -> Duration {
    let mut total = Duration::ZERO;
    while let Some(op) = routine.get(next) {
        next += 1;
        match &op.action {
            Action::Think(think) => total = total.saturating_add(think.draw(random)),
            Action::Jump(target) => next = next.max(*target),
            _ => {}
        }
    }
    total
}

/// Whether these operations send nothing and start no further turn of a loop.
pub fn is_only_waiting(rest: &[Op]) -> bool {
    rest.iter().all(|op| matches!(op.action, Action::Think(_) | Action::EndGroup))
}

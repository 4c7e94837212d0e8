//! A node's shares, run side by side and told as one.

use std::sync::Mutex;
use std::thread;

use throng_model::{Control, Diagnostic, Event, EventMerger, Plan, Secrets, Share, Stop};

use super::gate::Gate;
use crate::fleet::protocol::Report;
use crate::lock;
use crate::runs::with_engine;

pub fn run(
    plan: &Plan,
    secrets: &Secrets,
    shares: &[Share],
    gate: &Gate,
    control: &Control,
) -> Result<(), Diagnostic> {
    gate.expect(shares.len());
    let merger = Mutex::new(EventMerger::new(shares.len()));
    // Each call holds the lock until its events are told, which keeps the windows in order.
    let tell =
        |events: Vec<Event>| events.into_iter().for_each(|event| gate.tell(Report::Event(event)));
    let run_share = |part: usize, share: Share| {
        let plan = Plan { share, ..plan.clone() };
        let outcome =
            with_engine(&plan, secrets, control, |event| tell(lock(&merger).accept(part, event)));
        tell(lock(&merger).end(part));
        outcome.inspect_err(|_| control.request_stop(Stop::Now))
    };
    let outcome = thread::scope(|scope| {
        let running = shares
            .iter()
            .enumerate()
            .map(|(part, share)| scope.spawn(move || run_share(part, *share)));
        running
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|share| share.join().expect("a share does not panic"))
    });
    tell(lock(&merger).finish());
    outcome
}

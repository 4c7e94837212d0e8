//! Turns a conductor's cues into work. A node has these, and so has a hub that sends by itself.

use std::sync::Arc;
use std::time::Instant;

use throng_model::{Control, Diagnostic, Plan, Secrets, Stop, Work};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::gate::{Gate, Tell};
use super::{errands, shares};
use crate::clock::Clock;
use crate::fleet::protocol::{Cue, Errand, Part, Report};
use crate::incomplete;

pub struct Hands {
    clock: Clock,
    tell: Tell,
    job: Option<Job>,
}

/// Dropping it stops the work.
struct Job {
    gate: Arc<Gate>,
    control: Control,
    /// Until the work begins.
    plan: Option<(Plan, Secrets)>,
    cases: Option<UnboundedSender<String>>,
    errands: Option<UnboundedSender<Errand>>,
}

impl Hands {
    pub fn new(clock: Clock, tell: Tell) -> Self {
        Self { clock, tell, job: None }
    }

    pub fn accept(&mut self, run: String, cue: Cue) {
        if let Cue::Plan { packed, allow } = cue {
            let (mut plan, secrets) = packed.unpack();
            Arc::make_mut(&mut plan.delivery.route).allow = Some(Arc::new(allow));
            let (cases, dealt) = unbounded_channel();
            let gate = Arc::new(Gate::new(run, self.clock.clone(), Arc::clone(&self.tell), dealt));
            let control = Control::new().0.with_start_barrier(Arc::clone(&gate) as _);
            self.job = Some(Job {
                gate,
                control,
                plan: Some((plan, secrets)),
                cases: Some(cases),
                errands: None,
            });
            return;
        }
        let Some(job) = self.job.as_mut().filter(|job| job.gate.run == run) else { return };
        match cue {
            Cue::Prepare(part) => job.begin(part),
            Cue::Start { at } => job.gate.open_at(Instant::now() + self.clock.until(at)),
            Cue::Cases(ids) => ids
                .into_iter()
                .for_each(|id| job.cases.iter().for_each(|cases| drop(cases.send(id.clone())))),
            Cue::MayWrite { case } => job.gate.let_write(&case),
            Cue::Errand(errand) => {
                job.errands.as_ref().map(|errands| errands.send(*errand).is_ok());
            }
            Cue::Finish => (job.cases, job.errands) = (None, None),
            Cue::Stop(stop) => {
                job.control.request_stop(stop);
                job.cases = None;
            }
            Cue::Dismiss | Cue::Plan { .. } | Cue::Site(_) => self.job = None,
        }
    }
}

impl Job {
    fn begin(&mut self, part: Part) {
        let Some((mut plan, secrets)) = self.plan.take() else { return };
        let (errands, queue) = unbounded_channel();
        let gate = Arc::clone(&self.gate);
        let control = self.control.clone();
        self.errands = Some(errands);
        let work = move || {
            let outcome = check(&plan).and_then(|()| match part {
                Part::Shares { shares, threads } => {
                    plan.threads = Some(plan.threads.unwrap_or(threads).min(threads));
                    shares::run(&plan, &secrets, &shares, &gate, &control)
                }
                Part::Cases { share, jobs } => {
                    if let Some(options) = plan.work.case_options_mut() {
                        options.jobs = Some(jobs);
                    }
                    gate.deal();
                    shares::run(&plan, &secrets, &[share], &gate, &control)
                }
                Part::Errands => {
                    errands::run(&plan, queue, &gate);
                    Ok(())
                }
            });
            gate.tell(Report::Ended(outcome));
        };
        if let Err(error) = std::thread::Builder::new().spawn(work) {
            self.gate.tell(Report::Ended(Err(incomplete(format!(
                "the node cannot start a thread: {error}"
            )))));
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.gate.fall_silent();
        self.control.request_stop(Stop::Now);
    }
}

/// A plan that has travelled names no local file, so starting Chromium is the only way in which it could run code.
pub fn check(plan: &Plan) -> Result<(), Diagnostic> {
    match &plan.work {
        Work::Crawl { options, .. } if options.render => {
            let message =
                "--render would start a program on the node, which a plan from a hub may not";
            Err(Diagnostic::new(throng_model::Exit::BadOptions, message)
                .help("crawl without --render, or without --hub"))
        }
        _ => Ok(()),
    }
}

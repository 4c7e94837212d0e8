//! Run, judge, store and report a plan: the one path for every command.

mod git;
mod outline;
mod reports;
mod signals;

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

pub use outline::outline;
pub use reports::Reports;
use throng_model::{Command, Control, Diagnostic, Event, Exit, Outline, Run, Stop, Strain};
use throng_report::terminal::{Live, Verbosity};

/// The reader wakes this often when no event comes, to keep the clock of the live view going.
const TICK: Duration = Duration::from_millis(500);
/// As much as a main thread has.
const STACK: usize = 8 << 20;

#[derive(Debug, Default)]
pub struct Options {
    pub reports: Reports,
    /// Show nothing until the run has ended.
    pub quiet: bool,
    pub verbosity: Verbosity,
    /// Stop as soon as a requirement clearly cannot hold.
    pub abort_early: bool,
}

/// Runs `produce` on a thread of its own, and shows, judges, stores and reports the events that it emits.
pub fn execute(
    outline: Outline,
    options: &Options,
    produce: impl FnOnce(&Control) -> Result<(), Diagnostic> + Send,
) -> Result<Exit, Diagnostic> {
    let (control, events) = Control::new();
    // These only ask for a stop. A clone would keep the events from ever ending.
    let (brake, signal_brake) = (control.tap().0, control.tap().0);
    let signals = signals::Watch::start(signal_brake).map_err(our_failure)?;
    let mut run = Run::new(outline);
    let produced = thread::scope(|scope| {
        let producer = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, move || produce(&control));
        let producer = producer.map_err(our_failure)?;
        follow(&mut run, &events, options, &brake, || producer.is_finished());
        producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    if let Err(error) = &produced {
        if error.exit != Exit::Incomplete && run.tally.steps.is_empty() && run.cases.is_empty() {
            return produced.map(|()| Exit::Passed);
        }
        run.accept(cut_short("stopped", format!("the run stopped: {error}")));
    } else if signals.has_fired() && has_an_end(&run.outline) {
        run.accept(cut_short("interrupted", "the run was interrupted; the figures cover what ran".to_owned()));
    }
    run.accept(Event::Finished(throng_judge::judge(&run)));
    let exit = options.reports.publish(&run);
    produced.and(exit)
}

fn follow(run: &mut Run, events: &Receiver<Event>, options: &Options, brake: &Control, has_ended: impl Fn() -> bool) {
    let mut live = (!options.quiet).then(|| Live::start(options.verbosity));
    loop {
        let had_ended = has_ended();
        match events.recv_timeout(TICK) {
            Ok(event) => {
                live.iter_mut().for_each(|live| live.announce(&event));
                let may_abort = options.abort_early && matches!(event, Event::Window(_)) && brake.stop() == Stop::No;
                run.accept(event);
                if may_abort && let Some(mut reason) = throng_judge::lost_cause(run) {
                    brake.request_stop(Stop::Soon);
                    reason.reproduce.clone_from(&run.outline.reproduce);
                    run.accept(Event::Found(reason));
                }
            }
            Err(RecvTimeoutError::Timeout) if !had_ended => {}
            Err(_) => return,
        }
        live.iter_mut().for_each(|live| live.update(run));
    }
}

/// A load with neither a duration nor a count is meant to be ended by a signal.
fn has_an_end(outline: &Outline) -> bool {
    let is_paced = matches!(outline.command, Command::Load | Command::Browse);
    !is_paced || outline.pace.duration().is_some() || outline.pace.iterations.is_some()
}

fn cut_short(rule: &str, message: String) -> Event {
    Event::Strained(Strain { rule: rule.to_owned(), message, incomplete: true })
}

fn our_failure(error: std::io::Error) -> Diagnostic {
    Diagnostic::new(Exit::BadOptions, format!("cannot start the run: {error}"))
}

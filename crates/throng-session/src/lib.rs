//! Run, judge, store and report a plan: the one path for every command.

mod capacity;
mod git;
mod history;
mod metrics;
mod outline;
mod reader;
mod reports;
mod request;
mod review;
mod search;
mod signals;
mod smoke;
mod start_at;

use std::net::SocketAddr;
use std::thread;

pub use capacity::find_capacity;
pub use git::git_commit;
use history::Keeper;
pub use history::{History, Wanted, read_run};
use metrics::Metrics;
pub use outline::{masked, outline_of};
use reader::Reader;
pub use reports::Reports;
pub use request::{PaceRequest, RunRequest, StageRequest, seed_or_random, site_url};
pub use review::{compare, report};
pub use search::SearchServer;
pub use signals::Interrupts;
pub use smoke::CaseHistory;
pub use start_at::{StartAt, parse_start};
use throng_judge::{Baseline, judge, judge_against};
use throng_model::{
    Control, Covered, Diagnostic, Event, Exit, Measure, Outline, Run, RunProblem, Stop,
};
use throng_report::terminal::{self, Live, Verbosity};

pub struct Options {
    pub history: History,
    pub is_stored: bool,
    pub baseline: Option<Wanted>,
    /// A step that is clearly slower than the baseline by this share is an error.
    pub tolerance: f64,
    /// Where Prometheus may scrape the run.
    pub metrics: Option<SocketAddr>,
    pub reports: Reports,
    /// Show nothing until the run has ended.
    pub quiet: bool,
    pub verbosity: Verbosity,
    /// Stop as soon as a requirement clearly cannot hold.
    pub abort_early: bool,
}

/// Is given a run now and then while it lasts, and once when it has its verdict.
pub type Copier<'a> = &'a dyn Fn(&Run) -> Result<(), Diagnostic>;

/// Runs `produce` on a thread of its own, and shows, judges, stores and reports the events that it emits.
pub fn execute(
    outline: Outline,
    options: &Options,
    produce: impl FnOnce(&Control) -> Result<(), Diagnostic> + Send,
) -> Result<Exit, Diagnostic> {
    execute_and_copy(outline, options, &|_| Ok(()), produce)
}

/// As [`execute`], for a run of which a hub may keep a copy.
pub fn execute_and_copy(
    outline: Outline,
    options: &Options,
    copy: Copier,
    produce: impl FnOnce(&Control) -> Result<(), Diagnostic> + Send,
) -> Result<Exit, Diagnostic> {
    let baseline = options.baseline(&outline)?;
    let mut run = Run::new(outline);
    let metrics = options.metrics.map(|address| Metrics::serve(address, &run)).transpose()?;
    let (control, events) = Control::new();
    let stop_handle = control.stop_handle();
    let signals = Interrupts::watch(stop_handle.clone()).map_err(cannot_start)?;
    let was_stopped =
        || signals.has_fired() || (!options.abort_early && stop_handle.stop() != Stop::No);
    let produced = thread::scope(|scope| {
        let producer = Control::thread().spawn_scoped(scope, move || produce(&control));
        let producer = producer.map_err(cannot_start)?;
        let mut reader = Reader {
            live: (!options.quiet).then(|| Live::start(options.verbosity)),
            keeper: options.is_stored.then(|| Keeper::start(&options.history)),
            stop_handle: options.abort_early.then(|| stop_handle.clone()),
            metrics,
            copy,
        };
        reader.follow(&mut run, &events, || producer.is_finished());
        producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    if let Err(error) = &produced {
        if error.exit != Exit::Incomplete && run.tally.steps.is_empty() && run.cases().is_empty() {
            return produced.map(|()| Exit::Passed);
        }
        run.accept(cut_short("stopped", format!("the run stopped: {error}")));
    } else if was_stopped() && run.outline.has_an_end() {
        run.accept(cut_short(
            "interrupted",
            "the run was interrupted; the figures cover what ran".to_owned(),
        ));
    }
    add_coverage_trend(&mut run, &options.history);
    conclude(&mut run, baseline.as_ref());
    let stored = if options.is_stored { options.history.save(&run) } else { Ok(()) };
    let copied = copy(&run);
    let exit = options.reports.publish(
        &run,
        &terminal::summary(&run),
        Some(&options.history).filter(|_| stored.is_ok()),
    );
    if let Err(error) = stored {
        reports::warn(&format!("this run was not stored: {error}"));
    }
    if let Err(error) = copied {
        reports::warn(&format!("the hub has this run as incomplete: {error}"));
    }
    produced.and(exit)
}

impl Options {
    fn baseline(&self, outline: &Outline) -> Result<Option<Baseline>, Diagnostic> {
        self.baseline
            .as_ref()
            .map(|wanted| self.history.baseline(outline, wanted, self.tolerance))
            .transpose()
    }
}

/// A store that cannot be read gives no trend, and is reported when the run is saved.
fn add_coverage_trend(run: &mut Run, history: &History) {
    if run.covered.is_empty() {
        return;
    }
    let earlier = history.earlier(&run.outline).unwrap_or_default();
    for Covered { subject, measures } in &mut run.covered {
        for measure in measures {
            let before = earlier
                .iter()
                .rev()
                .filter_map(|run| Covered::measure(&run.covered, subject, &measure.name));
            measure.trend = before.map(Measure::share).collect();
        }
    }
}

fn conclude(run: &mut Run, baseline: Option<&Baseline>) {
    run.ending = None;
    run.ending = Some(baseline.map_or_else(|| judge(run), |baseline| judge_against(run, baseline)));
}

/// The event that makes a run incomplete.
pub fn cut_short(rule: &str, message: String) -> Event {
    Event::Problem(RunProblem { rule: rule.into(), message, incomplete: true })
}

/// The error for a thread or a signal handler that the system refused.
pub fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::new(Exit::BadOptions, format!("cannot start the run: {error}"))
}

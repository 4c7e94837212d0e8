//! Scenarios as functional tests: each case once, reported in the order of the files.

use std::collections::HashMap;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures_util::future::join_all;
use throng_message::CookieJar;
use throng_model::syntax::Listing;
use throng_model::{
    CaseOptions, CaseState, Control, Delivery, Diagnostic, Event, Exit, Failure, Plan, Share,
};

use super::guarded::Guarded;
use super::journal::Journal;
use super::load::tear_down_run;
use super::output::save_cookies;
use super::program::{Case, Program};
use super::shared::lock;
use super::stage::Stage;
use super::visitor::{Halt, Visitor};
use crate::pacing::on_threads;

type Report = throng_model::Case;

const MOST_PLAYBACKS: usize = 20;
const INTERRUPTED: &str = "the run was interrupted";

struct Queue<'a> {
    cases: Vec<&'a Case>,
    next: AtomicUsize,
    /// By id, where a case source hands the cases out.
    places: HashMap<&'a str, usize>,
    has_failure: AtomicBool,
    /// How many have been reported, and those that wait for an earlier one.
    results: Mutex<(usize, Vec<Option<Report>>)>,
    started: Mutex<Vec<&'a Case>>,
    /// What the cases ended with, if a file for that was asked for.
    cookies: Mutex<CookieJar>,
    playbacks: AtomicUsize,
    delivery: &'a Delivery,
    options: &'a CaseOptions,
    control: &'a Control,
}

pub fn run(
    plan: &Plan,
    options: &CaseOptions,
    control: &Control,
    program: &Arc<Program>,
) -> Result<(), Diagnostic> {
    // Whoever names the cases has divided them already.
    let share = if options.only.is_some() { Share::WHOLE } else { plan.share };
    let cases: Vec<_> = share.pick(&program.cases).collect();
    let dealt = cases.iter().filter(|_| control.case_source().is_some());
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
    let jobs = if cases.len() > 1 {
        options.jobs.unwrap_or_else(cores).clamp(1, cases.len() as u64)
    } else {
        1
    };
    let threads = if jobs > 1 { plan.threads.unwrap_or_else(cores).clamp(1, jobs) } else { 1 };
    let queue = Queue {
        results: Mutex::new((0, vec![None; cases.len()])),
        places: dealt.map(|case| case.listing.id.as_str()).zip(0..).collect(),
        cases,
        next: 0.into(),
        has_failure: false.into(),
        started: Mutex::default(),
        cookies: Mutex::default(),
        playbacks: 0.into(),
        delivery: &plan.delivery,
        options,
        control,
    };
    on_threads(plan, control, threads, async |worker| {
        if jobs == 1 {
            throng_wire::runtime::spin_before_sleeping();
        }
        let thread = worker.share.index() / plan.share.of();
        let stage = Stage::new(Arc::clone(program), plan, Some(worker));
        join_all((thread..jobs).step_by(threads as usize).map(|_| queue.work(&stage))).await;
        Ok(())
    })?;
    queue.give_up();
    let failures = tear_down_run(
        plan,
        program,
        &lock(&queue.started),
        !queue.has_failure.load(Ordering::Relaxed),
    );
    if let Some(place) = failures.first().and_then(|failure| failure.diagnostic.place.as_ref()) {
        let file = place.file.clone();
        let name = Some("teardown per run".to_owned());
        let listing = Listing {
            id: format!("{file}::teardown per run"),
            file,
            name,
            tags: vec![],
            needs: vec![],
            weight: 0.0,
        };
        let report = listing.case(state_of(&failures));
        control.emit(Event::Case(Box::new(Report { failures, ..report })));
    }
    options.cookie_jar.as_ref().map_or(Ok(()), |path| save_cookies(&lock(&queue.cookies), path))
}

impl Queue<'_> {
    async fn work(&self, stage: &Rc<Stage>) {
        while let Some(index) = self.next().await {
            let Some(&case) = self.cases.get(index).filter(|_| !stage.is_over()) else { return };
            let report = if self.options.fail_fast && self.has_failure.load(Ordering::Relaxed) {
                skipped(case, "an earlier test failed")
            } else {
                lock(&self.started).push(case);
                with_retries(stage, case, self).await
            };
            self.has_failure.fetch_or(report.state.has_failed(), Ordering::Relaxed);
            self.report(index, report);
        }
    }

    async fn next(&self) -> Option<usize> {
        match self.control.case_source() {
            Some(case_source) => self.places.get(case_source.next_case().await?.as_str()).copied(),
            None => Some(self.next.fetch_add(1, Ordering::Relaxed)),
        }
    }

    fn report(&self, index: usize, report: Report) {
        // The case source puts them in order.
        if self.control.case_source().is_some() {
            return self.control.emit(Event::Case(Box::new(report)));
        }
        let (reported, waiting) = &mut *lock(&self.results);
        waiting[index] = Some(report);
        while let Some(report) = waiting.get_mut(*reported).and_then(Option::take) {
            self.control.emit(Event::Case(Box::new(report)));
            *reported += 1;
        }
    }

    /// Reports the cases that an interruption left unfinished.
    fn give_up(&self) {
        let first_missing = || lock(&self.results).0;
        while let Some(case) =
            self.cases.get(first_missing()).filter(|_| self.control.case_source().is_none())
        {
            self.report(first_missing(), skipped(case, INTERRUPTED));
        }
    }
}

/// A flaky case keeps the failures of the attempt before the one that passed.
async fn with_retries(stage: &Rc<Stage>, case: &Case, queue: &Queue<'_>) -> Report {
    let mut report = once(stage, case, queue).await;
    for _ in 0..queue.options.retries {
        if !report.state.has_failed() || stage.is_over() {
            break;
        }
        let mut again = once(stage, case, queue).await;
        if again.state == CaseState::Passed {
            (again.state, again.failures) = (CaseState::Flaky, report.failures);
        }
        report.traces.append(&mut again.traces);
        let duration = report.duration + again.duration;
        let requests = report.requests + again.requests;
        report = Report { duration, requests, traces: report.traces, ..again };
    }
    report
}

async fn once(stage: &Rc<Stage>, case: &Case, queue: &Queue<'_>) -> Report {
    let began = Instant::now();
    let options = queue.options;
    let mut visitor = Visitor::new(
        Rc::clone(stage),
        Guarded::new(queue.control, &case.listing.id),
        &case.listing.id,
    );
    visitor.journal = Some(Journal::new(
        options.playback && queue.playbacks.load(Ordering::Relaxed) < MOST_PLAYBACKS,
    ));
    let mut done = visitor.visit(case).await;
    if !case.teardowns.user.is_empty() {
        done = visitor.depart(&case.teardowns.user, done).await;
    }
    let duration = began.elapsed();
    let requests = visitor.journal.as_ref().map_or(0, |journal| journal.requests);
    if options.cookie_jar.is_some() {
        lock(&queue.cookies).merge(&visitor.jar);
    }
    let asked = options.last_response.as_ref().filter(|_| done.is_ok());
    let unwritten = asked.and_then(|(path, with_head)| visitor.output_last(path, *with_head).err());
    // A reader that has had enough, as `head` has, does not fail the test.
    let unwritten = unwritten.filter(|error| error.kind() != std::io::ErrorKind::BrokenPipe);
    if let Some(playback) = visitor.playback(&case.listing, queue.delivery).await {
        queue.playbacks.fetch_add(1, Ordering::Relaxed);
        queue.control.emit(Event::Played(Box::new(playback)));
    }
    let skipped = visitor.journal.as_mut().and_then(|journal| journal.skipped.take());
    let (mut failures, traces) = visitor.close_journal();
    failures.extend(unwritten.map(|error| Failure {
        step: case.listing.id.clone(),
        kind: "output".into(),
        diagnostic: Diagnostic::new(
            Exit::Incomplete,
            format!("cannot write the last response: {error}"),
        ),
        trace: None,
    }));
    let state = match state_of(&failures) {
        CaseState::Passed if skipped.is_some() || done == Err(Halt::Stopped) => {
            CaseState::Skipped { reason: skipped.unwrap_or_else(|| INTERRUPTED.into()) }
        }
        state => state,
    };
    Report { duration, requests, failures, traces, ..case.listing.case(state) }
}

fn state_of(failures: &[Failure]) -> CaseState {
    match failures {
        [] => CaseState::Passed,
        _ if failures.iter().all(|failure| failure.diagnostic.exit == Exit::Failed) => {
            CaseState::Failed
        }
        _ => CaseState::Error,
    }
}

fn skipped(case: &Case, reason: &str) -> Report {
    case.listing.case(CaseState::Skipped { reason: reason.into() })
}

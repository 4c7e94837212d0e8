//! Running a stage's tests, and passing their results on in a stable order.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use throng_model::{
    Case, CaseOptions, CaseQueue, CaseState, Diagnostic, Event, Exit, Holder, Stop, Window,
};
use throng_session::Executor;

use super::stage::{Hindrance, Stage, failure};
use super::{Suite, Test, outside};

/// What is common to all stages of a suite's run.
pub struct Results<'a> {
    suite: &'a Suite<'a>,
    options: CaseOptions,
    executor: &'a dyn Executor,
    started: Instant,
    has_failed: AtomicBool,
}

impl<'a> Results<'a> {
    pub fn new(suite: &'a Suite, executor: &'a dyn Executor) -> Self {
        let options = suite.targets.first().and_then(|target| target.plan.work.case_options());
        let options = options.cloned().unwrap_or_default();
        Self {
            suite,
            executor,
            options,
            started: Instant::now(),
            has_failed: AtomicBool::new(false),
        }
    }

    /// Scenarios run first, and then outside commands.
    pub fn run(&self, stage: &Stage, tests: &[Test]) -> Result<(), Diagnostic> {
        let has_work = self.queue(tests).has_waiting();
        let (services, hindered) = stage.prepare(if has_work { tests } else { &[] });
        stage.control.await_start();
        let (outside, scenarios): (Vec<_>, Vec<_>) =
            tests.iter().partition(|test| test.outside.is_some());
        let (held_back, ready): (Vec<_>, Vec<_>) =
            scenarios.into_iter().partition(|test| hindered.contains_key(&test.listing.id));
        self.report_hindered(stage, &held_back, &hindered);
        self.run_scenarios(stage, &ready)?;
        self.run_outside(stage, &outside, &hindered);
        drop(services);
        stage
            .control
            .emit(Event::Window(Window { start: self.started.elapsed(), ..Window::default() }));
        Ok(())
    }

    /// A queue of these tests that knows of the failures before them.
    fn queue<'t, 'p: 't>(&self, tests: impl IntoIterator<Item = &'t Test<'p>>) -> CaseQueue<'t> {
        let mut queue = CaseQueue::new(tests.into_iter().map(|test| &test.listing), &self.options);
        if self.has_failed.load(Ordering::SeqCst) {
            queue.note_failure();
        }
        queue
    }

    /// With `--no-skips`, a test that could not run has failed.
    fn forbid_skip(&self, mut case: Case) -> Case {
        if let CaseState::Skipped { reason } = &case.state
            && self.suite.no_skips
        {
            let message = format!("skipped, and --no-skips forbids that: {reason}");
            case.failures =
                vec![failure(&case.id, "skipped", Diagnostic::new(Exit::Failed, message))];
            case.state = CaseState::Failed;
        }
        case
    }

    fn emit(&self, stage: &Stage, mut case: Case) {
        self.has_failed.fetch_or(case.state.has_failed(), Ordering::SeqCst);
        case.server = stage.environment.filter(|_| self.suite.targets.len() > 1).map(str::to_owned);
        stage.control.emit(Event::Case(Box::new(case)));
    }

    fn emit_ready(&self, stage: &Stage, queue: &mut CaseQueue) {
        queue.take_ready().into_iter().for_each(|case| self.emit(stage, case));
    }

    /// Reports the scenarios whose conditions are not met.
    fn report_hindered(
        &self,
        stage: &Stage,
        tests: &[&Test],
        hindered: &BTreeMap<String, Hindrance>,
    ) {
        let mut queue = self.queue(tests.iter().copied());
        let mut shown_logs = HashSet::new();
        while let Some(position) = queue.lease_next(0) {
            let listing = queue.listing(position);
            let mut case = hindered[&listing.id].case(listing);
            // A broken service's log is shown once, not for each of its tests.
            if !shown_logs.insert(case.log.clone()) {
                case.log.clear();
            }
            queue.finish(0, position, vec![self.forbid_skip(case)]);
        }
        self.emit_ready(stage, &mut queue);
    }

    /// The engine queues the scenarios itself, unless an earlier failure has ruled them all out.
    fn run_scenarios(&self, stage: &Stage, tests: &[&Test]) -> Result<(), Diagnostic> {
        let mut queue = self.queue(tests.iter().copied());
        self.emit_ready(stage, &mut queue);
        if queue.is_done() || stage.control.stop() != Stop::No {
            return Ok(());
        }
        let mut plan = stage.plan.clone();
        if let Some(options) = plan.work.case_options_mut() {
            options.only = Some(tests.iter().map(|test| test.listing.id.clone()).collect());
        }
        let tags: HashMap<_, _> =
            tests.iter().map(|test| (&test.listing.id, &test.listing.tags)).collect();
        let offset = self.started.elapsed();
        let accept = |event| match event {
            Event::Case(case) => {
                let tags =
                    tags.get(&case.id).map_or_else(|| case.tags.clone(), |tags| tags.to_vec());
                self.emit(stage, Case { tags, ..*case });
            }
            Event::Window(it) => {
                stage.control.emit(Event::Window(Window { start: it.start + offset, ..it }))
            }
            other => stage.control.emit(other),
        };
        stage.control.intercept(
            |control| self.executor.execute(&plan, &stage.values.secrets, control),
            accept,
        )
    }

    fn run_outside(&self, stage: &Stage, tests: &[&Test], hindered: &BTreeMap<String, Hindrance>) {
        let queue = Mutex::new(self.queue(tests.iter().copied()));
        let lock = || queue.lock().expect("no holder panics");
        let goes_on = || stage.control.stop() == Stop::No;
        let lease = |job| lock().lease_next(job).filter(|_| goes_on());
        let work = |job: Holder| {
            while let Some(position) = lease(job)
                && let Some(command) = tests[position].outside
            {
                let listing = &tests[position].listing;
                let cases = if let Some(hindrance) = hindered.get(&listing.id) {
                    vec![hindrance.case(listing)]
                } else {
                    let mut attempts = lock().attempts(position);
                    while attempts.add(outside::run(stage, listing, command)) && goes_on() {}
                    attempts.into_results()
                };
                let cases = cases.into_iter().map(|case| self.forbid_skip(case)).collect();
                let mut queue = lock();
                queue.finish(job, position, cases);
                self.emit_ready(stage, &mut queue);
            }
        };
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let jobs = self.options.jobs.map_or_else(cores, |jobs| jobs as usize);
        thread::scope(|scope| {
            for job in 0..jobs.min(tests.len()) {
                scope.spawn(move || work(job));
            }
        });
        self.emit_ready(stage, &mut lock());
    }
}

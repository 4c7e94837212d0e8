//! Running a stage's tests, and passing their results on in a stable order.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Instant;

use throng_model::{Case, CaseState, Diagnostic, Event, Exit, Stop, Window};

use super::stage::{Hindrance, Stage, failure};
use super::{Suite, Test, outside};

const AFTER_FAILURE: &str = "an earlier test failed";

/// What is common to all stages of a suite's run.
pub struct Results<'a> {
    suite: &'a Suite<'a>,
    started: Instant,
    has_failed: AtomicBool,
}

impl<'a> Results<'a> {
    pub fn new(suite: &'a Suite) -> Self {
        Self { suite, started: Instant::now(), has_failed: AtomicBool::new(false) }
    }

    /// Scenarios run first, and then outside commands.
    pub fn run(&self, stage: &Stage, tests: &[Test]) -> Result<(), Diagnostic> {
        let (services, hindered) = stage.prepare(if self.gives_up(stage) { &[] } else { tests });
        stage.control.await_start();
        let (outside, scenarios): (Vec<_>, Vec<_>) =
            tests.iter().partition(|test| test.outside.is_some());
        let (held_back, ready): (Vec<_>, Vec<_>) = scenarios
            .into_iter()
            .partition(|test| self.gives_up(stage) || hindered.contains_key(&test.listing.id));
        let mut shown = Vec::new();
        for test in held_back {
            let mut case = self
                .held_back(stage, test, &hindered)
                .unwrap_or_else(|| test.listing.case(CaseState::Error));
            // A broken service's log is shown once, not for each of its tests.
            if shown.contains(&case.log) {
                case.log.clear();
            } else {
                shown.push(case.log.clone());
            }
            self.emit(stage, case, !self.gives_up(stage));
        }
        self.run_scenarios(stage, &ready)?;
        self.run_outside(stage, &outside, &hindered);
        drop(services);
        stage
            .control
            .emit(Event::Window(Window { start: self.started.elapsed(), ..Window::default() }));
        Ok(())
    }

    fn gives_up(&self, stage: &Stage) -> bool {
        stage.plan.work.case_options().is_some_and(|options| options.fail_fast)
            && self.has_failed.load(Ordering::SeqCst)
    }

    fn held_back(
        &self,
        stage: &Stage,
        test: &Test,
        hindered: &BTreeMap<String, Hindrance>,
    ) -> Option<Case> {
        let given_up = self.gives_up(stage).then(|| Hindrance::Skip(AFTER_FAILURE.to_owned()));
        Some(given_up.as_ref().or(hindered.get(&test.listing.id))?.case(&test.listing))
    }

    /// A skip that only follows from a failure or an interruption was not wanted to run.
    fn emit(&self, stage: &Stage, mut case: Case, was_wanted: bool) {
        if let CaseState::Skipped { reason } = &case.state
            && (self.suite.no_skips && was_wanted)
        {
            let error = Diagnostic::new(
                Exit::Failed,
                format!("skipped, and --no-skips forbids that: {reason}"),
            );
            (case.state, case.failures) =
                (CaseState::Failed, vec![failure(&case.id, "skipped", error)]);
        }
        self.has_failed.fetch_or(case.state.has_failed(), Ordering::SeqCst);
        case.server = stage.environment.filter(|_| self.suite.targets.len() > 1).map(str::to_owned);
        stage.control.emit(Event::Case(Box::new(case)));
    }

    fn run_scenarios(&self, stage: &Stage, tests: &[&Test]) -> Result<(), Diagnostic> {
        if self.gives_up(stage) {
            let skipped =
                tests.iter().filter_map(|test| self.held_back(stage, test, &BTreeMap::new()));
            skipped.for_each(|case| self.emit(stage, case, false));
        }
        if tests.is_empty() || self.gives_up(stage) || stage.control.stop() != Stop::No {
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
                self.emit(stage, Case { tags, ..*case }, false);
            }
            Event::Window(it) => {
                stage.control.emit(Event::Window(Window { start: it.start + offset, ..it }))
            }
            other => stage.control.emit(other),
        };
        stage
            .control
            .intercept(|control| (self.suite.engine)(&plan, &stage.values.secrets, control), accept)
    }

    fn run_outside(&self, stage: &Stage, tests: &[&Test], hindered: &BTreeMap<String, Hindrance>) {
        let next = AtomicUsize::new(0);
        let (done, ended) = channel();
        let work = |done: std::sync::mpsc::Sender<_>| {
            while let index = next.fetch_add(1, Ordering::SeqCst)
                && let Some(test) = tests.get(index).filter(|_| stage.control.stop() == Stop::No)
                && let Some(command) = test.outside
            {
                let was_wanted = !self.gives_up(stage);
                let held_back = self.held_back(stage, test, hindered).map(|case| vec![case]);
                let cases =
                    held_back.unwrap_or_else(|| outside::run(stage, &test.listing, command));
                self.has_failed
                    .fetch_or(cases.iter().any(|case| case.state.has_failed()), Ordering::SeqCst);
                let _ = done.send((index, (cases, was_wanted)));
            }
        };
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| {
            let jobs = stage.plan.work.case_options().and_then(|options| options.jobs);
            let jobs = jobs.map_or_else(cores, |jobs| jobs as usize);
            for done in std::iter::repeat_n(done, jobs.min(tests.len())) {
                scope.spawn(|| work(done));
            }
            let mut waiting = BTreeMap::new();
            let mut due = 0;
            for (index, result) in ended {
                waiting.insert(index, result);
                while let Some((cases, was_wanted)) = waiting.remove(&due) {
                    cases.into_iter().for_each(|case| self.emit(stage, case, was_wanted));
                    due += 1;
                }
            }
        });
    }
}

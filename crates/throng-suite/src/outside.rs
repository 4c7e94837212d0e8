//! A test that is another program.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use throng_model::syntax::Listing;
use throng_model::{Case, CaseState, Diagnostic, Exit};

use super::config::{OutsideTest, Text};
use super::context::{NotRunReason, SuiteContext, failure};
use super::junit::{self, JunitCase};
use super::project::files_like;
use super::shell::Shell;

const TIMEOUT: Duration = Duration::from_secs(600);
const MOST_DETAIL: usize = 8 << 10;

/// Runs the command once. It gives one case, or one for each test in its JUnit report.
pub fn run(context: &SuiteContext, listing: &Listing, test: &OutsideTest) -> Vec<Case> {
    let shell = Shell { context, dir: test.dir.as_ref(), environ: &test.environ };
    let attempt = Attempt { shell, listing, test };
    attempt.run().unwrap_or_else(|obstacle| vec![obstacle.case(listing)])
}

struct Attempt<'a> {
    shell: Shell<'a>,
    listing: &'a Listing,
    test: &'a OutsideTest,
}

impl Attempt<'_> {
    fn run(&self) -> Result<Vec<Case>, NotRunReason> {
        let shell = &self.shell;
        let test = self.test;
        if let Some(reason) = shell.missing(&test.command, test.installed.as_ref())? {
            return Err(NotRunReason::Skip(reason));
        }
        let stale = self.reports()?;
        let started = Instant::now();
        let (log, log_path) = shell.log(&self.listing.id, None);
        let with_log =
            |error: Diagnostic| error.help(format!("all that it printed is in {log_path}"));
        let broken = |error| NotRunReason::Broken(with_log(error), log.tail());
        let timeout = test.timeout.map_or(TIMEOUT, |time| time.0);
        let (process, succeeded, status) =
            shell.run(&test.command, &log, timeout).map_err(broken)?;
        let duration = started.elapsed();
        drop(process);
        let mut cases = match test.junit.as_ref().map(|pattern| self.reported(pattern, &stale)) {
            Some(Err(error)) if succeeded => return Err(broken(error)),
            reported => reported.and_then(Result::ok).unwrap_or_default(),
        };
        if !succeeded && !cases.iter().any(|case| case.state.has_failed()) {
            let error =
                with_log(shell.error(&test.command, format!("the command failed with {status}")));
            let failures = vec![failure(
                &self.listing.id,
                "command failed",
                Diagnostic { exit: Exit::Failed, ..error },
            )];
            cases.push(Case {
                duration,
                failures,
                log: log.tail(),
                ..self.listing.case(CaseState::Failed)
            });
        } else if cases.is_empty() {
            cases.push(Case { duration, ..self.listing.case(CaseState::Passed) });
        }
        Ok(cases)
    }

    /// The files that the `junit` setting names, each with the time when it was written.
    fn reports(&self) -> Result<Vec<(PathBuf, SystemTime)>, Diagnostic> {
        let Some(pattern) = &self.test.junit else { return Ok(Vec::new()) };
        let files = files_like(
            &self.shell.folder()?,
            &self.shell.context.fill(pattern.get_ref(), pattern.span())?,
        );
        Ok(files
            .into_iter()
            .filter_map(|file| Some((file.clone(), file.metadata().ok()?.modified().ok()?)))
            .collect())
    }

    fn reported(
        &self,
        pattern: &Text,
        stale: &[(PathBuf, SystemTime)],
    ) -> Result<Vec<Case>, Diagnostic> {
        let mut cases = Vec::new();
        let mut ids = HashSet::new();
        for (path, _) in self.reports()?.into_iter().filter(|report| !stale.contains(report)) {
            let read = throng_model::input::read(&path)
                .map_err(|error| error.to_string())
                .and_then(|bytes| junit::read(&bytes));
            let unreadable =
                |why| self.shell.error(pattern, format!("cannot read {}: {why}", path.display()));
            for mut case in
                read.map_err(unreadable)?.into_iter().map(|reported| self.case(reported))
            {
                if !ids.insert(case.id.clone()) {
                    case.id = format!("{} ({})", case.id, cases.len() + 1);
                }
                cases.push(case);
            }
        }
        if cases.is_empty() {
            Err(self.shell.error(pattern, "the command wrote no tests to this report"))
        } else {
            Ok(cases)
        }
    }

    fn case(&self, reported: JunitCase) -> Case {
        let masked =
            |text: &str| self.shell.context.masker.start_of(text, MOST_DETAIL).into_owned();
        let name = masked(&reported.name);
        let id = format!("{}::{name}", self.listing.id);
        let (state, failures) = match reported.state {
            CaseState::Passed => (CaseState::Passed, Vec::new()),
            CaseState::Skipped { reason } => {
                (CaseState::Skipped { reason: masked(&reason) }, Vec::new())
            }
            state => (
                state,
                vec![failure(
                    &id,
                    "test failed",
                    Diagnostic::new(Exit::Failed, masked(&reported.message)),
                )],
            ),
        };
        let log = if failures.is_empty() { String::new() } else { masked(&reported.detail) };
        Case {
            id,
            name: Some(name),
            duration: reported.duration,
            failures,
            log,
            ..self.listing.case(state)
        }
    }
}

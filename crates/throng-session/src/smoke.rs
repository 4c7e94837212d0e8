//! The history of a library's cases, which a smoke test reads before its verdict and writes after it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use throng_judge::smoke::{InterfaceHistory, JudgeOptions, judge};
use throng_model::{
    CaseCounts, DayResult, Diagnostic, Event, Exit, Failure, InterfaceCases, Replay, RunProblem,
    SmokeOptions,
};

use crate::{History, cut_short};

/// The name of the library's own record among those of its interfaces.
const OWN: &str = "";
const MOST_DAYS: usize = 90;
/// Held from reading the interfaces' histories until they are saved, since a hub's sessions run
/// side by side.
static CHANGING: Mutex<()> = Mutex::new(());

/// A library's history in one environment.
pub struct CaseHistory {
    key: String,
    record: LibraryRecord,
    /// What earlier runs have shown, for each interface in the order in which they were given.
    pub memories: Vec<InterfaceHistory>,
}

/// What is stored of the library as a whole.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct LibraryRecord {
    path: PathBuf,
    days: Vec<DayResult>,
    next_serial: Option<u64>,
}

impl LibraryRecord {
    /// Counts a run among today's.
    fn count_run(&mut self, total: CaseCounts) {
        let day = Timestamp::now().strftime("%F").to_string();
        let today = self.days.pop_if(|last| last.day == day).unwrap_or_default();
        self.days.push(DayResult {
            day,
            runs: today.runs + 1,
            ran: today.ran + total.ran,
            passed: today.passed + total.passed,
        });
        self.days.drain(..self.days.len().saturating_sub(MOST_DAYS));
    }
}

fn parse<T: for<'a> Deserialize<'a> + Default>(json: Option<&String>) -> Result<T, Diagnostic> {
    let damaged = |error| {
        Diagnostic::new(Exit::Incomplete, format!("the history of these cases is damaged: {error}"))
    };
    json.map_or_else(|| Ok(T::default()), |json| serde_json::from_str(json).map_err(damaged))
}

impl CaseHistory {
    /// What the store calls it.
    pub fn key(id: &str, environment: Option<&str>) -> String {
        format!("{id} {}", environment.unwrap_or_default())
    }

    pub fn load(
        store: &History,
        id: &str,
        environment: Option<&str>,
        path: PathBuf,
        interfaces: &[InterfaceCases],
    ) -> Result<Self, Diagnostic> {
        Self::load_by_key(store, Self::key(id, environment), path, interfaces)
    }

    fn load_by_key(
        store: &History,
        key: String,
        path: PathBuf,
        interfaces: &[InterfaceCases],
    ) -> Result<Self, Diagnostic> {
        let parts = if store.is_absent() {
            Vec::new()
        } else {
            store.with(async |store| store.case_history(&key).await)?
        };
        let parts: HashMap<_, _> = parts.into_iter().collect();
        let memories = interfaces
            .iter()
            .map(|cases| parse(parts.get(&cases.interface.file)))
            .collect::<Result<_, _>>()?;
        Ok(Self { key, record: LibraryRecord { path, ..parse(parts.get(OWN))? }, memories })
    }

    /// The folder of the library that ran last.
    pub fn latest_library(store: &History) -> Result<Option<PathBuf>, Diagnostic> {
        let json = if store.is_absent() {
            None
        } else {
            store.with(async |store| store.latest_case_history(OWN).await)?
        };
        json.map(|json| parse::<LibraryRecord>(Some(&json)).map(|record| record.path)).transpose()
    }

    /// Changes the newest stored record in one transaction, so that no run undoes another's change.
    fn update_record(
        &mut self,
        store: &History,
        change: impl FnOnce(&mut LibraryRecord),
    ) -> Result<(), Diagnostic> {
        let Self { key, record, .. } = self;
        let update = |json: &str| {
            let newest = serde_json::from_str(json).map_err(std::io::Error::from)?;
            *record = LibraryRecord { path: std::mem::take(&mut record.path), ..newest };
            change(record);
            Ok(serde_json::to_string(record).map_err(std::io::Error::from)?)
        };
        store.with(async |store| store.update_case_history_part(key, OWN, update).await)
    }

    /// The first of `count` serial numbers that no other run with this store gets.
    ///
    /// If the store fails there is none, and the engine counts from the clock.
    fn reserve_serials(&mut self, store: &History, count: u64) -> Option<u64> {
        let mut first = Timestamp::now().as_millisecond().unsigned_abs();
        let reserve = |record: &mut LibraryRecord| {
            first = record.next_serial.unwrap_or(first);
            record.next_serial = Some(first + count);
        };
        self.update_record(store, reserve).ok()?;
        Some(first)
    }

    /// Stores the history of these interfaces, which are those that it was loaded with.
    pub fn save(&self, store: &History, interfaces: &[InterfaceCases]) -> Result<(), Diagnostic> {
        let part = |(cases, memory): (&InterfaceCases, _)| {
            (cases.interface.file.clone(), serde_json::to_string(memory).unwrap_or_default())
        };
        let parts: Vec<_> = interfaces.iter().zip(&self.memories).map(part).collect();
        store.with(async |store| store.save_case_history(&self.key, &parts).await)
    }
}

/// What the judge of a smoke test needs besides the replays.
pub struct SmokeTest {
    interfaces: Vec<InterfaceCases>,
    cases: CaseHistory,
    is_kept: bool,
    keeps_failures: bool,
    reproduce: Box<dyn Fn(&str) -> String + Send>,
    /// The run becomes the baseline, even where it is worse.
    pub accept: bool,
    /// The share of the cases that may fail. The judge sets it from the run's requirements.
    pub(crate) allowed_failures: f64,
}

impl SmokeTest {
    /// If the run `is_kept` in the cases' history, this reserves its serial numbers, and sets them in `options`.
    ///
    /// `reproduce` gives the command or the link that repeats one case.
    pub fn begin(
        store: &History,
        interfaces: Vec<InterfaceCases>,
        mut cases: CaseHistory,
        is_kept: bool,
        options: &mut SmokeOptions,
        reproduce: impl Fn(&str) -> String + Send + 'static,
    ) -> Self {
        let serials =
            |cases: &InterfaceCases| cases.cases.len() * (1 + cases.interface.fresh.len());
        let count = interfaces.iter().map(serials).sum::<usize>() as u64;
        options.first_serial = if is_kept { cases.reserve_serials(store, count) } else { None };
        let keeps_failures = options.trace_room > 0;
        let reproduce = Box::new(reproduce);
        Self {
            interfaces,
            cases,
            is_kept,
            keeps_failures,
            reproduce,
            accept: false,
            allowed_failures: 0.0,
        }
    }

    /// Judges the replays, updates the cases' history, and returns the results as events.
    pub(crate) fn judge(
        mut self,
        store: &History,
        replays: Vec<Replay>,
        is_whole: bool,
        warnings: &mut Vec<String>,
    ) -> Vec<Event> {
        let _changing = CHANGING.lock().unwrap_or_else(PoisonError::into_inner);
        if store.is_shared() {
            // Somebody may have retired a case, or run another smoke test, since this one began.
            let CaseHistory { key, record, .. } = self.cases;
            match CaseHistory::load_by_key(store, key, record.path, &self.interfaces) {
                Ok(cases) => self.cases = cases,
                Err(error) => {
                    return vec![cut_short("stopped", format!("the run stopped: {error}"))];
                }
            }
        }
        let mut events = Vec::new();
        let is_silent = !replays.is_empty() && replays.iter().all(|replay| replay.fault.is_some());
        if is_silent {
            let message = "the target answered no case, so history stays as it was";
            events.push(cut_short("outage", message.into()));
        }
        let judging = JudgeOptions {
            accept: self.accept,
            allowed_failures: self.allowed_failures,
            reproduce: &self.reproduce,
            is_whole: is_whole && !is_silent,
        };
        let (mut smoke, findings) =
            judge(&self.interfaces, &replays, &mut self.cases.memories, &judging);
        let total = smoke.total();
        let count_run = |record: &mut LibraryRecord| record.count_run(total);
        if !self.is_kept {
            count_run(&mut self.cases.record);
        } else if let Err(error) = (self.cases.save(store, &self.interfaces))
            .and_then(|()| self.cases.update_record(store, count_run))
        {
            // The cause may name the store, so it stays out of the reports.
            warnings.push(error.to_string());
            events.push(Event::Problem(RunProblem {
                rule: "history-not-stored".into(),
                message: "the history of these cases was not stored".into(),
                // Storing it is all that `accept` asks for.
                incomplete: self.accept,
            }));
        }
        smoke.days = self.cases.record.days;
        events.extend(findings.into_iter().map(Event::Found));
        events.push(Event::Smoked(Box::new(smoke)));
        if self.keeps_failures {
            events.extend(failures(replays, &self.cases.memories));
        }
        events
    }
}

/// The failed cases' exchanges, under their ids. A run keeps only so many, so cases that once passed come first.
fn failures(replays: Vec<Replay>, memories: &[InterfaceHistory]) -> Vec<Event> {
    let known: HashMap<_, _> = memories.iter().flat_map(|memory| &memory.cases).collect();
    let failure = |replay: Replay| {
        let kind = known.get(&replay.case)?.error.clone()?;
        let diagnostic = Diagnostic::new(Exit::Failed, &kind);
        Some(Failure { step: replay.case, kind, diagnostic, trace: Some(*replay.trace?) })
    };
    let mut failures: Vec<_> = replays.into_iter().filter_map(failure).collect();
    failures.sort_by_key(|failure| known[&failure.step].passes == 0);
    failures.into_iter().map(|failure| Event::Failed(Box::new(failure))).collect()
}

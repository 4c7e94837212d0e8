//! The history of a library's cases, which a smoke test reads before its verdict and writes after it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use throng_judge::smoke::{Judging, Memory, judge};
use throng_model::{
    DayResult, Diagnostic, Event, Exit, Failure, InterfaceCases, Replay, Smoke, SmokeOptions,
};

use crate::{History, cut_short};

/// The name of the library's own record among those of its interfaces.
const OWN: &str = "";
const MOST_DAYS: usize = 90;
/// Held from reading a history until it is saved, since a hub's sessions run side by side.
static CHANGING: Mutex<()> = Mutex::new(());

/// A library's history in one environment.
pub struct CaseHistory {
    key: String,
    record: Record,
    /// One for each shelf.
    pub memories: Vec<Memory>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    path: PathBuf,
    days: Vec<DayResult>,
    next_serial: Option<u64>,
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
        shelves: &[InterfaceCases],
    ) -> Result<Self, Diagnostic> {
        Self::load_by_key(store, Self::key(id, environment), path, shelves)
    }

    fn load_by_key(
        store: &History,
        key: String,
        path: PathBuf,
        shelves: &[InterfaceCases],
    ) -> Result<Self, Diagnostic> {
        let parts = if store.is_absent() {
            Vec::new()
        } else {
            store.with(async |store| store.case_history(&key).await)?
        };
        let parts: HashMap<_, _> = parts.into_iter().collect();
        let memories = shelves
            .iter()
            .map(|shelf| parse(parts.get(&shelf.interface.file)))
            .collect::<Result<_, _>>()?;
        Ok(Self { key, record: Record { path, ..parse(parts.get(OWN))? }, memories })
    }

    /// The folder of the library that ran last.
    pub fn latest_library(store: &History) -> Result<Option<PathBuf>, Diagnostic> {
        let json = if store.is_absent() {
            None
        } else {
            store.with(async |store| store.latest_case_history(OWN).await)?
        };
        json.map(|json| parse::<Record>(Some(&json)).map(|record| record.path)).transpose()
    }

    /// The first of so many serial numbers that no other run gets, even one that starts before this one ends.
    fn reserve_serials(&mut self, store: &History, count: u64) -> u64 {
        let _changing = CHANGING.lock().unwrap_or_else(PoisonError::into_inner);
        if store.is_shared()
            && let Ok(newest) = Self::load_by_key(store, self.key.clone(), PathBuf::new(), &[])
        {
            self.record = newest.record;
        }
        let first =
            self.record.next_serial.unwrap_or(Timestamp::now().as_millisecond().unsigned_abs());
        self.record.next_serial = Some(first + count);
        // A fault shows again when the history is saved after the run.
        let _ = self.save(store, &[]);
        first
    }

    pub fn save(&self, store: &History, shelves: &[InterfaceCases]) -> Result<(), Diagnostic> {
        let part = |(shelf, memory): (&InterfaceCases, _)| {
            (shelf.interface.file.clone(), serde_json::to_string(memory).unwrap_or_default())
        };
        let mut parts: Vec<_> = shelves.iter().zip(&self.memories).map(part).collect();
        parts.push((OWN.into(), serde_json::to_string(&self.record).unwrap_or_default()));
        store.with(async |store| store.save_case_history(&self.key, &parts).await)
    }

    /// Counts the run among today's, and gives it the days to draw.
    fn count_run(&mut self, smoke: &mut Smoke) {
        let total = smoke.total();
        let day = Timestamp::now().strftime("%F").to_string();
        let days = &mut self.record.days;
        let today = days.pop_if(|last| last.day == day).unwrap_or_default();
        days.push(DayResult {
            day,
            runs: today.runs + 1,
            ran: today.ran + total.ran,
            passed: today.passed + total.passed,
        });
        days.drain(..days.len().saturating_sub(MOST_DAYS));
        smoke.days.clone_from(days);
    }
}

/// What the judge of a smoke test needs besides the replays.
pub struct SmokeTest {
    shelves: Vec<InterfaceCases>,
    cases: CaseHistory,
    is_kept: bool,
    keeps_failures: bool,
    reproduce: Box<dyn Fn(&str) -> String + Send>,
    /// The run becomes the baseline, even where it is worse.
    pub accept: bool,
}

impl SmokeTest {
    /// If the run `is_kept` in the cases' history, this reserves its serial numbers, and sets them in `options`.
    ///
    /// `reproduce` gives the command or the link that repeats one case.
    pub fn begin(
        store: &History,
        shelves: Vec<InterfaceCases>,
        mut cases: CaseHistory,
        is_kept: bool,
        options: &mut SmokeOptions,
        reproduce: impl Fn(&str) -> String + Send + 'static,
    ) -> Self {
        let serials =
            |shelf: &InterfaceCases| shelf.cases.len() * (1 + shelf.interface.fresh.len());
        let count = shelves.iter().map(serials).sum::<usize>() as u64;
        options.first_serial = is_kept.then(|| cases.reserve_serials(store, count));
        let keeps_failures = options.trace_room > 0;
        let reproduce = Box::new(reproduce);
        Self { shelves, cases, is_kept, keeps_failures, reproduce, accept: false }
    }

    /// Judges the replays, stores what they teach, and returns the events that tell the result.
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
            match CaseHistory::load_by_key(store, key, record.path, &self.shelves) {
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
        let judging = Judging {
            accept: self.accept,
            reproduce: &self.reproduce,
            is_whole: is_whole && !is_silent,
        };
        let (mut smoke, findings) =
            judge(&self.shelves, &replays, &mut self.cases.memories, &judging);
        self.cases.count_run(&mut smoke);
        events.extend(findings.into_iter().map(Event::Found));
        events.push(Event::Smoked(Box::new(smoke)));
        if self.keeps_failures {
            events.extend(failures(replays, &self.cases.memories));
        }
        if self.is_kept
            && let Err(error) = self.cases.save(store, &self.shelves)
        {
            warnings.push(format!("the history of these cases was not stored: {error}"));
        }
        events
    }
}

/// The failed cases' exchanges, under their ids. A run keeps only so many, so cases that once passed come first.
fn failures(replays: Vec<Replay>, memories: &[Memory]) -> Vec<Event> {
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

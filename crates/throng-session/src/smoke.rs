//! A smoke test: a library's replay, with its history read before and written after.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use throng_judge::smoke::{Judging, Memory, judge};
use throng_model::{
    Control, DayResult, Diagnostic, Event, Exit, InterfaceCases, Replay, RunProblem, Stop,
};

use crate::History;

/// The name of the library's own record among those of its interfaces.
const OWN: &str = "";
const MOST_DAYS: usize = 90;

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
        let key = Self::key(id, environment);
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

    /// The first of so many serial numbers that no stored run has used.
    pub fn take_serials(&mut self, count: u64) -> u64 {
        let next =
            self.record.next_serial.get_or_insert(Timestamp::now().as_millisecond().unsigned_abs());
        std::mem::replace(next, *next + count)
    }

    pub fn save(&self, store: &History, shelves: &[InterfaceCases]) -> Result<(), Diagnostic> {
        let part = |(shelf, memory): (&InterfaceCases, _)| {
            (shelf.interface.file.clone(), serde_json::to_string(memory).unwrap_or_default())
        };
        let mut parts: Vec<_> = shelves.iter().zip(&self.memories).map(part).collect();
        parts.push((OWN.into(), serde_json::to_string(&self.record).unwrap_or_default()));
        store.with(async |store| store.save_case_history(&self.key, &parts).await)
    }

    /// Passes on the events of `replay` and then the judge's, and returns what came back for each case.
    pub fn follow(
        &mut self,
        shelves: &[InterfaceCases],
        (accept, reproduce): (bool, &dyn Fn(&str) -> String),
        control: &Control,
        replay: impl FnOnce(&Control) -> Result<(), Diagnostic> + Send,
    ) -> Result<Vec<Replay>, Diagnostic> {
        let mut replays = Vec::new();
        let mut is_whole = true;
        control.intercept(replay, |event| match event {
            Event::Replayed(batch) => replays.extend(batch),
            other => {
                is_whole &= !matches!(&other, Event::Problem(problem) if problem.incomplete);
                control.emit(other);
            }
        })?;
        let is_silent = !replays.is_empty() && replays.iter().all(|replay| replay.fault.is_some());
        if is_silent {
            let message = "the target answered no case, so history stays as it was".into();
            control.emit(Event::Problem(RunProblem {
                rule: "outage".into(),
                message,
                incomplete: true,
            }));
        }
        let judging = Judging {
            accept,
            reproduce,
            is_whole: is_whole && !is_silent && control.stop() == Stop::No,
        };
        let (mut smoke, findings) = judge(shelves, &replays, &mut self.memories, &judging);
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
        findings.into_iter().for_each(|finding| control.emit(Event::Found(finding)));
        control.emit(Event::Smoked(Box::new(smoke)));
        Ok(replays)
    }
}

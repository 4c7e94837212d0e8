//! What earlier runs have shown of one interface.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use throng_message::Digest;
use throng_model::InterfaceCases;

use super::outcome::Standard;
use super::{Judging, Trial, rules};

/// A case that has run more often than this, and always failed, is retired.
const CHANCES: u32 = 3;
const MOST_ERRORS: usize = 100;

/// What earlier smoke tests have shown about one interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub cases: BTreeMap<String, CaseMemory>,
    /// Those that good runs had.
    pub(super) errors: BTreeSet<String>,
    /// Of the cases that should have succeeded in good runs, how many there were and how many failed. Old runs fade.
    expected: f64,
    surprises: f64,
    /// By field, whether each case's value stayed the same between runs.
    pub(super) steady: BTreeMap<String, bool>,
}

/// What earlier smoke tests have shown about one case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseMemory {
    /// Only good runs count.
    pub runs: u32,
    pub passes: u32,
    pub is_retired: bool,
    /// That of the latest run, good or not.
    pub error: Option<String>,
    pub(super) is_in_baseline: bool,
    /// The baseline, if it succeeds there, with the microseconds at which it was asked for and came.
    pub response: Option<Digest>,
    pub(super) span: (i64, i64),
    pub millis: Option<f32>,
}

/// What one run has to teach.
pub struct Lesson {
    /// By case: the error, and what it is to be if the run is learned from.
    cases: Vec<(String, Option<String>, CaseMemory)>,
    steady: BTreeMap<String, bool>,
    expected: usize,
    surprises: usize,
    is_good: bool,
}

impl CaseMemory {
    /// One that is restored gets all its chances again.
    pub fn set_retired(&mut self, is_retired: bool) {
        (self.is_retired, self.runs) =
            (is_retired, if is_retired { self.runs } else { self.passes });
    }
}

impl Memory {
    pub(super) fn flakiness(&self) -> f64 {
        self.surprises / self.expected.max(100.0)
    }

    /// The good responses of the baseline, when each was asked for and came, and whether they are a run's.
    pub(super) fn responses<'a>(
        &'a self,
        shelf: &'a InterfaceCases,
        standard: &Standard,
    ) -> (Vec<&'a Digest>, Vec<(i64, i64)>, bool) {
        let known = shelf.cases.iter().filter_map(|case| self.cases.get(&case.case));
        let (digests, spans): (Vec<_>, _) =
            known.filter_map(|known| Some((known.response.as_ref()?, known.span))).unzip();
        if !digests.is_empty() {
            return (digests, spans, true);
        }
        let logged =
            shelf.cases.iter().filter(|case| standard.succeeded(case)).filter_map(|case| {
                let at = case.at.unwrap_or(0);
                Some((
                    case.response.as_ref()?,
                    (at * 1000, (at + 1 + i64::from(case.millis.unwrap_or(1000))) * 1000),
                ))
            });
        let (digests, spans) = logged.unzip();
        (digests, spans, false)
    }

    pub(super) fn lesson(
        &self,
        shelf: &InterfaceCases,
        trials: &[Trial],
        is_worse: bool,
        judging: &Judging,
    ) -> Lesson {
        let has_life = trials.iter().any(|trial| trial.error.is_none());
        let case = |trial: &Trial| {
            let old = trial.known;
            let replay = trial.replay;
            let (runs, passes) = old.map_or((0, 0), |old| (old.runs, old.passes));
            let mut new =
                CaseMemory { runs, passes, is_in_baseline: true, ..CaseMemory::default() };
            let millis = replay.latency.as_secs_f32() * 1e3;
            let before = old.and_then(|old| old.millis).filter(|_| !judging.accept);
            if let Some(error) = &trial.error {
                // Only the target's own refusal counts against a case, and only while others succeed.
                new.runs +=
                    u32::from(has_life && (error.may_be_stale || trial.replay.fault.is_none()));
                if let Some(old) = old.filter(|_| !judging.accept) {
                    (new.response, new.span, new.millis) =
                        (old.response.clone(), old.span, old.millis);
                }
            } else {
                (new.runs, new.passes, new.response) =
                    (runs + 1, passes + 1, Some(replay.digest.clone()));
                new.span = (replay.started, replay.started + replay.latency.as_micros() as i64);
                new.millis = Some(before.map_or(millis, |before| before + (millis - before) / 4.0));
            }
            new.is_retired =
                new.runs > CHANCES && new.passes == 0 || old.is_some_and(|old| old.is_retired);
            (trial.logged.case.clone(), trial.error.as_ref().map(|error| error.text.clone()), new)
        };
        let expected =
            || trials.iter().filter(|trial| trial.is_expected && trial.has_history() && !is_worse);
        Lesson {
            cases: trials.iter().map(case).collect(),
            steady: rules::steadiness(shelf, trials, self, judging.accept),
            expected: expected().count(),
            surprises: expected()
                .filter(|trial| {
                    trial.error.is_some() && trial.known.is_some_and(|known| known.error.is_none())
                })
                .count(),
            is_good: !is_worse || judging.accept,
        }
    }

    /// Returns how many cases it retired.
    pub(super) fn learn(&mut self, lesson: Lesson, is_trusted: bool) -> u64 {
        let is_learned = lesson.is_good && is_trusted;
        let mut retired = 0;
        for (id, error, new) in lesson.cases {
            let known = self.cases.entry(id).or_default();
            if is_learned {
                retired += u64::from(new.is_retired && !known.is_retired);
                *known = new;
                self.errors.extend(error.clone().filter(|_| self.errors.len() < MOST_ERRORS));
            }
            known.error = error;
        }
        if is_learned {
            self.steady = lesson.steady;
            self.expected = self.expected * 0.8 + lesson.expected as f64;
            self.surprises = self.surprises * 0.8 + lesson.surprises as f64;
        }
        retired
    }
}

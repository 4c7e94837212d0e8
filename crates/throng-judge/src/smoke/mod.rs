//! A library's replay, judged one interface at a time against that interface's own history.

mod failures;
mod memory;
mod outcome;
mod rules;
mod search;
mod speed;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use throng_model::{
    CaseCounts, ErrorCount, Evidence, Finding, InterfaceCases, InterfaceResult, Replay, Rule,
    Severity, Smoke,
};

pub use memory::{CaseMemory, Memory};
use outcome::{Error, Standard};
pub use rules::{FieldRules, rules_of};
pub use search::{STATES, searchable, state_of};

/// One case in this run.
struct Trial<'a> {
    logged: &'a Evidence,
    replay: &'a Replay,
    known: Option<&'a CaseMemory>,
    error: Option<Error>,
    /// It succeeds in its baseline: the last good run that it was in, or else the logs.
    is_expected: bool,
}

impl Trial<'_> {
    fn has_history(&self) -> bool {
        self.known.is_some_and(|known| known.is_in_baseline)
    }
}

/// The options with which a smoke test is judged.
pub struct Judging<'a> {
    /// What came back becomes the baseline, whatever it is.
    pub accept: bool,
    /// The run was not cut short.
    pub is_whole: bool,
    /// The command that replays one case.
    pub reproduce: &'a dyn Fn(&str) -> String,
}

/// `memories` has one for each shelf, and learns from the run.
pub fn judge(
    shelves: &[InterfaceCases],
    replays: &[Replay],
    memories: &mut [Memory],
    judging: &Judging,
) -> (Smoke, Vec<Finding>) {
    let by_case: HashMap<_, _> =
        replays.iter().map(|replay| (replay.case.as_str(), replay)).collect();
    let standards: Vec<_> = shelves
        .iter()
        .zip(&*memories)
        .map(|(shelf, memory)| Standard::new(shelf, memory, shelves))
        .collect();
    let trials = |index: usize| -> Vec<Trial> {
        let standard = &standards[index];
        let memory = &memories[index];
        let trial = |place: usize| {
            let logged = &shelves[index].cases[place];
            let case = &logged.case;
            let replay = *by_case.get(case.as_str())?;
            let known = memory.cases.get(case);
            let baseline = known.filter(|known| known.is_in_baseline);
            let is_expected = baseline
                .map_or_else(|| standard.succeeded(logged), |known| known.response.is_some());
            Some(Trial {
                logged,
                replay,
                known,
                error: standard.error(replay, logged, known),
                is_expected,
            })
        };
        (0..shelves[index].cases.len()).filter_map(trial).collect()
    };
    let trials: Vec<_> = (0..shelves.len()).map(trials).collect();
    let paces: Vec<_> = trials
        .iter()
        .zip(shelves)
        .map(|(trials, shelf)| speed::Pace::of(trials, shelf.interface.protocol))
        .collect();
    let mut findings = Vec::new();
    let mut lessons = Vec::new();
    let mut smoke = Smoke::default();
    for (index, (shelf, trials)) in shelves.iter().zip(&trials).enumerate() {
        let name = &shelf.interface.name;
        let memory = &memories[index];
        let mut own = failures::findings(name, trials, memory);
        own.extend(rules::findings(shelf, trials, memory));
        own.extend(speed::finding(name, index, &paces));
        let is_worse = own.iter().any(|finding| finding.severity == Severity::Error);
        smoke.interfaces.push(result(shelf, trials, &paces[index], is_worse));
        lessons.push(memory.lesson(shelf, trials, is_worse, judging));
        findings.extend(own);
    }
    findings.extend(speed::overall(&paces));
    smoke.errors = errors(&trials);
    // What harms all interfaces may have marked the answers of those that seem well.
    let is_disturbed = findings
        .iter()
        .any(|finding| finding.severity == Severity::Error && finding.rule == Rule::Environment);
    for (index, lesson) in lessons.into_iter().enumerate() {
        let retired =
            memories[index].learn(lesson, judging.is_whole && (judging.accept || !is_disturbed));
        let result = &mut smoke.interfaces[index];
        let memory = &memories[index];
        count(&shelves[index], memory, &mut result.counts);
        if retired > 0 {
            let message =
                format!("cases retired, having failed in each of more than three runs: {retired}");
            findings.push(
                Finding::new("retired", Severity::Info, &result.name, message)
                    .with("cases", retired),
            );
        }
    }
    for finding in &mut findings {
        finding.reproduce = finding
            .evidence
            .get("example")
            .and_then(|case| case.as_str())
            .map(judging.reproduce)
            .unwrap_or_default();
        finding.severity =
            if judging.accept { finding.severity.max(Severity::Warning) } else { finding.severity };
    }
    (smoke, findings)
}

fn result(
    shelf: &InterfaceCases,
    trials: &[Trial],
    pace: &speed::Pace,
    is_worse: bool,
) -> InterfaceResult {
    let mut failures = BTreeMap::new();
    let ran = trials.len() as u64;
    trials
        .iter()
        .filter_map(|trial| trial.error.as_ref())
        .for_each(|error| *failures.entry(error.text.clone()).or_default() += 1);
    let passed = ran - failures.values().sum::<u64>();
    let expected = trials.iter().filter(|trial| trial.is_expected).count();
    InterfaceResult {
        name: shelf.interface.name.clone(),
        application: shelf.interface.application.clone(),
        counts: CaseCounts {
            cases: shelf.cases.len() as u64,
            ran,
            passed,
            ..CaseCounts::default()
        },
        baseline_success: (ran > 0).then(|| expected as f64 / ran as f64),
        median: Duration::from_secs_f64(
            speed::median(trials.iter().map(|trial| trial.replay.latency.as_secs_f64()))
                .unwrap_or(0.0),
        ),
        baseline_median: pace.before().map(|millis| Duration::from_secs_f64(millis / 1e3)),
        is_first: !trials.iter().any(Trial::has_history),
        is_worse,
        failures,
    }
}

fn count(shelf: &InterfaceCases, memory: &Memory, counts: &mut CaseCounts) {
    for known in shelf.cases.iter().filter_map(|case| memory.cases.get(&case.case)) {
        counts.retired += u64::from(known.is_retired);
        counts.valid +=
            u64::from(!known.is_retired && (known.error.is_none() || known.response.is_some()));
    }
}

fn errors(trials: &[Vec<Trial>]) -> Vec<ErrorCount> {
    let mut all = BTreeMap::<&Error, (ErrorCount, usize)>::new();
    for (index, trial) in trials
        .iter()
        .enumerate()
        .flat_map(|(index, trials)| trials.iter().map(move |trial| (index, trial)))
    {
        let Some(error) = &trial.error else { continue };
        let new = || {
            (
                ErrorCount {
                    cause: error.cause,
                    error: error.text.clone(),
                    cases: 0,
                    new: 0,
                    interfaces: 0,
                },
                usize::MAX,
            )
        };
        let (count, last) = all.entry(error).or_insert_with(new);
        count.cases += 1;
        count.new += u64::from(trial.is_expected);
        count.interfaces += u64::from(std::mem::replace(last, index) != index);
    }
    let mut all: Vec<_> = all.into_values().map(|(count, _)| count).collect();
    all.sort_by_key(|count| std::cmp::Reverse(count.cases));
    all
}

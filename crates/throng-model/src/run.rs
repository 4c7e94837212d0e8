//! A run's events, folded. The judge, the store and every report read this, so they cannot disagree.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Case, CaseState, Ending, Event, Failure, Finding, Outline, RunProblem, Site, Tally, Timeline,
    Verdict,
};

/// Further kinds of failure are counted in the tally, without an example.
const MOST_FAILURES: usize = 200;

/// Its JSON is the stored format. A field that is added to it, or to anything in it, needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub outline: Outline,
    /// The time that the tally covers.
    pub elapsed: Duration,
    pub tally: Tally,
    pub timeline: Timeline,
    /// The first of each kind in each step.
    pub failures: Vec<Failure>,
    pub cases: Vec<Case>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub smoke: Option<Box<crate::Smoke>>,
    #[serde(rename = "strains")]
    pub problems: Vec<RunProblem>,
    /// What exploring an app, or comparing two screens, has shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<Box<crate::App>>,
    /// How much of each spec, and of the server's code, was exercised.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covered: Vec<crate::Covered>,
    /// The engine's findings. [`Run::findings`] adds the judge's.
    pub found: Vec<Finding>,
    /// What a crawl or its visitors found.
    #[serde(default, skip_serializing_if = "Site::is_empty")]
    pub site: Site,
    /// Empty unless several machines ran it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<crate::NodeTally>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crowd: Option<Box<crate::crowd::Crowd>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub playbacks: Vec<crate::Playback>,
    /// What it created, changed, deleted and could not clean up.
    #[serde(default, skip_serializing_if = "crate::Writes::is_empty")]
    pub writes: crate::Writes,
    /// Absent while it runs, and if it was cut off.
    pub ending: Option<Ending>,
}

impl Run {
    pub fn new(outline: Outline) -> Self {
        Self {
            outline,
            elapsed: Duration::ZERO,
            tally: Tally::default(),
            timeline: Timeline::default(),
            failures: Vec::new(),
            cases: Vec::new(),
            smoke: None,
            problems: Vec::new(),
            app: None,
            covered: Vec::new(),
            found: Vec::new(),
            site: Site::default(),
            nodes: Vec::new(),
            crowd: None,
            playbacks: Vec::new(),
            writes: crate::Writes::default(),
            ending: None,
        }
    }

    pub fn accept(&mut self, event: Event) {
        match event {
            Event::Started(outline) => *self = Self::new(*outline),
            Event::Began(time) if self.elapsed.is_zero() => self.outline.started_at = time,
            Event::Began(_) | Event::Held(_) => {}
            Event::Window(window) => {
                self.elapsed = self.elapsed.max(window.start + window.length);
                self.tally.merge(&window.tally);
                self.timeline.add(&window);
            }
            Event::Failed(failure) => self.keep_if_first(*failure),
            Event::Case(case) => self.cases.push(*case),
            Event::Replayed(_) => {}
            Event::Smoked(smoke) => self.conclude_smoke(smoke),
            Event::Problem(problem) => self.keep_gravest(problem),
            Event::App(app) => (self.elapsed, self.app) = (app.elapsed, Some(app)),
            Event::Covered(covered) => covered.add_to(&mut self.covered),
            Event::Found(finding) => self.found.push(finding),
            Event::Site(event) => self.site.accept(event),
            Event::Nodes(nodes) => self.nodes.extend(nodes),
            Event::Crowd(crowd) => self.crowd = Some(crowd),
            Event::Played(playback) => self.playbacks.push(*playback),
            Event::Wrote(writes) => self.writes.merge(writes),
            Event::Note(_) => {}
            Event::Finished(ending) => self.ending = Some(ending),
        }
    }

    /// Adds a share that ran beside this one. The whole has yet to be judged.
    pub fn merge(&mut self, mut other: Self) {
        self.outline.started_at = self.outline.started_at.min(other.outline.started_at);
        self.elapsed = self.elapsed.max(other.elapsed);
        self.tally.merge(&other.tally);
        self.timeline.merge(other.timeline);
        let known: HashSet<_> = self.found.iter().map(Finding::fingerprint).collect();
        other.found.retain(|finding| !known.contains(&finding.fingerprint()));
        other.failures.into_iter().for_each(|failure| self.keep_if_first(failure));
        self.cases.extend(other.cases);
        other.problems.into_iter().for_each(|problem| self.keep_gravest(problem));
        other.covered.into_iter().for_each(|covered| covered.add_to(&mut self.covered));
        self.found.extend(other.found);
        self.site.merge(other.site);
        self.nodes.extend(other.nodes);
        self.writes.merge(other.writes);
        self.ending = None;
    }

    /// The engine cannot tell a business failure, so each interface's failures are the judge's.
    fn conclude_smoke(&mut self, smoke: Box<crate::Smoke>) {
        for interface in &smoke.interfaces {
            if let Some(step) = self.tally.steps.get_mut(&interface.name) {
                step.failed = interface.failures.values().sum();
                step.errors.clone_from(&interface.failures);
            }
        }
        self.smoke = Some(smoke);
    }

    fn keep_if_first(&mut self, failure: Failure) {
        let known =
            self.failures.iter().any(|kept| kept.step == failure.step && kept.kind == failure.kind);
        if !known && self.failures.len() < MOST_FAILURES {
            self.failures.push(failure);
        }
    }

    fn keep_gravest(&mut self, problem: RunProblem) {
        match self.problems.iter_mut().find(|kept| kept.rule == problem.rule) {
            Some(kept) if problem.incomplete && !kept.incomplete => *kept = problem,
            Some(_) => {}
            None => self.problems.push(problem),
        }
    }

    /// What later runs are compared with: the results, without the timeline and the exchanges.
    pub fn brief(&self) -> Self {
        let case = |case: &Case| Case {
            id: case.id.clone(),
            file: case.file.clone(),
            name: case.name.clone(),
            tags: Vec::new(),
            server: case.server.clone(),
            state: case.state.clone(),
            failures: Vec::new(),
            traces: Vec::new(),
            log: String::new(),
            ..*case
        };
        Self {
            elapsed: self.elapsed,
            tally: self.tally.clone(),
            cases: self.cases.iter().map(case).collect(),
            covered: self.covered.iter().map(crate::Covered::brief).collect(),
            found: self.found.clone(),
            site: self.site.brief(),
            smoke: self.smoke.clone(),
            ending: self.ending.clone(),
            ..Self::new(self.outline.clone())
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.ending.as_ref().map_or(Verdict::Incomplete, |ending| ending.verdict)
    }

    /// The judge's and the engine's, errors first.
    pub fn findings(&self) -> Vec<&Finding> {
        let mut all: Vec<_> =
            self.ending.iter().flat_map(|ending| &ending.findings).chain(&self.found).collect();
        all.sort_by_key(|finding| finding.severity);
        all
    }

    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 / self.elapsed.as_secs_f64().max(1e-6)
    }
}

impl Case {
    /// The id, and the server if it ran against several.
    pub fn title(&self) -> String {
        self.server
            .as_ref()
            .map_or_else(|| self.id.clone(), |server| format!("{} on {server}", self.id))
    }
}

impl CaseState {
    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Flaky => "flaky",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Skipped { .. } => "skipped",
        }
    }
}

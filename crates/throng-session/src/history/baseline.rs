//! Choosing the runs to compare with.

use throng_judge::Baseline;
use throng_model::{Command, Diagnostic, Exit, Outline, Run, Verdict};
use throng_store::Entry;

use super::{History, precedes};

const RECENT: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// The last passing runs under the same load, back to the newest pinned one.
    Recent,
    LastPassing,
    /// The newest pinned run.
    Pinned,
    /// A stored run or an exported file.
    Named(String),
}

impl From<String> for Wanted {
    fn from(name: String) -> Self {
        match name.as_str() {
            "recent" => Self::Recent,
            "last" => Self::LastPassing,
            "pinned" => Self::Pinned,
            _ => Self::Named(name),
        }
    }
}

impl History {
    /// Only `Recent` may come up empty, so that a test's first run can pass.
    pub fn baseline(
        &self,
        outline: &Outline,
        wanted: &Wanted,
        tolerance: f64,
    ) -> Result<Baseline, Diagnostic> {
        let runs = self.baseline_runs(outline, wanted).map_err(|error| Diagnostic {
            exit: Exit::Incomplete,
            message: format!("no baseline: {}", error.message),
            ..error
        })?;
        // A baseline in a file needs no store.
        Ok(Baseline { runs, earlier: self.earlier(outline).unwrap_or_default(), tolerance })
    }

    fn baseline_runs(&self, outline: &Outline, wanted: &Wanted) -> Result<Vec<Run>, Diagnostic> {
        let missing = |what: &str, help: &str| {
            let environment =
                outline.environment.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
            Diagnostic::new(
                Exit::Incomplete,
                format!("{what} of {}{environment} is stored", outline.test),
            )
            .help(help)
        };
        let chosen = match wanted {
            Wanted::Named(name) => return Ok(vec![self.find(name)?]),
            Wanted::Recent => return self.briefs(recent(&self.series(outline)?, outline)),
            Wanted::Pinned => {
                let pinned = self.series(outline)?.into_iter().filter(|entry| entry.pinned);
                let best = pinned.min_by_key(|entry| !entry.outline.has_same_load(outline));
                best.ok_or_else(|| missing("no pinned run", "pin one with `throng runs pin RUN`"))?
            }
            Wanted::LastPassing => {
                last_passing(self.series(outline)?, outline).ok_or_else(|| {
                    missing("no earlier passing run", "name two runs; `throng runs` lists them")
                })?
            }
        };
        Ok(vec![self.with(async |store| store.load(&chosen.outline.id).await)?])
    }
}

/// A site or a suite may never have been without a fault, and its owner still wants to know what is new.
fn is_usable(entry: &Entry) -> bool {
    match entry.outline.command {
        Command::Run => entry.tests > 0,
        Command::Crawl => entry.verdict != Verdict::Incomplete,
        _ => entry.verdict == Verdict::Passed,
    }
}

/// Pinning a run accepts it as the new normal, so nothing before it counts.
fn recent<'a>(series: &'a [Entry], outline: &Outline) -> Vec<&'a Entry> {
    let usable = series
        .iter()
        .filter(|entry| precedes(entry, outline) && (entry.pinned || is_usable(entry)));
    let mut recent: Vec<_> = usable.take(RECENT).collect();
    recent
        .truncate(recent.iter().position(|entry| entry.pinned).map_or(RECENT, |pinned| pinned + 1));
    recent
}

fn last_passing(series: Vec<Entry>, outline: &Outline) -> Option<Entry> {
    let before = series
        .into_iter()
        .filter(|entry| entry.outline.started_at < outline.started_at && is_usable(entry));
    before.min_by_key(|entry| {
        (entry.verdict != Verdict::Passed, !entry.outline.has_same_load(outline))
    })
}

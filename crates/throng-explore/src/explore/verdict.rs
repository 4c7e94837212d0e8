//! Confirming what was seen, and telling new findings from known and fixed ones.

use std::sync::atomic::{AtomicUsize, Ordering};

use throng_model::{Finding, FindingStatus, KnownFinding, Severity, shell_quote};

use super::Exploration;
use super::hand::{Hand, Outcome};
use super::scout::Expedition;
use super::suspect::{Footstep, Replay, Suspect, replay};
use crate::driver::Result;
use crate::step::Step;

/// Takes suspects until none is left. `next` is shared with the other devices.
pub fn confirm(trip: Expedition, hand: &mut Hand, next: &AtomicUsize) -> Result<()> {
    loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let Some(mut suspect) = trip.camp().journal.suspects.get(index).cloned() else {
            return Ok(());
        };
        let mut replays = 0..trip.settings.replays;
        if !trip.settings.is_dismissed(&suspect.symptom.id) {
            let shortcut = suspect.shortcut(&trip.camp().map);
            let confirmed = suspect.confirm(hand, shortcut, trip.settings, || {
                !trip.is_stopped() && replays.next().is_some()
            });
            trip.camp().journal.suspects[index] = suspect;
            confirmed?;
        }
    }
}

/// Replays the open findings that this run has not met. It gives the ids of those that are fixed.
pub fn recheck(trip: Expedition, hand: &mut Hand) -> Result<Vec<String>> {
    let settings = trip.settings;
    let mut fixed = Vec::new();
    for known in settings.known.iter().filter(|known| known.standing == FindingStatus::Open) {
        let is_met =
            trip.camp().journal.suspects.iter().any(|suspect| suspect.symptom.id == known.id);
        let steps = known.steps.iter().map(|step| step.parse().ok()).collect::<Option<Vec<Step>>>();
        let Some(steps) = steps.filter(|_| !is_met && !trip.is_stopped()) else { continue };
        match replay(hand, &steps, &known.id, true, settings)? {
            Replay::Harmless => fixed.push(known.id.clone()),
            Replay::Blocked => {}
            Replay::Shown(shown) => {
                let path: Vec<_> =
                    steps.into_iter().map(|step| Footstep { step, from: None }).collect();
                let journal = &mut trip.camp().journal;
                let suspect =
                    Suspect::new(shown.0, &Outcome::default(), &path, journal.events, settings);
                journal.suspects.push(Suspect {
                    exhibit: shown.1,
                    is_confirmed: Some(true),
                    ..suspect
                });
            }
        }
    }
    Ok(fixed)
}

fn with_facts(
    finding: Finding,
    known: &KnownFinding,
    status: &str,
    settings: &Exploration,
) -> Finding {
    let steps: String =
        known.steps.iter().map(|step| format!(" --step {}", shell_quote(step))).collect();
    let reproduce =
        settings.command.clone() + if steps.is_empty() { " --events 1" } else { &steps };
    Finding { reproduce, ..finding }
        .with("id", known.id.as_str())
        .with("status", status)
        .with("place", known.place.as_str())
        .with("steps", known.steps.clone())
}

/// The findings to report, and those to store.
pub fn conclude(
    suspects: &[Suspect],
    fixed: &[String],
    settings: &Exploration,
) -> (Vec<Finding>, Vec<KnownFinding>) {
    let mut findings = Vec::new();
    let mut stored = Vec::new();
    for suspect in suspects {
        let symptom = &suspect.symptom;
        let finding = suspect.symptom.finding.clone();
        let earlier =
            settings.known.iter().find(|known| known.id == symptom.id).map(|known| known.standing);
        // A crash's log is its proof.
        let is_doubtful = suspect.is_confirmed == Some(false) && symptom.widget.is_some();
        let (status, severity) = match earlier {
            Some(FindingStatus::Dismissed) => ("dismissed", Severity::Info),
            _ if is_doubtful => ("unconfirmed", Severity::Warning),
            Some(FindingStatus::Open) => ("known", finding.severity),
            Some(FindingStatus::Fixed) => ("returned", finding.severity),
            None => ("new", finding.severity),
        };
        let known = KnownFinding {
            id: symptom.id.clone(),
            rule: finding.rule.to_string(),
            subject: finding.subject.clone(),
            place: symptom.place.clone(),
            steps: suspect.steps().iter().map(|step| settings.show(step)).collect(),
            standing: FindingStatus::Open,
        };
        let finding = with_facts(Finding { severity, ..finding }, &known, status, settings)
            .with("confirmed", suspect.is_confirmed == Some(true))
            .with("event", suspect.event)
            .with(
                "interruptions",
                Vec::from_iter(
                    suspect.interruptions.iter().map(|interruption| interruption.as_str()),
                ),
            );
        findings.push(finding);
        // Steps that did not show it again must not replace those that did.
        stored.extend((!is_doubtful || earlier.is_none()).then_some(known));
    }
    let is_unmet =
        |known: &&KnownFinding| suspects.iter().all(|suspect| suspect.symptom.id != known.id);
    for known in settings
        .known
        .iter()
        .filter(|known| known.standing == FindingStatus::Open && settings.steps.is_none())
        .filter(is_unmet)
    {
        let is_fixed = fixed.contains(&known.id);
        let (status, message) = match is_fixed {
            true => ("fixed", "is no longer shown by its steps"),
            false => ("unchecked", "was found earlier, and its steps were not replayed to the end"),
        };
        findings.push(with_facts(
            Finding::new(&known.rule, Severity::Info, &known.subject, message),
            known,
            status,
            settings,
        ));
        stored.extend(
            is_fixed.then(|| KnownFinding { standing: FindingStatus::Fixed, ..known.clone() }),
        );
    }
    (findings, stored)
}

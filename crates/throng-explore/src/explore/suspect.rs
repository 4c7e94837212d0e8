//! A finding from its first sight until it is confirmed, with the shortest path that shows it.

use std::collections::BTreeSet;

use throng_model::FindingImages;

use super::Exploration;
use super::hand::{Hand, Outcome, Symptom};
use super::map::Map;
use crate::driver::Result;
use crate::screen::Screen;
use crate::step::{Interruption, Step};

#[derive(Clone, Debug, PartialEq)]
pub struct Footstep {
    pub step: Step,
    /// The state in which it was taken. `None` outside the app.
    pub from: Option<usize>,
}

#[derive(Clone)]
pub struct Suspect {
    pub symptom: Symptom,
    pub path: Vec<Footstep>,
    pub exhibit: Option<FindingImages>,
    pub state: Option<usize>,
    /// The event at which it was first seen.
    pub event: u64,
    pub interruptions: BTreeSet<Interruption>,
    /// `None` until it is replayed.
    pub is_confirmed: Option<bool>,
}

pub enum Replay {
    Shown(Box<(Symptom, Option<FindingImages>)>),
    /// Every step was done, and nothing came of them.
    Harmless,
    Blocked,
}

fn exhibit(
    symptom: &Symptom,
    outcome: &Outcome,
    last_seen: Option<&Screen>,
    settings: &Exploration,
) -> Option<FindingImages> {
    let outlined = Vec::from_iter(symptom.widget.map(|(_, bounds)| bounds));
    let exhibit = match &outcome.screens {
        Some((before, after)) => settings.evidence.exhibit(before, after, &outlined),
        None => settings.evidence.lone_exhibit(last_seen?),
    };
    Some(FindingImages { finding: symptom.id.clone(), ..exhibit })
}

/// Whether the steps, from a fresh start, show the finding with this id.
pub fn replay(
    hand: &mut Hand,
    steps: &[Step],
    id: &str,
    is_patient: bool,
    settings: &Exploration,
) -> Result<Replay> {
    let mut outcome = hand.start()?;
    let mut last_seen = None;
    for (index, step) in steps.iter().enumerate() {
        let is_offered = if is_patient { hand.awaits(step)? } else { hand.offers(step) };
        if !is_offered {
            return Ok(Replay::Blocked);
        }
        if index + 1 == steps.len() && hand.view.place.is_some() {
            last_seen = Some(hand.screen()?);
        }
        outcome = hand.perform(step)?;
        if outcome.obstacle.is_some() {
            return Ok(Replay::Blocked);
        }
    }
    let shown = |symptom: &Symptom| {
        Box::new((symptom.clone(), exhibit(symptom, &outcome, last_seen.as_ref(), settings)))
    };
    Ok(outcome
        .symptoms
        .iter()
        .find(|symptom| symptom.id == id)
        .map(shown)
        .map_or(Replay::Harmless, Replay::Shown))
}

/// Without the excursions that came back to where they began, and without interruptions but the last step.
/// `forgets` also drops what was done in a state before an excursion from it.
fn straightened(path: &[Footstep], forgets: bool) -> Vec<Footstep> {
    let mut kept: Vec<Footstep> = Vec::new();
    for (index, footstep) in path.iter().enumerate() {
        if kept.last().is_some_and(|last| last.from != footstep.from)
            && let Some(left) = kept.iter().rposition(|earlier| earlier.from == footstep.from)
        {
            let entered = kept.iter().position(|earlier| earlier.from == footstep.from);
            kept.truncate(entered.filter(|_| forgets).unwrap_or(left));
        }
        // An interruption that changed the state stays until the excursion that it began is cut.
        let is_idle = footstep.step.interruption().is_some()
            && path.get(index + 1).is_some_and(|next| next.from == footstep.from);
        if !is_idle {
            kept.push(footstep.clone());
        }
    }
    kept
}

impl Suspect {
    pub fn new(
        symptom: Symptom,
        outcome: &Outcome,
        path: &[Footstep],
        event: u64,
        settings: &Exploration,
    ) -> Self {
        Self {
            exhibit: exhibit(&symptom, outcome, None, settings),
            symptom,
            path: path.to_vec(),
            state: path.last().and_then(|last| last.from),
            event,
            interruptions: path
                .last()
                .and_then(|last| last.step.interruption())
                .into_iter()
                .collect(),
            is_confirmed: None,
        }
    }

    pub fn see_again(&mut self, path: &[Footstep]) {
        let cause = |path: &[Footstep]| path.last().and_then(|last| last.step.interruption());
        self.interruptions.extend(cause(path));
        if path.len() < self.path.len() && cause(path) == cause(&self.path) {
            self.path = path.to_vec();
        }
    }

    pub fn steps(&self) -> Vec<Step> {
        self.path.iter().map(|footstep| footstep.step.clone()).collect()
    }

    /// Adopts the path if it shows the finding.
    fn attempt(
        &mut self,
        hand: &mut Hand,
        path: Vec<Footstep>,
        settings: &Exploration,
    ) -> Result<bool> {
        let steps: Vec<_> = path.iter().map(|footstep| footstep.step.clone()).collect();
        let is_patient = self.is_confirmed.is_none() && path == self.path;
        let Replay::Shown(shown) = replay(hand, &steps, &self.symptom.id, is_patient, settings)?
        else {
            return Ok(false);
        };
        ((self.symptom, self.exhibit), self.path, self.is_confirmed) = (*shown, path, Some(true));
        Ok(true)
    }

    /// The steps that change the state, that name the widget, or that come last.
    fn bare(&self, path: &[Footstep]) -> Vec<Footstep> {
        let subject = &self.symptom.finding.subject;
        let is_needed = |(index, footstep): &(usize, &Footstep)| {
            let names_it = matches!(&footstep.step, Step::Touch(_, selector)
                if [&selector.id, &selector.label].iter().any(|name| !name.is_empty() && subject.trim_end_matches('"').ends_with(*name)));
            names_it || path.get(index + 1).is_none_or(|next| next.from != footstep.from)
        };
        path.iter().enumerate().filter(is_needed).map(|(_, footstep)| footstep.clone()).collect()
    }

    /// The map's shortest way to the last state, and what was last done there.
    pub fn shortcut(&self, map: &Map) -> Option<Vec<Footstep>> {
        let first = self.path.first()?.from?;
        let last = self.path.last()?.from?;
        let there = straightened(&self.path, true)
            .into_iter()
            .skip_while(|footstep| footstep.from != Some(last));
        Some(map.path(first, last)?.into_iter().chain(there).collect())
    }

    /// Replays it, and then shorter and shorter paths, for as long as `may_replay` allows.
    pub fn confirm(
        &mut self,
        hand: &mut Hand,
        shortcut: Option<Vec<Footstep>>,
        settings: &Exploration,
        mut may_replay: impl FnMut() -> bool,
    ) -> Result<()> {
        let straight = straightened(&self.path, true);
        let short = shortcut.unwrap_or_else(|| straight.clone());
        let mut guesses = vec![
            self.bare(&short),
            short,
            straight,
            straightened(&self.path, false),
            self.path.clone(),
        ];
        guesses.dedup();
        // The path that was seen to work gets its turn, however few replays are allowed.
        guesses.drain(settings.replays.saturating_sub(1).min(guesses.len() - 1)..guesses.len() - 1);
        for guess in guesses {
            if !may_replay() {
                return Ok(());
            }
            if self.attempt(hand, guess, settings)? {
                break;
            }
        }
        if !*self.is_confirmed.get_or_insert(false) {
            return Ok(());
        }
        let mut size = (self.path.len() / 3).max(1);
        while size > 0 {
            let mut start = 0;
            while start + size < self.path.len() {
                // Leaving out steps that lead to another state would strand the rest.
                let is_detour = self.path[start].from == self.path[start + size].from;
                if is_detour && !may_replay() {
                    return Ok(());
                }
                let shorter = [&self.path[..start], &self.path[start + size..]].concat();
                if !(is_detour && self.attempt(hand, shorter, settings)?) {
                    start += size;
                }
            }
            size /= 2;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_straightened_path_keeps_its_ends_and_enters_no_state_twice(states in prop::collection::vec(0..5usize, 1..30), forgets: bool) {
            let path: Vec<_> = states.iter().map(|state| Footstep { step: Step::Back, from: Some(*state) }).collect();
            let mut visited: Vec<_> = straightened(&path, forgets).iter().map(|footstep| footstep.from.unwrap()).collect();
            visited.dedup();
            prop_assert_eq!((visited.first(), visited.last()), (states.first(), states.last()));
            prop_assert_eq!(BTreeSet::from_iter(&visited).len(), visited.len());
            prop_assert!(visited.windows(2).all(|hop| states.windows(2).any(|taken| taken == hop)));
        }
    }
}

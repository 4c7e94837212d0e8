//! One device's part in an exploration.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use throng_model::{App, Control, Event, Stop};

use super::Exploration;
use super::hand::{Hand, Outcome};
use super::journal::Journal;
use super::map::{Map, Position};
use super::strategy::{Move, Strategy};
use super::survey::Survey;
use super::suspect::Footstep;
use crate::driver::{Error, Result};
use crate::step::{Interruption, Step};

/// Of a device, with no step done between them.
const MOST_LOSSES: usize = 3;
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// What the devices share.
#[derive(Default)]
pub struct Camp {
    pub map: Map,
    pub journal: Journal,
    /// The devices that may yet find work for the others.
    pub busy: usize,
    pub last_progress: Duration,
}

#[derive(Clone, Copy)]
pub struct Expedition<'a> {
    pub settings: &'a Exploration,
    pub camp: &'a Mutex<Camp>,
    pub control: &'a Control,
    pub started: Instant,
}

pub struct Scout<'a, 'h> {
    trip: Expedition<'a>,
    hand: &'h mut Hand<'a>,
    /// `None` while the app is not in front.
    at: Option<Position>,
    home: usize,
    sequence: usize,
    path: Vec<Footstep>,
}

impl<'a> Expedition<'a> {
    pub fn camp(&self) -> MutexGuard<'a, Camp> {
        self.camp.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_stopped(&self) -> bool {
        self.control.stop() != Stop::No
    }

    fn has_budget(&self) -> bool {
        let mut camp = self.camp();
        let elapsed = self.started.elapsed();
        if elapsed > camp.last_progress + PROGRESS_EVERY {
            camp.last_progress = elapsed;
            let coverage = camp.journal.coverage(&camp.map, self.settings);
            self.control.emit(Event::App(Box::new(App { elapsed, coverage, ..App::default() })));
        }
        camp.journal.ending = match () {
            () if self.is_stopped() => "it was stopped".into(),
            () if self.settings.events.is_some_and(|most| camp.journal.events >= most) => {
                "its events were spent".into()
            }
            () if self.settings.duration.is_some_and(|most| elapsed >= most) => {
                "its time was up".into()
            }
            () => return true,
        };
        false
    }
}

impl<'a, 'h> Scout<'a, 'h> {
    pub fn new(trip: Expedition<'a>, hand: &'h mut Hand<'a>) -> Self {
        Self { trip, hand, at: None, home: 0, sequence: 0, path: Vec::new() }
    }

    pub fn explore(&mut self, mut strategy: Strategy) -> Result<()> {
        let mut losses = 0;
        let mut is_busy = true;
        let mut result = Ok(());
        while result.is_ok() && self.trip.has_budget() {
            let mut camp = self.trip.camp();
            let next = self
                .at
                .as_ref()
                .map_or(Some(Move::Restart), |at| strategy.next(&mut camp.map, at, self.home));
            camp.busy = camp.busy + usize::from(next.is_some()) - usize::from(is_busy);
            is_busy = next.is_some();
            let Some(next) = next else {
                if camp.busy == 0 {
                    camp.journal.ending = "nothing in reach was left to try".into();
                    break;
                }
                drop(camp);
                std::thread::sleep(Duration::from_millis(20));
                continue;
            };
            match self.make(next, camp) {
                Ok(()) => losses = 0,
                Err(Error::Lost(_) | Error::Obstacle(_)) if losses < MOST_LOSSES => {
                    (losses, self.at) = (losses + 1, None)
                }
                Err(error) => result = Err(error),
            }
        }
        self.trip.camp().busy -= usize::from(is_busy);
        result
    }

    /// Does written steps. Interruptions that cannot be applied are only counted.
    pub fn follow(&mut self, steps: &[Step]) -> Result<()> {
        self.trip.camp().journal.ending = "its steps were replayed".into();
        self.restart()?;
        let trip = self.trip;
        for step in steps.iter().take_while(|_| !trip.is_stopped()) {
            self.hand.awaits(step)?;
            let outcome = self.take(step)?;
            if let Some(obstacle) = outcome.obstacle.filter(|_| step.interruption().is_none()) {
                return Err(Error::Fatal(format!("the step `{step}` failed: {obstacle}")));
            }
        }
        Ok(())
    }

    /// The move is claimed before the camp is unlocked, so that no other device makes it too.
    fn make(&mut self, next: Move, mut camp: MutexGuard<Camp>) -> Result<()> {
        let Some(from) = self.at.clone().filter(|_| !matches!(next, Move::Restart)) else {
            drop(camp);
            return self.restart();
        };
        let state = &mut camp.map.states[from.state];
        match next {
            Move::Act(index) => {
                let action = &mut state.actions[index];
                action.repeats += usize::from(action.is_stake && !action.tested.is_empty());
                let step = action.offer.step.clone();
                let was_tried = std::mem::replace(&mut action.is_tried, true);
                drop(camp);
                self.act(&from, index, &step).inspect_err(|_| {
                    let action = &mut self.trip.camp().map.states[from.state].actions[index];
                    (action.is_tried, action.misses) = (was_tried, action.misses + 1);
                })
            }
            Move::Inject(interruption) => {
                let is_new = state.tested.insert(interruption);
                let claimed = Vec::from_iter(
                    from.stakes
                        .iter()
                        .filter(|index| state.actions[**index].tested.insert(interruption)),
                );
                drop(camp);
                self.inject(&from, interruption).inspect_err(|_| {
                    let state = &mut self.trip.camp().map.states[from.state];
                    state.tested.retain(|tested| !is_new || *tested != interruption);
                    for index in claimed {
                        state.actions[*index].tested.remove(&interruption);
                    }
                })
            }
            Move::Restart => Ok(()),
        }
    }

    fn restart(&mut self) -> Result<()> {
        (self.at, self.path) = (None, Vec::new());
        let outcome = self.hand.start()?;
        let mut camp = self.trip.camp();
        camp.journal.events += 1;
        self.sequence = camp.journal.open(self.hand.driver.name());
        camp.journal.suspect(&outcome, &[], self.trip.settings);
        drop(camp);
        self.locate()?;
        self.home = self
            .at
            .as_ref()
            .ok_or_else(|| Error::Fatal("the app did not come to the front".into()))?
            .state;
        Ok(())
    }

    fn locate(&mut self) -> Result<()> {
        self.trip.camp().map.avoided.extend(self.hand.driver.stopped_requests());
        let view = &self.hand.view;
        let settings = self.trip.settings;
        let survey =
            view.place.as_ref().map(|place| Survey::of(place, &view.tree, &settings.manners));
        self.at = survey.map(|survey| self.trip.camp().map.locate(survey, self.at.as_ref()));
        if let Some(at) = self
            .at
            .as_ref()
            .filter(|at| !self.trip.camp().journal.thumbnails.contains_key(&at.state))
        {
            let thumbnail = settings.evidence.thumbnail(&self.hand.screen()?);
            self.trip.camp().journal.thumbnails.insert(at.state, thumbnail);
        }
        Ok(())
    }

    fn take(&mut self, step: &Step) -> Result<Outcome> {
        self.trip.camp().journal.events += 1;
        let outcome = self.hand.perform(step)?;
        if outcome.obstacle.is_none() {
            self.path
                .push(Footstep { step: step.clone(), from: self.at.as_ref().map(|at| at.state) });
        }
        let mut camp = self.trip.camp();
        camp.journal.write(self.sequence, step, &outcome, &self.hand.view, self.trip.settings);
        camp.journal.suspect(&outcome, &self.path, self.trip.settings);
        drop(camp);
        self.locate().map(|()| outcome)
    }

    fn act(&mut self, from: &Position, index: usize, step: &Step) -> Result<()> {
        let before = self.hand.view.tree.outline();
        let outcome = self.take(step)?;
        let has_changed = before != self.hand.view.tree.outline();
        let mut camp = self.trip.camp();
        match outcome.obstacle {
            Some(_) => camp.map.states[from.state].actions[index].misses += 2,
            None => camp.map.learn(from, index, self.at.as_mut(), has_changed),
        }
        drop(camp);
        // The step has opened another app, and Back is the short way home.
        if self.at.is_none()
            && *step != Step::Back
            && outcome.symptoms.is_empty()
            && self.trip.has_budget()
        {
            self.take(&Step::Back)?;
        }
        Ok(())
    }

    fn inject(&mut self, from: &Position, interruption: Interruption) -> Result<()> {
        let tree = &self.hand.view.tree;
        if interruption == Interruption::ScrollBack
            && !tree[tree.foreground()].iter().any(|widget| widget.is_scrollable)
        {
            return Ok(());
        }
        let outcome = self.take(&Step::Interrupt(interruption))?;
        let camp = &mut *self.trip.camp();
        let state = &mut camp.map.states[from.state];
        if outcome.obstacle.is_none() {
            let stakes = from.stakes.iter().map(|index| state.actions[*index].offer.kind);
            let kinds: Vec<_> = [state.kind()].into_iter().chain(stakes).collect();
            let bugs: Vec<_> = outcome
                .symptoms
                .iter()
                .filter(|symptom| !self.trip.settings.is_dismissed(&symptom.id))
                .collect();
            camp.journal.score(interruption, &kinds, &bugs);
        }
        // An input that has been lost once needs no further test, but its form may need it again.
        if let Some(at) = self.at.as_mut().filter(|at| at.state == from.state) {
            let is_lost = |(index, is_done): &&(usize, bool)| {
                !is_done && from.present.contains(&(*index, true))
            };
            for (index, _) in at.present.iter().filter(is_lost) {
                at.stakes.remove(index);
                state.actions[*index].tested.extend(Interruption::ALL);
            }
        }
        Ok(())
    }
}

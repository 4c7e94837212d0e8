//! The records that were created and not yet deleted.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use throng_model::{Effect, WriteCount};

use super::counts::Write;
use crate::journey::stage::Stage;

/// A loop can create without end. Beyond this the oldest record leaves the ledger, and is counted.
const MAX_RECORDS: usize = 10_000;

/// What tells a record from all others.
#[derive(Clone, PartialEq)]
pub struct RecordId {
    pub kind: Arc<str>,
    /// Empty while the run does not know the id of what it created.
    pub key: Vec<String>,
}

/// A record that this run created.
pub struct Record {
    pub id: RecordId,
    pub parent: Option<RecordId>,
    pub host: Arc<str>,
    /// The index of the name of the step that created it.
    pub step: usize,
    /// Its key as a report may show it.
    pub label: Option<String>,
    /// A set-up created it, so later iterations may name it.
    pub is_from_setup: bool,
    /// Why the last try to delete it failed.
    pub delete_failure: Option<String>,
}

impl Record {
    /// What became of it, if it is never deleted.
    fn final_effect(&self) -> Effect {
        if self.delete_failure.is_some() { Effect::NotCleanedUp } else { Effect::Left }
    }

    fn example(&self) -> Option<String> {
        let label = self.label.as_ref()?;
        Some(match &self.delete_failure {
            Some(failure) => format!("{label} ({failure})"),
            None => label.clone(),
        })
    }

    pub fn into_count(self) -> WriteCount {
        WriteCount {
            host: self.host.to_string(),
            effect: self.final_effect(),
            subject: self.id.kind.to_string(),
            count: 1,
            examples: self.example().into_iter().collect(),
        }
    }

    /// Counts a record that no step can name any more.
    pub fn retire(&self, stage: &Stage) {
        let effect = self.final_effect();
        let write = Write { step: self.step, host: &self.host, effect, subject: &self.id.kind };
        stage.writes.count(write, || self.example());
    }
}

/// Records in the order of their creation.
#[derive(Default)]
pub struct Records(VecDeque<Record>);

impl Records {
    /// Returns the record that had to make room.
    pub fn add(&mut self, record: Record) -> Option<Record> {
        self.0.push_back(record);
        if self.0.len() > MAX_RECORDS { self.0.pop_front() } else { None }
    }

    /// The latest with this id.
    pub fn find(&mut self, id: &RecordId) -> Option<&mut Record> {
        self.0.iter_mut().rev().find(|record| record.id == *id)
    }

    /// Takes out the record and all that were created inside it.
    pub fn remove(&mut self, id: &RecordId) {
        let mut removed = vec![id.clone()];
        // A child is created after its parent, so one pass finds every generation.
        self.0.retain(|record| {
            let is_child = record.parent.as_ref().is_some_and(|parent| removed.contains(parent));
            if is_child {
                removed.push(record.id.clone());
            }
            !is_child && record.id != *id
        });
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Record> + use<> {
        std::mem::take(&mut self.0).into_iter()
    }
}

/// One user's records. Those that remain when it is dropped are counted.
pub struct UserLedger {
    stage: Rc<Stage>,
    pub records: Records,
}

impl UserLedger {
    pub fn new(stage: Rc<Stage>) -> Self {
        Self { stage, records: Records::default() }
    }

    /// Retires the records of the iteration before.
    pub fn start_iteration(&mut self) {
        self.records.0.retain(|record| {
            if !record.is_from_setup {
                record.retire(&self.stage);
            }
            record.is_from_setup
        });
    }
}

impl Drop for UserLedger {
    fn drop(&mut self) {
        self.records.0.iter().for_each(|record| record.retire(&self.stage));
    }
}

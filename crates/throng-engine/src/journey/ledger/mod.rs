//! The ledger of the records that a run created. A step that says which record it changes or
//! deletes is sent only if that record is in the ledger.
//!
//! A record stays in the ledger while a step can still name it: for the iteration that created it,
//! or for the user or the run if a set-up did. After that it is only counted, so a long load needs
//! no more memory than a short one.

mod compile;
mod counts;
mod enforce;
mod planned;
mod records;

use std::sync::Mutex;

use throng_model::{Control, Effect, Event, Finding, Severity, Writes};

pub use self::compile::{Claim, RecordSlots, StepWrites};
pub use self::counts::ThreadCounts;
pub use self::enforce::{clean_up_pauses, is_busy};
pub use self::planned::{PlannedWrite, planned_writes};
pub use self::records::UserLedger;
use self::records::{Record, Records};
use super::shared::lock;

/// The part of the ledger that all threads share.
#[derive(Default)]
pub struct RunLedger {
    /// What set-ups per run created.
    records: Mutex<Records>,
    /// The counts of the threads that have ended.
    writes: Mutex<Writes>,
}

impl RunLedger {
    /// Emits what the run wrote, and a warning for each kind of record that it failed to delete.
    pub fn report(&self, control: &Control) {
        let mut writes = std::mem::take(&mut *lock(&self.writes));
        lock(&self.records).take_all().map(Record::into_count).for_each(|count| writes.add(count));
        for count in writes.counts().iter().filter(|count| count.effect == Effect::NotCleanedUp) {
            let message = format!(
                "records that this run created on {} could not be deleted, and are still there",
                count.host
            );
            let finding =
                Finding::new("not-cleaned-up", Severity::Warning, &count.subject, message);
            control.emit(Event::Found(finding));
        }
        if !writes.is_empty() {
            control.emit(Event::Wrote(writes));
        }
    }
}

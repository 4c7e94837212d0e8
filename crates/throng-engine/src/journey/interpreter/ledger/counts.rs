//! One thread's counts of writes, which join the run's when the thread ends.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use throng_model::{Effect, WriteCount};

use crate::journey::program::ledger::RunLedger;
use crate::journey::program::lock::lock;

/// A host can come from a reply or a data file, so their number needs a bound.
const MAX_HOSTS: usize = 16;
const OTHER_HOSTS: &str = "other hosts";

/// What one thread has counted. Dropping it adds the counts to the run's.
pub struct ThreadCounts {
    pub run: Arc<RunLedger>,
    hosts: RefCell<Vec<Arc<str>>>,
    /// The counts of each step, so that finding one takes no search through all.
    by_step: RefCell<Vec<Vec<WriteCount>>>,
}

/// One write, to be counted.
pub struct Write<'a> {
    /// The index of the step's name.
    pub step: usize,
    pub host: &'a str,
    pub effect: Effect,
    pub subject: &'a str,
}

impl ThreadCounts {
    pub fn new(run: Arc<RunLedger>) -> Self {
        Self { run, hosts: RefCell::default(), by_step: RefCell::default() }
    }

    /// The name that writes to this scheme, host and port are counted under.
    pub fn host(&self, origin: &str) -> Arc<str> {
        let mut hosts = self.hosts.borrow_mut();
        if let Some(known) = hosts.iter().find(|known| ***known == *origin) {
            return Arc::clone(known);
        }
        if hosts.len() == MAX_HOSTS {
            return OTHER_HOSTS.into();
        }
        hosts.push(origin.into());
        Arc::clone(&hosts[hosts.len() - 1])
    }

    /// `example` is called only for the first few writes of a kind.
    pub fn count(&self, write: Write, example: impl FnOnce() -> Option<String>) {
        let mut by_step = self.by_step.borrow_mut();
        if by_step.len() <= write.step {
            by_step.resize_with(write.step + 1, Vec::new);
        }
        let counts = &mut by_step[write.step];
        let is_same = |known: &WriteCount| {
            known.effect == write.effect
                && known.host == write.host
                && known.subject == write.subject
        };
        let index = counts.iter().position(is_same).unwrap_or_else(|| {
            counts.push(WriteCount {
                host: write.host.into(),
                effect: write.effect,
                subject: write.subject.into(),
                count: 0,
                examples: BTreeSet::new(),
            });
            counts.len() - 1
        });
        let known = &mut counts[index];
        known.count += 1;
        if known.count <= WriteCount::MAX_EXAMPLES as u64 {
            known.examples.extend(example());
        }
    }
}

impl Drop for ThreadCounts {
    fn drop(&mut self) {
        let mut writes = lock(&self.run.writes);
        self.by_step.take().into_iter().flatten().for_each(|count| writes.add(count));
    }
}

//! The nodes that are connected to this hub, and the run that each works for.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use throng_store::hub::NodeChange;
use tokio::sync::{Notify, oneshot};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::Mail;
use super::protocol::{Cue, Profile, Report, ToNode};
use super::relay::Epoch;
use crate::link::Outbox;
use crate::{Hub, lock};

#[derive(Default)]
pub struct Seats {
    taken: Mutex<HashMap<String, Seat>>,
    /// Nodes whose row in the store is out of date.
    changed: Mutex<HashSet<String>>,
    pub(super) has_changed: Notify,
}

struct Seat {
    /// Tells this connection from a later one of the same node.
    sitting: u64,
    outbox: Outbox,
    /// None for the hub's own hands, which are not part of the fleet.
    profile: Option<Profile>,
    token: Option<String>,
    engagement: Option<Engagement>,
    _unseated: oneshot::Sender<()>,
}

struct Engagement {
    run: String,
    conductor: String,
    epoch: Option<Epoch>,
}

impl Seats {
    /// The receiver ends when the seat is taken away.
    pub(crate) fn take(
        &self,
        hub: &Hub,
        id: &str,
        outbox: Outbox,
        profile: Option<Profile>,
        token: Option<String>,
    ) -> (u64, oneshot::Receiver<()>) {
        let sitting = fastrand::u64(..);
        let (_unseated, unseated) = oneshot::channel();
        let seat = Seat { sitting, outbox, profile, token, engagement: None, _unseated };
        let before = lock(&self.taken).insert(id.to_owned(), seat);
        self.vacated(hub, id, before);
        (sitting, unseated)
    }

    pub(crate) fn leave(&self, hub: &Hub, id: &str, sitting: u64) {
        let mut taken = lock(&self.taken);
        if taken.get(id).is_some_and(|seat| seat.sitting == sitting) {
            let seat = taken.remove(id);
            drop(taken);
            self.vacated(hub, id, seat);
        }
    }

    pub(super) fn evict(&self, hub: &Hub, token: &str) {
        let evicted: Vec<_> =
            lock(&self.taken).extract_if(|_, seat| seat.token.as_deref() == Some(token)).collect();
        evicted.into_iter().for_each(|(id, seat)| self.vacated(hub, &id, Some(seat)));
    }

    fn vacated(&self, hub: &Hub, id: &str, seat: Option<Seat>) {
        self.mark([id.to_owned()]);
        if let Some(Engagement { run, conductor, .. }) = seat.and_then(|seat| seat.engagement) {
            hub.post(&conductor, Mail::Lost { run, node: id.to_owned() });
        }
    }

    /// Hands a conductor's message to the nodes, and tells it which of them are gone.
    pub(super) fn cue(
        &self,
        hub: &Hub,
        conductor: &str,
        run: &str,
        nodes: Vec<String>,
        text: Utf8Bytes,
        is_new: bool,
    ) {
        let epoch = hub.epoch(conductor);
        let mut gone = Vec::new();
        let mut taken = lock(&self.taken);
        for node in nodes {
            let mut seat = taken.get_mut(&node);
            if let Some(seat) = seat.as_mut().filter(|_| is_new) {
                let engagement =
                    Engagement { run: run.to_owned(), conductor: conductor.to_owned(), epoch };
                if let Some(before) =
                    seat.engagement.replace(engagement).filter(|before| before.run != run)
                {
                    seat.outbox.send(&ToNode::Cue { run: before.run, cue: Cue::Dismiss });
                }
            }
            match seat.filter(|seat| {
                seat.engagement.as_ref().is_some_and(|engagement| engagement.run == run)
            }) {
                Some(seat) => seat.outbox.send_text(text.clone()),
                None => gone.push(node),
            }
        }
        drop(taken);
        gone.into_iter()
            .for_each(|node| hub.post(conductor, Mail::Lost { run: run.to_owned(), node }));
    }

    /// A node is heard only about the run that it works for.
    pub(crate) fn pass_on(&self, hub: &Hub, node: &str, run: String, report: Report) {
        let conductor = lock(&self.taken).get(node).and_then(|seat| {
            Some(
                seat.engagement
                    .as_ref()
                    .filter(|engagement| engagement.run == run)?
                    .conductor
                    .clone(),
            )
        });
        if let Some(conductor) = conductor {
            hub.post(&conductor, Mail::Report { run, node: node.to_owned(), report });
        }
    }

    /// Stops the nodes whose conductor is on a hub that this one has lost touch with.
    pub(super) fn dismiss_forsaken(&self, hub: &Hub) {
        let mut forsaken = Vec::new();
        for (node, seat) in lock(&self.taken).iter_mut() {
            let is_cut =
                |it: &mut Engagement| it.epoch.is_none() || it.epoch != hub.epoch(&it.conductor);
            if let Some(Engagement { run, conductor, .. }) = seat.engagement.take_if(is_cut) {
                seat.outbox.send(&ToNode::Cue { run: run.clone(), cue: Cue::Dismiss });
                forsaken.push((conductor, Mail::Lost { run, node: node.clone() }));
            }
        }
        forsaken.into_iter().for_each(|(conductor, mail)| hub.post(&conductor, mail));
    }

    pub(super) fn tokens(&self) -> HashSet<String> {
        lock(&self.taken).values().filter_map(|seat| seat.token.clone()).collect()
    }

    pub fn count(&self) -> usize {
        lock(&self.taken).values().filter(|seat| seat.profile.is_some()).count()
    }

    /// Changes what the fleet shows of a connected node.
    pub fn amend(&self, id: &str, change: impl FnOnce(&mut Profile)) {
        lock(&self.taken).get_mut(id).and_then(|seat| seat.profile.as_mut()).map(change);
        self.mark([id.to_owned()]);
    }

    pub(super) fn mark(&self, ids: impl IntoIterator<Item = String>) {
        lock(&self.changed).extend(ids);
        self.has_changed.notify_one();
    }

    pub(crate) fn register_again(&self) {
        let all: Vec<_> = lock(&self.taken).keys().cloned().collect();
        self.mark(all);
    }

    /// Each node that has come or gone, with its profile if it is here.
    pub(super) fn take_changes(&self) -> Vec<NodeChange> {
        let changed = std::mem::take(&mut *lock(&self.changed));
        let taken = lock(&self.taken);
        let profile = |id: &String| Some(crate::json(taken.get(id)?.profile.as_ref()?));
        changed.into_iter().map(|id| NodeChange { profile: profile(&id), id }).collect()
    }
}

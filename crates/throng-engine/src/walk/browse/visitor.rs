//! One visitor's way through the site.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use throng_message::links::{Role, identity};
use throng_message::{Masker, Timings};
use throng_model::{
    Browse, Diagnostic, Event, Failure, Plan, Secrets, SiteEvent, StepKind, Trace, Trail,
    TrailPage, Walk,
};
use throng_wire::Transport;

use super::map::{Document, Map, Way};
use super::page::Tab;
use crate::pacing::{Flow, Sample, StepId, Turn, User, Worker};
use crate::walk::agent::Agent;
use crate::walk::gist::hash;
use crate::walk::{Setting, log_in};

/// The first so many visits are told as trails, each up to so many pages.
const MOST_TRAILS: u64 = 100;
const LONGEST_TRAIL: usize = 1000;
/// What a thread remembers is forgotten at this size.
const MEMORY: usize = 20_000;

/// With its name.
type Step = (StepId, Rc<str>);

/// What the visitors of one thread share.
pub struct Crowd {
    pub worker: Rc<Worker>,
    pub masker: Masker,
    pub has_session: bool,
    plan: Plan,
    walk: Walk,
    secrets: Secrets,
    browse: Browse,
    map: Arc<Mutex<Map>>,
    steps: RefCell<HashMap<(u32, StepKind), Step>>,
    /// For each resource, the hash of its last response and where that leads, so an unchanged one is read once.
    documents: RefCell<HashMap<u32, (u64, Rc<Document>)>>,
}

impl Crowd {
    pub fn new(
        setting: &Setting,
        browse: &Browse,
        worker: Rc<Worker>,
        map: Arc<Mutex<Map>>,
    ) -> Self {
        Self {
            worker,
            masker: setting.masker.clone(),
            has_session: setting.has_session,
            plan: setting.plan.clone(),
            walk: setting.walk.clone(),
            secrets: setting.secrets.clone(),
            browse: browse.clone(),
            map,
            steps: RefCell::default(),
            documents: RefCell::default(),
        }
    }

    pub fn map(&self) -> MutexGuard<'_, Map> {
        self.map.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The step for a request for a resource or for the whole page.
    pub fn step(&self, place: u32, kind: StepKind) -> Step {
        let mut steps = self.steps.borrow_mut();
        if steps.len() > MEMORY {
            steps.clear();
        }
        let new = || {
            let (verb, order) = if kind == StepKind::Group { ("page", 0) } else { ("GET", 1) };
            let name = format!("{verb} {}", self.masker.text(&self.map().template(place)));
            (self.worker.step(&name, kind, order), name.into())
        };
        steps.entry((place, kind)).or_insert_with(new).clone()
    }

    pub fn known_document(&self, place: u32, response: u64) -> Option<Rc<Document>> {
        self.documents
            .borrow()
            .get(&place)
            .filter(|(known, _)| *known == response)
            .map(|(_, document)| Rc::clone(document))
    }

    pub fn remember(&self, place: u32, response: u64, document: Document) -> Rc<Document> {
        let mut documents = self.documents.borrow_mut();
        let document = Rc::new(document);
        if documents.len() > MEMORY {
            documents.clear();
        }
        documents.insert(place, (response, Rc::clone(&document)));
        document
    }

    pub fn tell_failure(
        &self,
        step: &str,
        kind: String,
        diagnostic: Diagnostic,
        trace: Option<Trace>,
    ) {
        self.worker.emit(Event::Failed(Box::new(Failure {
            step: step.to_owned(),
            kind,
            diagnostic,
            trace,
        })));
    }
}

pub struct Visitor<T> {
    crowd: Rc<Crowd>,
    agent: Agent<T>,
}

impl<T: Transport> Visitor<T> {
    pub fn new(crowd: Rc<Crowd>, agent: Agent<T>) -> Self {
        Self { crowd, agent }
    }

    /// Every visit has a session of its own. Returns whether it may go on.
    async fn start_session(&self) -> bool {
        let Crowd { plan, walk, secrets, worker, .. } = &*self.crowd;
        let started = Timings::starting(Instant::now());
        let outcome = Box::pin(log_in(plan, walk, secrets, &self.agent.transport)).await;
        if walk.login.is_some() {
            let timings = Timings { ended: Instant::now(), ..started };
            let error = outcome.is_err().then_some("login failed");
            let is_first = worker.record(
                worker.step("login", StepKind::Group, 0),
                &Sample { error, ..Sample::timed(&timings) },
            );
            if let (true, Some(kind), Err(diagnostic)) = (is_first, error, &outcome) {
                self.crowd.tell_failure("login", kind.to_owned(), diagnostic.clone(), None);
            }
        }
        outcome.map(|cookies| self.agent.cookies.replace(cookies)).is_ok()
    }
}

impl<T: Transport + 'static> User for Visitor<T> {
    async fn iterate(&mut self, turn: Turn) -> Flow {
        let crowd = &*self.crowd;
        let Some(place) = crowd.map().place(&identity(&crowd.walk.start)) else {
            return Flow::Exhausted;
        };
        // By the visit's number alone, so a seed gives the same walks on any number of threads and machines.
        let mut random = fastrand::Rng::with_seed(hash((crowd.plan.seed, turn.number)));
        let think = |random: &mut fastrand::Rng| {
            crowd.plan.think.map_or(Duration::ZERO, |think| think.draw(random))
        };
        if !self.start_session().await {
            crowd.worker.pause(think(&mut random)).await;
            return Flow::Continue;
        }
        let keeps_trail = crowd.browse.keep_trails && turn.number < MOST_TRAILS;
        let tab = Tab::new(crowd, &self.agent, keeps_trail);
        let mut pages = Vec::new();
        let mut way = Way { place, url: crowd.walk.start.clone().into(), role: Role::Page };
        let mut shown = None::<(Way, Rc<Document>)>;
        let mut thought = Duration::ZERO;
        let mut due = turn.due;
        for hop in 0.. {
            let loaded = tab.load(&way, shown.as_ref().map(|(page, _)| page), due.take()).await;
            pages.extend(
                (keeps_trail && pages.len() < LONGEST_TRAIL)
                    .then(|| TrailPage { think: thought, requests: tab.take_requests() }),
            );
            // From a dead end, the visitor goes back.
            shown = loaded.filter(|(_, document)| !document.links.is_empty()).or(shown);
            thought = think(&mut random);
            let is_last = crowd.browse.hops.is_some_and(|hops| hop >= hops);
            // With fixed users the next visit starts at once, so the last page is thought about too.
            let is_followed = turn.due.is_none()
                && crowd.plan.pace.iterations.is_none_or(|all| all as f64 > crowd.plan.pace.peak());
            let pause =
                if (is_last || shown.is_none()) && !is_followed { Duration::ZERO } else { thought };
            let goes_on = if pause.is_zero() {
                !crowd.worker.is_over()
            } else {
                crowd.worker.pause(pause).await
            };
            match shown.as_ref().and_then(|(_, document)| random.choice(&document.links)) {
                Some(next) if goes_on && !is_last => way = next.clone(),
                _ => break,
            }
        }
        if keeps_trail {
            crowd.worker.emit(Event::Site(SiteEvent::Trail(Trail { visit: turn.number, pages })));
        }
        Flow::Continue
    }
}

//! Loads a page with its assets, through a visitor's own cache.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use throng_message::{Exchange, Timings};
use throng_model::{Browse, Diagnostic, Exit, ResourceOutcome, StepKind, Trace};
use throng_wire::Transport;
use throng_wire::runtime::yield_now;

use super::MOST_REDIRECTS;
use super::cache::Freshness;
use super::map::{Document, Way};
use super::visitor::Crowd;
use crate::pacing::Sample;
use crate::walk::agent::{Agent, Errand};
use crate::walk::gist::hash;
use crate::walk::reading::{Reading, Wanted};
use crate::walk::{count, failure_kind};

/// Frames and imports could go on for ever.
const MOST_ASSETS: usize = 1000;
const MOST_CACHED: usize = 5000;

/// Where a chain of redirects ended, or the kind of its failure.
type Loaded = Result<(Way, Rc<Document>), String>;

/// One visit's view of the site.
pub struct Tab<'a, T> {
    crowd: &'a Crowd,
    agent: &'a Agent<T>,
    cache: RefCell<HashMap<u32, (Freshness, Rc<Document>)>>,
    keeps_trail: bool,
    requests: RefCell<Vec<(String, Option<u16>)>>,
}

impl<'a, T: Transport> Tab<'a, T> {
    pub fn new(crowd: &'a Crowd, agent: &'a Agent<T>, keeps_trail: bool) -> Self {
        Self { crowd, agent, cache: RefCell::default(), keeps_trail, requests: RefCell::default() }
    }

    pub fn take_requests(&self) -> Vec<(String, Option<u16>)> {
        self.requests.take()
    }

    /// Times the whole page. It fails if the document does; an asset's failure counts in the asset's own step.
    pub async fn load(
        &self,
        way: &Way,
        from: Option<&Way>,
        due: Option<Instant>,
    ) -> Option<(Way, Rc<Document>)> {
        // A page from the cache takes no time, and must not keep the thread to itself.
        yield_now().await;
        let started = Timings::starting(Instant::now());
        let loaded = self.follow(way.clone(), from).await;
        if let Ok((page, document)) = &loaded {
            self.load_assets(page, document).await;
        }
        let timings = Timings { ended: Instant::now(), ..started };
        let sample = Sample {
            due,
            error: loaded.as_ref().err().map(String::as_str),
            ..Sample::timed(&timings)
        };
        self.crowd.worker.record(self.crowd.step(way.place, StepKind::Group).0, &sample);
        loaded.ok()
    }

    async fn load_assets(&self, page: &Way, document: &Document) {
        let mut waiting = VecDeque::from(document.assets.clone());
        let mut running = FuturesUnordered::new();
        let mut seen = HashSet::from_iter([page.place]);
        loop {
            while running.len() < Browse::CONNECTIONS
                && let Some(asset) = waiting.pop_front().filter(|_| seen.len() <= MOST_ASSETS)
            {
                running.extend(seen.insert(asset.place).then(|| self.follow(asset, Some(page))));
            }
            match running.next().await {
                Some(Ok((_, nested))) => waiting.extend(nested.assets.iter().cloned()),
                Some(Err(_)) => {}
                None => return,
            }
        }
    }

    async fn follow(&self, mut way: Way, from: Option<&Way>) -> Loaded {
        let linked = way.place;
        for _ in 0..=MOST_REDIRECTS {
            let document = self.fetch(&way, from).await?;
            match &document.redirect {
                Some(next) => way = next.clone(),
                None => return Ok((way, document)),
            }
        }
        self.crowd.map().atlas.resources[linked].fate = ResourceOutcome::RedirectLoop;
        Err("redirect loop".to_owned())
    }

    async fn fetch(&self, way: &Way, from: Option<&Way>) -> Result<Rc<Document>, String> {
        let (validators, copy) = match self.cache.borrow().get(&way.place) {
            Some((freshness, copy)) if Instant::now() < freshness.until => {
                return Ok(Rc::clone(copy));
            }
            Some((freshness, copy)) => (freshness.validators.clone(), Some(Rc::clone(copy))),
            None => Default::default(),
        };
        let referrer = from.map(|page| page.url.as_str());
        let exchange = self
            .agent
            .get(&Errand {
                referrer,
                headers: validators,
                ..Errand::new(Arc::clone(&way.url), way.role, false)
            })
            .await;
        let (reading, document) = self.read(way, &exchange, copy);
        self.count(way, &exchange, &reading);
        if let Some(kind) = failure_kind(&reading.status) {
            return Err(kind);
        }
        let mut cache = self.cache.borrow_mut();
        match exchange.response.ok().and_then(|response| Freshness::of(&response, Instant::now())) {
            Some(freshness) if cache.len() < MOST_CACHED => {
                drop(cache.insert(way.place, (freshness, Rc::clone(&document))))
            }
            _ if reading.status == Ok(304) => {}
            _ => drop(cache.remove(&way.place)),
        }
        Ok(document)
    }

    fn read(
        &self,
        way: &Way,
        exchange: &Exchange,
        copy: Option<Rc<Document>>,
    ) -> (Reading, Rc<Document>) {
        let response = exchange.response.as_ref().ok();
        let fingerprint =
            hash(response.map(|response| {
                (response.status, response.headers.get("Location"), &response.body)
            }));
        let unchanged = copy.filter(|_| response.is_some_and(|response| response.status == 304));
        if let Some(document) =
            unchanged.or_else(|| self.crowd.known_document(way.place, fingerprint))
        {
            return (Reading::unread(exchange), document);
        }
        let reading = Reading::of(
            exchange,
            Wanted {
                role: way.role,
                links: true,
                has_session: self.crowd.has_session,
                ..Wanted::default()
            },
        );
        let document = self.crowd.map().chart(way.place, &reading);
        let document = if reading.status.is_ok() {
            self.crowd.remember(way.place, fingerprint, document)
        } else {
            document.into()
        };
        (reading, document)
    }

    fn count(&self, way: &Way, exchange: &Exchange, reading: &Reading) {
        let crowd = self.crowd;
        let (step, name) = self.crowd.step(way.place, StepKind::Request);
        let mut map = crowd.map();
        map.record(way.place, reading);
        if self.keeps_trail {
            let url = crowd.masker.text(&map.atlas.resources[way.place].url).into_owned();
            self.requests.borrow_mut().push((url, reading.status.as_ref().ok().copied()));
        }
        drop(map);
        if let Some(kind) = count(&crowd.worker, step, exchange, &reading.status) {
            let trace = Trace::of(exchange, &crowd.masker);
            let diagnostic = Diagnostic::new(Exit::Failed, format!("{}: {kind}", trace.url));
            crowd.tell_failure(&name, kind, diagnostic, Some(trace));
        }
    }
}

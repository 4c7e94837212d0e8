//! What a crawl makes of each answer.

use std::time::Duration;

use throng_message::FaultKind;
use throng_message::links::{Robots, Role, identity};
use throng_model::{Omission, ResourceOutcome};
use url::Url;

use super::frontier::{Frontier, Job, START};
use super::hosts::Task;
use super::missing::Answer;
use super::state::{MOST_REDIRECTS, Stage};
use super::traps::Staleness;
use crate::walk::links::{Flaw, Found};
use crate::walk::reading::Reading;

/// How often a resource is asked again because its redirects set a cookie on their way back to it.
const COOKIE_TRIES: u8 = 3;

impl Frontier<'_> {
    /// `robots` is given with the answer to a [`Task::Robots`].
    pub fn accept(
        &mut self,
        job: Job,
        reading: Reading,
        robots: Option<Result<Robots, String>>,
        now: Duration,
    ) {
        self.running -= 1;
        let tries = match job.task {
            Task::Resource(place) => &mut self.state.node_mut(place).tries,
            _ => self.errand_tries.entry(job.url).or_default(),
        };
        if self.hosts.end(job.host, &reading, *tries, now) {
            *tries += 1;
            return self.hosts.push(job.host, job.task, true);
        }
        match job.task {
            Task::Resource(place) => self.accept_resource(place, reading),
            Task::Robots(_) => {
                self.accept_robots(job.host, robots.unwrap_or(Ok(Robots::default())), now)
            }
            Task::Probe(url) => self.settle_probe(url, Answer::of(&reading)),
            Task::UsualSitemap(url) => self.accept_usual_sitemap(&url, reading),
        }
    }

    /// Nothing links to it, so it counts only if it is there, or redirects to where it is.
    fn accept_usual_sitemap(&mut self, url: &str, reading: Reading) {
        let is_sitemap = match reading.links.found.first() {
            Some(to) if reading.redirects => {
                to.identity.ends_with(".xml") && self.state.origins.contain(&to.identity)
            }
            first => {
                reading.anchors.is_none() && (first.is_some() || !reading.links.flaws.is_empty())
            }
        };
        if let Some(place) =
            is_sitemap.then(|| self.sitemap(&Found::plain(url, Role::Sitemap))).flatten()
        {
            self.accept_resource(place, reading);
        }
    }

    fn accept_robots(&mut self, index: usize, robots: Result<Robots, String>, now: Duration) {
        let host = &mut self.hosts.all[index];
        let robots = robots.unwrap_or_else(|reason| {
            if self.walk.obey_robots {
                host.give_up(reason);
            }
            Robots::default()
        });
        let delay = robots.delay.filter(|_| self.walk.obey_robots).unwrap_or_default();
        host.keep_apart(delay.saturating_mul(self.share.of() as u32), now);
        let origin = host.origin.clone();
        let named = robots.sitemaps.clone();
        host.robots = Some(robots);
        // A sample follows links level by level, and a sitemap belongs to no level.
        if self.is_sampling() {
            return;
        }
        if named.is_empty() {
            self.hosts.push(index, Task::UsualSitemap(format!("{origin}/sitemap.xml")), false);
        }
        for url in named.iter().filter_map(|url| Url::parse(&origin).ok()?.join(url).ok()) {
            let found = url
                .scheme()
                .starts_with("http")
                .then(|| Found::plain(identity(&url), Role::Sitemap));
            if let Some(place) = found.and_then(|found| self.sitemap(&found)) {
                self.enqueue(place, false);
            }
        }
    }

    /// `None` if it is known already.
    fn sitemap(&mut self, link: &Found) -> Option<u32> {
        let place = self.state.atlas.find(&link.identity).is_none().then(|| self.add(link))??;
        self.state.node_mut(place).is_linked = true;
        Some(place)
    }

    pub fn settle_probe(&mut self, probe: String, answer: Answer) {
        for place in self.parked.remove(&probe).unwrap_or_default().into_iter().rev() {
            self.enqueue(place, true);
        }
        self.state.probes.accept(probe, answer);
    }

    fn accept_resource(&mut self, place: u32, mut reading: Reading) {
        let node = self.state.node_mut(place);
        (node.stage, node.sets_cookie, node.anchors) =
            (Stage::Done, reading.sets_cookie, reading.anchors.take());
        let is_refused =
            reading.status.as_ref().is_err_and(|fault| fault.kind == FaultKind::NotSent);
        if is_refused && self.state.is_public == Some(true) {
            return self.state.atlas.resources[place].fate =
                ResourceOutcome::LeftOut(Omission::Private);
        }
        if is_refused && self.state.atlas.resources[place].external {
            return self.state.atlas.resources[place].fate =
                ResourceOutcome::LeftOut(Omission::External);
        }
        self.state.atlas.record(place, &reading);
        self.state.atlas.resources[place].redirects_to = None;
        if self.is_missing(place, &reading) {
            let status = reading.status.unwrap_or_default();
            self.state.node_mut(place).anchors = None;
            return self.state.atlas.resources[place].fate = ResourceOutcome::SoftMissing(status);
        }
        let is_route_map_missing =
            reading.links.flaws.iter().any(|(flaw, _)| *flaw == Flaw::RoutesNotFound);
        if !self.state.atlas.resources[place].external {
            reading
                .links
                .flaws
                .drain(..)
                .for_each(|(flaw, subject)| self.state.flag(flaw, subject, place));
        }
        if is_route_map_missing {
            self.add_script_route(place, &format!("{}#/*", self.state.url(place)));
        }
        if !reading.is_headed_missing {
            self.state.atlas.trim_referrers(place);
        }
        match reading.links.found.pop_if(|_| reading.redirects) {
            Some(target) => self.follow_redirect(place, target),
            None => {
                self.state.check_awaited_fragments(place);
                self.follow_links(place, reading);
            }
        }
    }

    fn is_missing(&mut self, place: u32, reading: &Reading) -> bool {
        let resource = &self.state.atlas.resources[place];
        // The start of a site that answers everything alike is not missing.
        if resource.external
            || self.state.atlas.chain(START).take(MOST_REDIRECTS).any(|hop| hop == place)
        {
            return false;
        }
        let answer = Answer::of(reading);
        let brings_links = || {
            reading.links.found.iter().any(|link| self.state.atlas.find(&link.identity).is_none())
        };
        if self.state.probes.is_missing(&resource.url, &answer, brings_links) {
            return true;
        }
        if let Some(probe) = self.state.probes.suspect(place, &resource.url, answer) {
            self.send_probe(probe);
        }
        false
    }

    fn follow_redirect(&mut self, from: u32, target: Found) {
        if self.state.atlas.chain(START).take(MOST_REDIRECTS).any(|hop| hop == from) {
            self.state
                .origins
                .follow_start(&self.state.atlas.resources[from].url, &target.identity);
        }
        let known = self.state.atlas.find(&target.identity);
        let Some(to) = known.or_else(|| self.add(&target)) else { return };
        self.state.atlas.resources[from].redirects_to = Some(to);
        self.state.atlas.link(from, vec![to]);
        self.state.node_mut(from).sets_fragment = !target.fragments.is_empty();
        let hops = self.state.node(from).hops + 1;
        let staleness = self.state.node(from).staleness;
        let way_back: Vec<_> = self.state.atlas.chain(to).take(MOST_REDIRECTS).collect();
        // A site may turn a visitor back with a cookie, or to the same URL with other escapes or another session id.
        let is_respelt = target.spelling.as_ref() != self.state.spellings.get(&to);
        let has_gained = is_respelt || way_back.iter().any(|hop| self.state.node(*hop).sets_cookie);
        let node = self.state.node_mut(to);
        node.add_link(&target);
        match node.stage {
            Stage::Idle if usize::from(hops) <= MOST_REDIRECTS => {
                (node.hops, node.staleness) = (hops, staleness)
            }
            Stage::Done if way_back.contains(&from) && has_gained && node.tries < COOKIE_TRIES => {
                node.tries += 1;
                self.state.spellings.remove(&to);
                self.state.spellings.extend(target.spelling.map(|spelling| (to, spelling)));
            }
            _ => return,
        }
        self.enqueue(to, true);
    }

    fn follow_links(&mut self, page: u32, reading: Reading) {
        let links = reading.links.found;
        let first_new = self.state.atlas.resources.count();
        let place_of =
            |link: &Found| self.state.atlas.find(&link.identity).or_else(|| self.add(link));
        let places: Vec<_> = links.iter().map(place_of).collect();
        let url = self.state.url(page).to_owned();
        let after = reading.gist.map_or_else(Staleness::default, |gist| {
            let new = links.iter().zip(&places).filter(|(_, place)| **place >= Some(first_new));
            let new: Vec<_> = new.map(|(link, _)| link.identity.as_str()).collect();
            let before = self.state.node(page).staleness;
            self.state.traps.observe(&url, before, &gist, &links, &new)
        });
        let is_mirror = self.state.traps.mirrors_ancestors(&url, &links);
        self.state.atlas.link(page, places.iter().flatten().copied().collect());
        for (link, place) in
            links.into_iter().zip(places).filter_map(|(link, place)| Some((link, place?)))
        {
            self.offer(
                place,
                &link,
                after.passed_on(&url, &link.identity, is_mirror),
                place >= first_new,
            );
            if self.crawl.render {
                self.add_script_routes(page, &link);
            }
            if !link.fragments.is_empty() {
                self.state.check_fragments(page, place, link.fragments);
            }
        }
    }

    /// Routes in a fragment are pages of the site that a crawl does not visit, so they count as known.
    fn add_script_routes(&mut self, page: u32, link: &Found) {
        let is_route = |fragment: &&str| fragment.len() > 1 && fragment.starts_with(['/', '!']);
        if self.state.origins.contain(&link.identity) {
            for route in link.fragments.lines().filter(is_route) {
                self.add_script_route(page, &format!("{}#{route}", link.identity));
            }
        }
    }

    fn add_script_route(&mut self, page: u32, url: &str) {
        let known = self.state.atlas.find(url);
        if let Some(route) = known.or_else(|| self.add(&Found::plain(url, Role::Page))) {
            self.state.atlas.resources[route].fate =
                ResourceOutcome::LeftOut(Omission::ScriptRoute);
            self.state.atlas.link(page, vec![route]);
        }
    }

    /// What was cut as a trap gets another chance when a fresher page links to it.
    fn offer(&mut self, place: u32, link: &Found, staleness: Staleness, is_new: bool) {
        let is_sampling = self.is_sampling();
        let node = self.state.node_mut(place);
        node.is_linked = true;

        node.had_credentials |= link.had_credentials;
        let is_cleared = node.add_link(link);
        let is_fresher = is_new || is_cleared || staleness < node.staleness;
        if is_fresher {
            node.staleness = staleness;
        }
        if node.stage == Stage::Idle && is_sampling {
            self.state.atlas.resources[place].fate = ResourceOutcome::LeftOut(Omission::NotSampled);
            self.state.pool.push(place);
        } else if node.stage == Stage::Idle && is_fresher {
            self.enqueue(place, false);
        }
    }
}

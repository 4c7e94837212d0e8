//! Carries out one job of a crawl, and counts it.

use std::cell::RefCell;
use std::sync::Arc;

use encoding_rs::UTF_8;
use throng_message::links::guard::{assess_address, assess_anonymous};
use throng_message::links::target::origin_of;
use throng_message::links::{Link, Robots, Role, identity, visible_text};
use throng_message::{Exchange, Response};
use throng_model::{Crawl, Diagnostic, Exit, StepKind};
use throng_wire::Transport;
use throng_wire::runtime::unblock;
use url::{Position, Url};

use super::frontier::Job;
use super::hosts::Task;
use super::missing::SHELL_WORDS;
use super::render::Renderer;
use crate::pacing::{Sample, Worker};
use crate::walk::agent::{Agent, Errand, robots_in};
use crate::walk::links::{Flaw, Found};
use crate::walk::reading::{LARGEST_BODY, Reading, Wanted};
use crate::walk::scope::Origins;
use crate::walk::{Setting, count};

/// A larger page is read on another thread, while this one goes on receiving.
const READ_IN_PLACE: usize = 32 << 10;
const STEPS: [&str; 7] =
    ["pages", "styles", "scripts", "images", "other files", "other sites", "robots.txt and probes"];

/// What a job needs to know of the site, if it makes requests of its own.
pub struct Clearance {
    pub origins: Origins,
    pub robots: Robots,
}

pub struct Fetcher<'a, T> {
    pub setting: &'a Setting<'a>,
    pub crawl: &'a Crawl,
    pub worker: &'a Worker,
    pub agent: Agent<T>,
    pub renderer: Option<Renderer>,
}

pub type Fetched = (Job, Reading, Option<Result<Robots, String>>);

impl<T: Transport> Fetcher<'_, T> {
    pub async fn fetch(
        &self,
        clearance: Option<Clearance>,
        job: Job,
    ) -> Result<Fetched, Diagnostic> {
        let _active = self.worker.activate();
        let url = Url::parse(&job.url).map_err(|error| {
            Diagnostic::new(Exit::Incomplete, format!("a URL was damaged: {error}"))
        })?;
        let is_robots = matches!(job.task, Task::Robots(_));
        let exchange = Arc::new(match &clearance {
            Some(clearance) if is_robots => {
                self.agent.get_robots(url, |url| clearance.origins.contain(url)).await
            }
            _ => {
                let errand = Errand {
                    referrer: job.referrer.as_deref(),
                    ..Errand::new(url, job.wanted.role, job.is_external)
                };
                self.agent.get(&errand).await
            }
        });
        let mut reading = read(&exchange, job.wanted).await;
        self.count(&job, &exchange, &reading);
        if let (Some(renderer), Some(clearance), Task::Resource(_)) =
            (&self.renderer, &clearance, &job.task)
            && reading.anchors.is_some()
            && exchange.response.as_ref().is_ok_and(has_scripts)
        {
            self.render(renderer, clearance, &exchange, &mut reading, job.wanted).await?;
        }
        Ok((job, reading, is_robots.then(|| robots_in(&exchange))))
    }

    fn count(&self, job: &Job, exchange: &Exchange, reading: &Reading) {
        let order = match (&job.task, job.wanted.role, &*reading.media_type) {
            (Task::Resource(_), _, _) if job.is_external => 5,
            (Task::Resource(_), Role::Style, _) => 1,
            (Task::Resource(_), Role::Script, _) => 2,
            (Task::Resource(_), role, kind)
                if role == Role::Image || kind.starts_with("image/") =>
            {
                3
            }
            (Task::Resource(_), role, kind)
                if kind.contains("html") || (role == Role::Page && kind.is_empty()) =>
            {
                0
            }
            (Task::Resource(_), _, _) => 4,
            _ => 6,
        };
        let step = self.worker.step(STEPS[order], StepKind::Request, order as u32);
        match (&job.task, &reading.status) {
            (_, Err(fault)) if fault.kind == throng_message::FaultKind::NotSent => {}
            (Task::Resource(_), status) => drop(count(self.worker, step, exchange, status)),
            // These are not expected to exist.
            _ => drop(self.worker.record(step, &Sample::of(exchange))),
        }
    }

    async fn render(
        &self,
        renderer: &Renderer,
        clearance: &Clearance,
        page: &Exchange,
        reading: &mut Reading,
        wanted: Wanted,
    ) -> Result<(), Diagnostic> {
        let patterns = &self.setting.patterns;
        let page_url = identity(&page.request.url);
        let refused = RefCell::new(Vec::new());
        let admit = |url: &Url, role: Role| {
            let plain = identity(url);
            let is_web = matches!(url.scheme(), "http" | "https");
            let is_external = !clearance.origins.contain(&plain);
            let is_allowed = if is_external {
                self.crawl.check_external
            } else {
                clearance.robots.allows(&url[Position::BeforePath..])
            };
            let assessment = if self.setting.has_session && !is_external {
                assess_address(&page_url, &plain, role, false)
            } else {
                assess_anonymous(&Link::new("", role), &plain)
            };
            let is_safe = patterns.vouch_for(&plain) || assessment.refusal().is_none();
            if is_web && !is_safe {
                refused.borrow_mut().push(Found { assessment, ..Found::plain(&*plain, role) });
            }
            (is_web && is_allowed && is_safe && !patterns.exclude(&plain)).then_some(is_external)
        };
        let url = &*page.request.url;
        match renderer.render(page, &self.agent, admit).await {
            Ok(rendered) => {
                reading.read_page(url, &rendered.html, UTF_8, wanted);
                reading.links.gather(&rendered.requested, url, url, UTF_8);
                let loads_scripts = rendered.requested.iter().any(|link| link.role == Role::Script);
                if loads_scripts && is_shell(page) && !has_page_links(reading, &page_url) {
                    reading.links.flaws.push((Flaw::RoutesNotFound, page_url.to_string()));
                }
                // The crawl refuses them again, and so lists them as left out.
                reading.links.found.extend(refused.take());
            }
            Err(error @ throng_browser::Error::Gone) => {
                return Err(Diagnostic::new(Exit::Incomplete, format!("--render: {error}")));
            }
            Err(_) => reading.links.flaws.push((Flaw::NotRendered, identity(url).into_owned())),
        }
        Ok(())
    }
}

async fn read(exchange: &Arc<Exchange>, wanted: Wanted) -> Reading {
    let is_long = |response: &Response| {
        let packing = if response.headers.contains("Content-Encoding") { 4 } else { 1 };
        response.body.len() * packing > READ_IN_PLACE
            && response.media_type().is_none_or(|kind| kind.contains("ml"))
    };
    if exchange.response.as_ref().is_ok_and(is_long) {
        let exchange = Arc::clone(exchange);
        return unblock(move || Reading::of(&exchange, wanted)).await;
    }
    Reading::of(exchange, wanted)
}

/// Whether a page links to another page of its own origin.
fn has_page_links(reading: &Reading, page: &str) -> bool {
    let is_other_page = |link: &Found| link.role == Role::Page && link.identity != page;
    let mut links = reading.links.found.iter();
    links.any(|link| is_other_page(link) && origin_of(&link.identity) == origin_of(page))
}

/// Whether the page, as the server sent it, says next to nothing until its scripts have run.
fn is_shell(page: &Exchange) -> bool {
    let body = page.response.as_ref().ok().and_then(|page| page.shown_content(LARGEST_BODY).ok());
    let mut words = 0;
    visible_text(&String::from_utf8_lossy(&body.unwrap_or_default()), |text| {
        words += text.split_whitespace().count();
    });
    words < SHELL_WORDS as usize
}

fn has_scripts(response: &Response) -> bool {
    let holds = |body: &[u8], mark: &str| memchr::memmem::find(body, mark.as_bytes()).is_some();
    let body = response.shown_content(LARGEST_BODY).map(|body| body.to_ascii_lowercase());
    body.is_ok_and(|body| holds(&body, "<script") || holds(&body, "onload"))
}

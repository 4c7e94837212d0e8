//! Emulated visitors: each loads a page as a browser would, thinks, and follows a random link.

mod cache;
mod map;
mod page;
mod visitor;

use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_lite::future::or;
use throng_message::links::{Robots, Role, identity};
use throng_model::{Browse, Diagnostic, Event, Exit, Severity, SiteEvent};
use throng_wire::Transport;
use throng_wire::runtime::{block_on, sleep};
use url::Url;

use self::map::Map;
use self::visitor::{Crowd, Visitor};
use super::agent::{Agent, Errand, Manners, robots_in};
use super::findings::Findings;
use super::reading::{Reading, Wanted};
use super::scope::Origins;
use super::{Setting, log_in};
use crate::pacing::{drive, on_threads, thread_count};

const TELL_COVERAGE: Duration = Duration::from_millis(500);
const MOST_REDIRECTS: usize = 20;

pub(super) fn run<T: Transport + 'static>(
    setting: &Setting,
    browse: &Browse,
    connect: &(impl Fn() -> T + Sync),
) -> Result<(), Diagnostic> {
    let Setting { plan, walk, control, .. } = *setting;
    let (origins, robots, is_public) = block_on(async {
        let agent = Agent::new(connect(), Rc::new(Manners::new(plan, walk)?));
        let (origins, robots) = scout(setting, &agent).await?;
        Ok::<_, Diagnostic>((origins, robots, agent.manners.is_public.get()))
    })?;
    let map = Arc::new(Mutex::new(Map::new(origins, robots, setting.patterns.clone())));
    let outcome = on_threads(plan, control, thread_count(plan), |worker| {
        let map = Arc::clone(&map);
        async move {
            let manners = Rc::new(Manners::new(plan, walk)?);
            manners.is_public.set(is_public);
            let crowd = Rc::new(Crowd::new(setting, browse, Rc::clone(&worker), map));
            let visitor =
                |_| Visitor::new(Rc::clone(&crowd), Agent::new(connect(), Rc::clone(&manners)));
            let tell_coverage = async {
                loop {
                    sleep(TELL_COVERAGE).await;
                    worker.emit(Event::Site(SiteEvent::Coverage(crowd.map().atlas.coverage)));
                }
            };
            or(drive(&worker, &plan.pace, visitor), tell_coverage).await;
            Ok(())
        }
    });
    let atlas = std::mem::take(&mut map.lock().unwrap_or_else(PoisonError::into_inner).atlas);
    // Visitors are judged by how often each step fails, so what is broken is only pointed out.
    let mut findings = Findings::new(&atlas, &setting.masker);
    (0..atlas.resources.count())
        .for_each(|place| findings.if_broken(place, Severity::Warning, false));
    findings
        .finish(walk.start.as_str())
        .into_iter()
        .for_each(|finding| control.emit(Event::Found(finding)));
    setting.publish(atlas);
    outcome
}

/// One visit ahead of the others, which is not counted: where the site is, what it allows, and whether the login works.
async fn scout(
    setting: &Setting<'_>,
    agent: &Agent<impl Transport>,
) -> Result<(Origins, Robots), Diagnostic> {
    let Setting { plan, walk, secrets, .. } = *setting;
    let fail = |message: String| Diagnostic::new(Exit::Incomplete, setting.masker.text(&message));
    agent.cookies.replace(log_in(plan, walk, secrets, &agent.transport).await?);
    let mut origins = Origins::of(walk);
    let mut url = walk.start.clone();
    for _ in 0..MOST_REDIRECTS {
        let mut reading = Reading::of(
            &agent.get(&Errand::new(url.clone(), Role::Page, false)).await,
            Wanted::default(),
        );
        reading.status.map_err(|fault| fail(format!("{url} gave no answer: {fault}")))?;
        let Some(next) = reading.links.found.pop().filter(|_| reading.redirects) else { break };
        origins.follow_start(&identity(&url), &next.identity);
        if !origins.contain(&next.identity) {
            let message = format!("the start redirects to another site, {}", next.identity);
            return Err(fail(message).help("browse that URL itself, or add it with --site"));
        }
        url = next.url().unwrap_or(url);
    }
    let Some(address) = url.join("/robots.txt").ok().filter(|_: &Url| walk.obey_robots) else {
        return Ok((origins, Robots::default()));
    };
    let robots = robots_in(&agent.get_robots(address, |url| origins.contain(url)).await);
    let robots = robots.map_err(|reason| fail(format!("{url} cannot be browsed: {reason}")))?;
    if !robots.allows(&url[url::Position::BeforePath..url::Position::AfterQuery]) {
        return Err(fail(format!("robots.txt disallows {url}"))
            .help("--ignore-robots browses it all the same"));
    }
    Ok((origins, robots))
}

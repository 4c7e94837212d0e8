//! Emulated visitors: each loads a page as a browser would, thinks, and follows a random link.

mod cache;
mod map;
mod page;
mod visitor;

use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_lite::future::or;
use throng_message::links::guard::Assessment;
use throng_message::links::{Robots, Role, identity};
use throng_model::{Browse, Diagnostic, Event, Exit, Omission, Severity, SiteEvent};
use throng_wire::Transport;
use throng_wire::runtime::{block_on, sleep};
use url::Url;

use self::map::Map;
use self::visitor::{Crowd, Visitor};
use super::agent::{Agent, Errand, Manners, robots_in};
use super::findings::Findings;
use super::reading::{Reading, Wanted};
use super::scope::Origins;
use super::{Setting, left_out, log_in};
use crate::pacing::{drive, on_threads, thread_count};

const TELL_COVERAGE: Duration = Duration::from_millis(500);
const MOST_REDIRECTS: usize = 20;

pub(super) fn run<T: Transport + 'static>(
    setting: &Setting,
    browse: &Browse,
    connect: &(impl Fn() -> T + Sync),
) -> Result<(), Diagnostic> {
    let Setting { plan, walk, control, .. } = *setting;
    let (map, is_public) = block_on(async {
        let agent = Agent::new(connect(), Rc::new(Manners::new(plan, walk)?));
        let map = first_visit(setting, &agent).await?;
        Ok::<_, Diagnostic>((map, agent.manners.is_public.get()))
    })?;
    let map = Arc::new(Mutex::new(map));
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
    let mut map = map.lock().unwrap_or_else(PoisonError::into_inner);
    let atlas = std::mem::take(&mut map.atlas);
    // Visitors are judged by how often each step fails, so what is broken is only pointed out.
    let mut findings = Findings::new(&atlas, &setting.masker);
    (0..atlas.resources.count())
        .for_each(|place| findings.if_broken(place, Severity::Warning, false));
    let mut left_out =
        left_out::findings(&findings, |place| map.assessments.get(&place)?.refusal());
    // Visitors are not meant to reach everything, so only the guard's refusals are news.
    left_out.retain(|finding| finding.subject == Omission::Dangerous.label());
    findings
        .finish(walk.start.as_str())
        .into_iter()
        .chain(left_out)
        .for_each(|finding| control.emit(Event::Found(finding)));
    setting.publish(atlas);
    outcome
}

/// One visit ahead of the others, which is not counted: where the site is, what it allows, and whether the login works.
async fn first_visit(
    setting: &Setting<'_>,
    agent: &Agent<impl Transport>,
) -> Result<Map, Diagnostic> {
    let Setting { plan, walk, secrets, .. } = *setting;
    let fail = |message: String| Diagnostic::new(Exit::Incomplete, setting.masker.text(&message));
    agent.cookies.replace(log_in(plan, walk, secrets, &agent.transport).await?);
    let mut origins = Origins::of(walk);
    let mut url = walk.start.clone();
    let mut redirects = Vec::new();
    for _ in 0..MOST_REDIRECTS {
        let mut reading = Reading::of(
            &agent.get(&Errand::new(url.clone(), Role::Page, false)).await,
            Wanted { has_session: setting.has_session, ..Wanted::default() },
        );
        reading.status.map_err(|fault| fail(format!("{url} gave no answer: {fault}")))?;
        let Some(next) = reading.links.found.pop().filter(|_| reading.redirects) else { break };
        origins.follow_start(&identity(&url), &next.identity);
        if !origins.contain(&next.identity) {
            let message = format!("the start redirects to another site, {}", next.identity);
            return Err(fail(message).help("browse that URL itself, or add it with --site"));
        }
        if let Some(reason) = next.assessment.firm_evidence_only().refusal()
            && !setting.patterns.vouch_for(&next.identity)
        {
            let message = format!(
                "the start redirects to {}, which {}",
                next.identity,
                Omission::Dangerous.label()
            );
            return Err(fail(format!("{message} ({})", reason.label()))
                .help("--allow PATTERN requests it all the same"));
        }
        url = next.url().unwrap_or(url);
        redirects.push(next.identity);
    }
    let robots = robots_of(setting, agent, &origins, &url).await?;
    let mut map = Map::new(origins, robots, setting.patterns.clone());
    // The user chose the start, so visitors follow it to where it leads.
    for redirect in redirects {
        if let Some(place) = map.place(&redirect) {
            map.assessments.insert(place, Assessment::Navigation);
        }
    }
    Ok(map)
}

/// The rules that apply to visitors. It is an error if they disallow the start, which is at `url`.
async fn robots_of(
    setting: &Setting<'_>,
    agent: &Agent<impl Transport>,
    origins: &Origins,
    url: &Url,
) -> Result<Robots, Diagnostic> {
    let fail = |message: String| Diagnostic::new(Exit::Incomplete, setting.masker.text(&message));
    let Some(address) = url.join("/robots.txt").ok().filter(|_| setting.walk.obey_robots) else {
        return Ok(Robots::default());
    };
    let robots = robots_in(&agent.get_robots(address, |url| origins.contain(url)).await);
    let robots = robots.map_err(|reason| fail(format!("{url} cannot be browsed: {reason}")))?;
    if !robots.allows(&url[url::Position::BeforePath..url::Position::AfterQuery]) {
        return Err(fail(format!("robots.txt disallows {url}"))
            .help("--ignore-robots browses it all the same"));
    }
    Ok(robots)
}

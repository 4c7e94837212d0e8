//! Requests every resource of a site once.

mod answers;
mod checkpoint;
mod conclusions;
mod fetch;
mod frontier;
mod hosts;
mod missing;
mod render;
mod state;
mod throttle;
mod traps;

use std::path::Path;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_lite::future::{or, pending};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use throng_model::units::show_count;
use throng_model::{Crawl, Diagnostic, Event, Exit, Omission, ResourceOutcome, SiteEvent};
use throng_wire::Transport;
use throng_wire::runtime::sleep_until;

use self::fetch::Fetcher;
use self::frontier::{Frontier, START};
use self::render::Renderer;
use self::state::{MOST_REDIRECTS, Stage, State};
use super::agent::{Agent, Manners};
use super::links::Flaw;
use super::scope::Origins;
use super::{Setting, log_in};
use crate::pacing::{Worker, on_threads};

/// How often the coverage is told, and a request to stop is noticed.
const TICK: Duration = Duration::from_millis(100);
/// The state is saved this often, unless saving would then take more than its share of the time.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const SAVING_SHARE: u32 = 30;

pub(super) fn run<T: Transport>(
    setting: &Setting,
    crawl: &Crawl,
    connect: &(impl Fn() -> T + Sync),
) -> Result<(), Diagnostic> {
    let Setting { plan, walk, control, .. } = *setting;
    let renderer = crawl.render.then(Renderer::start).transpose();
    let renderer = Mutex::new(
        renderer
            .map_err(|error| Diagnostic::new(Exit::BadOptions, format!("--render: {error}")))?,
    );
    let connections = plan.share.count(crawl.connections as u64).max(1) as usize;
    let crawl = &Crawl {
        connections: connections.min(if crawl.render { render::MOST_TABS } else { usize::MAX }),
        rate: crawl.rate.map(|rate| rate / plan.share.of() as f64),
        ..crawl.clone()
    };
    let state = resumed(setting, crawl)?.unwrap_or_else(|| State::new(Origins::of(walk)));
    let this_year = Timestamp::now().to_zoned(TimeZone::UTC).year().unsigned_abs().into();
    // It lives outside the engine's thread, whose work is dropped if the user will not wait for it.
    let mut frontier =
        Frontier::new(walk, crawl, setting.patterns.clone(), state, plan.seed, this_year);
    frontier.share = plan.share;
    frontier.has_session = setting.has_session;
    let frontier = Mutex::new(frontier);
    let outcome = on_threads(plan, control, 1, |worker| {
        let mut frontier = frontier.lock().unwrap_or_else(PoisonError::into_inner);
        let renderer = renderer.lock().unwrap_or_else(PoisonError::into_inner).take();
        async move {
            let agent = Agent::new(connect(), Rc::new(Manners::new(plan, walk)?));
            agent.manners.is_public.update(|allowed| allowed.or(frontier.state.is_public));
            agent.cookies.replace(log_in(plan, walk, setting.secrets, &agent.transport).await?);
            drive(
                &mut frontier,
                &Fetcher { setting, crawl, worker: &worker, agent, renderer },
                &worker,
            )
            .await
        }
    });
    finish(setting, frontier.into_inner().unwrap_or_else(PoisonError::into_inner));
    outcome
}

fn resumed(setting: &Setting, crawl: &Crawl) -> Result<Option<State>, Diagnostic> {
    let Some(path) = crawl.checkpoint.as_deref().filter(|_| crawl.resume) else { return Ok(None) };
    let state = checkpoint::load(path)?;
    setting.control.emit(Event::Note(match &state {
        Some(state) => format!("Resuming after {} resources.", show_count(state.atlas.coverage.reached)),
        None => "No interrupted crawl of this site with these options was found, so this one starts afresh.".to_owned(),
    }));
    Ok(state)
}

async fn drive(
    frontier: &mut Frontier<'_>,
    fetcher: &Fetcher<'_, impl Transport>,
    worker: &Worker,
) -> Result<(), Diagnostic> {
    let mut running = FuturesUnordered::new();
    let mut next_tick = Duration::ZERO;
    let mut next_save = SAVE_EVERY;
    loop {
        let now = worker.origin.elapsed();
        while let Some(job) = (!worker.is_over()).then(|| frontier.next(now)).flatten() {
            running.push(fetcher.fetch(frontier.clearance(&job), job));
        }
        if running.is_empty() && (worker.is_over() || frontier.is_idle()) {
            return Ok(());
        }
        if now >= next_tick {
            next_tick = now + TICK;
            worker.emit(Event::Site(SiteEvent::Coverage(frontier.state.atlas.coverage)));
            if let Some(path) = frontier.crawl.checkpoint.as_deref().filter(|_| now >= next_save) {
                let began = Instant::now();
                let is_saved = save(fetcher.setting, path, &frontier.state);
                next_save = if is_saved {
                    now + SAVE_EVERY.max(began.elapsed() * SAVING_SHARE)
                } else {
                    Duration::MAX
                };
            }
        }
        let opening = frontier.hosts.next_opening().filter(|_| !worker.is_over());
        let answer =
            async { if running.is_empty() { pending().await } else { running.next().await } };
        let timer = async {
            sleep_until(
                worker.origin + opening.map_or(next_tick, |opening| opening.min(next_tick)),
            )
            .await;
            None
        };
        if let Some((job, reading, robots)) = or(answer, timer).await.transpose()? {
            frontier.state.is_public = fetcher.agent.manners.is_public.get();
            frontier.accept(job, reading, robots, worker.origin.elapsed());
        }
    }
}

fn save(setting: &Setting, path: &Path, state: &State) -> bool {
    let note = |error: &std::io::Error| {
        setting.control.emit(Event::Note(format!(
            "This crawl cannot be resumed: {}: {error}",
            path.display()
        )));
    };
    checkpoint::save(path, state).inspect_err(note).is_ok()
}

fn finish(setting: &Setting, frontier: Frontier) {
    let Frontier { mut state, hosts, crawl, .. } = frontier;
    if state.atlas.coverage.reached > 0 || !crawl.resume {
        keep_or_clear_checkpoint(setting, crawl, &state);
    }
    for host in hosts.all.iter().filter(|host| !host.is_external) {
        if let Some(reason) = &host.given_up {
            setting.fall_short(
                "site-unavailable",
                &format!("the crawl of {} was given up: {reason}", host.origin),
            );
        }
    }
    if let Some(message) = why_not_started(&state) {
        setting.fall_short("not-started", &message);
    }
    if shows_no_routes(&state) {
        let message = "scripts build the start page and it shows no links, so no route of the application was checked; `throng explore` presses its buttons";
        setting.fall_short("routes-not-found", message);
    }
    let findings = conclusions::conclude(&mut state, crawl, &setting.masker);
    let State { atlas, .. } = { state };
    findings.into_iter().for_each(|finding| setting.control.emit(Event::Found(finding)));
    setting.publish(atlas);
}

fn keep_or_clear_checkpoint(setting: &Setting, crawl: &Crawl, state: &State) {
    let Some(path) = &crawl.checkpoint else { return };
    let mut due = state
        .nodes
        .iter()
        .zip(state.atlas.resources.iter())
        .filter(|(node, _)| node.stage == Stage::Due);
    let is_unfinished = due.any(|(_, resource)| {
        !resource.external || setting.control.stop() != throng_model::Stop::No
    });
    if !is_unfinished && state.pool.is_empty() {
        let _ = std::fs::remove_file(path);
    } else if state.atlas.coverage.reached > 0 && save(setting, path, state) {
        setting.control.emit(Event::Note(
            "To go on from here, run the same command with --resume.".to_owned(),
        ));
    }
}

/// Whether the only page that was reached is an application with routes that were not visited.
fn shows_no_routes(state: &State) -> bool {
    let resources = || state.atlas.resources.iter().zip(&state.nodes);
    let pages = resources().filter(|(resource, node)| !resource.external && node.anchors.is_some());
    pages.count() == 1 && state.flaws.contains_key(&Flaw::RoutesNotFound)
}

fn why_not_started(state: &State) -> Option<String> {
    let end = &state.atlas.resources[state.atlas.chain(START).take(MOST_REDIRECTS).last()?];
    match end.fate {
        _ if end.external => Some(format!(
            "the start redirects to another site; crawl {} itself, or add it with --site",
            end.url
        )),
        ResourceOutcome::Exception(_) => Some(format!("{} gave no answer", end.url)),
        ResourceOutcome::LeftOut(Omission::Robots) => Some(format!(
            "robots.txt disallows {}; --ignore-robots crawls it all the same",
            end.url
        )),
        ResourceOutcome::LeftOut(omission) if omission != Omission::NotReached => {
            Some(format!("{} was left out: {}", end.url, omission.label()))
        }
        _ => None,
    }
}

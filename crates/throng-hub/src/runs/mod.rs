//! Runs: taking one on, conducting it, and showing it.

mod api;
mod cases;
mod conducted;
mod ending;
mod errands;
mod form;
mod limits;
mod muster;
mod overviews;
mod pages;
mod recipe;
mod shares;
mod stage;
mod terminal;
mod webhook;

pub use api::{Summary, find};
pub(crate) use conducted::{Conducted, stop_all};
pub use conducted::{Heard, Phase, Progress};
pub(crate) use ending::close_orphans;
pub use errands::{Call, Deskbound, Lease, Leases, headers_of, pairs_of};
pub use form::{Start, recipe_fields};
pub(crate) use limits::check_size;
pub use pages::{path_of, verdict_badge};
pub use recipe::{Recipe, RunKind};
use serde::{Deserialize, Serialize};
pub use stage::{Member, News, Stage};
pub use terminal::{Account, Said, Submission};
use throng_model::{Control, Diagnostic, Event, Outline, Plan, Run, Secrets, Share, Stop, Work};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::accounts::Project;
use crate::fleet::Wanted;
use crate::web::Routes;
use crate::{Answer, Hub, Problem};

pub(crate) fn routes() -> Routes {
    api::routes()
        .merge(terminal::routes())
        .merge(pages::routes())
        .merge(form::routes())
        .merge(overviews::routes())
}

/// A run that is yet to start.
pub struct Job {
    pub plan: Plan,
    pub secrets: Secrets,
    pub outline: Outline,
    pub wanted: Wanted,
    /// A lost node's case goes to another even if it may have changed data.
    pub repeat_writes: bool,
    /// For a smoke test that the hub judges.
    pub(crate) smoking: Option<crate::workbench::Smoking>,
    /// For a run that the terminal judges, since it has the history or ran a part.
    pub(crate) accounts: Option<UnboundedReceiver<Account>>,
}

/// What a run tells whoever started it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Told {
    Accepted {
        path: String,
    },
    Event(Event),
    /// Somebody has asked the hub to stop what goes on in the terminal.
    Stop(Stop),
    /// The nodes are done, and the hub waits for the terminal's verdict.
    AwaitsVerdict,
    /// The run is stored by now, unless the store is out of reach.
    Ended(Result<(), Diagnostic>),
}

/// The run goes on if this is dropped.
pub struct Started {
    pub id: String,
    pub told: UnboundedReceiver<Told>,
}

/// Stores the run under an id of its own, and conducts it in the background. `by` is who or what asked for it.
pub async fn start(hub: &Hub, project: &Project, by: &str, mut job: Job) -> Answer<Started> {
    limits::check(hub, project, &job)?;
    job.plan.share = Share::WHOLE;
    let outline = Outline {
        command: job.plan.work.command(),
        pace: job.plan.pace.clone(),
        ..job.outline.clone()
    };
    open(hub, project, by, outline, |stage| conduct(stage, job)).await
}

async fn open<F: Future<Output = ()> + Send + 'static>(
    hub: &Hub,
    project: &Project,
    by: &str,
    mut outline: Outline,
    conduct: impl FnOnce(Stage) -> F + Send + 'static,
) -> Answer<Started> {
    let id = crate::new_id();
    let started_at = crate::clock::timestamp(hub.now());
    outline.labels.insert("by".into(), by.into());
    let run = Run::new(Outline { id: id.clone(), started_at, share: Share::WHOLE, ..outline });
    let (watcher, told) = unbounded_channel();
    let stage = Stage::new(hub, project, run, watcher);
    let hub = hub.clone();
    let project = project.name.clone();
    // In a task, so that a caller who goes away cannot leave the run half begun.
    let begun = tokio::spawn(async move {
        ending::open(&hub, &project, &stage.run).await?;
        tokio::spawn(conduct(stage));
        Ok::<_, Problem>(())
    });
    begun.await.map_err(Problem::unavailable)??;
    Ok(Started { id, told })
}

async fn conduct(mut stage: Stage, mut job: Job) {
    let smoking = job.smoking.take();
    stage.replays = smoking.as_ref().map(|_| Vec::new());

    let outcome = async {
        if job.wanted.volunteers > 0 || job.wanted.each_node {
            return crate::crowd::conduct(&mut stage, &job).await;
        }
        stage.muster(&job.wanted).await?;
        match job.plan.work {
            Work::Crawl { .. } => errands::conduct(&mut stage, &job).await,
            Work::Run { .. } => cases::conduct(&mut stage, &job).await,
            Work::Load { .. } | Work::Smoke { .. } | Work::Browse { .. } => {
                shares::conduct(&mut stage, &job).await
            }
        }
    };
    let mut outcome = outcome.await;
    if let Some((smoking, replays)) = smoking.zip(stage.replays.take()).filter(|_| outcome.is_ok())
    {
        outcome = crate::workbench::judge(&mut stage, smoking, replays).await;
    }
    ending::wind_up(&mut stage, &outcome);
    if let Some(accounts) = job.accounts.filter(|_| outcome.is_ok()) {
        let _ = stage.watcher.send(Told::AwaitsVerdict);
        terminal::await_verdict(&mut stage, accounts).await;
    }
    ending::close(stage, outcome).await;
}

/// Runs the engine to its end, and hands over its events on this thread.
pub fn with_engine(
    plan: &Plan,
    secrets: &Secrets,
    control: &Control,
    accept: impl FnMut(Event),
) -> Result<(), Diagnostic> {
    control.intercept(|control| throng_engine::run(plan, secrets, control), accept)
}

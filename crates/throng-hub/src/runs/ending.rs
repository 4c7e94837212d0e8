//! Storing a run: when it opens, while it lasts, when it ends, and when its hub has died.

use std::time::{Duration, Instant};

use throng_model::{Diagnostic, Event, Run, Stop};
use throng_session::cut_short;
use throng_store::Record;
use throng_store::hub::JobRow;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::{Stage, Told, webhook};

use crate::{Answer, Hub, Problem, accounts, fleet, log};

const KEEP_EVERY: Duration = Duration::from_secs(2);
/// Keeping takes at most this part of the time, however large the run grows.
const ONE_IN: u32 = 50;
/// Whoever started the run hears of its end after this at the latest, stored or not.
const STORING: Duration = Duration::from_secs(4);

pub async fn open(hub: &Hub, project: &str, run: &Run) -> Answer<()> {
    hub.store.add_job(&run.outline.id, project, &hub.id).await?;
    let saved = save(hub, project, run.clone()).await;
    if saved.is_err() {
        let _ = hub.store.delete_job(&run.outline.id).await;
    }
    saved
}

async fn save(hub: &Hub, project: &str, run: Run) -> Answer<()> {
    let record = spawn_blocking(move || Record::of(&run)).await.map_err(Problem::unavailable)?;
    Ok(hub.store.save(record.map_err(Problem::unavailable)?, project).await?)
}

/// Stores a run now and then, without ever making its conductor wait.
#[derive(Default)]
pub struct Keeper(Option<(JoinHandle<()>, tokio::sync::oneshot::Sender<()>)>);

impl Keeper {
    pub fn update(&mut self, hub: &Hub, project: &str, run: &Run) {
        if run.elapsed.is_zero() || self.0.as_ref().is_some_and(|(task, _)| !task.is_finished()) {
            return;
        }
        let hub = hub.clone();
        let project = project.to_owned();
        let run = run.clone();
        let (hurry, hurried) = tokio::sync::oneshot::channel();
        let task = tokio::spawn(async move {
            let began = Instant::now();
            let is_saved = save(&hub, &project, run).await.is_ok();
            let _ =
                timeout(KEEP_EVERY.max(began.elapsed() * ONE_IN * is_saved.into()), hurried).await;
        });
        self.0 = Some((task, hurry));
    }

    /// So that an older state cannot be stored after the last.
    async fn finish(&mut self) {
        if let Some((task, hurry)) = self.0.take() {
            drop(hurry);
            let _ = task.await;
        }
    }
}

/// Dismisses the crew, and notes what cut the run short.
pub fn wind_up(stage: &mut Stage, outcome: &Result<(), Diagnostic>) {
    let nodes = stage.dismiss();
    if stage.has_started() {
        stage.emit(Event::Nodes(nodes));
    }
    match outcome {
        Err(error) => stage.run.accept(cut_short("stopped", format!("the run stopped: {error}"))),
        Ok(()) if stage.stop != Stop::No && stage.run.outline.has_an_end() => {
            stage.emit(cut_short(
                "interrupted",
                "the run was stopped; the figures cover what ran".into(),
            ));
        }
        Ok(()) => {}
    }
}

/// Judges the run, unless its terminal has, and stores it.
pub async fn close(mut stage: Stage, outcome: Result<(), Diagnostic>) {
    stage.run.ending = stage.run.ending.take().or_else(|| Some(throng_judge::judge(&stage.run)));
    let watcher = stage.watcher.clone();
    let busy_for = stage.since.elapsed();
    let mut stored = tokio::spawn(async move {
        stage.keeper.finish().await;
        while conclude(&stage.hub, &stage.project.name, &stage.run, busy_for).await.is_err() {
            sleep(Duration::from_secs(2)).await;
        }
    });
    let _ = timeout(STORING, &mut stored).await;
    let _ = watcher.send(Told::Ended(outcome));
}

/// The row of the job goes last, so that another hub finishes this if this one dies.
async fn conclude(hub: &Hub, project: &str, run: &Run, busy_for: Duration) -> Answer<()> {
    fleet::release(hub, &run.outline.id, busy_for).await?;
    save(hub, project, run.clone()).await?;
    let project = accounts::project(hub, project).await?;
    hub.store.delete_job(&run.outline.id).await?;
    if let Some(project) = project {
        tokio::spawn(webhook::announce_change(hub.clone(), project, run.brief()));
    }
    Ok(())
}

/// Ends the runs whose hub has died, with what was last stored of them.
pub async fn close_orphans(hub: &Hub) -> Answer<()> {
    for dead_hub in hub.store.dead_hubs_with_jobs().await? {
        for JobRow { run: id, project } in hub.store.adopt_jobs(&hub.id, &dead_hub).await? {
            let hub = hub.clone();
            log(format_args!("ending run {id}, whose hub has died"));
            tokio::spawn(async move {
                while close_orphan(&hub, &project, &id).await.is_err() {
                    sleep(Duration::from_secs(2)).await;
                }
            });
        }
    }
    Ok(())
}

async fn close_orphan(hub: &Hub, project: &str, id: &str) -> Answer<()> {
    let mut run = match hub.store.load(id).await {
        Err(throng_store::Error::NoSuchRun(_)) => return Ok(hub.store.delete_job(id).await?),
        loaded => loaded?,
    };
    if run.ending.is_none() {
        run.accept(cut_short(
            "hub-lost",
            "the hub that conducted the run died; the figures cover what it had stored".into(),
        ));
        run.ending = Some(throng_judge::judge(&run));
    }
    conclude(hub, project, &run, run.elapsed).await
}

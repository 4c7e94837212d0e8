//! A hub's nodes and volunteers as an executor.

use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use throng_model::{Control, Diagnostic, Event, Plan, Secrets, Share, Work};
use throng_session::Executor;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::{Stage, cases, remote, shares};
use crate::fleet::{self, Wanted};
use crate::lock;

/// If the store takes longer to free the nodes, that is left until the run is closed.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// Which machines do a run's work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Placement {
    pub wanted: Wanted,
    /// A lost node's case goes to another even if it may have changed data.
    pub repeat_writes: bool,
}

/// A plan, and the machines that are to run it.
pub struct Job {
    pub plan: Plan,
    pub secrets: Secrets,
    pub wanted: Wanted,
    /// As in [`Placement`].
    pub repeat_writes: bool,
}

/// Does a plan's work on the machines of its placement. With none, the hub itself is the one node.
pub struct HubExecutor<'a> {
    pub stage: &'a Mutex<Stage>,
    pub placement: Placement,
    pub runtime: &'a Handle,
}

impl Executor for HubExecutor<'_> {
    fn execute(&self, plan: &Plan, secrets: &Secrets, control: &Control) -> Result<(), Diagnostic> {
        let job = Job {
            plan: Plan { share: Share::WHOLE, ..plan.clone() },
            secrets: secrets.clone(),
            wanted: self.placement.wanted.clone(),
            repeat_writes: self.placement.repeat_writes,
        };
        let mut stage = lock(self.stage);
        stage.begin_job(control);
        let outcome = self.runtime.block_on(run_job(&mut stage, &job));
        stage.end_job();
        outcome
    }
}

async fn run_job(stage: &mut Stage, job: &Job) -> Result<(), Diagnostic> {
    let outcome = divide(stage, job).await;
    let nodes = stage.dismiss();
    if stage.has_started() {
        stage.emit(Event::Nodes(nodes));
    }
    let release = fleet::release(&stage.hub, &stage.run_id, stage.since.elapsed());
    let _ = timeout(RELEASE_TIMEOUT, release).await;
    outcome
}

/// Each kind of work is divided among machines in its own way.
async fn divide(stage: &mut Stage, job: &Job) -> Result<(), Diagnostic> {
    if job.wanted.volunteers > 0 || job.wanted.each_node {
        return crate::crowd::conduct(stage, job).await;
    }
    stage.muster(&job.wanted).await?;
    match job.plan.work {
        Work::Crawl { .. } => remote::conduct(stage, job).await,
        Work::Run { .. } => cases::conduct(stage, job).await,
        Work::Load { .. } | Work::Smoke { .. } | Work::Browse { .. } => {
            shares::conduct(stage, job).await
        }
    }
}

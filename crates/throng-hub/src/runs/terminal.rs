//! A run that `--hub` starts and follows over one WebSocket.

use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use serde::{Deserialize, Serialize};
use throng_model::{
    App, Case, Covered, Ending, Event, Finding, Outline, PackedPlan, Run, RunProblem, Smoke, Stop,
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Heard, Job, News, Phase, Stage, Started, Told, ending, limits, path_of};
use crate::accounts::{Access, Tester};
use crate::fleet::Wanted;
use crate::fleet::protocol::RELEASE;
use crate::link::{LARGEST_MESSAGE, Link, Upgrade};
use crate::web::Routes;
use crate::{Answer, Hub, Problem};

#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub release: String,
    /// None for a run that goes on in the terminal, and that the hub only shows and keeps.
    #[serde(rename = "parcel")]
    pub packed: Option<PackedPlan>,
    pub outline: Outline,
    pub wanted: Wanted,
    pub repeat_writes: bool,
    /// The terminal knows more than the nodes will tell, so its verdict is the hub's too.
    pub is_judged_in_terminal: bool,
}

/// What a terminal says after its submission.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Said {
    Stop(Stop),
    Account(Box<Account>),
}

/// The parts of a run that a terminal adds to. Each account replaces the last, and one with an ending is final.
#[derive(Serialize, Deserialize)]
pub struct Account {
    found: Vec<Finding>,
    #[serde(rename = "strains")]
    problems: Vec<RunProblem>,
    cases: Vec<Case>,
    covered: Vec<Covered>,
    smoke: Option<Box<Smoke>>,
    app: Option<Box<App>>,
    ending: Option<Ending>,
}

impl Account {
    pub fn of(run: &Run) -> Self {
        Self {
            found: run.found.clone(),
            problems: run.problems.clone(),
            // Only nodes make traces, and the hub has those.
            cases: run
                .cases()
                .iter()
                .map(|case| Case { traces: Vec::new(), ..case.clone() })
                .collect(),
            covered: run.covered.clone(),
            smoke: run.smoke().cloned().map(Box::new),
            app: run.app().cloned().map(Box::new),
            ending: run.ending.clone(),
        }
    }

    fn add_to(mut self, run: &mut Run) {
        let traces = run.take_cases().into_iter().map(|case| (case.id, case.traces));
        let mut traces: std::collections::HashMap<_, _> = traces.collect();
        self.cases
            .iter_mut()
            .for_each(|case| case.traces = traces.remove(&case.id).unwrap_or_default());
        run.found = self.found;
        run.problems = self.problems;
        run.covered = self.covered;
        run.set_cases(self.cases);
        let events = [
            self.smoke.map(Event::Smoked),
            self.app.map(Event::App),
            self.ending.map(Event::Finished),
        ];
        events.into_iter().flatten().for_each(|event| run.accept(event));
    }
}

pub fn routes() -> Routes {
    Routes::new().route("/api/projects/{project}/terminal", get(connect))
}

async fn connect(State(hub): State<Hub>, Tester(access): Tester, upgrade: Upgrade) -> Response {
    let (accounts, heard) = unbounded_channel();
    upgrade.accept(LARGEST_MESSAGE, async move |mut link| {
        match accept(&hub, &access, &mut link, heard).await {
            Ok(started) => follow(&hub, link, started, &access, accounts).await,
            Err(problem) => link.outbox.send(&Told::Ended(Err(problem.into()))),
        }
    })
}

async fn accept(
    hub: &Hub,
    access: &Access,
    link: &mut Link,
    accounts: UnboundedReceiver<Account>,
) -> Answer<Started> {
    let other_release = |cause: &str| {
        Problem::invalid(format!("the hub cannot take this plan: {cause}"))
            .help(format!("use throng {RELEASE}, as the hub does"))
    };
    let submission: Submission = link.receive().await.map_err(|cause| other_release(&cause))?;
    let Submission { release, packed, mut outline, wanted, repeat_writes, is_judged_in_terminal } =
        submission;
    outline.labels.insert(Outline::COPY_OF.into(), outline.short_id().into());
    if release != RELEASE {
        return Err(other_release("it is from another release"));
    }
    let project = &access.project;
    let by = &access.caller.name;
    let started = match packed.map(PackedPlan::unpack) {
        Some((plan, secrets)) => {
            let accounts = is_judged_in_terminal.then_some(accounts);
            let job =
                Job { plan, secrets, outline, wanted, repeat_writes, smoking: None, accounts };
            super::start(hub, project, by, job).await?
        }
        None => {
            limits::check_room(hub, &outline)?;
            super::open(hub, project, by, outline, |stage| look_on(stage, accounts)).await?
        }
    };
    let _ = access.audit(hub, "run started", &started.id).await;
    Ok(started)
}

async fn follow(
    hub: &Hub,
    mut link: Link,
    started: Started,
    access: &Access,
    accounts: UnboundedSender<Account>,
) {
    let Started { id, mut told } = started;
    link.outbox.send(&Told::Accepted { path: path_of(&access.project.name, &id) });
    loop {
        tokio::select! {
            Some(told) = told.recv() => link.outbox.send(&told),
            // The terminal closes the link when it has heard the end, so nothing on its way there is cut off.
            said = link.receive() => match said {
                Ok(Said::Stop(stop)) => hub.conducted.tell(&id, Heard::Stop(stop)),
                Ok(Said::Account(account)) => drop(accounts.send(*account)),
                Err(_) => return hub.conducted.tell(&id, Heard::Stop(Stop::Soon)),
            }
        }
    }
}

async fn look_on(mut stage: Stage, accounts: UnboundedReceiver<Account>) {
    stage.phase = Phase::Running;
    await_verdict(&mut stage, accounts).await;
    ending::close(stage, Ok(())).await;
}

pub async fn await_verdict(stage: &mut Stage, mut accounts: UnboundedReceiver<Account>) {
    while stage.run.ending.is_none() {
        tokio::select! {
            account = accounts.recv() => match account {
                Some(account) => account.add_to(&mut stage.run),
                None => return stage.problem("terminal-lost", "the command ended before it gave its verdict".into(), true),
            },
            news = stage.next() => if let News::Stop = news {
                let _ = stage.watcher.send(Told::Stop(stage.stop));
            },
        }
    }
}

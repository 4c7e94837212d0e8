//! A run that `--hub` starts and follows over one WebSocket.

use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use serde::{Deserialize, Serialize};
use throng_model::{Outline, Parcel, Stop};

use super::{Heard, Job, Started, Told, path_of};
use crate::accounts::{Access, Tester};
use crate::fleet::Wanted;
use crate::fleet::protocol::RELEASE;
use crate::link::{LARGEST_MESSAGE, Link, Upgrade};
use crate::web::Routes;
use crate::{Answer, Hub, Problem};

#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub release: String,
    pub parcel: Parcel,
    pub outline: Outline,
    pub wanted: Wanted,
    pub repeat_writes: bool,
}

pub fn routes() -> Routes {
    Routes::new().route("/api/projects/{project}/terminal", get(connect))
}

async fn connect(State(hub): State<Hub>, Tester(access): Tester, upgrade: Upgrade) -> Response {
    upgrade.accept(LARGEST_MESSAGE, async move |mut link| match accept(&hub, &access, &mut link).await {
        Ok(started) => follow(&hub, link, started, &access).await,
        Err(problem) => link.outbox.send(&Told::Ended(Err(problem.into()))),
    })
}

async fn accept(hub: &Hub, access: &Access, link: &mut Link) -> Answer<Started> {
    let other_release = |cause: &str| {
        Problem::invalid(format!("the hub cannot take this plan: {cause}"))
            .help(format!("use throng {RELEASE}, as the hub does"))
    };
    let submission: Submission = link.receive().await.map_err(|cause| other_release(&cause))?;
    let Submission { release, parcel, outline, wanted, repeat_writes } = submission;
    if release != RELEASE {
        return Err(other_release("it is from another release"));
    }
    let (plan, secrets) = parcel.unpack();
    let job = Job { plan, secrets, outline, wanted, repeat_writes, smoking: None };
    let started = super::start(hub, &access.project, &access.caller.name, job).await?;
    let _ = access.audit(hub, "run started", &started.id).await;
    Ok(started)
}

async fn follow(hub: &Hub, mut link: Link, Started { id, mut told }: Started, access: &Access) {
    link.outbox.send(&Told::Accepted { path: path_of(&access.project.name, &id) });
    loop {
        tokio::select! {
            Some(told) = told.recv() => link.outbox.send(&told),
            // The terminal closes the link when it has heard the end, so nothing on its way there is cut off.
            stop = link.receive::<Stop>() => {
                hub.conducted.tell(&id, Heard::Stop(*stop.as_ref().unwrap_or(&Stop::Soon)));
                if stop.is_err() {
                    return;
                }
            }
        }
    }
}

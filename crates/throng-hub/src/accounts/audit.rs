//! The audit log: who did what.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use throng_store::hub::{AuditRow, NEVER};
use utoipa::ToSchema;

use super::{Administrator, Keeper};
use crate::clock::timestamp;
use crate::web::{Query, Routes};
use crate::{Answer, Hub};

/// An entry in the audit log.
#[derive(Serialize, ToSchema)]
#[schema(as = Deed)]
pub struct AuditEntry {
    pub done_at: Timestamp,
    pub actor: String,
    pub address: String,
    pub project: String,
    pub action: String,
    pub subject: String,
}

#[derive(Deserialize)]
struct Earlier {
    before: Option<Timestamp>,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/audit",
            "The last 200 deeds before a time",
            async |State(hub), _: Administrator, Query::<Earlier>(page)| {
                latest(&hub, None, page.before).await.map(Json)
            },
        )
        .query(&["before"])
        .lists::<AuditEntry>()
        .api(
            "GET /api/projects/{project}/audit",
            "The same for a project",
            async |State(hub), Keeper(access), Query::<Earlier>(page)| {
                latest(&hub, Some(&access.project.name), page.before).await.map(Json)
            },
        )
        .query(&["before"])
        .lists::<AuditEntry>()
}

pub async fn record(
    hub: &Hub,
    (actor, address): (&str, &str),
    project: &str,
    action: &str,
    subject: &str,
) -> Answer<()> {
    let entry = AuditRow {
        done_at: hub.now(),
        actor: actor.into(),
        address: address.into(),
        project: project.into(),
        action: action.into(),
        subject: subject[..subject.floor_char_boundary(1000)].into(),
    };
    Ok(hub.store.add_audit_entry(&entry).await?)
}

pub async fn latest(
    hub: &Hub,
    project: Option<&str>,
    before: Option<Timestamp>,
) -> Answer<Vec<AuditEntry>> {
    let before = before.map_or(NEVER, Timestamp::as_microsecond);
    let rows = hub.store.audit_entries(project, before, 200).await?;
    let entries = rows.into_iter().map(|row| AuditEntry {
        done_at: timestamp(row.done_at),
        actor: row.actor,
        address: row.address,
        project: row.project,
        action: row.action,
        subject: row.subject,
    });
    Ok(entries.collect())
}

//! The audit log: who did what.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use throng_store::hub::{AuditRow, NEVER};
use utoipa::ToSchema;

use super::{Administrator, ProjectAdministrator};
use crate::clock::timestamp;
use crate::web::{Query, Routes};
use crate::{ApiResult, Hub};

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
struct AuditQuery {
    before: Option<Timestamp>,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/audit",
            "The last 200 entries before a time",
            async |State(hub), _: Administrator, Query::<AuditQuery>(page)| {
                latest(&hub, None, page.before).await.map(Json)
            },
        )
        .query(&["before"])
        .lists::<AuditEntry>()
        .api(
            "GET /api/projects/{project}/audit",
            "The same for a project",
            async |State(hub), ProjectAdministrator(access), Query::<AuditQuery>(page)| {
                latest(&hub, Some(&access.project.name), page.before).await.map(Json)
            },
        )
        .query(&["before"])
        .lists::<AuditEntry>()
}

/// Who did something, and from which address.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    pub name: &'a str,
    pub address: &'a str,
}

impl<'a> Actor<'a> {
    /// An actor with no address, such as a schedule.
    pub fn named(name: &'a str) -> Self {
        Self { name, address: "" }
    }
}

/// Adds an entry to the log. `project` is empty for what concerns the whole hub.
pub async fn record(
    hub: &Hub,
    actor: Actor<'_>,
    project: &str,
    action: &str,
    subject: &str,
) -> ApiResult<()> {
    let entry = AuditRow {
        done_at: hub.now(),
        actor: actor.name.into(),
        address: actor.address.into(),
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
) -> ApiResult<Vec<AuditEntry>> {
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

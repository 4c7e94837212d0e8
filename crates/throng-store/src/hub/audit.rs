//! The audit log: who did what.

use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Error, Store};

/// An entry in the audit log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditRow {
    pub done_at: i64,
    pub actor: String,
    pub address: String,
    /// Empty for an action on the hub as a whole.
    pub project: String,
    pub action: String,
    pub subject: String,
}

impl Store {
    pub async fn add_audit_entry(&self, entry: &AuditRow) -> Result<(), Error> {
        sqlx::query(
            "INSERT INTO throng_audit (done_at, actor, address, project, action, subject)
             VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(entry.done_at)
        .bind(&entry.actor)
        .bind(&entry.address)
        .bind(&entry.project)
        .bind(&entry.action)
        .bind(&entry.subject)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// The entries of one project or of the whole hub, the newest first.
    pub async fn audit_entries(
        &self,
        project: Option<&str>,
        before: i64,
        limit: u32,
    ) -> Result<Vec<AuditRow>, Error> {
        let query = sqlx::query(
            "SELECT done_at, actor, address, project, action, subject FROM throng_audit
             WHERE ($1 IS NULL OR project = $1) AND done_at < $2 ORDER BY done_at DESC LIMIT $3",
        )
        .bind(project)
        .bind(before)
        .bind(i64::from(limit))
        .try_map(|row: AnyRow| {
            Ok(AuditRow {
                done_at: row.try_get("done_at")?,
                actor: row.try_get("actor")?,
                address: row.try_get("address")?,
                project: row.try_get("project")?,
                action: row.try_get("action")?,
                subject: row.try_get("subject")?,
            })
        });
        Ok(query.fetch_all(&self.pool).await?)
    }

    pub async fn delete_audit_entries_before(&self, time: i64) -> Result<(), Error> {
        self.delete_before("DELETE FROM throng_audit WHERE done_at < $1", time).await
    }
}

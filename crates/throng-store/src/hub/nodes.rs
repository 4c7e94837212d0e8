//! The nodes of the fleet, and the runs that have claimed them.

use std::time::Duration;

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use crate::{Error, Store};

/// Both databases limit the parameters of one statement.
const IDS_PER_STATEMENT: usize = 500;

/// A node that is connected, or was lately.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeRow {
    /// The hub that it is connected to. Empty once it has left.
    pub hub: String,
    /// The run that has claimed it. Empty while it is free.
    pub run: String,
    /// JSON.
    pub profile: String,
    /// When it last connected or left.
    pub seen_at: i64,
    /// How many runs it has worked for, and for how long in all.
    pub runs: i64,
    pub busy_for: Duration,
}

/// A node has connected to a hub, or has left it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeChange {
    pub id: String,
    /// JSON. `None` if the node has left.
    pub profile: Option<String>,
}

impl Store {
    pub async fn nodes(&self) -> Result<Vec<NodeRow>, Error> {
        let query =
            sqlx::query("SELECT hub, run, profile, seen_at, runs, busy_for FROM throng_nodes")
                .try_map(|row: AnyRow| {
                    Ok(NodeRow {
                        hub: row.try_get("hub")?,
                        run: row.try_get("run")?,
                        profile: row.try_get("profile")?,
                        seen_at: row.try_get("seen_at")?,
                        runs: row.try_get("runs")?,
                        busy_for: Duration::from_micros(crate::count(&row, "busy_for")?),
                    })
                });
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Claims all of the nodes or none, so that two waiting runs cannot each hold half of what the
    /// other needs. Returns whether it claimed them.
    pub async fn claim_nodes(&self, run: &str, ids: &[&str]) -> Result<bool, Error> {
        let locking = if self.is_sqlite { "" } else { "FOR UPDATE SKIP LOCKED" };
        let mut transaction = self.begin_write().await?;
        for ids in ids.chunks(IDS_PER_STATEMENT) {
            let parameters: Vec<_> = (2..ids.len() + 2).map(|n| format!("${n}")).collect();
            let parameters = parameters.join(", ");
            let query = sqlx::query(AssertSqlSafe(format!(
                "UPDATE throng_nodes SET run = $1, runs = runs + 1 WHERE id IN (
                     SELECT id FROM throng_nodes
                     WHERE run = '' AND hub <> '' AND id IN ({parameters}) {locking})"
            )));
            let query = ids.iter().fold(query.bind(run), |query, id| query.bind(*id));
            if query.execute(&mut *transaction).await?.rows_affected() < ids.len() as u64 {
                return Ok(false);
            }
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Frees the nodes that the run had claimed.
    pub async fn release_nodes(&self, run: &str, busy_for: Duration) -> Result<(), Error> {
        sqlx::query("UPDATE throng_nodes SET run = '', busy_for = busy_for + $2 WHERE run = $1")
            .bind(run)
            .bind(busy_for.as_micros() as i64)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// A node that has left `hub` but has since connected to another stays connected.
    pub async fn record_node_changes(
        &self,
        hub: &str,
        changes: &[NodeChange],
        now: i64,
    ) -> Result<(), Error> {
        const CONNECTED: &str =
            "INSERT INTO throng_nodes (id, hub, seen_at, profile, run, runs, busy_for)
             VALUES ($1, $2, $3, $4, '', 0, 0)
             ON CONFLICT (id) DO UPDATE SET hub = $2, seen_at = $3, profile = $4";
        const LEFT: &str =
            "UPDATE throng_nodes SET hub = '', seen_at = $3 WHERE id = $1 AND hub = $2";
        let mut transaction = self.begin_write().await?;
        for NodeChange { id, profile } in changes {
            let query = match profile {
                Some(profile) => sqlx::query(CONNECTED).bind(id).bind(hub).bind(now).bind(profile),
                None => sqlx::query(LEFT).bind(id).bind(hub).bind(now),
            };
            query.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn disconnect_nodes_of_dead_hubs(&self, now: i64) -> Result<(), Error> {
        sqlx::query(
            "UPDATE throng_nodes SET hub = '', seen_at = $1
             WHERE hub <> '' AND hub NOT IN (SELECT id FROM throng_hubs)",
        )
        .bind(now)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn delete_nodes_gone_before(&self, time: i64) -> Result<(), Error> {
        self.delete_before("DELETE FROM throng_nodes WHERE hub = '' AND seen_at < $1", time).await
    }
}

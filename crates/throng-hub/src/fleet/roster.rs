//! The fleet as the store has it, which is the same for all hubs.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use sqlx::AssertSqlSafe;
use tokio::time::sleep;
use utoipa::ToSchema;

use super::Wanted;
use super::protocol::Profile;
use crate::clock::{SECOND, timestamp};
use crate::{Answer, Hub};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Node {
    #[serde(flatten)]
    pub profile: Profile,
    pub state: Standing,
    /// When it last connected or left.
    pub since: Timestamp,
    /// How many runs it has worked for, and for how many seconds.
    pub runs: i64,
    pub busy_seconds: f64,
    #[serde(skip)]
    pub hub: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Busy,
    Free,
    Gone,
}

pub async fn all(hub: &Hub) -> Answer<Vec<Node>> {
    let query =
        sqlx::query_as("SELECT hub, run, profile, seen_at, runs, busy_for FROM throng_nodes");
    let rows: Vec<(String, String, String, i64, i64, i64)> = query.fetch_all(hub.db()).await?;
    let nodes = rows.into_iter().filter_map(|(at, run, profile, seen_at, runs, busy_for)| {
        let state = match hub.epoch(&at) {
            None => Standing::Gone,
            Some(_) if run.is_empty() => Standing::Free,
            Some(_) => Standing::Busy,
        };
        let profile = serde_json::from_str(&profile).ok()?;
        let busy_seconds = busy_for as f64 / SECOND as f64;
        Some(Node { profile, state, since: timestamp(seen_at), runs, busy_seconds, hub: at })
    });
    Ok(nodes.collect())
}

/// The best nodes for a run. The error says what is lacking.
pub async fn free(hub: &Hub, wanted: &Wanted) -> Answer<Result<Vec<Node>, String>> {
    Ok(wanted.choose(all(hub).await?))
}

/// All of the nodes or none, so that two runs that wait cannot each hold half of what the other needs.
pub async fn claim(hub: &Hub, run: &str, nodes: &[Node]) -> Answer<bool> {
    let skipping = if hub.store.is_sqlite() { "" } else { "FOR UPDATE SKIP LOCKED" };
    let mut change = hub.store.begin().await?;
    for some in nodes.chunks(500) {
        let places =
            (2..some.len() + 2).map(|place| format!("${place}")).collect::<Vec<_>>().join(", ");
        let query = sqlx::query(AssertSqlSafe(format!(
            "UPDATE throng_nodes SET run = $1, runs = runs + 1
             WHERE id IN (SELECT id FROM throng_nodes WHERE run = '' AND hub <> '' AND id IN ({places}) {skipping})"
        )));
        let query = some.iter().fold(query.bind(run), |query, node| query.bind(&node.profile.id));
        if query.execute(&mut *change).await?.rows_affected() < some.len() as u64 {
            return Ok(false);
        }
    }
    change.commit().await?;
    Ok(true)
}

pub async fn release(hub: &Hub, run: &str, busy_for: Duration) -> Answer<()> {
    let query =
        sqlx::query("UPDATE throng_nodes SET run = '', busy_for = busy_for + $2 WHERE run = $1");
    query.bind(run).bind(busy_for.as_micros() as i64).execute(hub.db()).await?;
    Ok(())
}

/// Writes down who comes and goes, many at a time.
pub async fn register(hub: Hub) {
    loop {
        hub.seats.has_changed.notified().await;
        let changes = hub.seats.take_changes();
        if write(&hub, &changes).await.is_err() {
            hub.seats.mark(changes.into_iter().map(|(id, _)| id));
            sleep(Duration::from_secs(1)).await;
        }
    }
}

async fn write(hub: &Hub, changes: &[(String, Option<String>)]) -> Answer<()> {
    const CAME: &str = "INSERT INTO throng_nodes VALUES ($1, $2, '', $4, $3, 0, 0)
        ON CONFLICT (id) DO UPDATE SET hub = $2, seen_at = $3, profile = $4";
    const LEFT: &str = "UPDATE throng_nodes SET hub = '', seen_at = $3 WHERE id = $1 AND hub = $2";
    let mut change = hub.store.begin().await?;
    for (id, profile) in changes {
        let query = sqlx::query(if profile.is_some() { CAME } else { LEFT })
            .bind(id)
            .bind(&hub.id)
            .bind(hub.now());
        profile
            .iter()
            .fold(query, |query, profile| query.bind(profile))
            .execute(&mut *change)
            .await?;
    }
    Ok(change.commit().await?)
}

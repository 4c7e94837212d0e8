//! Showing the other hubs that this one lives, and clearing up after those that do not.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::clock::{DAY, SECOND};
use crate::{Answer, Hub, accounts, fleet, runs};

const BEAT: Duration = Duration::from_secs(2);
/// A hub that has not been seen for so long is dead.
const DEAD_AFTER: Duration = Duration::from_secs(10);
const AUDIT_KEPT: i64 = 400 * DAY;

pub async fn begin(hub: &Hub) -> Answer<()> {
    if hub.store.is_sqlite() {
        // No other hub can have this file.
        sqlx::query("DELETE FROM throng_hubs").execute(hub.db()).await?;
    }
    beat(hub).await?;
    if hub.store.is_sqlite() {
        clear_up(hub).await?;
    }
    tokio::spawn(fleet::register(hub.clone()));
    tokio::spawn(keep(hub.clone()));
    Ok(())
}

pub async fn leave(hub: &Hub) {
    let _ = timeout(
        BEAT,
        sqlx::query("DELETE FROM throng_hubs WHERE id = $1").bind(&hub.id).execute(hub.db()),
    )
    .await;
}

async fn keep(hub: Hub) {
    // When the store comes back, every hub looks dead until it has had time to beat again.
    let mut in_touch_since = Instant::now();
    loop {
        sleep(BEAT).await;
        let began = Instant::now();
        if beat(&hub).await.is_err() || began.elapsed() > BEAT {
            in_touch_since = Instant::now();
            continue;
        }
        // A failure is in the log, and the next round tries again.
        let _ = fleet::drop_revoked(&hub).await;
        if in_touch_since.elapsed() > DEAD_AFTER {
            let _ = clear_up(&hub).await;
        }
    }
}

async fn beat(hub: &Hub) -> Answer<()> {
    let mut connection = hub.db().acquire().await?;
    if !hub.store.is_sqlite() {
        let asked = Instant::now();
        let time =
            sqlx::query_scalar("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint");
        hub.clock.learn(asked, time.fetch_one(&mut *connection).await?, Instant::now());
    }
    let seen = sqlx::query("UPDATE throng_hubs SET seen_at = $2 WHERE id = $1")
        .bind(&hub.id)
        .bind(hub.now());
    if seen.execute(&mut *connection).await?.rows_affected() == 0 {
        let new =
            sqlx::query("INSERT INTO throng_hubs VALUES ($1, $2)").bind(&hub.id).bind(hub.now());
        new.execute(&mut *connection).await?;
        // If it was taken for dead, its nodes were struck off.
        hub.connections.register_again();
    }
    Ok(())
}

async fn clear_up(hub: &Hub) -> Answer<()> {
    let expiring = [
        ("DELETE FROM throng_hubs WHERE seen_at < $1", DEAD_AFTER.as_secs().cast_signed() * SECOND),
        ("DELETE FROM throng_nodes WHERE hub = '' AND seen_at < $1", DAY),
        ("DELETE FROM throng_tokens WHERE expires_at < $1", 0),
        ("DELETE FROM throng_attempts WHERE made_at < $1", accounts::ATTEMPTS_COUNT_FOR),
        ("DELETE FROM throng_audit WHERE done_at < $1", AUDIT_KEPT),
    ];
    for (query, age) in expiring {
        sqlx::query(query).bind(hub.now() - age).execute(hub.db()).await?;
    }
    let gone = "UPDATE throng_nodes SET hub = '', seen_at = $1 WHERE hub <> '' AND hub NOT IN (SELECT id FROM throng_hubs)";
    sqlx::query(gone).bind(hub.now()).execute(hub.db()).await?;
    runs::close_orphans(hub).await
}

//! This hub's heartbeat, and cleaning up after dead hubs and expired rows.

use std::time::{Duration, Instant};

use throng_store::hub::NEVER;
use tokio::time::{sleep, timeout};

use crate::clock::{DAY, SECOND};
use crate::{ApiResult, Hub, accounts, fleet, runs};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// A hub that has not been seen for so long is dead.
const DEAD_AFTER: Duration = Duration::from_secs(10);
const AUDIT_KEPT: i64 = 400 * DAY;

pub async fn begin(hub: &Hub) -> ApiResult<()> {
    if hub.store.is_sqlite() {
        // No other hub can have this file.
        hub.store.delete_hubs_seen_before(NEVER).await?;
    }
    heartbeat(hub).await?;
    if hub.store.is_sqlite() {
        clean_up(hub).await?;
    }
    tokio::spawn(fleet::register(hub.clone()));
    tokio::spawn(maintain(hub.clone()));
    Ok(())
}

pub async fn leave(hub: &Hub) {
    let _ = timeout(HEARTBEAT, hub.store.delete_hub(&hub.id)).await;
}

async fn maintain(hub: Hub) {
    // When the store comes back, every hub looks dead until it has had time to beat again.
    let mut in_touch_since = Instant::now();
    loop {
        sleep(HEARTBEAT).await;
        let began = Instant::now();
        if heartbeat(&hub).await.is_err() || began.elapsed() > HEARTBEAT {
            in_touch_since = Instant::now();
            continue;
        }
        // A failure is in the log, and the next round tries again.
        let _ = fleet::drop_revoked(&hub).await;
        if in_touch_since.elapsed() > DEAD_AFTER {
            let _ = clean_up(&hub).await;
        }
    }
}

async fn heartbeat(hub: &Hub) -> ApiResult<()> {
    if let Some(reading) = hub.store.read_clock().await? {
        hub.clock.add_sample(reading.asked, reading.micros, reading.answered);
    }
    let was_listed = hub.store.record_heartbeat(&hub.id, hub.now()).await?;
    if !was_listed {
        // If this hub was taken for dead, its nodes were marked as gone.
        hub.connections.register_again();
    }
    Ok(())
}

async fn clean_up(hub: &Hub) -> ApiResult<()> {
    let now = hub.now();
    hub.store.delete_hubs_seen_before(now - DEAD_AFTER.as_secs().cast_signed() * SECOND).await?;
    hub.store.delete_nodes_gone_before(now - DAY).await?;
    hub.store.delete_tokens_expired_before(now).await?;
    hub.store.delete_attempts_before(now - accounts::SIGN_IN_WINDOW).await?;
    hub.store.delete_audit_entries_before(now - AUDIT_KEPT).await?;
    hub.store.disconnect_nodes_of_dead_hubs(now).await?;
    runs::close_orphans(hub).await
}

//! PostgreSQL's notifications, by which hubs reach each other. They touch no table.

use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::{PgListener, PgPoolOptions};
use url::Url;

use crate::Error;

/// Sends notifications on connections of its own, so that they never wait behind queries.
#[derive(Clone)]
pub struct Notifier(PgPool);

/// Receives notifications until its connection is lost.
pub struct Listener(PgListener);

impl Notifier {
    pub async fn connect(url: &Url, timeout: Duration) -> Result<Self, Error> {
        let options = PgPoolOptions::new().max_connections(3).acquire_timeout(timeout);
        Ok(Self(options.connect(url.as_str()).await?))
    }

    /// Sends all of the payloads in order, or none. Each must be shorter than 8,000 bytes, and
    /// PostgreSQL delivers equal ones only once.
    pub async fn notify(&self, channel: &str, payloads: &[String]) -> Result<(), Error> {
        sqlx::query("SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload")
            .bind(channel)
            .bind(payloads)
            .execute(&self.0)
            .await?;
        Ok(())
    }

    pub async fn listen(&self, channels: &[String]) -> Result<Listener, Error> {
        let mut listener = PgListener::connect_with(&self.0).await?;
        // The caller must learn of a lost connection, since notifications were lost with it.
        listener.eager_reconnect(false);
        listener.listen_all(channels.iter().map(String::as_str)).await?;
        Ok(Listener(listener))
    }
}

impl Listener {
    /// The next payload, or `None` if the connection was lost.
    pub async fn receive(&mut self) -> Option<String> {
        let notification = self.0.try_recv().await.ok()??;
        Some(notification.payload().to_owned())
    }
}

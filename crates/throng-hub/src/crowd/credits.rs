//! A credit for each request of a volunteer whose claims held up.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use crate::fleet::protocol::Profile;
use crate::web::Routes;
use crate::{Answer, Hub};

#[derive(Serialize, ToSchema)]
pub struct Leader {
    pub name: String,
    pub credits: i64,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/leaderboard",
            "The volunteers who gave a name and earned most",
            async |State(hub)| leaders(&hub).await.map(Json),
        )
        .lists::<Leader>()
        .open()
}

pub async fn leaders(hub: &Hub) -> Answer<Vec<Leader>> {
    let query = sqlx::query_as(
        "SELECT name, earned FROM throng_credits WHERE name <> '' AND earned > 0 ORDER BY earned DESC LIMIT 20",
    );
    Ok(query
        .fetch_all(hub.db())
        .await?
        .into_iter()
        .map(|(name, credits)| Leader { name, credits })
        .collect())
}

pub fn shown_name(typed: &str) -> String {
    typed.trim().chars().filter(|c| c.is_alphanumeric() || " -_'".contains(*c)).take(24).collect()
}

/// An empty name takes the holder off the leaderboard.
pub async fn rename(hub: &Hub, holder: &str, typed: &str) -> Answer<()> {
    sqlx::query("UPDATE throng_credits SET name = $2 WHERE holder = $1")
        .bind(holder)
        .bind(shown_name(typed))
        .execute(hub.db())
        .await?;
    Ok(())
}

pub async fn award(hub: &Hub, volunteer: &Profile, credits: u64) -> Answer<()> {
    const AWARD: &str = "INSERT INTO throng_credits VALUES ($1, $2, $3, 0)
        ON CONFLICT (holder) DO UPDATE SET earned = throng_credits.earned + $3";
    sqlx::query(AWARD)
        .bind(&volunteer.holder)
        .bind(&volunteer.alias)
        .bind(credits.cast_signed())
        .execute(hub.db())
        .await?;
    Ok(())
}

/// What this person's runs may still spend. None if they need not pay.
pub async fn balance(hub: &Hub, person: &str) -> Answer<Option<u64>> {
    const BALANCE: &str = "SELECT is_administrator, COALESCE(earned - spent, 0) FROM throng_users
        LEFT JOIN throng_credits ON holder = 'user:' || throng_users.name WHERE throng_users.name = $1";
    let row = sqlx::query_as(BALANCE).bind(person).fetch_optional(hub.db()).await?;
    let (rank, balance): (i64, i64) = row.unwrap_or_default();
    Ok((hub.settings.charges_credits && rank == 0).then(|| balance.max(0).unsigned_abs()))
}

pub async fn charge(hub: &Hub, person: &str, credits: u64) -> Answer<()> {
    let query = sqlx::query("UPDATE throng_credits SET spent = spent + $2 WHERE holder = $1")
        .bind(format!("user:{person}"));
    query.bind(credits.cast_signed()).execute(hub.db()).await?;
    Ok(())
}

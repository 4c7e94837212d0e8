//! The credits that volunteers earn and testers spend.

use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Error, Store};

/// A volunteer on the leaderboard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaderRow {
    pub name: String,
    pub earned: i64,
}

/// What a user has left to spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CreditBalance {
    pub is_administrator: bool,
    pub credits: u64,
}

impl Store {
    /// The volunteers who gave a name, with the highest earner first.
    pub async fn leaders(&self, limit: u32) -> Result<Vec<LeaderRow>, Error> {
        let query = sqlx::query(
            "SELECT name, earned FROM throng_credits WHERE name <> '' AND earned > 0
             ORDER BY earned DESC LIMIT $1",
        )
        .bind(i64::from(limit))
        .try_map(|row: AnyRow| {
            Ok(LeaderRow { name: row.try_get("name")?, earned: row.try_get("earned")? })
        });
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// An empty name takes the holder off the leaderboard.
    pub async fn rename_credit_holder(&self, holder: &str, name: &str) -> Result<(), Error> {
        sqlx::query("UPDATE throng_credits SET name = $2 WHERE holder = $1")
            .bind(holder)
            .bind(name)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// `name` is used only for a holder who has earned nothing before.
    pub async fn award_credits(&self, holder: &str, name: &str, credits: u64) -> Result<(), Error> {
        sqlx::query(
            "INSERT INTO throng_credits (holder, name, earned, spent) VALUES ($1, $2, $3, 0)
             ON CONFLICT (holder) DO UPDATE SET earned = throng_credits.earned + $3",
        )
        .bind(holder)
        .bind(name)
        .bind(credits.cast_signed())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// An unknown user has no credits.
    pub async fn credit_balance(&self, user: &str) -> Result<CreditBalance, Error> {
        let query = sqlx::query(
            "SELECT is_administrator, COALESCE(earned - spent, 0) AS credits FROM throng_users
             LEFT JOIN throng_credits ON holder = 'user:' || throng_users.name
             WHERE throng_users.name = $1",
        )
        .bind(user)
        .try_map(|row: AnyRow| {
            Ok(CreditBalance {
                is_administrator: crate::flag(&row, "is_administrator")?,
                credits: row.try_get::<i64, _>("credits")?.try_into().unwrap_or(0),
            })
        });
        Ok(query.fetch_optional(&self.pool).await?.unwrap_or_default())
    }

    pub async fn charge_credits(&self, user: &str, credits: u64) -> Result<(), Error> {
        sqlx::query("UPDATE throng_credits SET spent = spent + $2 WHERE holder = 'user:' || $1")
            .bind(user)
            .bind(credits.cast_signed())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

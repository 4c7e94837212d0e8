//! Users, their passwords and their attempts to sign in.

use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Error, Store};

/// A user of the hub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserRow {
    pub name: String,
    pub is_administrator: bool,
}

/// How many recent attempts to sign in have not succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptCounts {
    pub by_name_and_address: u64,
    pub by_address: u64,
    pub by_name: u64,
}

impl Store {
    /// Adds an administrator if there are no users at all. Returns whether it did.
    pub async fn add_first_user(&self, name: &str) -> Result<bool, Error> {
        let query = sqlx::query(
            "INSERT INTO throng_users (name, password, is_administrator)
             SELECT $1, '', 1 WHERE NOT EXISTS (SELECT 1 FROM throng_users) ON CONFLICT DO NOTHING",
        );
        Ok(query.bind(name).execute(&self.pool).await?.rows_affected() > 0)
    }

    /// The user has no password yet.
    pub async fn add_user(&self, user: &UserRow) -> Result<(), Error> {
        sqlx::query(
            "INSERT INTO throng_users (name, password, is_administrator) VALUES ($1, '', $2)",
        )
        .bind(&user.name)
        .bind(i64::from(user.is_administrator))
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// All users, by name.
    pub async fn users(&self) -> Result<Vec<UserRow>, Error> {
        let query = sqlx::query("SELECT name, is_administrator FROM throng_users ORDER BY name")
            .try_map(|row: AnyRow| {
                let is_administrator = crate::flag(&row, "is_administrator")?;
                Ok(UserRow { name: row.try_get("name")?, is_administrator })
            });
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Returns whether there is such a user.
    pub async fn set_administrator(&self, user: &UserRow) -> Result<bool, Error> {
        let query = sqlx::query("UPDATE throng_users SET is_administrator = $2 WHERE name = $1")
            .bind(&user.name)
            .bind(i64::from(user.is_administrator));
        Ok(query.execute(&self.pool).await?.rows_affected() > 0)
    }

    /// Deletes the user's tokens and memberships too. Returns whether there was such a user.
    pub async fn delete_user(&self, name: &str) -> Result<bool, Error> {
        let query = sqlx::query("DELETE FROM throng_users WHERE name = $1").bind(name);
        Ok(query.execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn has_user_with_password(&self) -> Result<bool, Error> {
        let query = sqlx::query("SELECT name FROM throng_users WHERE password <> '' LIMIT 1");
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    /// `None` if the user is unknown or has chosen no password.
    pub async fn password_hash(&self, name: &str) -> Result<Option<String>, Error> {
        let query = sqlx::query_scalar(
            "SELECT password FROM throng_users WHERE name = $1 AND password <> ''",
        );
        Ok(query.bind(name).fetch_optional(&self.pool).await?)
    }

    /// This also ends the user's sessions and invitations.
    pub async fn set_password_hash(&self, name: &str, hash: &str) -> Result<(), Error> {
        let mut transaction = self.begin_write().await?;
        sqlx::query("UPDATE throng_users SET password = $2 WHERE name = $1")
            .bind(name)
            .bind(hash)
            .execute(&mut *transaction)
            .await?;
        sqlx::query(
            "DELETE FROM throng_tokens WHERE owner = $1 AND kind IN ('session', 'invitation')",
        )
        .bind(name)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn add_attempt(&self, name: &str, address: &str, now: i64) -> Result<(), Error> {
        sqlx::query("INSERT INTO throng_attempts (name, address, made_at) VALUES ($1, $2, $3)")
            .bind(name)
            .bind(address)
            .bind(now)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn count_attempts(
        &self,
        name: &str,
        address: &str,
        after: i64,
    ) -> Result<AttemptCounts, Error> {
        let query = sqlx::query(
            "SELECT COUNT(CASE WHEN name = $1 AND address = $2 THEN 1 END) AS by_both,
                 COUNT(CASE WHEN address = $2 THEN 1 END) AS by_address,
                 COUNT(CASE WHEN name = $1 THEN 1 END) AS by_name
             FROM throng_attempts WHERE made_at > $3",
        )
        .bind(name)
        .bind(address)
        .bind(after)
        .try_map(|row: AnyRow| {
            Ok(AttemptCounts {
                by_name_and_address: crate::count(&row, "by_both")?,
                by_address: crate::count(&row, "by_address")?,
                by_name: crate::count(&row, "by_name")?,
            })
        });
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// Forgets the attempts of someone who has now signed in.
    pub async fn delete_attempts(&self, name: &str, address: &str) -> Result<(), Error> {
        sqlx::query("DELETE FROM throng_attempts WHERE name = $1 AND address = $2")
            .bind(name)
            .bind(address)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn delete_attempts_before(&self, time: i64) -> Result<(), Error> {
        self.delete_before("DELETE FROM throng_attempts WHERE made_at < $1", time).await
    }
}

//! Why the store could not do something.

use crate::CONNECT_TIMEOUT;

/// PostgreSQL's code for a text that holds a NUL.
const INVALID_CHARACTER: &str = "22021";

/// A failure of the store, or a change that it refused.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {0}, from a newer release of throng; upgrade throng to use it")]
    Newer(i64),
    #[error("{0}")]
    Damaged(String),
    #[error("it has no run {0}")]
    NoSuchRun(String),
    #[error("that name is taken")]
    NameTaken,
    /// A row would have belonged to a user, a project or a job that does not exist.
    #[error("it refers to something that does not exist")]
    MissingOwner,
    #[error("a text cannot hold a NUL")]
    NulInText,
    #[error("{}", describe(.0))]
    Database(#[source] sqlx::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error() {
            Some(cause) if cause.is_unique_violation() => Self::NameTaken,
            Some(cause) if cause.is_foreign_key_violation() => Self::MissingOwner,
            Some(cause) if cause.code().as_deref() == Some(INVALID_CHARACTER) => Self::NulInText,
            _ => Self::Database(error),
        }
    }
}

fn describe(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::PoolTimedOut => {
            format!("no connection within {} s", CONNECT_TIMEOUT.as_secs())
        }
        other => other.to_string(),
    }
}

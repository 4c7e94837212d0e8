//! A project's variables and secrets. The hub encrypts the secrets before they come here.

use sqlx::Row;
use sqlx::any::AnyRow;

use crate::{Error, Store};

/// Who may read a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// The project's members.
    Variable,
    /// The project's runs. Members see only its name.
    Secret,
    /// Only the hub itself.
    Private,
}

impl ValueKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Variable => "variable",
            Self::Secret => "secret",
            Self::Private => "private",
        }
    }
}

/// A named value of a project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueRow {
    pub name: String,
    pub kind: ValueKind,
    /// Encrypted, unless it is a variable.
    pub content: Vec<u8>,
}

impl Store {
    pub async fn set_value(&self, project: &str, value: &ValueRow) -> Result<(), Error> {
        sqlx::query(
            "INSERT INTO throng_project_values (project, name, kind, content)
             VALUES ($1, $2, $3, $4)
             ON CONFLICT (project, name) DO UPDATE SET kind = $3, content = $4",
        )
        .bind(project)
        .bind(&value.name)
        .bind(value.kind.as_str())
        .bind(&value.content)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn value_content(&self, project: &str, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let query = sqlx::query_scalar(
            "SELECT content FROM throng_project_values WHERE project = $1 AND name = $2",
        );
        Ok(query.bind(project).bind(name).fetch_optional(&self.pool).await?)
    }

    /// The variables and secrets, by name. Private values are left out.
    pub async fn values(&self, project: &str) -> Result<Vec<ValueRow>, Error> {
        let query = sqlx::query(
            "SELECT name, kind, content FROM throng_project_values
             WHERE project = $1 AND kind <> 'private' ORDER BY name",
        )
        .bind(project)
        .try_map(|row: AnyRow| {
            let is_variable = row.try_get::<String, _>("kind")? == ValueKind::Variable.as_str();
            Ok(ValueRow {
                name: row.try_get("name")?,
                kind: if is_variable { ValueKind::Variable } else { ValueKind::Secret },
                content: row.try_get("content")?,
            })
        });
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Returns whether there was such a variable or secret. A private value cannot be deleted.
    pub async fn delete_value(&self, project: &str, name: &str) -> Result<bool, Error> {
        let query = sqlx::query(
            "DELETE FROM throng_project_values
             WHERE project = $1 AND name = $2 AND kind <> 'private'",
        );
        Ok(query.bind(project).bind(name).execute(&self.pool).await?.rows_affected() > 0)
    }
}

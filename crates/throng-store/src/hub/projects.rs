//! Projects and their members.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::UserRow;
use crate::{Error, Store};

/// A project's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectRow {
    pub name: String,
    /// JSON.
    pub allow_list: String,
    /// Empty for none.
    pub webhook: String,
}

/// A user's role in a project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberRow {
    pub name: String,
    pub role: String,
}

/// What came of deleting a project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum ProjectDeletion {
    Deleted,
    /// Nothing was deleted, because one of its runs is under way.
    HasJob,
}

fn from_row(row: AnyRow) -> sqlx::Result<ProjectRow> {
    Ok(ProjectRow {
        name: row.try_get("name")?,
        allow_list: row.try_get("allow_list")?,
        webhook: row.try_get("webhook")?,
    })
}

impl Store {
    pub async fn add_project(&self, name: &str, allow_list: &str) -> Result<(), Error> {
        let query = "INSERT INTO throng_projects (name, allow_list, webhook) VALUES ($1, $2, '')";
        self.write_project(query, name, allow_list).await
    }

    pub async fn set_allow_list(&self, project: &str, allow_list: &str) -> Result<(), Error> {
        let query = "UPDATE throng_projects SET allow_list = $2 WHERE name = $1";
        self.write_project(query, project, allow_list).await
    }

    pub async fn set_webhook(&self, project: &str, webhook: &str) -> Result<(), Error> {
        let query = "UPDATE throng_projects SET webhook = $2 WHERE name = $1";
        self.write_project(query, project, webhook).await
    }

    async fn write_project(
        &self,
        query: &'static str,
        project: &str,
        value: &str,
    ) -> Result<(), Error> {
        sqlx::query(query).bind(project).bind(value).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn project(&self, name: &str) -> Result<Option<ProjectRow>, Error> {
        let query =
            sqlx::query("SELECT name, allow_list, webhook FROM throng_projects WHERE name = $1");
        Ok(query.bind(name).try_map(from_row).fetch_optional(&self.pool).await?)
    }

    /// The projects that a user may see, by name. An administrator sees all of them.
    pub async fn projects_of(&self, user: &UserRow) -> Result<Vec<ProjectRow>, Error> {
        let query = sqlx::query(
            "SELECT name, allow_list, webhook FROM throng_projects
             WHERE $2 = 1 OR name IN (SELECT project FROM throng_members WHERE member = $1)
             ORDER BY name",
        )
        .bind(&user.name)
        .bind(i64::from(user.is_administrator));
        Ok(query.try_map(from_row).fetch_all(&self.pool).await?)
    }

    /// Deletes all that the project holds, so that a later one of this name inherits nothing.
    /// `library` is the key of its cases' history. Its audit entries stay, under another name.
    pub async fn delete_project(
        &self,
        name: &str,
        library: &str,
    ) -> Result<ProjectDeletion, Error> {
        let mut transaction = self.begin_write().await?;
        let job = sqlx::query("SELECT id FROM throng_jobs WHERE project = $1 LIMIT 1").bind(name);
        if job.fetch_optional(&mut *transaction).await?.is_some() {
            return Ok(ProjectDeletion::HasJob);
        }
        for (query, key) in [
            ("DELETE FROM throng_runs WHERE project = $1", name),
            ("DELETE FROM throng_case_history WHERE library = $1", library),
            ("UPDATE throng_audit SET project = project || ' (deleted)' WHERE project = $1", name),
            ("DELETE FROM throng_projects WHERE name = $1", name),
        ] {
            sqlx::query(query).bind(key).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(ProjectDeletion::Deleted)
    }

    /// A project's members, by name.
    pub async fn members(&self, project: &str) -> Result<Vec<MemberRow>, Error> {
        let query = sqlx::query(
            "SELECT member, role FROM throng_members WHERE project = $1 ORDER BY member",
        )
        .bind(project)
        .try_map(|row: AnyRow| {
            Ok(MemberRow { name: row.try_get("member")?, role: row.try_get("role")? })
        });
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// `None` if the user is no member of the project.
    pub async fn member_role(&self, project: &str, user: &str) -> Result<Option<String>, Error> {
        let query = sqlx::query_scalar(
            "SELECT role FROM throng_members WHERE project = $1 AND member = $2",
        );
        Ok(query.bind(project).bind(user).fetch_optional(&self.pool).await?)
    }

    /// Adds a member, or changes their role.
    pub async fn set_member(&self, project: &str, member: &MemberRow) -> Result<(), Error> {
        sqlx::query(
            "INSERT INTO throng_members (project, member, role) VALUES ($1, $2, $3)
             ON CONFLICT (project, member) DO UPDATE SET role = $3",
        )
        .bind(project)
        .bind(&member.name)
        .bind(&member.role)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Returns whether the user was a member.
    pub async fn delete_member(&self, project: &str, user: &str) -> Result<bool, Error> {
        let query = sqlx::query("DELETE FROM throng_members WHERE project = $1 AND member = $2");
        Ok(query.bind(project).bind(user).execute(&self.pool).await?.rows_affected() > 0)
    }
}

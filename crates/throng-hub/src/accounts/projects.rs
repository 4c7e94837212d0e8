//! Projects, their members and what they may connect to.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use throng_model::AllowList;
use url::Url;
use utoipa::ToSchema;

use super::{Access, Administrator, Caller, Keeper, Role, plain_name};
use crate::web::{Body, Routes};
use crate::{Answer, Hub, Problem};

pub const FIRST_PROJECT: &str = "default";
const LOOPBACK: [&str; 2] = ["127.0.0.0/8", "::1"];
const PRIVATE: [&str; 4] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];

#[derive(Clone, Serialize, ToSchema)]
pub struct Project {
    pub name: String,
    #[schema(value_type = Vec<String>)]
    pub allow: AllowList,
    /// Its path is a secret, so it is never given out.
    #[serde(skip)]
    pub webhook: Option<Url>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewProject {
    name: String,
    /// Names, `*.domain`, addresses and networks, each with a port or without. `*` is every public address.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    allow: AllowList,
}

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ProjectChange {
    /// Only an administrator of the hub may change it.
    #[schema(value_type = Option<Vec<String>>)]
    allow: Option<AllowList>,
    /// It gets a POST when a test's verdict changes. Empty for none.
    webhook: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Membership {
    pub name: String,
    pub role: Role,
}

pub fn routes() -> Routes {
    Routes::new()
        .api("GET /api/projects", "Your projects", async |State(hub), caller: Caller| {
            all(&hub, &caller).await.map(Json)
        })
        .lists::<Project>()
        .api("POST /api/projects", "Make a project", create)
        .takes::<NewProject>()
        .gives::<Project>()
        .api("GET /api/projects/{project}", "A project", async |access: Access| {
            Json(access.project)
        })
        .gives::<Project>()
        .api("PATCH /api/projects/{project}", "Change the allow-list or the webhook", change)
        .takes::<ProjectChange>()
        .api("DELETE /api/projects/{project}", "Delete a project, with all that it holds", delete)
        .api(
            "GET /api/projects/{project}/members",
            "The members",
            async |State(hub), access: Access| members(&hub, &access).await.map(Json),
        )
        .lists::<Membership>()
        .api("POST /api/projects/{project}/members", "Add a member, or change their role", admit)
        .takes::<Membership>()
        .api("DELETE /api/projects/{project}/members/{user}", "Remove a member", dismiss)
}

/// The first project may reach what the hub's own settings show to be meant, and nothing else.
pub async fn found(hub: &Hub) -> Answer<()> {
    let settings = &hub.settings;
    let near =
        LOOPBACK.iter().filter(|_| settings.is_private || settings.listen.ip().is_loopback());
    let near = near
        .chain(PRIVATE.iter().filter(|_| settings.is_private))
        .filter_map(|network| network.parse().ok());
    insert(hub, FIRST_PROJECT, &AllowList(near.chain(settings.first_allowed.clone()).collect()))
        .await
}

async fn insert(hub: &Hub, name: &str, allow: &AllowList) -> Answer<()> {
    sqlx::query("INSERT INTO throng_projects VALUES ($1, $2, '')")
        .bind(name)
        .bind(crate::json(allow))
        .execute(hub.db())
        .await?;
    Ok(())
}

fn from_row((name, allow, webhook): (String, String, String)) -> Project {
    Project {
        name,
        allow: serde_json::from_str(&allow).unwrap_or_default(),
        webhook: webhook.parse().ok(),
    }
}

pub async fn project(hub: &Hub, name: &str) -> Answer<Option<Project>> {
    let query =
        sqlx::query_as("SELECT name, allow_list, webhook FROM throng_projects WHERE name = $1");
    Ok(query.bind(name).fetch_optional(hub.db()).await?.map(from_row))
}

pub async fn all(hub: &Hub, caller: &Caller) -> Answer<Vec<Project>> {
    const ALL: &str = "SELECT name, allow_list, webhook FROM throng_projects
        WHERE $2 = 1 OR name IN (SELECT project FROM throng_members WHERE member = $1) ORDER BY name";
    let query = sqlx::query_as(ALL).bind(&caller.name).bind(i64::from(caller.is_administrator));
    Ok(query.fetch_all(hub.db()).await?.into_iter().map(from_row).collect())
}

pub async fn members(hub: &Hub, access: &Access) -> Answer<Vec<Membership>> {
    let query = sqlx::query_as(
        "SELECT member, role FROM throng_members WHERE project = $1 ORDER BY member",
    );
    let rows: Vec<(String, String)> = query.bind(&access.project.name).fetch_all(hub.db()).await?;
    Ok(rows
        .into_iter()
        .filter_map(|(name, role)| Some(Membership { name, role: Role::named(role)? }))
        .collect())
}

async fn create(
    State(hub): State<Hub>,
    Administrator(caller): Administrator,
    Body(new): Body<NewProject>,
) -> Answer<Json<Project>> {
    let name = plain_name(&new.name)?;
    insert(&hub, &name, &new.allow).await?;
    caller.audit(&hub, "project made", &name).await?;
    Ok(Json(Project { name, allow: new.allow, webhook: None }))
}

async fn change(
    State(hub): State<Hub>,
    Keeper(access): Keeper,
    Body(change): Body<ProjectChange>,
) -> Answer<()> {
    let set = |query: &'static str, value: String| {
        sqlx::query(query).bind(&access.project.name).bind(value).execute(hub.db())
    };
    let is_web =
        |text: &str| Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if change.webhook.as_deref().is_some_and(|webhook| !webhook.is_empty() && !is_web(webhook)) {
        return Err(Problem::invalid("a webhook is a URL such as https://chat.example/hooks/abc"));
    }
    if let Some(allow) = change.allow {
        // The list protects the nodes' networks, which are not the project's.
        access.caller.check_administrator()?;
        set("UPDATE throng_projects SET allow_list = $2 WHERE name = $1", crate::json(&allow))
            .await?;
        access.audit(&hub, "allow-list changed", &crate::json(&allow)).await?;
    }
    if let Some(webhook) = change.webhook {
        set("UPDATE throng_projects SET webhook = $2 WHERE name = $1", webhook).await?;
        access.audit(&hub, "webhook changed", "").await?;
    }
    Ok(())
}

async fn delete(State(hub): State<Hub>, Keeper(access): Keeper) -> Answer<()> {
    let name = &access.project.name;
    let mut change = hub.store.begin().await?;
    let going =
        sqlx::query_scalar("SELECT COUNT(*) FROM throng_jobs WHERE project = $1").bind(name);
    if going.fetch_one(&mut *change).await.is_ok_and(|count: i64| count > 0) {
        return Err(Problem::conflict("the project has a run going").help("stop it first"));
    }
    // A later project of this name must inherit nothing.
    let queries = [
        "DELETE FROM throng_runs WHERE project = $1",
        "DELETE FROM throng_case_history WHERE library = 'project:' || $1 || ' '",
        "UPDATE throng_audit SET project = project || ' (deleted)' WHERE project = $1",
        "DELETE FROM throng_projects WHERE name = $1",
    ];
    for query in queries {
        sqlx::query(query).bind(name).execute(&mut *change).await?;
    }
    change.commit().await?;
    hub.catalogs.forget(name).await;
    access.caller.audit(&hub, "project deleted", name).await
}

async fn admit(
    State(hub): State<Hub>,
    Keeper(access): Keeper,
    Body(member): Body<Membership>,
) -> Answer<()> {
    const ADMIT: &str = "INSERT INTO throng_members VALUES ($1, $2, $3) ON CONFLICT (project, member) DO UPDATE SET role = $3";
    let name = plain_name(&member.name)?;
    let role = member.role.as_str();
    sqlx::query(ADMIT).bind(&access.project.name).bind(&name).bind(role).execute(hub.db()).await?;
    access.audit(&hub, "member set", &format!("{name} as {role}")).await
}

async fn dismiss(State(hub): State<Hub>, Keeper(access): Keeper) -> Answer<()> {
    let query = sqlx::query("DELETE FROM throng_members WHERE project = $1 AND member = $2")
        .bind(&access.project.name);
    Problem::unless_found(query.bind(access.part("user")).execute(hub.db()).await?, "member")?;
    access.audit(&hub, "member removed", access.part("user")).await
}

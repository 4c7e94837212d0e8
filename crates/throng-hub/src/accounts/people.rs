//! The hub's people. Nobody is given a password: each chooses one through an invitation.

use axum::Json;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Administrator, TokenKind, plain_name, projects, tokens};
use crate::clock::DAY;
use crate::web::{Body, Routes};
use crate::{Answer, Hub, Problem};

pub const FIRST_USER: &str = "admin";
const INVITATION_LASTS: i64 = 3 * DAY;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub name: String,
    #[serde(default)]
    pub is_administrator: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rank {
    is_administrator: bool,
}

#[derive(Serialize, ToSchema)]
struct Invitation {
    /// Whoever opens it within three days chooses the password.
    link: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .api("GET /api/users", "Everybody", async |State(hub), _: Administrator| {
            all(&hub).await.map(Json)
        })
        .lists::<Person>()
        .api("POST /api/users", "Add a person", add)
        .takes::<Person>()
        .gives::<Invitation>()
        .api(
            "PUT /api/users/{user}",
            "Make a person an administrator of the hub, or no longer",
            rank,
        )
        .takes::<Rank>()
        .api("DELETE /api/users/{user}", "Remove a person, with their tokens", remove)
        .api("POST /api/users/{user}/invitation", "Let a person choose a new password", invite)
        .gives::<Invitation>()
}

/// Makes the first person and project. Gives an invitation for as long as nobody has a password.
pub async fn found(hub: &Hub) -> Answer<Option<String>> {
    const FIRST: &str =
        "INSERT INTO throng_users SELECT $1, '', 1 WHERE NOT EXISTS (SELECT 1 FROM throng_users)
        ON CONFLICT DO NOTHING";
    if sqlx::query(FIRST).bind(FIRST_USER).execute(hub.db()).await?.rows_affected() > 0 {
        projects::found(hub).await?;
        if let Some(token) = hub.settings.first_token.clone() {
            tokens::keep(hub, token, FIRST_USER, TokenKind::Api, "THRONG_TOKEN", tokens::FOREVER)
                .await?;
        }
    }
    let able = sqlx::query_scalar("SELECT COUNT(*) FROM throng_users WHERE password <> ''");
    let able: i64 = able.fetch_one(hub.db()).await?;
    Ok(if able == 0 { invitation(hub, FIRST_USER).await.ok() } else { None })
}

pub async fn invitation(hub: &Hub, name: &str) -> Answer<String> {
    let issued = tokens::issue(hub, name, TokenKind::Invitation, "", INVITATION_LASTS).await?;
    Ok(format!("{}/welcome#{}", hub.url, issued.token))
}

pub async fn all(hub: &Hub) -> Answer<Vec<Person>> {
    let query = sqlx::query_as("SELECT name, is_administrator FROM throng_users ORDER BY name");
    let rows: Vec<(String, i64)> = query.fetch_all(hub.db()).await?;
    Ok(rows.into_iter().map(|(name, rank)| Person { name, is_administrator: rank == 1 }).collect())
}

async fn add(
    State(hub): State<Hub>,
    Administrator(caller): Administrator,
    Body(new): Body<Person>,
) -> Answer<Json<Invitation>> {
    let name = plain_name(&new.name)?;
    let query = sqlx::query("INSERT INTO throng_users VALUES ($1, '', $2)")
        .bind(&name)
        .bind(i64::from(new.is_administrator));
    query.execute(hub.db()).await?;
    invite(State(hub), Administrator(caller), Path(name)).await
}

async fn invite(
    State(hub): State<Hub>,
    Administrator(caller): Administrator,
    Path(name): Path<String>,
) -> Answer<Json<Invitation>> {
    let link = invitation(&hub, &name).await?;
    caller.audit(&hub, "user invited", &name).await?;
    Ok(Json(Invitation { link }))
}

/// So the hub always keeps an administrator.
fn check_other(caller: &super::Caller, name: &str) -> Answer<()> {
    (caller.name != name)
        .then_some(())
        .ok_or_else(|| Problem::conflict("another administrator must do this for you"))
}

async fn rank(
    State(hub): State<Hub>,
    Administrator(caller): Administrator,
    Path(name): Path<String>,
    Body(rank): Body<Rank>,
) -> Answer<()> {
    check_other(&caller, &name)?;
    let query =
        sqlx::query("UPDATE throng_users SET is_administrator = $2 WHERE name = $1").bind(&name);
    Problem::unless_found(
        query.bind(i64::from(rank.is_administrator)).execute(hub.db()).await?,
        "user",
    )?;
    caller
        .audit(
            &hub,
            if rank.is_administrator { "administrator made" } else { "administrator unmade" },
            &name,
        )
        .await
}

async fn remove(
    State(hub): State<Hub>,
    Administrator(caller): Administrator,
    Path(name): Path<String>,
) -> Answer<()> {
    check_other(&caller, &name)?;
    Problem::unless_found(
        sqlx::query("DELETE FROM throng_users WHERE name = $1")
            .bind(&name)
            .execute(hub.db())
            .await?,
        "user",
    )?;
    caller.audit(&hub, "user removed", &name).await
}

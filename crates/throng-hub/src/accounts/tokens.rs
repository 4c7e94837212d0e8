//! Tokens: for the API, for nodes, for a browser's session and in an invitation. Only their digests are kept.

use axum::Json;
use axum::extract::{Path, State};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::Caller;
use crate::clock::{DAY, SECOND, if_ever, timestamp};
use crate::web::{Body, Routes};
use crate::{Answer, Hub, Problem};

pub const FOREVER: i64 = i64::MAX;
const MOST_TOKENS: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TokenKind {
    #[default]
    Api,
    /// It admits nodes, and can do nothing else.
    Node,
    Session,
    Invitation,
}

impl TokenKind {
    fn as_str(self) -> &'static str {
        ["api", "node", "session", "invitation"][self as usize]
    }

    fn named(name: String) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

#[derive(Serialize, ToSchema)]
pub struct Token {
    pub id: String,
    pub name: String,
    pub kind: TokenKind,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub used_at: Option<Timestamp>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    name: String,
    /// `api` or `node`.
    #[serde(default)]
    kind: TokenKind,
    /// Without it, the token lasts until it is revoked.
    days: Option<u16>,
}

#[derive(Serialize, ToSchema)]
pub struct Issued {
    pub id: String,
    /// It cannot be asked for again.
    pub token: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .api("GET /api/tokens", "Your tokens", async |State(hub), caller: Caller| {
            all(&hub, &caller).await.map(Json)
        })
        .lists::<Token>()
        .api("POST /api/tokens", "Make a token", create)
        .takes::<NewToken>()
        .gives::<Issued>()
        .api("DELETE /api/tokens/{id}", "Revoke a token", revoke)
}

pub fn digest(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

pub async fn issue(
    hub: &Hub,
    owner: &str,
    kind: TokenKind,
    name: &str,
    lasts: i64,
) -> Answer<Issued> {
    keep(hub, format!("thr_{}", hex::encode(crate::random::<24>())), owner, kind, name, lasts).await
}

pub async fn keep(
    hub: &Hub,
    token: String,
    owner: &str,
    kind: TokenKind,
    name: &str,
    lasts: i64,
) -> Answer<Issued> {
    let id = crate::new_id();
    let query = sqlx::query("INSERT INTO throng_tokens VALUES ($1, $2, $3, $4, $5, $6, $7, 0)")
        .bind(&id)
        .bind(digest(&token));
    let query = query
        .bind(owner)
        .bind(kind.as_str())
        .bind(name)
        .bind(hub.now())
        .bind(hub.now().saturating_add(lasts));
    query.execute(hub.db()).await?;
    Ok(Issued { id, token })
}

pub async fn holder(hub: &Hub, token: &str, address: String) -> Answer<Option<Caller>> {
    const FIND: &str = "SELECT id, owner, kind, is_administrator, used_at
        FROM throng_tokens JOIN throng_users ON owner = throng_users.name WHERE digest = $1 AND expires_at > $2";
    let found =
        sqlx::query_as(FIND).bind(digest(token)).bind(hub.now()).fetch_optional(hub.db()).await?;
    let Some::<(String, String, String, i64, i64)>((token, name, kind, rank, used_at)) = found
    else {
        return Ok(None);
    };
    if hub.now() - used_at > 600 * SECOND {
        let used = sqlx::query("UPDATE throng_tokens SET used_at = $2 WHERE id = $1")
            .bind(&token)
            .bind(hub.now());
        used.execute(hub.db()).await?;
    }
    Ok(TokenKind::named(kind).map(|kind| Caller {
        name,
        is_administrator: rank == 1,
        kind,
        token,
        address,
    }))
}

/// Whether the owner had such a token.
pub async fn remove(hub: &Hub, owner: &str, id: &str) -> Answer<bool> {
    let query =
        sqlx::query("DELETE FROM throng_tokens WHERE id = $1 AND owner = $2").bind(id).bind(owner);
    Ok(query.execute(hub.db()).await?.rows_affected() > 0)
}

pub async fn all(hub: &Hub, caller: &Caller) -> Answer<Vec<Token>> {
    const ALL: &str = "SELECT id, name, kind, created_at, expires_at, used_at FROM throng_tokens
        WHERE owner = $1 AND kind IN ('api', 'node') ORDER BY created_at";
    let rows: Vec<(String, String, String, i64, i64, i64)> =
        sqlx::query_as(ALL).bind(&caller.name).fetch_all(hub.db()).await?;
    let tokens =
        rows.into_iter().filter_map(|(id, name, kind, created_at, expires_at, used_at)| {
            let expires_at = if_ever(expires_at);
            let used_at = if_ever(used_at);
            Some(Token {
                id,
                name,
                kind: TokenKind::named(kind)?,
                created_at: timestamp(created_at),
                expires_at,
                used_at,
            })
        });
    Ok(tokens.collect())
}

async fn create(
    State(hub): State<Hub>,
    caller: Caller,
    Body(new): Body<NewToken>,
) -> Answer<Json<Issued>> {
    match new.kind {
        TokenKind::Api => {}
        TokenKind::Node => caller.check_administrator()?,
        _ => return Err(Problem::invalid("a token's kind is api or node")),
    }
    if new.name.len() > 200 || all(&hub, &caller).await?.len() >= MOST_TOKENS {
        return Err(Problem::invalid(format!(
            "a person has at most {MOST_TOKENS} tokens, with names of up to 200 bytes"
        )));
    }
    let issued = issue(
        &hub,
        &caller.name,
        new.kind,
        &new.name,
        new.days.map_or(FOREVER, |days| i64::from(days) * DAY),
    )
    .await?;
    caller.audit(&hub, "token made", &new.name).await?;
    Ok(Json(issued))
}

async fn revoke(State(hub): State<Hub>, caller: Caller, Path(id): Path<String>) -> Answer<()> {
    if !remove(&hub, &caller.name, &id).await? {
        return Err(Problem::missing("token"));
    }
    caller.audit(&hub, "token revoked", &id).await
}

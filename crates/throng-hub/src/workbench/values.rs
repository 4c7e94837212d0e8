//! A project's variables, and what it keeps sealed: secrets, the key of its masks, and raw recordings.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use maud::{Markup, html};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use throng_report::html::parts::name;
use utoipa::ToSchema;

use crate::accounts::{Access, Tester};
use crate::web::form::{Kind, Then, action, field, form};
use crate::web::page::table_or;
use crate::web::{Body, Routes};
use crate::{Answer, Hub, Problem};

pub struct Seal(LessSafeKey);

impl Seal {
    /// `key` is long and random, so it needs no stretching.
    pub fn new(key: &str) -> Self {
        Self(LessSafeKey::new(
            UnboundKey::new(&CHACHA20_POLY1305, &Sha256::digest(key.trim()))
                .expect("a digest has the key's length"),
        ))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Value {
    name: String,
    /// A secret's is never given out.
    value: Option<String>,
    #[serde(default)]
    is_secret: bool,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/projects/{project}/values",
            "The variables, and the names of the secrets",
            async |State(hub), access| shown(&hub, &access).await.map(Json),
        )
        .lists::<Value>()
        .api("POST /api/projects/{project}/values", "Set a variable or a secret", set)
        .takes::<Value>()
        .api("DELETE /api/projects/{project}/values/{name}", "Remove one", remove)
}

fn seal(hub: &Hub) -> Answer<&LessSafeKey> {
    let none = || {
        Problem::conflict("this hub has no key for secrets")
            .help("start every hub with the same long, random THRONG_HUB_KEY")
    };
    hub.seal.get().map(|seal| &seal.0).ok_or_else(none)
}

fn opened(hub: &Hub, project: &str, name: &str, mut content: Vec<u8>) -> Answer<String> {
    let wrong = || {
        Problem::conflict(format!("{name} was sealed with another key"))
            .help("restore the hub's key, or set it again")
    };
    let key = seal(hub)?;
    let (nonce, sealed) = content.split_first_chunk_mut::<NONCE_LEN>().ok_or_else(wrong)?;
    let plain = key.open_in_place(
        Nonce::assume_unique_for_key(*nonce),
        Aad::from(format!("{project}/{name}")),
        sealed,
    );
    Ok(String::from_utf8_lossy(plain.map_err(|_| wrong())?).into())
}

async fn keep(hub: &Hub, project: &str, name: &str, kind: &str, value: &str) -> Answer<()> {
    const KEEP: &str = "INSERT INTO throng_project_values VALUES ($1, $2, $3, $4) ON CONFLICT (project, name) DO UPDATE SET kind = $3, content = $4";
    let mut content = value.as_bytes().to_vec();
    if kind != "variable" {
        let nonce = crate::random::<NONCE_LEN>();
        let place = Aad::from(format!("{project}/{name}"));
        seal(hub)?
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), place, &mut content)
            .map_err(Problem::unavailable)?;
        content.splice(..0, nonce);
    }
    sqlx::query(KEEP).bind(project).bind(name).bind(kind).bind(content).execute(hub.db()).await?;
    Ok(())
}

/// Its name starts with a dot, which no variable's does.
pub async fn keep_private(hub: &Hub, project: &str, name: &str, value: &str) -> Answer<()> {
    keep(hub, project, name, "private", value).await
}

pub async fn private(hub: &Hub, project: &str, name: &str) -> Answer<Option<String>> {
    let query = sqlx::query_scalar(
        "SELECT content FROM throng_project_values WHERE project = $1 AND name = $2",
    );
    query
        .bind(project)
        .bind(name)
        .fetch_optional(hub.db())
        .await?
        .map(|content| opened(hub, project, name, content))
        .transpose()
}

async fn rows(hub: &Hub, project: &str) -> Answer<Vec<(String, String, Vec<u8>)>> {
    let query = sqlx::query_as(
        "SELECT name, kind, content FROM throng_project_values WHERE project = $1 AND kind <> 'private' ORDER BY name",
    );
    Ok(query.bind(project).fetch_all(hub.db()).await?)
}

/// The variables and the secrets.
pub async fn all(hub: &Hub, project: &str) -> Answer<[BTreeMap<String, String>; 2]> {
    let [mut variables, mut secrets] = [BTreeMap::new(), BTreeMap::new()];
    for (name, kind, content) in rows(hub, project).await? {
        match kind.as_str() {
            "variable" => variables.insert(name, String::from_utf8_lossy(&content).into()),
            _ => secrets.insert(name.clone(), opened(hub, project, &name, content)?),
        };
    }
    Ok([variables, secrets])
}

async fn shown(hub: &Hub, access: &Access) -> Answer<Vec<Value>> {
    let value = |(name, kind, content): (String, String, Vec<u8>)| {
        let is_secret = kind != "variable";
        Value {
            name,
            value: (!is_secret).then(|| String::from_utf8_lossy(&content).into()),
            is_secret,
        }
    };
    Ok(rows(hub, &access.project.name).await?.into_iter().map(value).collect())
}

async fn set(
    State(hub): State<Hub>,
    Tester(access): Tester,
    Body(Value { name, value, is_secret }): Body<Value>,
) -> Answer<()> {
    if !super::editor::is_variable_name(&name) {
        return Err(Problem::invalid(
            "a name starts with a letter, and has up to 64 letters, digits and the signs _ -",
        ));
    }
    let kind =
        if is_secret || throng_message::is_secret_name(&name) { "secret" } else { "variable" };
    keep(&hub, &access.project.name, &name, kind, &value.unwrap_or_default()).await?;
    access.audit(&hub, &format!("{kind} set"), &name).await
}

async fn remove(State(hub): State<Hub>, Tester(access): Tester) -> Answer<()> {
    let query = sqlx::query(
        "DELETE FROM throng_project_values WHERE project = $1 AND name = $2 AND kind <> 'private'",
    );
    Problem::unless_found(
        query.bind(&access.project.name).bind(access.part("name")).execute(hub.db()).await?,
        "value",
    )?;
    access.audit(&hub, "value removed", access.part("name")).await
}

pub async fn section(hub: &Hub, access: &Access) -> Answer<Markup> {
    let rows = shown(hub, access).await?.into_iter().map(|value| {
        let remove = action(access.call("DELETE", &format!("values/{}", value.name)), "Remove");
        html! { (name(&value.name, value.is_secret.then_some("secret"))) td { (value.value.unwrap_or("••••••".into())) } td { @if access.may_test() { div.actions { (remove) } } } }
    });
    let fields = html! {
        div.fields { (field(Kind::Text, "name", "Variable").example("base").required()) (field(Kind::Text, "value", "Value").example("https://staging.shop.example")) }
        (field(Kind::Switch, "is_secret", "Secret: encrypted, and never shown again"))
    };
    Ok(html! {
        section {
            h2 { "Variables and secrets" }
            p.note { "Cases are sent to " code { "base" } " (a URL) and " code { "socket" } " (host:port). Harvested ones may need the secret " code { "token" } "." }
            (table_or("Variables", &["Name", "Value", "Actions"], rows, html! {}))
            @if access.may_test() { (form(&access.call("POST", "values"), Then::Reload, "Set", fields)) }
        }
    })
}

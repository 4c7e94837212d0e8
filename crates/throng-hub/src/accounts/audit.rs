//! Who did what.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Administrator, Keeper};
use crate::clock::timestamp;
use crate::web::{Query, Routes, page};
use crate::{Answer, Hub};

#[derive(Serialize, ToSchema)]
pub struct Deed {
    done_at: Timestamp,
    actor: String,
    address: String,
    project: String,
    action: String,
    subject: String,
}

#[derive(Deserialize)]
struct Earlier {
    before: Option<Timestamp>,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/audit",
            "The last 200 deeds before a time",
            async |State(hub), _: Administrator, Query::<Earlier>(page)| {
                latest(&hub, None, page.before).await.map(Json)
            },
        )
        .query(&["before"])
        .lists::<Deed>()
        .api(
            "GET /api/projects/{project}/audit",
            "The same for a project",
            async |State(hub), Keeper(access), Query::<Earlier>(page)| {
                latest(&hub, Some(&access.project.name), page.before).await.map(Json)
            },
        )
        .query(&["before"])
        .lists::<Deed>()
}

pub async fn record(
    hub: &Hub,
    (actor, address): (&str, &str),
    project: &str,
    action: &str,
    subject: &str,
) -> Answer<()> {
    let query = sqlx::query("INSERT INTO throng_audit VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(hub.now())
        .bind(actor)
        .bind(address);
    query
        .bind(project)
        .bind(action)
        .bind(&subject[..subject.floor_char_boundary(1000)])
        .execute(hub.db())
        .await?;
    Ok(())
}

async fn latest(hub: &Hub, project: Option<&str>, before: Option<Timestamp>) -> Answer<Vec<Deed>> {
    const LATEST: &str =
        "SELECT done_at, actor, address, project, action, subject FROM throng_audit
        WHERE ($1 IS NULL OR project = $1) AND done_at < $2 ORDER BY done_at DESC LIMIT 200";
    let query = sqlx::query_as(LATEST)
        .bind(project)
        .bind(before.map_or(i64::MAX, Timestamp::as_microsecond));
    let rows = query.fetch_all(hub.db()).await?.into_iter();
    let deeds = rows.map(|(time, actor, address, project, action, subject)| Deed {
        done_at: timestamp(time),
        actor,
        address,
        project,
        action,
        subject,
    });
    Ok(deeds.collect())
}

pub async fn section(hub: &Hub, project: Option<&str>) -> Answer<Markup> {
    let rows = latest(hub, project, None).await?.into_iter().map(|deed| {
        html! { (page::when(deed.done_at)) td { (deed.actor) } td { (deed.action) } td.wraps { (deed.subject) } td { (deed.project) } td { (deed.address) } }
    });
    let headings = ["When", "Who", "What", "Subject", "Project", "From"];
    let table = page::table_or(
        "Audit log",
        &headings,
        rows,
        html! { p.note { "Nothing has been done yet." } },
    );
    Ok(html! { section { h2 { "Audit log" } (table) } })
}

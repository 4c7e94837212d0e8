//! Reading one case or flow, as text or as a page.

use axum::Json;
use axum::extract::State;
use maud::Markup;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::views::case::CasePage;
use super::{catalog, editor, last_failure};
use crate::accounts::Access;
use crate::web::{Query, Routes};
use crate::{ApiResult, Hub};

#[derive(Deserialize)]
struct CaseQuery {
    path: String,
    #[serde(default)]
    id: String,
}

#[derive(Serialize, ToSchema)]
struct CaseText {
    text: String,
    /// An edit must give this, so that a conflict is noticed.
    revision: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/projects/{project}/case",
            "A case's text",
            async |State(hub), access: Access, Query::<CaseQuery>(query)| {
                let (file, case) = catalog::find(
                    &catalog::load(&hub, &access.project.name).await?,
                    &query.path,
                    &query.id,
                )?;
                ApiResult::Ok(Json(CaseText {
                    text: file.text(case).into(),
                    revision: editor::revision(file.text(case)),
                }))
            },
        )
        .query(&["path", "id"])
        .gives::<CaseText>()
        .page("/p/{project}/case", page)
}

async fn page(
    State(hub): State<Hub>,
    access: Access,
    Query(query): Query<CaseQuery>,
) -> ApiResult<Markup> {
    let catalog = catalog::load(&hub, &access.project.name).await?;
    let (file, case) = catalog::find(&catalog, &query.path, &query.id)?;
    let page = CasePage {
        catalog: &catalog,
        file: &file,
        case,
        id: &query.id,
        steps: editor::read(file.text(case))?,
        last_failure: last_failure::find(&hub, &access.project.name, &file, case).await?,
    };
    Ok(super::views::case::page(&access, page))
}

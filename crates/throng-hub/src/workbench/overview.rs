//! How each application and interface is doing, from the project's smoke tests.

use axum::Json;
use axum::extract::State;
use maud::Markup;
use serde_json::{Value, json};
use throng_model::{Command, Run};
use throng_store::Filter;

use crate::accounts::Access;
use crate::web::Routes;
use crate::{ApiResult, Hub};

const RUNS: u32 = 30;

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/projects/{project}/overview",
            "The last 30 smoke tests of all cases, the newest first",
            list,
        )
        .page("/p/{project}/overview", page)
}

async fn smoke_tests(hub: &Hub, access: &Access) -> ApiResult<Vec<Run>> {
    let filter = Filter {
        project: Some(access.project.name.clone()),
        command: Some(Command::Smoke),
        test: Some("all cases".into()),
        ..Filter::default()
    };
    let mut runs = Vec::new();
    for entry in hub.store.list(&filter, RUNS).await? {
        runs.extend(
            Some(hub.store.load_brief(&entry.outline.id).await?)
                .filter(|run| run.smoke().is_some()),
        );
    }
    Ok(runs)
}

async fn page(State(hub): State<Hub>, access: Access) -> ApiResult<Markup> {
    let runs = smoke_tests(&hub, &access).await?;
    let has_cases =
        !super::catalog::registry(&hub, &access.project.name).await?.registry.interface.is_empty();
    Ok(super::views::overview::page(&access, &runs, has_cases))
}

async fn list(State(hub): State<Hub>, access: Access) -> ApiResult<Json<Vec<Value>>> {
    let summary = |run: &Run| json!({"run": run.outline.id, "started_at": run.outline.started_at, "smoke": run.smoke()});
    Ok(Json(smoke_tests(&hub, &access).await?.iter().map(summary).collect()))
}

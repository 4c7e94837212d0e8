//! The list of projects, and a project's settings.

use axum::extract::State;
use axum::response::Redirect;
use maud::Markup;

use super::{Access, Caller, Role, audit, projects, views};
use crate::web::Routes;
use crate::{ApiResult, Hub};

pub fn routes() -> Routes {
    Routes::new().page("/", start).page("/projects", list).page("/p/{project}/settings", settings)
}

async fn start(State(hub): State<Hub>, caller: Caller) -> ApiResult<Redirect> {
    Ok(match &projects::all(&hub, &caller).await?[..] {
        [only] => Redirect::to(&format!("/p/{}/runs", only.name)),
        _ => Redirect::to("/projects"),
    })
}

async fn list(State(hub): State<Hub>, caller: Caller) -> ApiResult<Markup> {
    Ok(views::projects(&caller, projects::all(&hub, &caller).await?))
}

async fn settings(State(hub): State<Hub>, access: Access) -> ApiResult<Markup> {
    let audit_entries = match access.role {
        Role::Administrator => audit::latest(&hub, Some(&access.project.name), None).await?,
        Role::Tester | Role::Viewer => Vec::new(),
    };
    let values = crate::workbench::list_values(&hub, &access).await?;
    let members = projects::members(&hub, &access).await?;
    Ok(views::settings(&access, values, members, audit_entries))
}

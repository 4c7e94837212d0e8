//! The fleet, as a page and in the API.

use axum::Json;
use axum::extract::State;
use maud::Markup;

use super::{Node, all, views};
use crate::accounts::Caller;
use crate::web::Routes;
use crate::{ApiResult, Hub};

pub fn routes() -> Routes {
    Routes::new()
        .api("GET /api/nodes", "The nodes that are or lately were connected", list)
        .lists::<Node>()
        .page("/fleet", page)
        .page("/fleet/live", async |State(hub), _: Caller| all(&hub).await.map(views::node_list))
}

async fn list(State(hub): State<Hub>, _: Caller) -> ApiResult<Json<Vec<Node>>> {
    let mut nodes = all(&hub).await?;
    nodes
        .iter_mut()
        .for_each(|node| (node.profile.holder, node.profile.source) = Default::default());
    Ok(Json(nodes))
}

async fn page(State(hub): State<Hub>, caller: Caller) -> ApiResult<Markup> {
    Ok(views::page(&caller, &hub.url, all(&hub).await?))
}

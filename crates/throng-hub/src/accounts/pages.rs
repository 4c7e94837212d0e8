//! The pages for signing in, one's own account, and the hub's people.

use axum::extract::State;
use maud::Markup;
use serde::Deserialize;

use super::{Administrator, Caller, audit, people, tokens, views};
use crate::web::{Query, Routes};
use crate::{ApiResult, Hub};

pub fn routes() -> Routes {
    Routes::new()
        .page("/sign-in", sign_in)
        .page("/welcome", async || views::welcome())
        .page("/account", account)
        .page("/people", people_page)
}

#[derive(Deserialize)]
struct SignInQuery {
    next: Option<String>,
}

async fn sign_in(Query(query): Query<SignInQuery>) -> Markup {
    let is_on_this_hub = |path: &String| {
        path.starts_with('/')
            && !path.starts_with("//")
            && !path.contains(|c: char| c == '\\' || c.is_control())
    };
    views::sign_in(&query.next.filter(is_on_this_hub).unwrap_or("/".into()))
}

async fn account(State(hub): State<Hub>, caller: Caller) -> ApiResult<Markup> {
    Ok(views::account(&caller, tokens::all(&hub, &caller).await?))
}

async fn people_page(
    State(hub): State<Hub>,
    Administrator(caller): Administrator,
) -> ApiResult<Markup> {
    let people = people::all(&hub).await?;
    let audit_entries = audit::latest(&hub, None, None).await?;
    Ok(views::people(&caller, people, audit_entries))
}

//! People, their tokens and projects, and the record of what they did.

mod access;
mod audit;
mod pages;
mod people;
mod project_pages;
mod projects;
mod sessions;
mod tokens;
mod views;

pub use access::{Access, Administrator, Bearer, Caller, ProjectAdministrator, Role, Tester};
pub use audit::{Actor, record};
pub use people::{FIRST_USER, invitation, set_up_first_user};
pub use projects::{FIRST_PROJECT, Project, project};
pub use sessions::{SIGN_IN_WINDOW, signed_in};
pub use tokens::{TokenKind, digest};

use crate::web::Routes;
use crate::{ApiResult, Problem};

pub(crate) fn routes() -> Routes {
    let all = [
        people::routes(),
        tokens::routes(),
        projects::routes(),
        audit::routes(),
        pages::routes(),
        project_pages::routes(),
    ];
    all.into_iter().fold(sessions::routes(), Routes::merge)
}

/// The name of a person or a project in lower case, if it is fit for a URL path.
fn checked_name(text: &str) -> ApiResult<String> {
    let name = text.trim().to_ascii_lowercase();
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@".contains(c));
    is_plain.then_some(name).ok_or_else(|| {
        Problem::invalid("a name has up to 64 letters, digits and the signs - _ . @")
    })
}

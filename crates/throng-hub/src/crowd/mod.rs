//! Volunteers' browsers as nodes. The engine runs on the hub; a browser only fetches and times.

mod backlog;
mod claims;
mod credits;
mod dispatch;
mod executor;
mod fitness;
mod gate;
mod pages;
pub mod permit;
mod views;

pub(crate) use executor::execute;
pub(crate) use fitness::site_of;
pub use gate::CountryDatabase;
pub(crate) use gate::Sources;

pub(crate) fn routes() -> crate::web::Routes {
    gate::routes().merge(pages::routes()).merge(credits::routes())
}

//! The nodes: who is connected, who is free, and how a run's messages reach them.

mod choice;
mod connections;
mod gate;
mod pages;
pub mod protocol;
mod relay;
mod roster;
mod views;

pub use choice::{Wanted, divide};
pub use connections::Connections;
pub use gate::attend;
pub(crate) use gate::drop_revoked;
pub(crate) use relay::{Epoch, HubMessage, Relay};
pub use roster::{Availability, Node, all};
pub(crate) use roster::{claim, free, register, release};

pub(crate) fn routes() -> crate::web::Routes {
    gate::routes().merge(pages::routes())
}

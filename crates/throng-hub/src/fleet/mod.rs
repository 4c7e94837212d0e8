//! The nodes: who is connected, who is free, and how a run's messages reach them.

mod choice;
mod gate;
mod pages;
pub mod protocol;
mod relay;
mod roster;
mod seats;

pub use choice::{Wanted, divide};
pub use gate::attend;
pub(crate) use gate::drop_revoked;
pub(crate) use relay::{Epoch, Mail, Relay};
pub use roster::{Node, Standing, all};
pub(crate) use roster::{claim, free, register, release};
pub use seats::Seats;

pub(crate) fn routes() -> crate::web::Routes {
    gate::routes().merge(pages::routes())
}

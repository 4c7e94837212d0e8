//! Turn recordings, logs and specs into scenarios.

mod cores;
mod kind;
pub mod library;
pub mod logs;
pub mod recording;
pub mod spec;
pub mod writer;

pub use kind::Kind;

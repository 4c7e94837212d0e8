//! Turn recordings, logs and specs into scenarios.

mod kind;
pub mod recording;
pub mod spec;
pub mod writer;

pub use kind::Kind;

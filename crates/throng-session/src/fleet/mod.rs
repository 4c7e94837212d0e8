//! One run on several machines, with no hub.

pub mod kubernetes;
mod log;
mod pod;
mod start;

pub use pod::serve_as_pod;
pub use start::{StartAt, parse_start};

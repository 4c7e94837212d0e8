//! Stand before or in place of a service: the recorder and the mock.

pub mod mock;
pub mod recorder;

//! A simulated Android phone.

mod manifest;

pub use manifest::manifest;

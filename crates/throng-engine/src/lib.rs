//! Run a plan: users, pacing and the site walker.

pub mod pacing;

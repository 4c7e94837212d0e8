//! The ways to run a program: as a load, as functional tests, or as the replay of a library.

pub mod functional;
pub mod guarded;
pub mod load;
pub mod replay;

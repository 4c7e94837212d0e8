//! A run, for people and for programs. Every report is a function of a [`Run`].

mod json;
pub mod terminal;
mod text;

use std::io::{self, Write};

use throng_model::Run;

/// A report that goes to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
}

impl Format {
    pub fn write(self, run: &Run, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Json => json::write(run, out),
        }
    }
}

//! A run, for people and for programs. Every report is a function of a [`Run`].

mod ci;
mod har;
mod json;
pub mod terminal;
mod text;

use std::io::{self, Write};

use throng_model::Run;

/// A report that goes to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Junit,
    Tap,
    Har,
    Curl,
}

impl Format {
    pub fn write(self, run: &Run, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Json => json::write(run, out),
            Self::Junit => ci::junit::write(run, out),
            Self::Tap => ci::tap::write(run, out),
            Self::Har => har::write(run, out),
            Self::Curl => har::write_curl(run, out),
        }
    }
}

//! The file that `throng run -o` writes.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};
use throng_model::Diagnostic;
use throng_system::atomic;

use crate::output::cannot_write;

/// Response bodies, which wait in a scratch file so that the user's file is replaced whole or not at all.
pub struct PendingBodies {
    scratch: TempPath,
    target: PathBuf,
}

impl PendingBodies {
    pub fn new(target: &Path) -> Result<Self, Diagnostic> {
        let scratch =
            NamedTempFile::new().map_err(|error| cannot_write(&std::env::temp_dir(), &error))?;
        Ok(Self { scratch: scratch.into_temp_path(), target: target.to_owned() })
    }

    pub fn scratch_file(&self) -> &Path {
        &self.scratch
    }

    pub fn save(&self) -> Result<(), Diagnostic> {
        let copy = |mut bodies: File| {
            atomic::write_with(&self.target, |out| io::copy(&mut bodies, out).map(drop))
        };
        match File::open(&self.scratch) {
            // A body could not be added whole, which has failed its test.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            opened => opened.and_then(copy).map_err(|error| cannot_write(&self.target, &error)),
        }
    }
}

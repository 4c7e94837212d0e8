//! Writing the files that commands make.

use std::io;
use std::path::Path;

use throng_model::Diagnostic;

use crate::flags::bad_options;

/// Writes the file whole or not at all, and makes its folder if need be.
pub fn save(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
    let path = path.as_ref();
    throng_system::atomic::write(path, content).map_err(|error| cannot_write(path, &error))
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    bad_options(format!("cannot write {}: {error}", path.display()))
}

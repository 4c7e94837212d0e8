//! Writing the files that commands make.

use std::path::Path;
use std::{fs, io};

use throng_model::Diagnostic;

use crate::flags::bad_options;

/// Makes its folder if need be.
pub fn save(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
    let path = path.as_ref();
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    written.map_err(|error| cannot_write(path, &error))
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    bad_options(format!("cannot write {}: {error}", path.display()))
}

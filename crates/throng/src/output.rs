//! Writing the files that commands make.

use std::io;
use std::path::{Path, PathBuf};

use throng_model::Diagnostic;
use throng_sources::recording::PRIVATE_FILE;
use throng_system::{atomic, private};

use crate::flags::bad_options;

/// Writes the file whole or not at all, and makes its folder if need be.
pub fn save(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
    save_all(&[(path.as_ref().to_owned(), content.as_ref())])
}

/// Changes none of the files until all of them are on the disk.
pub fn save_all(files: &[(PathBuf, &[u8])]) -> Result<(), Diagnostic> {
    let Some((last, _)) = files.last() else { return Ok(()) };
    let mut batch = atomic::Batch::default();
    for (path, content) in files {
        let staged = match path.parent().filter(|_| is_private(path)) {
            Some(folder) => {
                private::folder(folder).and_then(|()| batch.write_private(path, content))
            }
            None => batch.write(path, content),
        };
        staged.map_err(|error| cannot_write(path, &error))?;
    }
    batch.commit().map_err(|error| cannot_write(last, &error))
}

/// Whether this is where a recording's personal data is kept, for its owner alone and out of git.
pub fn is_private(path: &Path) -> bool {
    path.ends_with(PRIVATE_FILE)
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    bad_options(format!("cannot write {}: {error}", path.display()))
}

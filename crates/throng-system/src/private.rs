//! Files and folders that hold secrets, and are for their owner alone.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::files;

/// A file that is there already keeps its permissions.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    files::open_private(path, options)
}

/// Makes the file, or empties it.
pub fn create(path: &Path) -> io::Result<File> {
    open(path, File::options().write(true).create(true).truncate(true))
}

/// Replaces the file whole or not at all, and makes its folder if need be.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let draft = path.with_extension(std::process::id().to_string());
    let mut out = BufWriter::with_capacity(1 << 16, create(&draft)?);
    let written = write(&mut out).and_then(|()| out.flush());
    drop(out);
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Makes the folder if need be, and keeps it out of git too.
pub fn folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    files::close_folder(path)?;
    fs::write(path.join(".gitignore"), "*\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_that_fails_leaves_the_old_file_and_no_draft() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("new/state.json");
        replace(&path, |out| out.write_all(b"old")).unwrap();
        replace(&path, |out| out.write_all(b"half").and(Err(io::Error::other("the disk is full"))))
            .unwrap_err();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(root.path().join("new")).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn only_the_owner_has_any_permission() {
        let root = tempfile::tempdir().unwrap();
        folder(&root.path().join("folder")).unwrap();
        create(&root.path().join("file")).unwrap();
        let mode = |name| {
            std::os::unix::fs::MetadataExt::mode(&root.path().join(name).metadata().unwrap())
                & 0o777
        };
        assert_eq!((mode("folder"), mode("file")), (0o700, 0o600));
    }
}

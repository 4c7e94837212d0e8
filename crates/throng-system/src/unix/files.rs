//! Permissions and paths.

use std::borrow::Cow;
use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

pub(crate) fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.mode(0o600).open(path)
}

pub(crate) fn close_folder(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// Gives a new file the permissions of the one that it replaces, and its owner where that is allowed.
pub(crate) fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
    let _ = fchown(new, Some(old.uid()), Some(old.gid()))
        .or_else(|_| fchown(new, None, Some(old.gid())));
    if new.metadata()?.permissions() == old.permissions() {
        return Ok(());
    }
    new.set_permissions(old.permissions())
}

/// Whether the folder's entries stand for a process's open files, as the target of `/dev/stdout` does.
pub(crate) fn lists_open_streams(folder: &Path) -> bool {
    folder.starts_with("/proc") || folder == Path::new("/dev/fd")
}

/// The absolute path with its links followed, as a user would write it.
pub fn real(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// The path with `/` between its parts, so that a name made from it is the same on every system.
pub fn slashed(path: &Path) -> Cow<'_, str> {
    path.to_string_lossy()
}

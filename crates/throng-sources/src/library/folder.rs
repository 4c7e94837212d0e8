//! A library's folder. Its files change all together or not at all, however the process ends.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use throng_model::{Diagnostic, Source, input};

use super::cannot;

/// What stays out of git.
pub const PRIVATE: &str = ".harvest";
/// The names of files that are written in full, and only wait to be moved into place.
const JOURNAL: &str = "journal";

/// A library's folder, locked against a second harvest.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

pub fn read(path: &Path) -> Result<Option<String>, Diagnostic> {
    match input::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path, error)),
        Ok(bytes) => Ok(Some(Source::decode(path.display().to_string(), &bytes)?.text)),
    }
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let private = path.join(PRIVATE);
        let lock = throng_system::private::folder(&private)
            .and_then(|()| File::create(private.join("lock")));
        let lock = lock.map_err(|error| cannot("write to", path, error))?;
        lock.try_lock()
            .map_err(|_| cannot("write to", path, "another harvest is at work there"))?;
        let folder = Self { path: path.into(), _lock: lock };
        folder.complete().map(|()| folder)
    }

    pub fn read(&self, name: &str) -> Result<Option<String>, Diagnostic> {
        read(&self.path.join(name))
    }

    fn private(&self, name: impl ToString) -> PathBuf {
        self.path.join(PRIVATE).join(name.to_string())
    }

    pub fn write(&self, files: &[(String, String)]) -> Result<(), Diagnostic> {
        let stage = || {
            files
                .iter()
                .enumerate()
                .try_for_each(|(number, (_, text))| fs::write(self.private(number), text))?;
            fs::write(
                self.private("names"),
                files.iter().flat_map(|(name, _)| [name, "\n"]).collect::<String>(),
            )?;
            fs::rename(self.private("names"), self.private(JOURNAL))
        };
        if let Err(error) = stage() {
            // Gives back the room, in case that is what was missing.
            (0..files.len()).for_each(|number| drop(fs::remove_file(self.private(number))));
            return Err(cannot("write to", &self.path, error));
        }
        self.complete()
    }

    fn complete(&self) -> Result<(), Diagnostic> {
        let Some(names) = read(&self.private(JOURNAL))? else { return Ok(()) };
        for (number, name) in names
            .lines()
            .enumerate()
            .filter(|(number, name)| self.private(number).exists() && is_within(name))
        {
            let path = self.path.join(name);
            throng_system::atomic::move_into_place(&self.private(number), &path)
                .map_err(|error| cannot("write", &path, error))?;
        }
        fs::remove_file(self.private(JOURNAL))
            .map_err(|error| cannot("write to", &self.path, error))
    }
}

pub fn is_within(name: &str) -> bool {
    Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)))
        && !name.contains('\n')
}

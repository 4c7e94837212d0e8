//! A folder on disk, as a project's files.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

/// The text of each file by its path, with `/` between names. Links are not followed.
pub fn read_folder(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut pending = vec![String::new()];
    let mut found = BTreeMap::new();
    while let Some(start) = pending.pop() {
        for entry in std::fs::read_dir(folder.join(&start))? {
            let entry = entry?;
            let path = format!("{start}{}", entry.file_name().display());
            let kind = entry.file_type()?;
            if kind.is_dir() {
                pending.push(path + "/");
            } else if kind.is_file() {
                found.insert(
                    path,
                    throng_message::decode_text(&std::fs::read(entry.path())?, None).into(),
                );
            }
        }
    }
    Ok(found)
}

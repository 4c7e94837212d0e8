//! The `output` option.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use throng_wire::Transport;

use super::flaw::{Flaw, Outcome};
use super::program::Op;
use super::visitor::Visitor;

impl<T: Transport> Visitor<T> {
    /// Later steps of this user read the body back under its name, whether or not it also goes to disk.
    pub fn output(&mut self, op: &Op, name: &str, body: &[u8]) -> Outcome<()> {
        let written = match (&self.stage.output_root, str::from_utf8(body)) {
            (None, _) => Ok(()),
            (Some(_), Ok(text)) if name == "-" => io::stdout().write_all(self.masker().secrets_in(text).as_bytes()),
            (Some(_), Err(_)) if name == "-" => io::stdout().write_all(body),
            (Some(root), _) => write_beside(&root.join(&op.source.name), &root.join(name), body),
        };
        Arc::make_mut(&mut self.scope.files).insert(name.to_owned(), Bytes::copy_from_slice(body));
        written.map_err(|error| Flaw::new("output", &op.span, format!("cannot write {name}: {error}")))
    }
}

fn write_beside(scenario: &Path, path: &Path, body: &[u8]) -> io::Result<()> {
    let folder = scenario.parent().unwrap_or(scenario).canonicalize()?;
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(path);
    if !existing.canonicalize()?.starts_with(folder) {
        return Err(io::Error::other("it is outside the scenario's folder"));
    }
    if path.extension().is_some_and(|extension| extension == "hurl") || path.ends_with("throng.toml") {
        return Err(io::Error::other("a reply never replaces a scenario or the project's settings"));
    }
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    std::fs::write(path, body)
}

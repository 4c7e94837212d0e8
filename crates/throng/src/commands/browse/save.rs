//! Visits, written as scenarios that `run` and `load` replay.

use std::fmt::Write;
use std::fs;
use std::path::{Component, Path, PathBuf};

use throng_model::syntax::write;
use throng_model::units::show_duration;
use throng_model::{Diagnostic, Trail, TrailPage};
use url::Url;

use crate::flags::bad_options;

/// The first line of our files. No other file is overwritten.
const HEADING: &str = "# Walked by `throng browse`.";

/// Writes visitors' walks as scenarios, for `--save`.
pub struct Saver {
    path: PathBuf,
    is_one_file: bool,
    origin: String,
    /// As the scenarios name it.
    login: Option<PathBuf>,
}

fn ensure_ours(path: &Path) -> Result<(), Diagnostic> {
    match fs::read(path) {
        Ok(content) if !content.is_empty() && !content.starts_with(HEADING.as_bytes()) => {
            Err(bad_options(format!("--save would overwrite {}", path.display()))
                .help("name a new file or folder"))
        }
        _ => Ok(()),
    }
}

fn relative(file: &Path, folder: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    let folder = std::path::absolute(Path::new(".").join(folder)).ok()?;
    let shared =
        file.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    Some(
        folder
            .components()
            .skip(shared)
            .map(|_| Component::ParentDir)
            .chain(file.components().skip(shared))
            .collect(),
    )
}

impl Saver {
    pub fn new(path: PathBuf, start: &Url, login: Option<&Path>) -> Result<Self, Diagnostic> {
        let is_one_file =
            path.extension().is_some_and(|extension| extension == "hurl") || path.is_file();
        ensure_ours(&path)?;
        let folder = if is_one_file { path.parent().unwrap_or(Path::new("")) } else { &path };
        let login = login.and_then(|login| relative(login, folder));
        Ok(Self { path, is_one_file, origin: start.origin().ascii_serialization(), login })
    }

    /// Returns what to tell the user.
    pub fn write(&self, mut trails: Vec<Trail>) -> Result<String, Diagnostic> {
        trails.sort_by_key(|trail| trail.visit);
        let opening = format!("{HEADING}\n# throng: default base = \"{}\"\n", self.origin);
        let files = if self.is_one_file {
            let case = |trail: &Trail| {
                format!("\n# throng: case visit {}\n{}", trail.visit + 1, self.steps(trail))
            };
            vec![(self.path.clone(), opening + &trails.iter().map(case).collect::<String>())]
        } else {
            let name = |trail: &Trail| self.path.join(format!("visit-{:03}.hurl", trail.visit + 1));
            trails.iter().map(|trail| (name(trail), opening.clone() + &self.steps(trail))).collect()
        };
        for (path, text) in files {
            ensure_ours(&path)?;
            let written = throng_system::atomic::write(&path, text);
            written.map_err(|error| {
                bad_options(format!("--save: cannot write {}: {error}", path.display()))
            })?;
        }
        Ok(format!(
            "Saved {} in {}.",
            throng_report::text::counted(trails.len() as u64, "visit"),
            self.path.display()
        ))
    }

    fn steps(&self, trail: &Trail) -> String {
        let login = self
            .login
            .iter()
            .map(|login| format!("# throng: include {}\n", throng_system::files::slashed(login)));
        login.chain(trail.pages.iter().filter_map(|page| self.page(page))).collect()
    }

    /// `None` for a page that came from the cache.
    fn page(&self, page: &TrailPage) -> Option<String> {
        let on_site = |url: &str| {
            url.strip_prefix(&self.origin)
                .filter(|target| target.starts_with('/'))
                .map(str::to_owned)
        };
        let (first, _) = page.requests.first()?;
        let mut steps = String::new();
        for (url, status) in &page.requests {
            let address = on_site(url).map_or_else(
                || write::value(url),
                |target| format!("{{{{base}}}}{}", write::value(&target)),
            );
            let _ = match status {
                _ if url.contains("***") => {
                    writeln!(steps, "# Left out, because it holds a secret: {address}")
                }
                // A scenario has no cache.
                Some(304) => writeln!(steps, "GET {address}\nHTTP 200"),
                Some(status @ ..400) => writeln!(steps, "GET {address}\nHTTP {status}"),
                _ => writeln!(steps, "# Left out, because it failed: {address}"),
            };
        }
        let think = if page.think.is_zero() {
            String::new()
        } else {
            format!("# throng: think {}\n", show_duration(page.think))
        };
        let name =
            throng_message::links::url_template(&on_site(first).unwrap_or_else(|| first.clone()));
        Some(match steps.lines().any(|line| line.starts_with("GET")) {
            true => format!("\n{think}# throng: group page {name}\n{steps}# throng: end\n"),
            false => format!("\n{think}{steps}"),
        })
    }
}

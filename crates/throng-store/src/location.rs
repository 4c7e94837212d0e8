//! Where a store is.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use etcetera::BaseStrategy;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use url::Url;

const FILE: &str = "runs.db";
const PROJECT_FOLDER: &str = ".throng";

#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    File(PathBuf),
    /// The file in the user's data folder, which serves every folder that is in no project.
    Personal(PathBuf),
    Postgres(Url),
}

impl Location {
    /// Beside the nearest `throng.toml`, or else in the user's data folder.
    pub fn nearest(folder: &Path) -> Option<Self> {
        match folder.ancestors().find(|folder| folder.join("throng.toml").is_file()) {
            Some(project) => Some(Self::File(project.join(PROJECT_FOLDER).join(FILE))),
            None => Some(Self::Personal(
                etcetera::choose_base_strategy().ok()?.data_dir().join("throng").join(FILE),
            )),
        }
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) | Self::Personal(path) => Some(path),
            Self::Postgres(_) => None,
        }
    }

    /// Makes the folder for a file, and gives the URL to connect to.
    pub(crate) fn prepare(&self) -> io::Result<String> {
        let path = match self {
            Self::File(path) | Self::Personal(path) => std::path::absolute(path)?,
            Self::Postgres(url) => return Ok(url.to_string()),
        };
        if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder)?;
        }
        if let Some(folder) =
            path.parent().filter(|folder| folder.ends_with(PROJECT_FOLDER) && !path.exists())
        {
            throng_system::private::hide_from_git(folder)?;
        }
        // A store holds what logged-in users saw. One that was named may be meant for a team.
        let is_default = matches!(self, Self::Personal(_))
            || path.ends_with(Path::new(PROJECT_FOLDER).join(FILE));
        if is_default && !path.exists() {
            throng_system::private::open(&path, fs::File::options().create(true).append(true))?;
        }
        Ok(format!(
            "sqlite:{}?mode=rwc",
            percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)
        ))
    }
}

/// Given a root certificate, libpq's `sslmode=require` checks the server against it. sqlx would accept any server.
fn with_checked_certificate(mut url: Url) -> Url {
    let setting = |name: &str| {
        let given = url
            .query_pairs()
            .filter(|(key, _)| key == name)
            .last()
            .map(|(_, value)| value.into_owned());
        given.or_else(|| std::env::var(format!("PG{}", name.to_uppercase())).ok())
    };
    if setting("sslmode").is_some_and(|mode| mode == "require") && setting("sslrootcert").is_some()
    {
        url.query_pairs_mut().append_pair("sslmode", "verify-ca");
    }
    url
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let expected = "expected the path of a SQLite file, or postgres://USER@HOST/DATABASE";
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Url::parse(text)
                .map(with_checked_certificate)
                .map(Self::Postgres)
                .map_err(|_| expected),
            Some(("sqlite", path)) => Ok(Self::File(path.into())),
            None if !text.is_empty() => Ok(Self::File(text.into())),
            _ => Err(expected),
        }
    }
}

/// Without the credentials and parameters of a URL.
impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::File(path) | Self::Personal(path) => path.display().fmt(out),
            Self::Postgres(url) => {
                write!(
                    out,
                    "postgres://{}",
                    &url[url::Position::BeforeHost..url::Position::AfterPath]
                )
            }
        }
    }
}

impl std::fmt::Debug for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, out)
    }
}

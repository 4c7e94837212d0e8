//! A project's files. Every save is a version, and one that starts from an old version is refused.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use throng_model::{Source, syntax};
use utoipa::ToSchema;

use crate::accounts::{Access, Tester};
use crate::web::{Body, Query, Routes, aside};
use crate::{Answer, Hub, Problem};

const LARGEST_FILE: usize = 64 << 20;
const MOST_FILES: usize = 20_000;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub path: String,
    /// In a save, the version that was edited, and 0 for a new file.
    pub version: i64,
    /// None deletes it.
    pub text: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Version {
    pub version: i64,
    pub author: String,
    pub saved_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Which {
    pub path: String,
    pub version: Option<i64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Restoration {
    path: String,
    /// The current version, and the one whose text is to be saved as the next.
    version: i64,
    restore: i64,
}

pub fn routes() -> Routes {
    Routes::new()
        .api(
            "GET /api/projects/{project}/files",
            "Each file's version, by its path",
            async |State(hub), access: Access| listing(&hub, &access.project.name).await.map(Json),
        )
        .api(
            "GET /api/projects/{project}/file",
            "A file",
            async |State(hub), access: Access, Query::<Which>(which)| {
                read(&hub, &access.project.name, &which.path, which.version)
                    .await?
                    .map(Json)
                    .ok_or_else(|| Problem::missing("file"))
            },
        )
        .query(&["path", "version"])
        .gives::<File>()
        .api(
            "GET /api/projects/{project}/file/versions",
            "A file's last 200 versions",
            async |State(hub), access: Access, Query::<Which>(which)| {
                versions(&hub, &access.project.name, &which.path).await.map(Json)
            },
        )
        .query(&["path"])
        .lists::<Version>()
        .upload("PUT /api/projects/{project}/file", "Save or delete a file", LARGEST_FILE, put)
        .takes::<File>()
        .gives::<File>()
        .api(
            "POST /api/projects/{project}/file/restore",
            "Make an old version the current one",
            restore,
        )
        .takes::<Restoration>()
}

/// Whether a path stays within a folder on any system, and is not hidden.
pub fn is_plain(path: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && !part.contains(|c: char| c.is_control() || "\\:".contains(c))
    };
    path.len() <= 240 && path.split('/').all(is_part)
}

pub async fn listing(hub: &Hub, project: &str) -> Answer<BTreeMap<String, i64>> {
    let query = sqlx::query_as(
        "SELECT path, version FROM throng_files WHERE project = $1 AND is_deleted = 0",
    );
    Ok(query.bind(project).fetch_all(hub.db()).await?.into_iter().collect())
}

/// The current version, unless another is named.
pub async fn read(
    hub: &Hub,
    project: &str,
    path: &str,
    version: Option<i64>,
) -> Answer<Option<File>> {
    const READ: &str = "SELECT version, content FROM throng_file_versions WHERE project = $1 AND path = $2 AND version =
        COALESCE(NULLIF($3, 0), (SELECT version FROM throng_files WHERE project = $1 AND path = $2 AND is_deleted = 0))";
    let found = sqlx::query_as(READ)
        .bind(project)
        .bind(path)
        .bind(version.unwrap_or_default())
        .fetch_optional(hub.db())
        .await?;
    let Some::<(i64, Vec<u8>)>((version, content)) = found else { return Ok(None) };
    let mut text = String::new();
    flate2::read::GzDecoder::new(&content[..])
        .read_to_string(&mut text)
        .map_err(Problem::unavailable)?;
    Ok(Some(File { path: path.into(), version, text: Some(text) }))
}

/// The current version and its text, which are 0 and empty if there is no such file.
pub async fn text(hub: &Hub, project: &str, path: &str) -> Answer<(i64, String)> {
    Ok(read(hub, project, path, None)
        .await?
        .map(|file| (file.version, file.text.unwrap_or_default()))
        .unwrap_or_default())
}

pub async fn versions(hub: &Hub, project: &str, path: &str) -> Answer<Vec<Version>> {
    const ALL: &str = "SELECT version, author, saved_at FROM throng_file_versions WHERE project = $1 AND path = $2 ORDER BY version DESC LIMIT 200";
    let rows = sqlx::query_as(ALL).bind(project).bind(path).fetch_all(hub.db()).await?.into_iter();
    Ok(rows
        .map(|(version, author, time)| Version {
            version,
            author,
            saved_at: crate::clock::timestamp(time),
        })
        .collect())
}

/// Gzipped, if it is a sound file.
fn packed(file: &File) -> Answer<Vec<u8>> {
    if !is_plain(&file.path) {
        return Err(Problem::invalid(
            "a path is like flows/order.hurl, and no part of it starts with a dot",
        ));
    }
    let source = Source { name: file.path.clone(), text: file.text.clone().unwrap_or_default() };
    if file.path.ends_with(".hurl") {
        syntax::parse(&source)?;
    } else if file.path == throng_sources::library::REGISTRY {
        throng_sources::library::Registry::parse(&source)?;
    }
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer
        .write_all(source.text.as_bytes())
        .and_then(|()| packer.finish())
        .map_err(Problem::unavailable)
}

/// All of them or none. Gives the last one's new version.
pub async fn save(hub: &Hub, project: &str, author: &str, files: Vec<File>) -> Answer<i64> {
    const NEXT: &str = "INSERT INTO throng_files SELECT $1, $2, 1, $4 WHERE true ON CONFLICT (project, path) DO UPDATE
        SET version = throng_files.version + 1, is_deleted = $4
        WHERE CASE throng_files.is_deleted WHEN 1 THEN 0 ELSE throng_files.version END = $3 RETURNING version";
    if listing(hub, project).await?.len() + files.iter().filter(|file| file.version == 0).count()
        > MOST_FILES
    {
        return Err(Problem::invalid(format!("a project has at most {MOST_FILES} files")));
    }
    let files: Answer<Vec<_>> =
        aside(move || files.into_iter().map(|file| Ok((packed(&file)?, file))).collect()).await?;
    let files = files?;
    let mut change = hub.store.begin().await?;
    let mut last = 0;
    for (content, File { path, version, text }) in files {
        let next = sqlx::query_scalar(NEXT)
            .bind(project)
            .bind(&path)
            .bind(version)
            .bind(i64::from(text.is_none()));
        let conflict = || {
            Problem::conflict(format!("somebody else has changed {path}"))
                .help("open it in a new tab, and make your change there")
        };
        last = next.fetch_optional(&mut *change).await?.ok_or_else(conflict)?;
        let kept = sqlx::query("INSERT INTO throng_file_versions VALUES ($1, $2, $3, $4, $5, $6)")
            .bind(project)
            .bind(&path)
            .bind(last);
        kept.bind(author).bind(hub.now()).bind(content).execute(&mut *change).await?;
    }
    change.commit().await?;
    Ok(last)
}

impl Access {
    pub async fn save(&self, hub: &Hub, files: Vec<File>) -> Answer<i64> {
        let paths =
            files.iter().take(10).map(|file| file.path.as_str()).collect::<Vec<_>>().join(", ");
        let version = save(hub, &self.project.name, &self.caller.name, files).await?;
        self.audit(hub, "files saved", &paths).await.map(|()| version)
    }
}

async fn put(
    State(hub): State<Hub>,
    Tester(access): Tester,
    Body(file): Body<File>,
) -> Answer<Json<File>> {
    let path = file.path.clone();
    Ok(Json(File { version: access.save(&hub, vec![file]).await?, path, text: None }))
}

async fn restore(
    State(hub): State<Hub>,
    Tester(access): Tester,
    Body(wish): Body<Restoration>,
) -> Answer<()> {
    let old = read(&hub, &access.project.name, &wish.path, Some(wish.restore))
        .await?
        .ok_or_else(|| Problem::missing("version"))?;
    access.save(&hub, vec![File { version: wish.version, ..old }]).await.map(drop)
}

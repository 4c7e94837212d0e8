//! A project's cases, held in memory for searching. A file is read again only when it or its history has changed.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use throng_judge::smoke::{CaseMemory, Memory};
use throng_model::InterfaceCases;
use throng_model::Source;
use throng_sources::library::{REGISTRY, Registry, case_texts, evidence_file};

use super::files;
use crate::web::aside;
use crate::{Answer, Hub, Problem};

/// One file of cases, with what the logs and earlier runs have shown of them.
pub struct Book {
    pub source: Source,
    pub shelf: InterfaceCases,
    pub memory: Memory,
    pub is_registered: bool,
    /// Each case's place in the file.
    pub spans: Vec<Range<usize>>,
    /// What a search looks in, and where each case's part of it ends.
    pub words: String,
    pub ends: Vec<usize>,
    revision: Revision,
}

/// While this stays the same, a file need not be read again.
#[derive(Clone, Copy, PartialEq)]
struct Revision {
    file_version: i64,
    evidence_version: i64,
    history_saved_at: i64,
}

/// A project's files of cases, by path.
pub type Catalog = Vec<Arc<Book>>;

type Books = tokio::sync::Mutex<BTreeMap<String, Arc<Book>>>;

/// The cached catalog of each project.
#[derive(Default)]
pub struct Catalogs(tokio::sync::Mutex<HashMap<String, Arc<Books>>>);

/// As the store names the history of a project's cases.
pub fn library_id(project: &str) -> String {
    format!("project:{project}")
}

pub fn history_key(project: &str) -> String {
    throng_session::CaseHistory::key(&library_id(project), None)
}

/// A project's registry of interfaces, with the file that it was read from.
pub struct RegistryFile {
    pub version: i64,
    pub text: String,
    pub registry: Registry,
}

pub async fn registry(hub: &Hub, project: &str) -> Answer<RegistryFile> {
    let (version, text) = files::text(hub, project, REGISTRY).await?;
    let source = Source { name: REGISTRY.into(), text };
    Ok(RegistryFile { version, registry: Registry::parse(&source)?, text: source.text })
}

pub async fn of(hub: &Hub, project: &str) -> Answer<Catalog> {
    let own = Arc::clone(hub.catalogs.0.lock().await.entry(project.to_owned()).or_default());
    let mut books = own.lock().await;
    let listing = files::listing(hub, project).await?;
    let registry = registry(hub, project).await?.registry;
    let key = history_key(project);
    let saved = hub.store.case_history_times(&key).await?;
    books.retain(|path, _| listing.contains_key(path));
    for (path, version) in listing.iter().filter(|(path, _)| path.ends_with(".hurl")) {
        let interface = registry.of_file(path);
        let is_registered = registry.interface.iter().any(|interface| interface.file == *path);
        let logged = evidence_file(&interface);
        let revision = Revision {
            file_version: *version,
            evidence_version: listing.get(&logged).copied().unwrap_or_default(),
            history_saved_at: saved.get(path).copied().unwrap_or_default(),
        };
        if books
            .get(path)
            .is_some_and(|book| book.revision == revision && book.shelf.interface == interface)
        {
            continue;
        }
        let source = Source { name: path.clone(), text: files::text(hub, project, path).await?.1 };
        let evidence = files::text(hub, project, &logged).await?.1;
        let memory = hub.store.case_history_part(&key, path).await?;
        let read = move || {
            let shelf = throng_sources::library::shelf(
                interface,
                &source,
                &Source { name: logged, text: evidence },
            )?;
            let memory = memory
                .map(|json| serde_json::from_str(&json))
                .transpose()
                .map_err(Problem::unavailable)?;
            Book::new(source, shelf, memory.unwrap_or_default(), is_registered, revision)
        };
        books.insert(path.clone(), Arc::new(aside(read).await??));
    }
    Ok(books.values().cloned().collect())
}

/// For a project that was deleted, since a later one could have its name and its version numbers.
impl Catalogs {
    pub async fn forget(&self, project: &str) {
        self.0.lock().await.remove(project);
    }
}

impl Book {
    fn new(
        source: Source,
        shelf: InterfaceCases,
        memory: Memory,
        is_registered: bool,
        revision: Revision,
    ) -> Answer<Self> {
        let mut spans = Vec::new();
        let mut words = String::new();
        let mut ends = Vec::new();
        for ((id, text), logged) in case_texts(&source)?.into_iter().zip(&shelf.cases) {
            let start = text.as_ptr().addr() - source.text.as_ptr().addr();
            spans.push(start..start + text.len());
            words += &throng_judge::smoke::searchable(
                &shelf.interface,
                text,
                logged,
                memory.cases.get(&id),
            );
            ends.push(words.len());
        }
        Ok(Self { source, shelf, memory, is_registered, spans, words, ends, revision })
    }

    pub fn text(&self, case: usize) -> &str {
        &self.source.text[self.spans[case].clone()]
    }

    pub fn known(&self, case: usize) -> Option<&CaseMemory> {
        self.memory.cases.get(&self.shelf.cases[case].case)
    }

    pub fn version(&self) -> i64 {
        self.revision.file_version
    }

    /// What holds for all of the file's cases.
    pub fn head(&self) -> &str {
        &self.source.text[..self.spans.first().map_or(0, |first| first.start)]
    }
}

/// The case with this id, or the file's first if the id is empty.
pub fn find(catalog: &Catalog, path: &str, id: &str) -> Answer<(Arc<Book>, usize)> {
    let book = catalog
        .iter()
        .find(|book| book.source.name == path)
        .ok_or_else(|| Problem::missing("file"))?;
    let case = book
        .shelf
        .cases
        .iter()
        .position(|case| id.is_empty() || case.case == id)
        .ok_or_else(|| Problem::missing("case"))?;
    Ok((Arc::clone(book), case))
}

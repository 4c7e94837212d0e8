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
    /// The versions of the file and of what the logs answered, and when its history was saved.
    stamps: [i64; 3],
}

pub type Catalog = Vec<Arc<Book>>;

type Books = tokio::sync::Mutex<BTreeMap<String, Arc<Book>>>;

#[derive(Default)]
pub struct Catalogs(tokio::sync::Mutex<HashMap<String, Arc<Books>>>);

/// As the store names the history of a project's cases.
pub fn library_id(project: &str) -> String {
    format!("project:{project}")
}

pub fn history_key(project: &str) -> String {
    throng_session::CaseHistory::key(&library_id(project), None)
}

pub async fn registry(hub: &Hub, project: &str) -> Answer<(i64, String, Registry)> {
    let (version, text) = files::text(hub, project, REGISTRY).await?;
    let source = Source { name: REGISTRY.into(), text };
    Ok((version, source.text.clone(), Registry::parse(&source)?))
}

pub async fn of(hub: &Hub, project: &str) -> Answer<Catalog> {
    let own = Arc::clone(hub.catalogs.0.lock().await.entry(project.to_owned()).or_default());
    let mut books = own.lock().await;
    let listing = files::listing(hub, project).await?;
    let (.., registry) = registry(hub, project).await?;
    let key = history_key(project);
    let saved = sqlx::query_as("SELECT part, saved_at FROM throng_case_history WHERE library = $1")
        .bind(&key);
    let saved: HashMap<String, i64> = saved.fetch_all(hub.db()).await?.into_iter().collect();
    books.retain(|path, _| listing.contains_key(path));
    for (path, version) in listing.iter().filter(|(path, _)| path.ends_with(".hurl")) {
        let (interface, is_registered) = (
            registry.of_file(path),
            registry.interface.iter().any(|interface| interface.file == *path),
        );
        let logged = evidence_file(&interface);
        let stamps = [
            *version,
            listing.get(&logged).copied().unwrap_or_default(),
            saved.get(path).copied().unwrap_or_default(),
        ];
        if books
            .get(path)
            .is_some_and(|book| book.stamps == stamps && book.shelf.interface == interface)
        {
            continue;
        }
        let source = Source { name: path.clone(), text: files::text(hub, project, path).await?.1 };
        let evidence = files::text(hub, project, &logged).await?.1;
        let memory = sqlx::query_scalar(
            "SELECT memory FROM throng_case_history WHERE library = $1 AND part = $2",
        )
        .bind(&key)
        .bind(path);
        let memory: Option<String> = memory.fetch_optional(hub.db()).await?;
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
            Book::new(source, shelf, memory.unwrap_or_default(), is_registered, stamps)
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
        stamps: [i64; 3],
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
        Ok(Self { source, shelf, memory, is_registered, spans, words, ends, stamps })
    }

    pub fn text(&self, case: usize) -> &str {
        &self.source.text[self.spans[case].clone()]
    }

    pub fn known(&self, case: usize) -> Option<&CaseMemory> {
        self.memory.cases.get(&self.shelf.cases[case].case)
    }

    pub fn version(&self) -> i64 {
        self.stamps[0]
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

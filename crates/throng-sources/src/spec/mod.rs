//! A folder of tests from a WSDL or an OpenAPI description.

mod author;
mod chain;
mod changes;
mod edges;
mod interop;
mod merge;
mod request;
mod robustness;
mod service;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use throng_schema::{Fill, Spec, Wishes, words};

use self::author::Author;
use self::chain::Chains;
pub use self::changes::changes;
pub use self::merge::{Fingerprints, Merged, fingerprints, merge};
use crate::writer::Scenario;

/// The file that holds the spec for runs, and what the next import needs to know of this one.
pub const RECORD: &str = "imported.json";
/// The tag that a case needs if it changes what the run did not create.
pub const DESTRUCTIVE: &str = "destructive";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The origin that tests go to by default.
    pub origin: Option<String>,
    /// Where the service is below that origin, if not where the spec says.
    pub mount: Option<String>,
    pub destructive: bool,
    pub boundaries: bool,
    pub robustness: bool,
    pub interop: bool,
    pub seed: u64,
}

pub struct Generated {
    /// By the path within the folder.
    pub files: BTreeMap<String, String>,
    /// How many operations are given a value by another.
    pub chained: usize,
    /// How many run only with `--destructive`.
    pub held_back: usize,
}

pub fn generate(spec: &Spec, options: &Options) -> Generated {
    let requests =
        spec.operations.iter().map(|operation| spec.sample_request(operation, wishes(options)));
    let requests: Vec<_> = requests.collect();
    let chains = Chains::find(spec, &requests);
    let mut author = Author::new(spec, options, &chains, &requests);
    let mut order: Vec<_> = (0..spec.operations.len()).collect();
    order.sort_by_key(|index| chains.of[*index].effect);
    let mut files = BTreeMap::new();
    for index in order {
        let operation = &spec.operations[index];
        let first_word =
            || operation.path.split('/').find(|part| !part.is_empty()).unwrap_or_default();
        let group =
            slug(if operation.group.is_empty() { first_word() } else { &operation.group }, "-");
        let group = throng_system::portable_name(&group);
        let call = author.main_call(index, None);
        author.case(file(&mut files, format!("{group}.hurl")), &operation.id, &call, |_| ());
        if options.boundaries {
            edges::write(&mut author, index, &mut files, &format!("boundaries/{group}.hurl"));
        }
        if options.interop && interop::is_echo(operation) {
            interop::write_echoes(
                &mut author,
                index,
                file(&mut files, "interop/echoes.hurl".into()),
            );
        }
    }
    if options.interop {
        interop::write_sessions(&author, &mut files);
    }
    let mut texts = if options.robustness { robustness::files(&author) } else { BTreeMap::new() };
    texts.extend(files.into_iter().map(|(name, scenario)| (name, scenario.finish())));
    texts.extend(author.setups());
    let uploads =
        texts.iter().filter(|(_, text)| text.contains(&format!("file,{};", request::UPLOAD)));
    let uploads: Vec<_> =
        uploads.map(|(name, _)| throng_model::syntax::sibling(name, request::UPLOAD)).collect();
    texts.extend(uploads.into_iter().map(|name| (name, "sample\n".to_owned())));
    if !spec.operations.is_empty() {
        texts.insert(service::FILE.into(), service::text(spec, options));
    }
    Generated {
        files: texts,
        chained: chains.of.iter().filter(|chain| !chain.needs.is_empty()).count(),
        held_back: chains
            .of
            .iter()
            .filter(|chain| chain.is_destructive && !options.destructive)
            .count(),
    }
}

/// A test that stands in for those of a spec that could not be had.
pub fn unavailable(reason: &str) -> String {
    let mut out = Scenario::default();
    out.directive("case the tests of the spec");
    out.directive(&format!("skip {reason}"));
    out.step(&crate::writer::Step::new("GET", "http://localhost/".into()));
    out.finish()
}

fn wishes(options: &Options) -> Wishes<'static> {
    Wishes { seed: options.seed, ..Fill::Typical.into() }
}

/// A file of cases, which is begun when it is first asked for.
fn file(files: &mut BTreeMap<String, Scenario>, name: String) -> &mut Scenario {
    let up = if name.contains('/') { "../" } else { "" };
    files.entry(name).or_insert_with(|| {
        let mut out = Scenario::default();
        out.comment(
            "Each reply must fit the spec, or be a fault or status that the spec declares.",
        );
        out.directive(&format!("include {up}{}", service::FILE));
        out.gap();
        out
    })
}

/// A spec's name for something, fit for a file or a variable.
fn slug(name: &str, between: &str) -> String {
    let mut slug = words(name).join(between);
    slug.retain(|c| c.is_ascii_alphanumeric() || between.contains(c));
    slug.truncate(80);
    if slug.starts_with(|c: char| c.is_ascii_alphabetic()) { slug } else { format!("api{slug}") }
}

/// What an import leaves for runs, which read `documents`, and for the next import.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub version: String,
    pub options: Options,
    pub documents: Vec<throng_schema::Document>,
    pub generated: BTreeMap<String, Fingerprints>,
}

impl Record {
    pub fn new(
        options: Options,
        files: &BTreeMap<String, String>,
        documents: Vec<throng_schema::Document>,
    ) -> Self {
        let generated =
            files.iter().map(|(name, text)| (name.clone(), fingerprints(text))).collect();
        Self { version: env!("CARGO_PKG_VERSION").into(), options, generated, documents }
    }
}

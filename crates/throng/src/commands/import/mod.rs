//! `throng import`: reads a source, tells its kind, and hands it to that kind's module.

pub mod recording;
mod spec;

use std::path::PathBuf;

use throng_model::{Diagnostic, Exit, Source, input};
use throng_sources::Kind;
use url::Url;

pub const EXAMPLES: &str = "\
Examples:
  throng import journey.har -o journey.hurl
  throng import shop.postman_collection.json --environment test.postman_environment.json -o shop.hurl
  throng import 'http://localhost:8080/orders?wsdl' -o tests/orders --robustness
  throng import openapi.yaml -o tests/api --base http://localhost:3000
  pbpaste | throng import - -o request.hurl";

#[derive(clap::Args)]
pub struct Import {
    /// A HAR file, a Postman collection, curl commands, a WSDL or an OpenAPI spec, as a file or URL; `-` is the standard input
    source: String,
    /// Where to write: a file for a recording, a folder for a spec
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// The address that the tests go to, unless a run says otherwise
    #[arg(long, value_name = "URL")]
    base: Option<Url>,
    /// A Postman environment, for the collection's variables
    #[arg(long, value_name = "FILE")]
    environment: Option<String>,
    #[command(flatten)]
    recording: recording::RecordingFlags,
    #[command(flatten)]
    spec: spec::SpecFlags,
}

impl Import {
    pub fn run(self) -> Result<Exit, Diagnostic> {
        let url = crate::specs::url_of(&self.source);
        let source =
            url.map_or_else(|| read(&self.source), |url| self.spec.fetch(&url, &self.output))?;
        let is_recording = matches!(Kind::of(&source.text), Some(Kind::Har | Kind::Postman));
        if !is_recording && throng_schema::Language::of(&source.text).is_some() {
            return self.spec.import(&self.source, source, &self.output, self.base.as_ref());
        }
        match Kind::of(&source.text) {
            Some(kind @ (Kind::Har | Kind::Postman | Kind::Curl)) => {
                let environment = self.environment.as_deref().map(read).transpose()?;
                self.recording.import(
                    (&source, kind),
                    environment.as_ref(),
                    (&self.output, self.base),
                    None,
                )
            }
            None => {
                let message = format!("{} is not a kind of source that throng knows", source.name);
                Err(Diagnostic::new(Exit::Unparsable, message)
                    .help("give a HAR file, a Postman collection, curl commands, a WSDL or an OpenAPI spec"))
            }
        }
    }
}

pub fn read(name: &str) -> Result<Source, Diagnostic> {
    let bytes = if name == "-" {
        input::read_stream(std::io::stdin(), input::LARGEST_FILE)
    } else {
        input::read(name.as_ref())
    };
    let bytes = bytes.map_err(|error| {
        Diagnostic::new(Exit::BadOptions, format!("cannot read {name}: {error}"))
    })?;
    let (source, damage) = Source::salvage(name.to_owned(), bytes);
    // Proxies write binary bodies into a HAR file as they are.
    damage.filter(|_| Kind::of(&source.text) != Some(Kind::Har)).map_or(Ok(source), Err)
}

//! `throng push` and `throng pull`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use throng_hub::accounts::digest;
use throng_hub::web::encoded;
use throng_hub::workbench::files::is_plain;
use throng_message::Request;
use throng_model::{Delivery, Diagnostic, Exit, Source, input};
use throng_report::say;
use throng_report::text::line;
use throng_system::files;
use throng_wire::{Client, Transport};
use url::Url;

use crate::flags::bad_options;
use crate::flags::hub::{HubTrust, hub_url};
use crate::output::save;

pub const EXAMPLES: &str = "Examples:
  THRONG_TOKEN=... throng pull cases/ --hub https://hub.example --project bank
  THRONG_TOKEN=... throng push cases/ --hub https://hub.example --project bank";
/// For each hub and project: each file's version and digest when it was last the same on both sides.
const STATE: &str = ".throng-sync.json";
const ENDINGS: [&str; 9] = ["hurl", "csv", "tsv", "json", "jsonl", "xml", "xsd", "graphql", "txt"];

type Known = BTreeMap<String, (i64, String)>;

#[derive(clap::Args, Debug)]
pub struct Sync {
    /// The folder that holds the project's files here
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// The hub, with the token in THRONG_TOKEN
    #[arg(long, value_name = "URL", value_parser = hub_url)]
    hub: Url,
    /// The hub's project
    #[arg(long, value_name = "NAME", env = "THRONG_PROJECT", default_value = throng_hub::accounts::FIRST_PROJECT)]
    project: String,
    /// Where both sides have changed a file, replace the other side's
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    trust: HubTrust,
}

fn is_shared(path: &str) -> bool {
    let has_ending = path.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending));
    has_ending || path == "interfaces.toml"
}

impl Sync {
    fn call(
        &self,
        client: &Client,
        method: &'static str,
        rest: &str,
        body: Value,
    ) -> Result<Value, Diagnostic> {
        let address = self.trust.address(&self.hub)?;
        let mut delivery = Delivery::default();
        Arc::make_mut(&mut delivery.route).tls.ca = address.ca.map(Into::into);
        let url = self
            .hub
            .join(&format!("/api/projects/{}/{rest}", encoded(&self.project)))
            .map_err(|error| bad_options(error.to_string()))?;
        let headers = [
            ("Authorization".into(), format!("Bearer {}", address.token)),
            ("Content-Type".into(), "application/json".into()),
        ];
        let body = if body.is_null() { String::new() } else { body.to_string() }.into();
        let request = Request {
            headers: throng_hub::runs::headers_of(&headers),
            body,
            ..Request::new(method, url)
        };
        let reply = throng_wire::runtime::block_on(client.send(request.into(), &delivery)).response;
        let reply = reply.map_err(|fault| {
            Diagnostic::new(Exit::Incomplete, format!("cannot reach the hub: {fault}"))
        })?;
        let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let error = answer["error"].as_str().unwrap_or_default();
        let refusal = match reply.status {
            200 => return Ok(answer),
            401 | 403 => bad_options(format!("the hub refused: {error}")),
            status => {
                Diagnostic::new(Exit::Incomplete, format!("the hub answered {status}: {error}"))
            }
        };
        Err(Diagnostic { help: answer["help"].as_str().map(str::to_owned), ..refusal })
    }

    pub fn run(self, is_push: bool) -> Result<Exit, Diagnostic> {
        let state = std::fs::read(self.folder.join(STATE))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut state: BTreeMap<String, Known> = state.unwrap_or_default();
        let known = state.entry(format!("{}{}", self.hub, self.project)).or_default();
        let before = known.clone();
        let outcome = self.exchange(is_push, known);
        if *known != before {
            save(self.folder.join(STATE), json!(state).to_string().as_bytes())?;
        } else if outcome.is_ok() {
            say!("There is nothing to {}.", if is_push { "push" } else { "pull" });
        }
        outcome
    }

    /// The scenarios, and what they name. Any other file beside them may hold secrets.
    fn tests(&self) -> Result<BTreeSet<String>, Diagnostic> {
        let gathered =
            crate::scenarios::gather(std::slice::from_ref(&self.folder), &BTreeMap::new(), None)?;
        let folder = files::real(&self.folder).map_err(|error| bad_options(error.to_string()))?;
        let names = gathered.sources.iter().map(|source| &source.name).chain(gathered.files.keys());
        let paths =
            names.map(|name| gathered.root.join(name)).chain([folder.join("interfaces.toml")]);
        let within = |path: PathBuf| {
            Some(files::slashed(files::real(&path).ok()?.strip_prefix(&folder).ok()?).into())
        };
        Ok(paths.filter_map(within).filter(|path: &String| is_shared(path)).collect())
    }

    fn text(&self, path: &str) -> Result<Option<String>, Diagnostic> {
        match input::read(&self.folder.join(path)) {
            Ok(bytes) => Ok(Some(Source::decode(path.to_owned(), &bytes)?.text)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(bad_options(format!("cannot read {path}: {error}"))),
        }
    }

    fn exchange(&self, is_push: bool, known: &mut Known) -> Result<Exit, Diagnostic> {
        let client = Client::default();
        let mut ours = BTreeSet::new();
        let mut conflicts = 0;
        if is_push {
            ours = self.tests()?;
        }
        let theirs: BTreeMap<String, i64> =
            serde_json::from_value(self.call(&client, "GET", "files", Value::Null)?)
                .unwrap_or_default();
        let paths: BTreeSet<_> = ours
            .iter()
            .chain(theirs.keys())
            .chain(known.keys())
            .filter(|path| is_plain(path))
            .cloned()
            .collect();
        let progress = throng_report::terminal::Progress::start("Comparing");
        let all = paths.len();
        for (done, path) in paths.into_iter().enumerate() {
            progress.update(&path, Some(done as f64 / all as f64));
            let here = self.text(&path)?;
            // A hub with another store has not deleted the file: it never had it.
            if known.contains_key(&path) && !theirs.contains_key(&path) {
                let versions = self.call(
                    &client,
                    "GET",
                    &format!("file/versions?path={}", encoded(&path)),
                    Value::Null,
                )?;
                if versions.as_array().is_none_or(Vec::is_empty) {
                    known.remove(&path);
                }
            }
            let version = theirs.get(&path).copied().unwrap_or_default();
            let (last_version, last_digest) = known.get(&path).cloned().unwrap_or_default();
            let changed_here = here.as_deref().map(digest).unwrap_or_default() != last_digest;
            let changed_there = version != last_version;
            if !(if is_push { changed_here } else { changed_there }) {
                continue;
            }
            let fetched = (changed_there && version > 0).then(|| {
                self.call(
                    &client,
                    "GET",
                    &format!("file?path={}&version={version}", encoded(&path)),
                    Value::Null,
                )
            });
            let there =
                fetched.transpose()?.and_then(|file| file["text"].as_str().map(str::to_owned));
            let (version, text) = match is_push {
                _ if changed_there && here == there => (version, here),
                _ if changed_here && changed_there && !self.force => {
                    conflicts += 1;
                    say!("conflict  {}", line(&path));
                    continue;
                }
                true => {
                    let saved = self.call(
                        &client,
                        "PUT",
                        "file",
                        json!({"path": path, "version": version, "text": here}),
                    )?;
                    (saved["version"].as_i64().unwrap_or_default(), here)
                }
                false => {
                    let remove = || {
                        std::fs::remove_file(self.folder.join(&path))
                            .map_err(|error| bad_options(format!("cannot remove {path}: {error}")))
                    };
                    there.as_ref().map_or_else(remove, |text| {
                        save(self.folder.join(&path), text.as_bytes())
                    })?;
                    (version, there)
                }
            };
            say!(
                "{}  {}",
                if text.is_none() {
                    "deleted "
                } else if is_push {
                    "pushed  "
                } else {
                    "pulled  "
                },
                line(&path)
            );
            known.remove(&path);
            known.extend(text.map(|text| (path, (version, digest(&text)))));
        }
        let help = "commit your files, `throng pull --force`, merge the two in git, and push";
        if conflicts > 0 {
            Err(Diagnostic::new(
                Exit::Incomplete,
                "files that both sides have changed were left alone",
            )
            .help(help))
        } else {
            Ok(Exit::Passed)
        }
    }
}

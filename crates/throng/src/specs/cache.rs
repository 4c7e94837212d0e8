//! Fetched documents, kept beside the store.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use throng_message::{Request, Response};
use throng_model::Delivery;
use throng_store::Location;
use throng_wire::Client;
use url::Url;

use super::{decode, shown, url_of, warn};

const MOST_REDIRECTS: usize = 10;

/// Fetches documents, and keeps a copy of each for when its server cannot be reached.
pub struct Cache {
    /// `Name: value` lines, and who is sent them.
    pub headers: Option<(url::Origin, Vec<String>)>,
    folder: Option<PathBuf>,
    delivery: Delivery,
    is_offline: bool,
    is_forced: bool,
}

/// A fetched document, with the validators for asking whether it has changed.
#[derive(Serialize, Deserialize)]
struct CachedDocument {
    etag: Option<String>,
    last_modified: Option<String>,
    text: String,
}

impl Cache {
    pub fn new(delivery: Delivery, is_offline: bool, is_forced: bool) -> Self {
        let beside_store = || {
            Some(Location::nearest(&std::env::current_dir().ok()?)?.file()?.with_file_name("specs"))
        };
        let folder = std::env::var_os("THRONG_CACHE").map(PathBuf::from).or_else(beside_store);
        Self { headers: None, folder, delivery, is_offline, is_forced }
    }

    pub fn text(&self, url: &Url) -> Result<String, String> {
        let file = self
            .folder
            .as_ref()
            .map(|folder| folder.join(URL_SAFE_NO_PAD.encode(Sha256::digest(url.as_str()))));
        let kept: Option<CachedDocument> =
            file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
        if self.is_offline {
            return kept.map(|kept| kept.text).ok_or_else(|| {
                format!("{} is not in the cache, and throng is offline", shown(url))
            });
        }
        match (self.get(url, kept.as_ref().filter(|_| !self.is_forced)), kept) {
            (Ok(response), Some(kept)) if response.status == 304 => Ok(kept.text),
            (Ok(response), _) if response.status == 200 => {
                let header = |name| response.headers.get(name).map(str::to_owned);
                let content = response
                    .content(self.delivery.max_body)
                    .map_err(|fault| format!("{}: {fault}", shown(url)))?;
                let text = decode(content.into_owned(), response.headers.get("Content-Type"));
                let fresh = CachedDocument {
                    etag: header("ETag"),
                    last_modified: header("Last-Modified"),
                    text,
                };
                if let Some(Err(error)) = file.map(|file| fresh.save(&file)) {
                    warn(&format!("{} was not cached: {error}", shown(url)));
                }
                Ok(fresh.text)
            }
            // The server says that the document is gone or forbidden, which an old copy would hide.
            (Ok(Response { status, .. }), _) => {
                let advice = if matches!(status, 401 | 403) {
                    "; `import` takes credentials with --header"
                } else {
                    ""
                };
                Err(format!("{} could not be fetched (status {status}){advice}", shown(url)))
            }
            (Err(reason), Some(kept)) => {
                warn(&format!(
                    "{} could not be fetched ({reason}), so the cached copy is used",
                    shown(url)
                ));
                Ok(kept.text)
            }
            (Err(reason), None) => Err(format!(
                "{} could not be fetched ({reason}), and is not in the cache",
                shown(url)
            )),
        }
    }

    fn get(&self, url: &Url, kept: Option<&CachedDocument>) -> Result<Response, String> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut request = Request::new("GET", url.clone());
            let credentials = percent_decode_str(&format!(
                "{}:{}",
                url.username(),
                url.password().unwrap_or_default()
            ))
            .collect::<Vec<_>>();
            let headers = [
                ("User-Agent", Some("throng".to_owned())),
                (
                    "Authorization",
                    (!url.username().is_empty())
                        .then(|| format!("Basic {}", STANDARD.encode(credentials))),
                ),
                ("If-None-Match", kept.and_then(|kept| kept.etag.clone())),
                ("If-Modified-Since", kept.and_then(|kept| kept.last_modified.clone())),
            ];
            let given = self
                .headers
                .iter()
                .filter(|(origin, _)| *origin == url.origin())
                .flat_map(|(_, lines)| lines);
            let own = headers.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)));
            for (name, value) in own.chain(given.filter_map(|line| line.split_once(": "))) {
                request.headers.push(name, value).map_err(|error| error.to_string())?;
            }
            let exchange = Client::send_alone(request, &self.delivery);
            let response = exchange.response.map_err(|fault| fault.kind.label().to_owned())?;
            match (response.status, response.headers.get("Location")) {
                (200 | 401 | 403 | 404 | 410, _) => return Ok(response),
                (304, _) if kept.is_some() => return Ok(response),
                (300..=399, Some(to)) => {
                    url = url
                        .join(to)
                        .ok()
                        .and_then(|to| url_of(to.as_str()))
                        .ok_or("a redirect away from HTTP")?
                }
                (status, _) => return Err(format!("status {status}")),
            }
        }
        Err("too many redirects".into())
    }
}

impl CachedDocument {
    /// Whole or not at all, and for its owner alone, since a spec may be private.
    fn save(&self, file: &std::path::Path) -> std::io::Result<()> {
        throng_system::private::replace(file, |out| Ok(serde_json::to_writer(out, self)?))
    }
}

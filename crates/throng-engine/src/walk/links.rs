//! The links of one response: resolved, each once, and with what is wrong with them as written.

use std::collections::hash_map::Entry;

use encoding_rs::Encoding;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use throng_message::is_secret_name;
use throng_message::links::{Effect, Link, Role, identity, resolve};
use url::{Position, Url};

use super::danger::Danger;
use super::target::{Target, is_among};

/// Paths that are only found on the machine where a page was written.
const HOME_FOLDERS: [&str; 4] = ["/Users/", "/var/www/", "/C:/", "/c:/"];
const MISSPELT_SCHEMES: [&str; 9] =
    ["htp", "htps", "htt", "htts", "hhttp", "hhttps", "httpss", "ttp", "ttps"];

#[derive(Clone, Debug)]
pub struct Found {
    /// The plain spelling, which tells it from other resources.
    pub identity: String,
    /// What to request, where that is not the plain spelling.
    pub spelling: Option<String>,
    pub role: Role,
    pub danger: Danger,
    /// A click sends no GET, so this link is no reason for one.
    pub is_submitted: bool,
    /// The link held a name and password, which are not sent.
    pub had_credentials: bool,
    /// Each followed by a line break, which no URL can hold.
    pub fragments: String,
}

impl Found {
    pub fn plain(identity: impl Into<String>, role: Role) -> Self {
        let identity = identity.into();
        let fragments = String::new();
        let danger = Danger::None;
        let is_submitted = false;
        let had_credentials = false;
        Self { identity, spelling: None, role, danger, is_submitted, had_credentials, fragments }
    }

    fn spelt(&self) -> &str {
        self.spelling.as_ref().unwrap_or(&self.identity)
    }

    pub fn url(&self) -> Option<Url> {
        Url::parse(self.spelt()).ok()
    }
}

/// What can be wrong with a link, whatever it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Flaw {
    Malformed,
    /// Browsers refuse to load it over HTTP into a secure page.
    MixedBlocked,
    MixedPassive,
    Credentials,
    FilePath,
    MissingFragment,
    UnreadableSitemap,
    NotRendered,
}

impl Flaw {
    /// Of a link over HTTP in a secure page.
    fn of_mixed(role: Role) -> Option<Self> {
        match role {
            Role::Script | Role::Style | Role::Frame => Some(Self::MixedBlocked),
            Role::Image | Role::Optional => Some(Self::MixedPassive),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Links {
    pub found: Vec<Found>,
    /// Each with its subject.
    pub flaws: Vec<(Flaw, String)>,
}

impl Links {
    /// `page` is where the links stand, and `base` what they are relative to.
    pub fn gather(&mut self, links: &[Link], page: &Url, base: &Url, encoding: &'static Encoding) {
        // Most links of a page differ only in their fragment, and resolving is the costly part.
        let mut resolved = HashMap::<&str, Option<usize>>::default();
        for link in links {
            let text = link.target.trim_matches(|c| c <= ' ');
            let (address, fragment) = text.split_once('#').unwrap_or((text, ""));
            let (place, is_new) = match resolved.entry(address) {
                Entry::Occupied(known) => (*known.get(), false),
                Entry::Vacant(new) => {
                    (*new.insert(self.add(link, resolve(base, text, encoding).ok())), true)
                }
            };
            let Some(found) = place.map(|place| &mut self.found[place]) else { continue };
            found.is_submitted &= link.effect == Effect::Submits;
            // A button such as `<a href="#">Log out</a>` says nothing against the page that holds it.
            let is_telling = link.effect != Effect::Submits && (is_new || fragment.is_empty());
            if is_telling && !address.is_empty() && found.spelt() != &page[..Position::AfterQuery] {
                found.danger = found.danger.max(Danger::of(link, &found.identity));
            }
            if page.scheme() == "https" && found.identity.starts_with("http:") {
                self.flaws
                    .extend(Flaw::of_mixed(link.role).map(|flaw| (flaw, found.identity.clone())));
            }
            if link.role.loads_with_page() && !found.role.loads_with_page() {
                found.role = link.role;
            }
            if !fragment.is_empty() && link.role == Role::Page {
                found.fragments.extend(fragment.split(['\t', '\r', '\n']).chain(["\n"]));
            }
        }
    }

    fn add(&mut self, link: &Link, url: Option<Url>) -> Option<usize> {
        let mut flag = |flaw, subject: &str| self.flaws.push((flaw, subject.to_owned()));
        let written = link.target.trim();
        let Some(mut url) = url.filter(|url| !is_misspelt(url)) else {
            let scheme = written
                .split_once(':')
                .map(|(scheme, _)| scheme)
                .filter(|scheme| !scheme.contains('/'));
            if scheme.is_none_or(|scheme| {
                is_among(scheme, &["http", "https"]) || is_among(scheme, &MISSPELT_SCHEMES)
            }) {
                flag(Flaw::Malformed, written);
            }
            return None;
        };
        let is_drive = url.scheme().len() == 1;
        if url.scheme() == "file" || is_drive || written.starts_with(r"\\") {
            flag(Flaw::FilePath, written);
            return None;
        }
        let had_credentials =
            url.has_authority() && (!url.username().is_empty() || url.password().is_some());
        let is_web = matches!(url.scheme(), "http" | "https");
        if url.password().is_some() || (is_web && (had_credentials || holds_secret(&url))) {
            flag(Flaw::Credentials, &url[..Position::AfterQuery]);
        }
        if !is_web {
            return None;
        }
        if had_credentials {
            url.set_username("").and(url.set_password(None)).ok()?;
        }
        let identity = identity(&url).into_owned();
        let spelling = &url[..Position::AfterQuery];
        if HOME_FOLDERS.iter().any(|folder| written.starts_with(folder)) {
            flag(Flaw::FilePath, &identity);
        }
        let is_submitted = link.effect == Effect::Submits;
        let spelling = (spelling != identity).then(|| spelling.to_owned());
        self.found.push(Found {
            spelling,
            is_submitted,
            had_credentials,
            ..Found::plain(identity, link.role)
        });
        Some(self.found.len() - 1)
    }
}

/// `htp://host`, or `http://https://host`.
fn is_misspelt(url: &Url) -> bool {
    is_among(url.scheme(), &MISSPELT_SCHEMES)
        || url.host_str().is_some_and(|host| host == "http" || host == "https")
}

/// Sessions and tokens against forgery belong in links. Passwords and keys do not.
fn holds_secret(url: &Url) -> bool {
    let is_lasting = |name: &str| {
        let name = name.to_ascii_lowercase();
        ["pass", "pwd", "secret", "key", "access", "auth_", "api"]
            .iter()
            .any(|part| name.contains(part))
    };
    let target = Target { path: "", query: url.query().unwrap_or_default() };
    target
        .pairs()
        .any(|(name, value)| !value.is_empty() && is_lasting(name) && is_secret_name(name))
}

//! What `crawl` and `browse` are told about the site.

use std::path::PathBuf;

use clap::Args;
use percent_encoding::percent_decode_str;
use throng_model::{Command, Diagnostic, Plan, Policy, Secrets, Walk, Work};
use url::Url;

use super::steps::IdentityFlags;
use super::{PlanFlags, bad_options};

#[derive(Args, Debug)]
#[command(next_help_heading = "The site")]
pub struct SiteFlags {
    /// Where to start
    #[arg(value_name = "URL", help_heading = None::<&str>)]
    url: String,
    /// Treat this origin as part of the site too, as a CDN or a subdomain may be
    #[arg(long, value_name = "URL")]
    site: Vec<String>,
    /// Go only to URLs that match this regular expression, tried on the URL and on its path
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    include: Vec<String>,
    /// Leave out URLs that match
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    exclude: Vec<String>,
    /// Request URLs that match even if they look like a logout, a deletion or an endless trap
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    allow: Vec<String>,
    /// Run this scenario first, and keep its cookies
    #[arg(long, value_name = "FILE")]
    pub login: Option<PathBuf>,
    /// Go where robots.txt disallows, and do not keep to its delay
    #[arg(long)]
    ignore_robots: bool,
    /// Follow a public site's links to private addresses
    #[arg(long)]
    allow_private: bool,
    #[command(flatten)]
    identity: IdentityFlags,
}

fn pattern(text: &str) -> Result<String, String> {
    let advice = r"it is a regular expression, so write \.pdf$ for *.pdf";
    regex::Regex::new(text).map(|_| text.to_owned()).map_err(|error| format!("{error}\n{advice}"))
}

/// For a flag. As with curl, `localhost:8080` is an http:// address.
pub fn web_address(text: &str) -> Result<Url, String> {
    address(text).map_err(|error| format!("{}; {}", error.message, error.help.unwrap_or_default()))
}

fn address(text: &str) -> Result<Url, Diagnostic> {
    let wrong = |message: String| bad_options(message).help("write it like https://example.org/");
    if std::path::Path::new(text).exists() && !text.contains("://") && text.starts_with(['.', '/'])
    {
        return Err(bad_options(format!("{text} is a path, and a site is reached by its URL"))
            .help("serve the folder, as `python3 -m http.server` does, and give that address"));
    }
    let text = text.trim();
    let has_scheme = text.split('/').next().is_some_and(|first| first.ends_with(':'));
    let mut url = Url::parse(&if has_scheme { text.to_owned() } else { format!("http://{text}") })
        .map_err(|error| wrong(format!("this is not a URL: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(wrong(format!("a site is not reached by a {}: URL", url.scheme())));
    }
    url.set_fragment(None);
    Ok(url)
}

impl SiteFlags {
    /// The plan, its secrets, and the walk that is the plan's work.
    pub fn plan(
        &self,
        common: &PlanFlags,
        policy: Policy,
    ) -> Result<(Plan, Secrets, Walk), Diagnostic> {
        let command =
            if matches!(policy, Policy::Crawl(_)) { Command::Crawl } else { Command::Browse };
        let (mut plan, secrets) = common.plan(command, Work::Scenarios(Vec::new()))?;
        plan.steps = self.identity.options()?;
        let mut start = address(&self.url)?;
        if !start.username().is_empty() || start.password().is_some() {
            let credentials =
                format!("{}:{}", start.username(), start.password().unwrap_or_default());
            plan.steps
                .user
                .get_or_insert(percent_decode_str(&credentials).decode_utf8_lossy().into_owned());
            let _ = (start.set_username(""), start.set_password(None));
        }
        let mut login = None;
        if let Some(path) = &self.login {
            plan.variables
                .entry("base".to_owned())
                .or_insert_with(|| start.origin().ascii_serialization());
            let mut gathered =
                crate::scenarios::gather(std::slice::from_ref(path), &plan.variables, None)?;
            login = gathered.sources.pop();
            if !gathered.sources.is_empty() {
                return Err(bad_options("--login takes one scenario, not a folder of them"));
            }
            plan.files = gathered.files;
        }
        let walk = Walk {
            start,
            origins: self.site.iter().map(|text| address(text)).collect::<Result<_, _>>()?,
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            allow: self.allow.clone(),
            obey_robots: !self.ignore_robots,
            allow_private: self.allow_private,
            login,
            policy,
        };
        Ok((plan, secrets, walk))
    }
}

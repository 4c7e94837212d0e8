//! Small sites for the tests of `crawl` and `browse`.

use testkit::{Outcome, Project, Received, Reply, Server, project};

pub fn page(body: impl AsRef<str>) -> Reply {
    Reply::ok("text/html; charset=utf-8", format!("<!doctype html>{}", body.as_ref()))
}

pub fn links(targets: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    targets.into_iter().map(|target| format!("<a href=\"{}\">link</a>", target.as_ref())).collect()
}

pub fn redirect(target: &str) -> Reply {
    Reply::status(302).header("Location", target)
}

/// What `answer` does not know is missing.
pub fn site(answer: impl Fn(&Received) -> Option<Reply> + Send + Sync + 'static) -> Server {
    Server::http(move |request| answer(request).unwrap_or(Reply::status(404)))
}

pub fn crawl_in(project: &Project, site: &Server, flags: &[&str]) -> Outcome {
    project.report(&[&["crawl", &site.url("/")], flags].concat())
}

pub fn crawl(site: &Server, flags: &[&str]) -> Outcome {
    crawl_in(&project!(), site, flags)
}

/// In order of their names, and without what a crawl asks of every site.
pub fn requested(site: &Server) -> Vec<String> {
    let is_routine = |target: &str| {
        ["/robots.txt", "/sitemap.xml"].contains(&target) || target.contains("no-such-page")
    };
    let mut targets: Vec<_> = site.requests().into_iter().map(|request| request.target).collect();
    targets.retain(|target| !is_routine(target));
    targets.sort();
    targets
}

/// Each as `rule subject`, without the site's origin.
pub fn found(outcome: &Outcome, site: &Server, severity: &str) -> Vec<String> {
    let findings = outcome.findings(severity).into_iter();
    findings
        .map(|(rule, subject)| format!("{rule} {}", subject.replace(&site.url(""), "")))
        .collect()
}

pub fn number_in(target: &str) -> u32 {
    target.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok()).unwrap_or(0)
}

//! Emulated visitors.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use testkit::{Outcome, Project, Reply, Server, project};

use crate::crawl_site::*;

fn shop() -> Server {
    let visitors = AtomicUsize::new(0);
    site(move |request| {
        let head = "<link rel=stylesheet href=/site.css><script src=/app.js></script><video src=/film.mp4></video>";
        let items = || {
            head.to_owned()
                + &links((1..=5).map(|item| format!("/item/{item}")))
                + &links(["/logout"])
        };
        Some(match request.path() {
            "/" => page(items())
                .header("Set-Cookie", &format!("visitor={}", visitors.fetch_add(1, SeqCst))),
            "/site.css" => Reply::ok("text/css", "p { background: url(back.png) }")
                .header("Cache-Control", "max-age=600"),
            "/back.png" => Reply::ok("image/png", "png").header("Cache-Control", "max-age=600"),
            "/app.js" if request.header("If-None-Match") == Some("\"1\"") => Reply::status(304),
            "/app.js" => Reply::ok("text/javascript", "")
                .header("ETag", "\"1\"")
                .header("Cache-Control", "no-cache"),
            path if path.starts_with("/item/") => page(items()),
            _ => return None,
        })
    })
}

fn browse(project: &Project, site: &Server, flags: &[&str]) -> Outcome {
    project.report(&[&["browse", &site.url("/")], flags].concat())
}

fn requests_of(outcome: &Outcome, step: &str) -> u64 {
    let mut steps = outcome.json["steps"].as_array().unwrap().iter();
    steps.find(|row| row["name"] == step).map_or(0, |row| row["requests"].as_u64().unwrap())
}

#[test]
fn each_visitor_follows_its_hops_with_its_own_cache_and_cookies() {
    let site = shop();
    let outcome = browse(&project!(), &site, &["--users", "3", "--think", "0"]).exits(0);
    let steps =
        ["page /", "page /item/{id}", "GET /{name}.css", "GET /{name}.png", "GET /{name}.js"];
    assert_eq!(steps.map(|step| requests_of(&outcome, step)), [3, 3 * 18, 3, 3, 3 * 19]);
    assert_eq!(outcome.json["totals"]["statuses"]["304"], 3 * 18);
    let mut cookies: Vec<_> = site
        .requests()
        .iter()
        .filter(|request| request.path() == "/site.css")
        .map(|request| request.header("Cookie").unwrap().to_owned())
        .collect();
    cookies.sort();
    cookies.dedup();
    assert_eq!(cookies.len(), 3);
    assert!(!requested(&site).iter().any(|target| target == "/logout" || target == "/film.mp4"));
    outcome.says("9 of 11 known resources");
}

#[test]
fn a_page_takes_as_long_as_its_assets_on_six_connections() {
    let running = AtomicUsize::new(0);
    let most = Arc::new(AtomicUsize::new(0));
    let seen = most.clone();
    let site = site(move |request| match request.path() {
        "/" => {
            Some(page((0..12).map(|image| format!("<img src={image}.png>")).collect::<String>()))
        }
        path => path.ends_with(".png").then(|| {
            seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::sleep(Duration::from_millis(200));
            running.fetch_sub(1, SeqCst);
            Reply::status(200)
        }),
    });
    browse(&project!(), &site, &["--users", "1", "--require", "page /: max<400ms"]).exits(4);
    assert_eq!(most.load(SeqCst), 6);
}

#[test]
fn visitors_think_between_pages_until_the_time_is_up() {
    let began = Instant::now();
    let outcome = browse(&project!(), &shop(), &["--users", "2", "--duration", "1s"]).exits(0);
    assert_eq!((requests_of(&outcome, "page /"), requests_of(&outcome, "page /item/{id}")), (2, 0));
    assert!((1..10).contains(&began.elapsed().as_secs()));
}

#[test]
fn a_step_that_fails_fails_the_run_and_other_sites_get_no_load() {
    let other = Server::http(|_| Reply::status(200));
    let body = format!("<img src=gone.png><img src={0}/a.png><a href={0}/>", other.url(""));
    let site = site(move |request| (request.path() == "/").then(|| page(&body)));
    let outcome = browse(&project!(), &site, &["--users", "2"]).exits(4).says("GET /{name}.png");
    assert_eq!(found(&outcome, &site, "warning"), ["broken-link /gone.png"]);
    assert_eq!(other.requests().len(), 0);
}

#[test]
fn a_seed_gives_the_same_walks_and_saved_walks_replay() {
    let project = project!().file("mine.hurl", "GET http://localhost/");
    let site = shop();
    let flags = ["--users", "3", "--hops", "4", "--think", "1ms", "--seed", "5", "--save"];
    browse(&project, &site, &[&flags[..], &["a.hurl", "--threads", "1"]].concat()).exits(0);
    browse(&project, &site, &[&flags[..], &["b.hurl", "--threads", "2"]].concat()).exits(0);
    let pages = |file| {
        project
            .read(file)
            .lines()
            .filter(|line| line.contains("/item/"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert_eq!(pages("a.hurl"), pages("b.hurl"));
    let walked = browse(&project, &site, &[&flags[..], &["folder"]].concat()).exits(0);
    for saved in ["a.hurl", "folder"] {
        let replayed = project.report(&["run", saved]).exits(0);
        assert_eq!(replayed.json["totals"]["requests"], walked.json["totals"]["requests"]);
    }
    browse(&project, &site, &[&flags[..], &["mine.hurl"]].concat())
        .exits(1)
        .says("would overwrite");
}

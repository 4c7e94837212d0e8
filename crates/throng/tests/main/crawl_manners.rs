//! Where a crawl goes, how fast, and what it leaves alone.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use testkit::{Reply, Server, project};

use crate::crawl_site::*;

/// Page `n` links to the next `width` of `size` pages.
fn tree(width: u32, size: u32, delay: impl Fn(u32) + Send + Sync + 'static) -> Server {
    site(move |request| {
        let number = number_in(request.path());
        let children =
            (1..=width).map(|child| number * width + child).filter(|child| *child < size);
        let is_page = request.path() == "/" || request.path().starts_with("/p");
        is_page
            .then(|| page(links(children.map(|child| format!("/p{child}")))))
            .inspect(|_| delay(number))
    })
}

#[test]
fn other_sites_are_checked_once_without_our_credentials_and_never_crawled() {
    let other = site(|request| match request.path() {
        "/page" => Some(page(links(["deeper"]))),
        "/wall" => Some(Reply::status(403)),
        _ => None,
    });
    let body = links(["/page", "/page#x", "/wall", "/gone"].map(|path| other.url(path)));
    let site = site(move |request| {
        (request.path() == "/").then(|| page(&body).header("Set-Cookie", "id=1"))
    });
    crawl(&site, &["--no-external"]).exits(0).says("outside the site");
    assert_eq!(other.requests().len(), 0);
    let outcome = crawl(&site, &["-H", "X-Key: 1", "-u", "a:b"]).exits(4);
    assert_eq!(found(&outcome, &other, "error"), ["broken-link /gone"]);
    assert_eq!(
        found(&outcome, &other, "warning"),
        ["broken-fragment /page#x", "unverified-link /wall"]
    );
    assert_eq!(other.requests().len(), 3);
    let private = ["Cookie", "X-Key", "Authorization", "Referer"];
    assert!(
        other
            .requests()
            .iter()
            .all(|request| private.iter().all(|name| request.header(name).is_none()))
    );
    assert_eq!(site.requests().last().unwrap().header("X-Key"), Some("1"));
}

#[test]
fn patterns_robots_and_dangerous_links_leave_things_out_and_say_so() {
    let site = || {
        site(|request| match request.path() {
            "/robots.txt" => Some(redirect("/rules")),
            "/rules" => Some(Reply::ok("text/plain", "User-agent: *\nDisallow: /private")),
            "/" => Some(page(
                links(["private", "a.zip", "docs/a", "logout", "bye"])
                    + "<a href=/7 data-method=delete>",
            )),
            "/bye" => Some(redirect("/session/logout")),
            "/private" | "/a.zip" | "/docs/a" | "/logout" => Some(Reply::status(200)),
            _ => None,
        })
    };
    let after = |flags: &[&str]| {
        let site = site();
        (crawl(&site, flags).exits(0), requested(&site).join(" "))
    };
    let (outcome, sent) = after(&["--exclude", r"\.zip$"]);
    assert_eq!(sent, "/ /bye /docs/a /rules");
    outcome
        .says("robots.txt")
        .says("excluded by a pattern")
        .says("might log out")
        .says("/session/logout");
    assert_eq!(after(&["--include", "^/docs/"]).1, "/ /docs/a /rules");
    assert_eq!(
        after(&["--ignore-robots", "--allow", "^/logout"]).1,
        "/ /a.zip /bye /docs/a /logout /private /rules"
    );
}

#[test]
fn icons_are_judged_by_their_names_and_a_delete_button_hides_no_page() {
    let site = site(|request| {
        match request.path() {
        "/" => Some(page(
            "<a href=/end title='Sign out'>×</a> <a href=/quit><img alt=Logout></a> <a href=/x/1></a><a href=/x/1>Delete</a>
             <a href=/posts/1 data-method=delete>Destroy</a> <a href=/posts/2 data-method=delete>Destroy</a>
             <a href=/posts/3 data-method=delete>Destroy</a> <a href=/posts/1>Show</a>",
        )),
        "/posts/1" => Some(page(links(["/posts/2"]))),
        "/posts/2" => Some(page("")),
        _ => None,
    }
    });
    crawl(&site, &[]).exits(0);
    assert_eq!(requested(&site), ["/", "/posts/1", "/posts/2"]);
}

#[test]
fn a_sample_is_drawn_level_by_level_with_the_seed() {
    let sample = |flags: &[&str]| {
        let site = tree(5, 1000, |_| {});
        (crawl(&site, flags).exits(0), requested(&site))
    };
    let (outcome, first) = sample(&["--depth", "3", "--leaves", "4", "--seed", "1"]);
    assert_eq!(first.len(), 1 + 3 * 4);
    outcome.says("13 of 66 known resources (19.7%)");
    assert_eq!(sample(&["--depth", "3", "--leaves", "4", "--seed", "1"]).1, first);
    assert_ne!(sample(&["--depth", "3", "--leaves", "4", "--seed", "2"]).1, first);
    assert_eq!((sample(&["--depth", "2"]).1.len(), sample(&["--depth", "0"]).1.len()), (31, 1));
}

#[test]
fn retry_after_is_waited_for_unless_it_is_too_long() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let times = asked.clone();
    let site = site(move |request| match request.path() {
        "/" => Some(page(links(["busy", "away"]))),
        "/away" => Some(Reply::status(429).header("Retry-After", "86400")),
        "/busy" => {
            times.lock().unwrap().push(Instant::now());
            let wait = Reply::status(503).header("Date", "Fri, 01 Jan 2021 10:00:00 GMT");
            let is_first = times.lock().unwrap().len() == 1;
            Some(if is_first {
                wait.header("Retry-After", "Fri, 01 Jan 2021 10:00:01 GMT")
            } else {
                page("")
            })
        }
        _ => None,
    });
    let outcome = crawl(&site, &[]).exits(0);
    assert!(found(&outcome, &site, "warning").contains(&"unverified-link /away".into()));
    let [first, second] = asked.lock().unwrap()[..] else { panic!("not asked twice") };
    assert!(second - first >= Duration::from_secs(1));
}

#[test]
fn a_crawl_delay_spaces_the_requests() {
    let site = site(|request| match request.path() {
        "/robots.txt" => Some(Reply::ok("text/plain", "User-agent: *\nCrawl-delay: 0.1")),
        "/" => Some(page(links(["a", "b", "c"]))),
        _ => None,
    });
    let began = Instant::now();
    crawl(&site, &[]).exits(4);
    assert!(began.elapsed() >= Duration::from_millis(100) * (site.requests().len() as u32 - 1));
}

#[test]
fn fewer_requests_are_made_at_once_when_the_site_slows() {
    let running = AtomicUsize::new(0);
    let crowds = Arc::new(Mutex::new(Vec::new()));
    let seen = crowds.clone();
    let site = tree(100, 57, move |number| {
        if number > 24 {
            seen.lock().unwrap().push(running.fetch_add(1, SeqCst) + 1);
            std::thread::sleep(Duration::from_millis(250));
            running.fetch_sub(1, SeqCst);
        }
    });
    crawl(&site, &[]).exits(0);
    let crowds = crowds.lock().unwrap();
    assert!(
        crowds[..8].iter().max() > Some(&4) && crowds[28..].iter().max() <= Some(&2),
        "{crowds:?}"
    );
}

/// How many requests a site gets whose pages are all made by `body`, and the last word on what was left out.
fn escape(
    start: &'static str,
    body: impl Fn(&str) -> String + Send + Sync + 'static,
) -> (usize, String) {
    let site = site(move |request| match request.path() {
        "/" => Some(page(links([start]))),
        path if path.starts_with("/t/") && !path.contains("no-such-page") => {
            Some(page(body(&request.target)))
        }
        _ => None,
    });
    let outcome = crawl(&site, &[]);
    (requested(&site).len(), outcome.findings("info").pop().unwrap_or_default().1.to_owned())
}

#[test]
fn calendars_are_escaped_in_both_directions() {
    let (requests, reason) = escape("/t/2020/6/", |target| {
        let numbers: Vec<u32> = target.split('/').filter_map(|part| part.parse().ok()).collect();
        let month = numbers[0] * 12 + numbers[1] - 1;
        let others =
            [month - 1, month + 1].map(|month| format!("/t/{}/{}/", month / 12, month % 12 + 1));
        let days = (1..=28).map(|day| format!("/t/{}/{}/{day}", numbers[0], numbers[1]));
        format!(
            "<h1>{} {}</h1>{}{}",
            ["May", "Juni", "Juillet"][month as usize % 3],
            numbers[0],
            links(others),
            links(days)
        )
    });
    assert!(requests < 1000 && reason.contains("calendar"), "{requests} {reason}");
}

#[test]
fn a_calendar_is_known_by_its_text_if_its_urls_hold_no_date() {
    let (requests, reason) = escape("/t/?n=5000", |target| {
        let month = number_in(target);
        format!("{}-{:02}: no events", 1600 + month / 12, month % 12 + 1)
            + &links([format!("?n={}", month + 1)])
    });
    assert!(requests < 200 && reason.contains("calendar"), "{requests} {reason}");
}

#[test]
fn session_ids_are_escaped_whatever_they_are_called() {
    for form in [
        "/t/{page};jsessionid={id}",
        "/t/{page}?visit={id}",
        "/t/{id}/{page}",
        "/t/{page}?k=a1b2c3d4e5f6{id}",
    ] {
        let counter = AtomicU32::new(0);
        let (requests, _) = escape("/t/a", move |_| {
            let id = counter.fetch_add(1, SeqCst).to_string();
            links(["a", "b", "c"].map(|page| form.replace("{page}", page).replace("{id}", &id)))
        });
        assert!((4..150).contains(&requests), "{form}: {requests}");
    }
}

#[test]
fn ever_deeper_paths_endless_empty_lists_and_filters_are_escaped() {
    let (requests, _) =
        escape("/t/", |target| format!("You are in {target}. {}", links(["a/", "b/"])));
    assert!(requests < 50, "{requests}");
    let (requests, _) = escape("/t/", |_| {
        "Welcome. ".repeat(300) + &links(('a'..='h').map(|name| format!("{name}/")))
    });
    assert_eq!(requests, 2 + 8 + 8 * 8);
    let (requests, _) = escape("/t/?page=1", |target| {
        "No results. ".to_owned() + &links([format!("?page={}", number_in(target) + 1)])
    });
    assert!(requests < 50, "{requests}");
    let (requests, reason) = escape("/t/?all=1", |target| {
        let unset = ('a'..='l').filter(|filter| !target.contains(&format!("&{filter}=")));
        format!("Showing {} things", target.len() * 31 % 97)
            + &links(unset.map(|filter| format!("{target}&{filter}=on")))
    });
    assert!(requests < 1000 && !reason.is_empty(), "{requests} {reason}");
}

#[test]
fn real_pagination_and_archives_are_followed_to_the_end() {
    let next = |target: &str| {
        links((number_in(target) < 400).then(|| format!("?page={}", number_in(target) + 1)))
    };
    assert_eq!(
        escape("/t/?page=1", move |target| format!("Entry {} {}", number_in(target), next(target)))
            .0,
        401
    );
    let (requests, _) = escape("/t/2000-01", |target| {
        let Some((year, month)) = target[3..].split_once('-') else { return String::new() };
        let index = number_in(year) * 12 + number_in(month);
        links((index < 2020 * 12).then(|| format!("/t/{}-{:02}", index / 12, index % 12 + 1)))
            + &links([format!("/t/post/{index}")])
    });
    assert_eq!(requests, 1 + 2 * 240);
}

#[test]
fn a_login_runs_first_and_its_session_lasts() {
    let site = site(|request| match (request.path(), request.header("Cookie")) {
        ("/login", _) if request.text() == "password=hunter2" => {
            Some(redirect("/").header("Set-Cookie", "session=s3cr3t99"))
        }
        ("/", Some("session=s3cr3t99")) => Some(page(links(["inside", "logout", "signout/"]))),
        ("/inside", Some("session=s3cr3t99")) => Some(page("")),
        _ => None,
    });
    let project = project!()
        .file("login.hurl", "POST {{base}}/login\n[Form]\npassword: {{password}}\nHTTP 302\n");
    crawl_in(&project, &site, &["--login", "login.hurl", "--secret", "password=hunter2"]).exits(0);
    assert_eq!(requested(&site), ["/", "/inside", "/login"]);
    crawl_in(&project, &site, &["--login", "login.hurl", "--secret", "password=wrong"])
        .exits(3)
        .says("login.hurl");
    assert_eq!(requested(&site), ["/", "/inside", "/login", "/login"]);
}

#[test]
fn an_interrupted_crawl_resumes_without_asking_again() {
    let is_held = Arc::new(AtomicBool::new(true));
    let hold = is_held.clone();
    let site = tree(3, 200, move |number| {
        if number >= 20 && hold.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    let project = project!();
    let mut command = project.command(&["crawl", &site.url("/")]);
    let child = command
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    while site.requests().len() < 30 {
        std::thread::sleep(Duration::from_millis(5));
    }
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    testkit::Outcome::from(child.wait_with_output().unwrap()).exits(3).says("--resume");
    assert!(requested(&site).len() < 200);
    is_held.store(false, SeqCst);
    crawl_in(&project, &site, &["--resume"]).exits(0).says("200 of 200");
    assert_eq!(requested(&site).len(), 200);
    crawl_in(&project, &site, &["--resume"]).exits(0).says("afresh");
}

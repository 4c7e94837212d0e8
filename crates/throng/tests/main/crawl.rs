//! What a crawl finds.

use std::io::Write;

use serde_json::json;
use testkit::{Authority, Reply, Server, project, read_request};

use crate::crawl_site::*;

#[test]
fn each_resource_is_requested_once_and_a_broken_one_names_its_pages() {
    let site = site(|request| match request.path() {
        "/" => Some(page(
            links(["a", "./a#", "/%61", "b/../b", "mailto:x@y.test"])
                + "<link rel=stylesheet href=s.css>",
        )),
        "/a" | "/b" => Some(page("<img src=/logo.png>")),
        "/s.css" => Some(Reply::ok("text/css", "p { background: url(moved) }")),
        "/moved" => Some(redirect("/logo.png")),
        _ => None,
    });
    let outcome =
        crawl(&site, &[]).exits(4).says("linked from /a, /b").says("6 of 6 known resources");
    assert_eq!(requested(&site), ["/", "/a", "/b", "/logo.png", "/moved", "/s.css"]);
    assert_eq!(found(&outcome, &site, "error"), ["broken-link /logo.png"]);
    let evidence = &outcome.json["findings"][0]["evidence"];
    assert_eq!(evidence["linked_from"], json!(["/a", "/b", "/s.css"].map(|path| site.url(path))));
    let start = &outcome.json["resources"][0];
    assert_eq!((&start["status"], &start["type"]), (&json!(200), &json!("text/html")));
    assert!(
        start["size"].as_u64() > Some(100)
            && start["response_ms"]["max"].as_f64() >= start["latency_ms"]["min"].as_f64()
    );
}

#[test]
fn errors_are_kept_apart_from_exceptions() {
    let site = Server::raw(None, |stream| {
        while let Some(request) = read_request(stream) {
            let reply = match request.path() {
                "/" => {
                    "200 OK\r\nContent-Type: text/html\r\nContent-Length: 38\r\n\r\n<a href=bad><a href=cut><a href=where>"
                }
                "/bad" => "500 No\r\nContent-Length: 0\r\n\r\n",
                "/where" => "302 Found\r\nContent-Length: 0\r\n\r\n",
                "/cut" => return,
                _ => "404 No\r\nContent-Length: 0\r\n\r\n",
            };
            write!(stream, "HTTP/1.1 {reply}").unwrap();
        }
    });
    let outcome = crawl(&site, &[]).exits(4);
    assert_eq!(
        found(&outcome, &site, "error"),
        ["broken-link /bad", "no-answer /cut", "no-answer /where"]
    );
    assert_eq!(
        (&outcome.json["coverage"]["errors"], &outcome.json["coverage"]["exceptions"]),
        (&json!(1), &json!(2))
    );
}

#[test]
fn fragments_are_checked_where_redirects_end() {
    let site = site(|request| match request.path() {
        "/" => Some(page(links([
            "#no",
            "doc#yes",
            "old#yes",
            "old#no",
            "own#no",
            "file.pdf#page2",
            "gone#x",
        ]))),
        "/old" => Some(redirect("doc")),
        "/own" => Some(redirect("doc#yes")),
        "/doc" => Some(page("<p id=yes>")),
        "/file.pdf" => Some(Reply::ok("application/pdf", "%PDF")),
        _ => None,
    });
    let outcome = crawl(&site, &[]).exits(4);
    assert_eq!(
        found(&outcome, &site, "error"),
        ["broken-fragment /#no", "broken-fragment /old#no", "broken-link /gone"]
    );
}

#[test]
fn loops_and_long_chains_are_reported_where_they_are_linked() {
    let site = site(|request| match request.path() {
        "/" => Some(page(links(["ping", "one", "far0", "gate"]))),
        "/ping" => Some(redirect("pong")),
        "/pong" => Some(redirect("ping")),
        "/one" => Some(redirect("two")),
        "/two" => Some(redirect("/")),
        "/gate" if request.header("Cookie").is_some() => Some(page("Welcome")),
        "/gate" => Some(redirect("/stamp")),
        "/stamp" => Some(redirect("/gate").header("Set-Cookie", "seen=1")),
        path if path.starts_with("/far") => Some(redirect(&format!("far{}", number_in(path) + 1))),
        _ => None,
    });
    let outcome = crawl(&site, &[]).exits(4);
    assert_eq!(found(&outcome, &site, "error"), ["redirect-loop /far0", "redirect-loop /ping"]);
    assert_eq!(found(&outcome, &site, "warning"), ["redirect-chain /one"]);
}

#[test]
fn soft_404s_are_told_from_pages_about_them_and_from_shells() {
    let site = site(|request| {
        Some(match request.path() {
            "/" => page(links([
                "en/gone",
                "en/essay",
                "fi/poissa",
                "home/gone",
                "app/route",
                "shop/item/7",
                "shop/item/8",
                "odd",
                "shop/old/pot",
            ])),
            "/en/essay" => {
                page(format!("<title>Page not found: a history</title>{}", "words ".repeat(400)))
            }
            "/shop/item/7" => page("<h1>A teapot</h1>"),
            "/odd" => page("<h1>Not found</h1>"),
            path if path.starts_with("/en/") => {
                page(format!("<h1>Oops</h1>We can't find {path} here."))
            }
            path if path.starts_with("/shop/old/") => {
                page("<title>Shop</title>Sorry, that does not exist.")
            }
            path if path.starts_with("/fi/") => page("Sivua ei ole"),
            path if path.starts_with("/home/") => redirect("/"),
            path if path.starts_with("/app/") => {
                page("<title>App</title><script src=/app/main.js></script>")
            }
            path if path.starts_with("/shop/item/") && number_in(path) > 0 => {
                page("<h1>Product not found</h1>")
            }
            _ => return None,
        })
    });
    let outcome = crawl(&site, &[]).exits(4);
    let missing = ["/en/gone", "/fi/poissa", "/home/gone", "/shop/item/8", "/shop/old/pot"]
        .map(|path| format!("soft-404 {path}"));
    assert_eq!(found(&outcome, &site, "error"), missing);
    assert_eq!(found(&outcome, &site, "warning"), ["possible-soft-404 /odd"]);
}

#[test]
fn links_that_are_wrong_as_written_are_reported_without_their_secrets() {
    let site = site(|request| {
        let own = format!("//ann:hunter2@{}/a", request.header("Host")?);
        let wrong = [
            "http://[oops",
            "htps://x.test",
            "file:///home/ann/a.png",
            r"C:\a.doc",
            &own,
            "/a?api_key=hunter3",
        ];
        ["/", "/a"].contains(&request.path()).then(|| page(links(wrong)))
    });
    let project = project!();
    let outcome = crawl_in(&project, &site, &["--html", "report.html"]).exits(4);
    assert_eq!(
        found(&outcome, &site, "error"),
        ["malformed-link htps://x.test", "malformed-link http://[oops"]
    );
    let rules: Vec<_> = outcome.findings("warning").into_iter().map(|(rule, _)| rule).collect();
    assert_eq!(
        rules,
        ["exposed-credentials", "exposed-credentials", "exposed-path", "exposed-path"]
    );
    let everything = outcome.output() + &project.read("report.json") + &project.read("report.html");
    assert!(!everything.contains("hunter"), "{everything}");
    assert!(site.requests().iter().all(|request| request.header("Authorization").is_none()));
}

#[test]
fn an_address_in_a_url_is_masked_only_behind_a_login() {
    let site = site(|request| (request.path() == "/").then(|| page(links(["ann@site.test"]))));
    assert_eq!(found(&crawl(&site, &[]).exits(4), &site, "error"), ["broken-link /ann@site.test"]);
    assert_eq!(
        found(&crawl(&site, &["-u", "a:b"]).exits(4), &site, "error"),
        ["broken-link /***@site.test"]
    );
}

#[test]
fn mixed_content_is_an_error_where_browsers_block_it() {
    let plain = Server::http(|_| Reply::status(200));
    let body = format!(
        "<script src={0}/a.js></script><img src={0}/a.png><a href={0}/page>",
        plain.url("")
    );
    let site = Server::https(Authority::default().server_config(false), move |request| {
        if request.path() == "/" { page(&body) } else { Reply::status(404) }
    });
    let outcome = crawl(&site, &["--insecure"]).exits(4);
    assert_eq!(found(&outcome, &plain, "error"), ["mixed-content /a.js"]);
    assert_eq!(found(&outcome, &plain, "warning"), ["mixed-content /a.png"]);
}

#[test]
fn slow_heavy_and_oversized_resources_are_warnings() {
    let site = site(|request| match request.path() {
        "/" => Some(page(links(["slow", "heavy.zip"]))),
        "/slow" => Some(Reply::status(204))
            .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(700))),
        "/heavy.zip" => Some(Reply::ok("application/zip", vec![0; 300_000])),
        _ => None,
    });
    let outcome =
        crawl(&site, &["--slow", "600ms", "--heavy", "100KB", "--max-body", "200KB"]).exits(0);
    let warnings = found(&outcome, &site, "warning");
    assert!(
        warnings.contains(&"heavy-resource /heavy.zip".into())
            && warnings.contains(&"slow-resource /slow".into())
    );
}

#[test]
fn pages_are_decoded_as_a_browser_would() {
    let site = site(|request| match request.path() {
        "/" => Some(page(links(["meta", "wide", "bare", "text"]))),
        "/meta" => Some(Reply::ok("text/html", &b"<meta charset=koi8-r><a href='\xc4?\xc4'>"[..])),
        "/wide" => Some(Reply::ok(
            "text/html",
            "\u{feff}<a href=w>".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        )),
        "/bare" => Some(Reply::status(200).body("<html><a href=b>").header("Refresh", "0; url=r")),
        "/text" => Some(Reply::ok("text/plain", "<a href=no>")),
        _ => None,
    });
    let outcome = crawl(&site, &[]).exits(4);
    assert_eq!(
        found(&outcome, &site, "error"),
        ["/%D0%B4?%C4", "/b", "/r", "/w"].map(|path| format!("broken-link {path}"))
    );
}

#[test]
fn a_packed_sitemap_and_the_usual_one_lead_to_orphans() {
    let site = site(|request| match request.path() {
        "/" => Some(page("")),
        "/sitemap.xml" => Some(Reply::ok(
            "text/xml",
            "<sitemapindex><sitemap><loc>/more.xml.gz</loc></sitemap></sitemapindex>",
        )),
        "/more.xml.gz" => {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            packer.write_all(b"<urlset><url><loc>/orphan</loc></url></urlset>").unwrap();
            Some(Reply::ok("application/gzip", packer.finish().unwrap()))
        }
        _ => None,
    });
    assert_eq!(
        found(&crawl(&site, &[]).exits(4).says("linked from /more.xml.gz"), &site, "error"),
        ["broken-link /orphan"]
    );
}

#[test]
fn a_sitemap_is_read_behind_a_redirect_and_where_a_page_links_to_it() {
    let map = |page: &str| {
        Some(Reply::ok("text/xml", format!("<urlset><url><loc>{page}</loc></url></urlset>")))
    };
    let site = site(move |request| match request.path() {
        "/" => Some(page(links(["posts.xml"]))),
        "/sitemap.xml" => Some(redirect("/wp-sitemap.xml")),
        "/wp-sitemap.xml" => map("/a"),
        "/posts.xml" => map("/b"),
        _ => None,
    });
    assert_eq!(
        found(&crawl(&site, &[]).exits(4), &site, "error"),
        ["broken-link /a", "broken-link /b"]
    );
}

#[test]
fn a_redirect_to_another_spelling_of_the_same_url_is_no_loop() {
    let site = site(|request| match request.target.as_str() {
        "/" => Some(page(links(["%7Eann", "cart?PHPSESSID=1", "%C3%A9"]))),
        "/%7Eann" => Some(redirect("/~ann")),
        "/cart?PHPSESSID=1" => Some(redirect("/cart")),
        "/%C3%A9" => Some(redirect("/%c3%a9")),
        "/~ann" | "/cart" | "/%c3%a9" => Some(page("")),
        _ => None,
    });
    crawl(&site, &[]).exits(0).says("4 of 4 known resources");
}

#[test]
fn replies_that_browsers_forgive_are_read() {
    let site = Server::raw(None, |stream| {
        let Some(request) = read_request(stream) else { return };
        let reply: &[u8] = match request.path() {
            "/" => b"200\nContent-Type: TEXT/HTML\n\n<a href=latin><a href=label><a href=junk>",
            "/latin" => b"301 Moved\r\nLocation: /caf\xe9\r\n\r\n",
            "/label" => b"200 OK\r\nContent-Encoding: UTF-8\r\n\r\n<a href=a>",
            "/junk" => b"200 OK\r\nX Frame: no\r\nPragma : no-cache\r\n\r\n<a href=b>",
            _ => b"404 No\r\n\r\n",
        };
        stream.write_all(&[b"HTTP/1.0 ", reply].concat()).unwrap();
    });
    let expected = ["/a", "/b", "/caf%E9"].map(|path| format!("broken-link {path}"));
    assert_eq!(found(&crawl(&site, &[]).exits(4), &site, "error"), expected);
}

#[test]
fn a_stream_may_outlast_the_timeout_but_a_page_may_not() {
    let site = Server::raw(None, |stream| {
        while let Some(request) = read_request(stream) {
            let reply = match request.path() {
                "/" => "200 OK\r\nContent-Length: 28\r\n\r\n<a href=radio><a href=stuck>",
                "/radio" => "200 OK\r\nContent-Type: audio/mpeg\r\n\r\n",
                "/stuck" => "200 OK\r\nContent-Type: text/html\r\n\r\n",
                _ => "404 No\r\nContent-Length: 0\r\n\r\n",
            };
            write!(stream, "HTTP/1.1 {reply}").unwrap();
        }
    });
    assert_eq!(
        found(&crawl(&site, &["--timeout", "1s"]).exits(4), &site, "error"),
        ["no-answer /stuck"]
    );
}

#[test]
fn a_baseline_shows_what_is_newly_broken() {
    let broken = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let is_broken = broken.clone();
    let site = site(move |request| match request.path() {
        "/" => Some(page(links(["old", "new"]))),
        "/new" if !is_broken.load(std::sync::atomic::Ordering::SeqCst) => Some(page("")),
        _ => None,
    });
    let project = project!();
    crawl_in(&project, &site, &[]).exits(4);
    broken.store(true, std::sync::atomic::Ordering::SeqCst);
    let errors = found(
        &crawl_in(&project, &site, &["--baseline"]).exits(4).says("Compared with run"),
        &site,
        "error",
    );
    assert_eq!(
        errors.iter().filter(|error| error.starts_with("newly-broken")).collect::<Vec<_>>(),
        ["newly-broken /new"]
    );
    project.run(&["browse", &site.url("/"), "--users", "1", "--think", "0", "--hops", "1"]);
    let compared = project
        .run(&["compare"])
        .exits(0)
        .says("coverage")
        .says("processing time")
        .says("exceptions");
    assert!(
        !compared.stdout.contains("FAILED") && !compared.stdout.contains("PASSED"),
        "{}",
        compared.stdout
    );
}

#[test]
fn a_site_that_cannot_be_started_is_incomplete_and_a_wrong_url_is_explained() {
    let site = Server::raw(None, |_| {});
    crawl(&site, &[]).exits(3).says("robots.txt cannot be read");
    crawl(&site, &["--ignore-robots"]).exits(3).says("gave no answer");
    project!().run(&["crawl", "ftp://x.test"]).exits(1).says("https://example.org/");
    project!()
        .run(&["crawl", &site.url("/"), "--exclude", "*.pdf"])
        .exits(1)
        .says("regular expression");
}

#[test]
#[ignore = "needs Chromium"]
fn rendering_finds_what_scripts_make_and_sends_nothing_that_a_crawl_would_not() {
    let script = "const link = (to, parent = document.body) => parent.append(Object.assign(document.createElement('a'), {href: to}));
        alert('hello'); link('/now'); link('#made'); document.body.id = 'made'; setTimeout(() => link('/later'), 2000);
        link('/shadow', document.querySelector('div').attachShadow({mode: 'open'})); new Image().src = '/pixel.png';
        fetch('/api').then(reply => reply.text()).then(link);
        fetch('/write', {method: 'POST'}); fetch('/logout'); fetch('/secret'); new WebSocket(`ws://${location.host}/socket`);";
    let site = site(move |request| match request.path() {
        "/robots.txt" => Some(Reply::ok("text/plain", "User-agent: *\nDisallow: /secret")),
        "/" => Some(
            page("<body><div></div><script src=app.js></script>")
                .header("Set-Cookie", "id=1; HttpOnly"),
        ),
        "/app.js" => Some(Reply::ok("text/javascript", script)),
        "/api" if request.header("Cookie") == Some("id=1") => {
            Some(Reply::ok("text/plain", "/fetched"))
        }
        "/now" => Some(page("<script>location = '/onward'</script>")),
        _ => None,
    });
    let outcome = crawl(&site, &["--render"]).exits(4);
    let made = ["/fetched", "/later", "/onward", "/pixel.png", "/shadow"]
        .map(|path| format!("broken-link {path}"));
    assert_eq!(found(&outcome, &site, "error"), made);
    let sent = requested(&site);
    assert!(
        ["/write", "/logout", "/secret", "/socket"]
            .iter()
            .all(|path| !sent.contains(&path.to_string())),
        "{sent:?}"
    );
}

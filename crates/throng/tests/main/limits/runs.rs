//! Limits on replies, and on the options of a load.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use jiff::{SignedDuration, Timestamp};
use testkit::{Outcome, Reply, Server, project, read_request};

use super::{KB, assert_limit, assert_refused, check, figures, nested, numbered};

fn run_against(server: &Server) -> Outcome {
    let project = project!().file("a.hurl", format!("GET {}\n", server.url("/")));
    project.run(&["run", "a.hurl", "--no-store"])
}

fn crawl(server: &Server) -> Outcome {
    project!().run(&["crawl", &server.url("/"), "--no-store"])
}

fn load(flag: &str, value: impl ToString) -> Outcome {
    let server = Server::http(|_| Reply::status(200));
    let url = server.url("/");
    project!().run(&["load", &url, "--no-store", "--iterations", "1", flag, &value.to_string()])
}

#[test]
fn nesting_in_xml_and_html() {
    let [levels] = figures("Nesting in XML and HTML");
    assert_limit(levels, "256 deep", |depth| {
        check(Reply::ok("text/xml", nested("<b>", "", "</b>", depth)), r#"xpath "//b" exists"#)
    });
    let deep_page = || Reply::ok("text/html", "<div>".repeat(100_000));
    assert_refused("256 deep", check(deep_page(), r#"xpath "//div" exists"#));
    let site = |has_sitemap: bool| {
        Server::http(move |request| match request.path() {
            "/" => deep_page(),
            "/robots.txt" if has_sitemap => {
                let host = request.header("host").unwrap();
                Reply::ok("text/plain", format!("Sitemap: http://{host}/sitemap.xml"))
            }
            "/sitemap.xml" if has_sitemap => Reply::ok("text/xml", "<a>".repeat(100_000)),
            _ => Reply::status(404),
        })
    };
    crawl(&site(false)).exits(0);
    assert_refused("not well-formed XML", crawl(&site(true)));
}

#[test]
fn the_attributes_of_an_element() {
    let [most] = figures("Attributes of an XML element");
    assert_limit(most, "10,000", |count| {
        let element = format!("<a{}/>", numbered(" a@=''", count));
        check(Reply::ok("text/xml", element), r#"xpath "/a" exists"#)
    });
}

#[test]
fn layers_of_compression() {
    let [most] = figures("Layers of compression");
    assert_limit(most, "more than 4", |layers| {
        let mut reply = Reply::status(200);
        let mut body = b"a".to_vec();
        for _ in 0..layers {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body).unwrap();
            body = encoder.finish().unwrap();
            reply = reply.header("Content-Encoding", "deflate");
        }
        check(reply.body(body), r#"body == "a""#)
    });
}

#[test]
fn the_head_of_a_reply() {
    let [size, headers, _http_version] = figures("A reply's head");
    let with_headers = |lines: String| {
        run_against(&Server::raw(None, move |stream| {
            read_request(stream);
            let _ = write!(stream, "HTTP/1.0 200 OK\r\n{lines}\r\n");
        }))
    };
    let frame = "HTTP/1.0 200 OK\r\nA: \r\n\r\n".len();
    assert_limit(size, "300 KB", |length| {
        with_headers(format!("A: {}\r\n", "b".repeat(length - frame)))
    });
    assert_limit(headers, "500 headers", |count| with_headers(numbered("A@: b\r\n", count)));
    let endless = Server::raw(None, |stream| {
        read_request(stream);
        let _ = write!(stream, "HTTP/1.1 200 OK\r\nA: ");
        while stream.write_all(&[b'b'; KB]).is_ok() {}
    });
    assert_refused("300 KB", run_against(&endless));
}

#[test]
fn redirects() {
    let [most] = figures("Redirects");
    assert_limit(most, "redirects never end", |length| {
        crawl(&Server::http(move |request| {
            let hop = request.path().strip_prefix("/r").and_then(|hop| hop.parse::<usize>().ok());
            match hop {
                Some(hop) if hop < length => {
                    Reply::status(302).header("Location", &format!("/r{}", hop + 1))
                }
                Some(hop) if hop == length => Reply::ok("text/plain", "end"),
                _ if request.path() == "/" => Reply::ok("text/html", "<a href=/r0>a</a>"),
                _ => Reply::status(404),
            }
        }))
    });
}

#[test]
fn the_options_of_a_load() {
    let [rate] = figures("A rate");
    assert_limit(rate, "billion", |count| load("--rate", format!("{count}/s")));
    let [days] = figures("Any time");
    assert_limit(days, "a year", |count| load("--duration", format!("{count}d")));
    let [threads] = figures("Threads");
    assert_limit(threads, "1024", |count| load("--threads", count));
    let [hours] = figures("`--start-at`");
    let too_late = Timestamp::now() + SignedDuration::from_mins(hours as i64 * 60 + 10);
    assert_refused("a day", load("--start-at", format!("{too_late:.0}")));
}

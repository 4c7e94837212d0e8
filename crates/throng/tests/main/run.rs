//! `throng run` on scenario files: flags, output and reports.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::Value;
use testkit::{Project, Reply, Server, project};
use throng_message::{Document, XPath, XPathValue};

pub fn server() -> Server {
    let tries = AtomicUsize::new(0);
    Server::http(move |request| match request.path() {
        "/missing" => Reply::status(404).body("<gone & \u{1b}[2J>"),
        "/flaky" if tries.fetch_add(1, Ordering::SeqCst) == 0 => Reply::status(503),
        "/slow" => {
            std::thread::sleep(Duration::from_millis(200));
            Reply::status(200)
        }
        _ => Reply::ok(
            "application/json",
            format!(r#"{{"name":"Lamp","sent":{:?}}}"#, request.text()),
        ),
    })
}

/// A file `NAME.hurl` for each name, which expects 200 from the path of that name.
fn files(server: &Server, names: &[&str]) -> Project {
    let file = |name| format!("GET {}\nHTTP 200\n", server.url(&format!("/{name}")));
    names.iter().fold(project!(), |project, name| project.file(&format!("{name}.hurl"), file(name)))
}

/// The first two words of each test's line.
pub fn results(stderr: &str) -> Vec<String> {
    let words = stderr.lines().map(|line| line.split_whitespace().take(2).collect::<Vec<_>>());
    let is_result = |words: &Vec<&str>| {
        matches!(words.first(), Some(&("pass" | "flaky" | "skip" | "FAIL" | "ERROR")))
    };
    words.filter(is_result).map(|words| words.join(" ")).collect()
}

#[track_caller]
pub fn holds(xml: &str, query: &str) {
    let query: XPath = format!("boolean({query})").parse().unwrap();
    assert_eq!(query.evaluate(&Document::xml(xml).unwrap()), Ok(XPathValue::Bool(true)), "{xml}");
}

#[test]
fn exit_statuses_are_hurls() {
    let server = server();
    let project = files(&server, &["ok", "missing"])
        .file("bad.hurl", "GET\n")
        .file("lost.hurl", "GET {{nowhere}}\n");
    project.run(&["run", "ok.hurl"]).exits(0).says("1 test: 1 passed");
    project.run(&["run", "ok.hurl", "--no-such-flag"]).exits(1);
    project.run(&["run", "ok.hurl", "bad.hurl"]).exits(2);
    project.run(&["run", "missing.hurl", "lost.hurl"]).exits(3);
    project.run(&["run", "missing.hurl", "ok.hurl"]).exits(4).says("2 tests: 1 passed, 1 failed");
    project.run(&["run"]).exits(3).says("throng init");
}

#[test]
fn a_failure_shows_the_line_the_values_the_exchange_and_a_curl_command() {
    let server = server();
    let scenario = format!(
        "POST {}\n`hi`\nHTTP 200\n[Asserts]\njsonpath \"$.name\" == \"Desk\"\n",
        server.url("/a")
    );
    let outcome = project!().file("a.hurl", scenario).run(&["run", "a.hurl", "--quiet"]).exits(4);
    for part in [
        "a.hurl:5",
        "\"Desk\"",
        "\"Lamp\"",
        "> POST http",
        "< HTTP/1.1 200",
        "$ curl ",
        "--data-raw hi",
    ] {
        assert!(outcome.stdout.contains(part), "{part} in {}", outcome.stdout);
    }
}

#[test]
fn verbose_shows_exchanges_that_passed_and_output_gives_the_bare_body() {
    let server = server();
    let project = files(&server, &["ok"]);
    assert!(!project.run(&["run", "ok.hurl"]).exits(0).output().contains("Lamp"));
    project.run(&["run", "ok.hurl", "--verbose"]).exits(0).says("< {\"name\":\"Lamp\"");
    assert_eq!(
        project.run(&["run", "ok.hurl", "-o", "-"]).exits(0).stdout,
        r#"{"name":"Lamp","sent":""}"#
    );
    project.run(&["run", "ok.hurl", "-o", "ok.hurl"]).exits(1).says("never overwritten");
}

#[test]
fn parallel_results_come_in_the_order_of_the_files() {
    let server = server();
    let outcome = files(&server, &["slow", "ok"])
        .run(&["run", "--jobs", "2", "slow.hurl", "ok.hurl"])
        .exits(0);
    assert_eq!(results(&outcome.stderr), ["pass slow.hurl", "pass ok.hurl"]);
}

#[test]
fn fail_fast_skips_the_rest_and_a_retry_marks_a_test_flaky() {
    let server = server();
    let project = files(&server, &["flaky", "missing", "ok"]);
    let outcome =
        project.run(&["run", ".", "--fail-fast", "--retries", "1", "--no-skips"]).exits(4);
    assert_eq!(results(&outcome.stderr), ["flaky flaky.hurl", "FAIL missing.hurl", "skip ok.hurl"]);
}

#[test]
fn tests_are_selected_by_name_and_tag_and_a_misspelling_is_refused() {
    let cases = [
        "# throng: case Pay\n# throng: tags smoke, slow",
        "# throng: case Ship\n# throng: tags smoke",
        "# throng: case X",
    ];
    let project =
        project!().file("a.hurl", cases.map(|case| format!("{case}\nGET {{{{base}}}}\n")).concat());
    let listed = |flags: &[&str]| project.run(&[&["run", "a.hurl", "--list"], flags].concat());
    assert_eq!(listed(&["--tag", "smoke", "--skip-tag", "slow"]).stdout, "a.hurl::Ship  [smoke]\n");
    assert_eq!(listed(&["--name", "a.*pay"]).stdout, "a.hurl::Pay  [slow, smoke]\n");
    listed(&["--tag", "slow,smok"]).exits(3).says("did you mean `smoke`");
}

#[test]
fn junit_and_tap_hold_each_test_and_keep_a_targets_text_as_text() {
    let server = server();
    let project = files(&server, &["ok", "missing"])
        .file("# TODO.hurl", "# throng: needs tag online\nGET {{a}}\n");
    project.run(&["run", ".", "--report-junit", "r.xml", "--tap", "r.tap"]).exits(4);
    let xml = project.read("r.xml");
    holds(
        &xml,
        "/testsuites[@tests=3 and @failures=1 and @skipped=1]/testsuite/testcase[@name='ok.hurl'][not(*)]",
    );
    holds(
        &xml,
        "//testcase[@name='missing.hurl']/failure[contains(., '< <gone & ') and contains(., '$ curl')]",
    );
    let tap = project.read("r.tap");
    assert!(
        tap.starts_with("TAP version 13\n1..3\nok 1 - \\# TODO.hurl # SKIP needs the tag online"),
        "{tap}"
    );
    assert!(tap.contains("\nnot ok 2 - missing.hurl\n") && !tap.contains('\u{1b}'), "{tap}");
}

#[test]
fn junit_of_a_load_has_its_steps_and_requirements() {
    let server = server();
    let project = project!();
    let flags =
        ["--iterations", "3", "--require", "p95<1h", "--require", "requests>9", "--junit", "r.xml"];
    project.run(&[&["load", &server.url("/missing")], &flags[..]].concat()).exits(4);
    let xml = project.read("r.xml");
    holds(&xml, "//testsuite[@name='steps']/testcase/failure[contains(., 'HTTP/1.1 404')]");
    holds(
        &xml,
        "//testcase[@name='p95<1h'][not(failure)] and //testcase[@name='requests>9']/failure",
    );
}

#[test]
fn har_has_every_exchange_and_no_output_has_a_secret() {
    let server = server();
    let scenario = "GET {{base}}/ok?q={{word}}\nPOST {{base}}/ok\n[BasicAuth]\nann: {{word}}\n[Form]\na: {{word}}\nHTTP 201\n";
    let project = project!().file("a.hurl", scenario);
    let base = format!("base={}", server.url(""));
    let reports = [
        "--har", "har", "--curl", "curl", "--junit", "junit", "--tap", "tap", "--json", "json",
        "-vv",
    ];
    let outcome = project.run(
        &[&["run", "a.hurl", "--variable", &base, "--secret", "word=s3same/&é"], &reports[..]]
            .concat(),
    );
    let har: Value = serde_json::from_str(&project.read("har")).unwrap();
    let entries = har["log"]["entries"].as_array().unwrap();
    assert_eq!((outcome.exit, entries.len()), (4, 2));
    assert_eq!(entries[1]["request"]["postData"]["text"], "a=***");
    assert_eq!(entries[0]["response"]["content"]["mimeType"], "application/json");
    for output in ["har", "curl", "junit", "tap", "json"]
        .map(|name| project.read(name))
        .into_iter()
        .chain([outcome.output()])
    {
        assert!(!output.contains("s3same") && !output.contains("YW5u"), "{output}");
    }
}

#[test]
fn a_cookie_file_carries_a_session_from_one_run_to_the_next() {
    let server =
        Server::http(|_| Reply::status(200).header("Set-Cookie", "session=s3ssion-1; HttpOnly"));
    let project = files(&server, &["ok"]).file("netrc", "machine 127.0.0.1 login ann password pw");
    project.run(&["run", "ok.hurl", "-b", "jar", "-c", "jar"]).exits(0);
    let outcome = project
        .run(&["run", "ok.hurl", "-v", "-b", "jar", "-c", "jar", "--netrc-file", "netrc"])
        .exits(0);
    assert!(!outcome.output().contains("s3ssion"));
    let requests = server.requests();
    let sent: Vec<_> =
        requests.iter().map(|sent| (sent.header("Cookie"), sent.header("Authorization"))).collect();
    assert_eq!(sent, [(None, None), (Some("session=s3ssion-1"), Some("Basic YW5uOnB3"))]);
    project.run(&["run", "ok.hurl", "-c", "ok.hurl"]).exits(1).says("never overwritten");
    project.run(&["run", "ok.hurl", "-b", "netrc"]).exits(1).says("netrc:1");
}

#[test]
fn a_scenario_may_come_from_standard_input() {
    let server = server();
    let project = files(&server, &["missing"]);
    let input = std::fs::File::open(project.path("missing.hurl")).unwrap();
    let output = project.command(&["run", "-"]).stdin(input).output().unwrap();
    assert_eq!((output.status.code(), server.requests().len()), (Some(4), 1));
}

#[test]
fn a_file_without_steps_is_pointed_out_and_bare_carriage_returns_end_lines() {
    let server = server();
    let project = project!()
        .file("empty.hurl", "")
        .file("cr.hurl", format!("# a\rGET {}\rHTTP 201\r", server.url("/")));
    project
        .run(&["run", "empty.hurl"])
        .exits(3)
        .says("has no steps")
        .says("no test sent a request");
    project.run(&["run", "cr.hurl", "--from-entry", "2"]).exits(3).says("no test sent a request");
    project.run(&["run", "cr.hurl"]).exits(4).says("cr.hurl:3");
}

#[test]
fn quotes_in_a_file_of_values_are_not_sent_and_do_not_show_a_password() {
    let server = Server::http(|_| Reply::status(500));
    let project = project!()
        .file("a.hurl", format!("GET {}/{{{{password}}}}/{{{{key}}}}\nHTTP 200\n", server.url("")))
        .file("variables", "password=\"hunter2leak\"\n")
        .file("secrets", "key='open-sesame'\n");
    let outcome = project.report(&[
        "run",
        "a.hurl",
        "--variables-file",
        "variables",
        "--secrets-file",
        "secrets",
    ]);
    assert_eq!(server.requests()[0].path(), "/hunter2leak/open-sesame");
    assert!(!outcome.exits(4).json.to_string().contains("hunter2leak"));
}

#[test]
fn named_metrics_are_in_the_json_report_of_tests_and_of_a_load() {
    let server = Server::http(|_| Reply::ok("text/plain", "ok"));
    let scenario = format!("GET {0}\nGET {0}\n", server.url("/"));
    let project = project!().file("a.hurl", scenario.as_str()).file("b.hurl", scenario.as_str());

    let tests = project.report(&["run", "a.hurl", "b.hurl"]).exits(0);
    let durations = &tests.json["metrics"][0];
    assert_eq!(durations["name"], "case_duration_ms");
    assert_eq!(durations["count"], 2);
    assert!(durations["min"].as_f64().unwrap() > 0.0);

    let load = project.report(&["load", "a.hurl", "--iterations", "7"]).exits(0);
    assert_eq!(load.json["metrics"][0]["name"], "iterations");
    assert_eq!(load.json["metrics"][0]["count"], 7);
    assert_eq!(load.json["totals"]["requests"], 14);
}

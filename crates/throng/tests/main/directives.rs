//! What `# throng:` comments add to Hurl, under `run` and `load`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use testkit::{Outcome, Project, Received, Reply, Server, project};

pub fn json(body: impl Into<Vec<u8>>) -> Reply {
    Reply::ok("application/json", body)
}

pub fn ok() -> Server {
    Server::http(|_| json(r#"{"items": [{"id": 1}, {"id": 2}]}"#))
}

/// Runs `a.hurl` against the server.
pub fn play(project: &Project, server: &Server, words: &str) -> Outcome {
    let base = format!("--variable=base={}", server.url(""));
    project.report(&words.split(' ').chain(["a.hurl", &base]).collect::<Vec<_>>())
}

fn targets(server: &Server) -> Vec<String> {
    server.requests().into_iter().map(|request| request.target).collect()
}

fn count(server: &Server, path: &str) -> usize {
    server.requests().iter().filter(|request| request.path() == path).count()
}

fn steps(outcome: &Outcome) -> Vec<(&str, u64, u64)> {
    let steps = outcome.json["steps"].as_array().unwrap().iter();
    steps
        .map(|step| {
            (
                step["name"].as_str().unwrap(),
                step["requests"].as_u64().unwrap(),
                step["failed"].as_u64().unwrap(),
            )
        })
        .collect()
}

#[test]
fn conditions_and_loops_mean_the_same_under_run_and_load() {
    let scenario = r#"
GET {{base}}/list
HTTP 200
[Captures]
items: jsonpath "$.items"
# throng: for item in items
# throng: set id = item.id * 10
# throng: if id > 10 and nobody not exists
GET {{base}}/big/{{id}}
# throng: else
GET {{base}}/small/{{id}}
# throng: end
# throng: end
# throng: set n = 0
# throng: while n < 2
# throng: set n = n + 1
# throng: repeat n
GET {{base}}/turn/{{n}}
# throng: end
# throng: end
# throng: for each row of rows.csv
GET {{base}}/row/{{first_name}}
# throng: end
"#;
    let project = project!()
        .file("a.hurl", scenario)
        .file("rows.csv", "First Name;Age\r\nann;1\r\n\r\nbob;2\r\n");
    for command in ["run", "load --users 1 --iterations 1"] {
        let server = ok();
        play(&project, &server, command).exits(0);
        let expected = [
            "/list",
            "/small/10",
            "/big/20",
            "/turn/1",
            "/turn/2",
            "/turn/2",
            "/row/ann",
            "/row/bob",
        ];
        assert_eq!(targets(&server), expected);
    }
}

#[test]
fn values_are_computed() {
    let key = r#""key", "The quick brown fox jumps over the lazy dog""#;
    let cases = [
        ("(1 + 2) * 3 - 10 / 4", "6.5"),
        ("0.1 + 0.2", "0.3"),
        ("round(1.005, 2) + \"/\" + round(2.5) + \"/\" + 7 % 4", "1.01/3/3"),
        (
            r#"upper(substring(trim(" héllo "), 1, 2)) + pad(7, 3, "0") + pad("a", -3, ".")"#,
            "ÉL007a..",
        ),
        (r#"join("a,b" split ",", "-") + length([1, 2]) + choice(["x"]) + random(4, 4)"#, "a-b2x4"),
        (r#"serial("N-###", 41) + serial("N-###", 41)"#, "N-041N-042"),
        (r#"random("??-##") matches /^[A-Z]{2}-\d\d$/"#, "true"),
        (r#"date("%F %H:%M", "2024-02-28" toDate "%F" + 1d, "+08:00")"#, "2024-02-29 08:00"),
        (r#"md5("a") toHex"#, "0cc175b9c0f1b6a831c399e269772661"),
        (&format!(r#"hmac("md5", {key}) toHex"#), "80070713463e7749b90c2dc24911e275"),
        (&format!(r#"hmac("SHA-1", {key}) base64Encode"#), "3nybhbi3iqa8ino29wqQcBydtNk="),
        (r#"json({b: [null, "x"], "a": 1})"#, r#"{"a":1,"b":[null,"x"]}"#),
        (
            r#"jwt("HS256", "k", {"sub": "ann"})"#,
            "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJzdWIiOiJhbm4ifQ.P9U0VquQPGEVFSAj6AOVP5T9zaQaaM793rCT_9nweK8",
        ),
    ];
    let step = |(value, _): &(&str, &str)| {
        format!("# throng: set v = {value}\nPUT {{{{base}}}}\n`{{{{v}}}}`\n")
    };
    let server = ok();
    play(&project!().file("a.hurl", cases.iter().map(step).collect::<String>()), &server, "run")
        .exits(0);
    assert_eq!(
        server.requests().iter().map(Received::text).collect::<Vec<_>>(),
        cases.map(|(_, result)| result)
    );
}

#[test]
fn each_row_and_serial_is_used_once_across_users_threads_and_shares() {
    let rows: String = (0..50).map(|row| format!("{{\"row\": {row}}}\n")).collect();
    let scenario = "# throng: data rows.jsonl unique\n# throng: set n = serial(\"###\")\nGET {{base}}/{{row}}?{{n}}";
    let project = project!().file("a.hurl", scenario).file("rows.jsonl", rows);
    let server = ok();
    for share in ["0/2", "1/2"] {
        let outcome = play(
            &project,
            &server,
            &format!("load --users 8 --threads 2 --duration 1m --share {share}"),
        );
        assert_eq!(outcome.exits(3).findings("warning")[0].0, "out-of-data");
    }
    let targets = targets(&server);
    let (rows, serials): (BTreeSet<_>, BTreeSet<_>) =
        targets.iter().filter_map(|target| target.split_once('?')).unzip();
    assert_eq!((targets.len(), rows.len(), serials.len()), (50, 50, 50));
}

#[test]
fn cases_are_drawn_by_weight_and_groups_are_timed_as_one() {
    let scenario = "\
# throng: case often\n# throng: weight 3\n# throng: name home\nGET {{base}}/a\n\
# throng: case seldom\n# throng: group checkout\nGET {{base}}/b/{{newUuid}}?token=x\nGET {{base}}/b/{{newUuid}}\n# throng: end\n\
# throng: case never\n# throng: weight 0\nGET {{base}}/c";
    let outcome =
        play(&project!().file("a.hurl", scenario), &ok(), "load --users 4 --iterations 200")
            .exits(0);
    let steps = steps(&outcome);
    let names: Vec<_> = steps.iter().map(|step| step.0).collect();
    assert_eq!(names, ["home", "checkout", "GET /b/{{newUuid}}", "GET /b/{{newUuid}} (2)"]);
    assert!(steps[0].1.abs_diff(150) <= 2 && steps[1].1 == 200 - steps[0].1, "{steps:?}");
    assert_eq!(outcome.json["totals"]["requests"], steps[0].1 + 2 * steps[1].1);
}

#[test]
fn think_time_pauses_and_is_no_part_of_a_group() {
    let scenario =
        "# throng: group g\nGET {{base}}/a\n# throng: think 700ms\nGET {{base}}/b\n# throng: end";
    let project = project!().file("a.hurl", scenario);
    let began = Instant::now();
    let outcome = play(&project, &ok(), "load --users 1 --iterations 1").exits(0);
    assert!(began.elapsed() >= Duration::from_millis(700));
    assert!(outcome.json["steps"][0]["latency_ms"]["max"].as_f64().unwrap() < 700.0);
}

#[test]
fn each_iteration_is_a_new_visitor_except_for_what_was_set_up() {
    let server = Server::http(|request| match request.path() {
        "/login" => Reply::status(200).header("Set-Cookie", "session=1"),
        _ => Reply::status(200).header("Set-Cookie", "cart=1").header("Set-Cookie", "session=2"),
    });
    let scenario = "# throng: setup per user\nPOST {{base}}/login\n# throng: end\nGET {{base}}/a\nGET {{base}}/b";
    play(&project!().file("a.hurl", scenario), &server, "load --users 1 --iterations 2").exits(0);
    let cookies: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.header("Cookie").unwrap_or("").to_owned())
        .collect();
    assert_eq!(cookies, ["", "session=1", "session=2; cart=1", "session=2", "session=2; cart=1"]);
    assert_eq!(server.connections(), 1);
}

/// Each login gives a new token, and only the newest is taken, for `uses` requests.
fn with_tokens(uses: u32) -> Server {
    let token = AtomicU32::new(0);
    let used = AtomicU32::new(0);
    Server::http(move |request| {
        if request.path() == "/login" {
            used.store(0, Ordering::SeqCst);
            return json((token.fetch_add(1, Ordering::SeqCst) + 1).to_string());
        }
        let is_newest = request.header("X-Key") == Some(&token.load(Ordering::SeqCst).to_string());
        Reply::status(if is_newest && used.fetch_add(1, Ordering::SeqCst) < uses {
            200
        } else {
            401
        })
    })
}

fn login(scope: &str, more: &str) -> String {
    let step = "POST {{base}}/login\nHTTP 200\n[Captures]\nkey: body";
    format!("# throng: setup per {scope}\n{step}\n{more}\n# throng: end\n")
}

const USE_KEY: &str = "GET {{base}}/data\nX-Key: {{key}}\nHTTP 200\n";

#[test]
fn one_included_login_serves_every_test_and_every_user() {
    let logout =
        "# throng: teardown per run\nPOST {{base}}/logout\nX-Key: {{key}}\nHTTP 200\n# throng: end";
    let test = format!("# throng: include ../common/login.hurl\n{USE_KEY}");
    let project = project!()
        .file("common/login.hurl", login("run", "") + logout)
        .file("t/a.hurl", &test)
        .file("t/b.hurl", &test);
    for (command, requests) in [
        (&["run", "--jobs=2"][..], 2),
        (&["load", "--users=6", "--threads=2", "--iterations=30"], 30),
    ] {
        let server = with_tokens(100);
        project
            .run(&[command, &[".", &format!("--variable=base={}", server.url(""))]].concat())
            .exits(0);
        assert_eq!(
            ["/login", "/data", "/logout"].map(|path| count(&server, path)),
            [1, requests, 1]
        );
        assert_eq!(targets(&server).last().unwrap(), "/logout");
    }
}

#[test]
fn a_token_is_refreshed_when_it_is_refused_or_has_expired() {
    for scope in ["user", "run"] {
        let server = with_tokens(3);
        let project = project!().file("a.hurl", login(scope, "# throng: refresh on 401") + USE_KEY);
        play(&project, &server, "load --users 1 --iterations 7").exits(0);
        assert_eq!((count(&server, "/login"), count(&server, "/data")), (3, 9));
    }
    let server = with_tokens(1);
    let scenario = login("user", "# throng: refresh after 500ms")
        + USE_KEY
        + "# throng: think 600ms\n"
        + USE_KEY;
    play(&project!().file("a.hurl", scenario), &server, "run").exits(0);
    assert_eq!(targets(&server), ["/login", "/data", "/login", "/data"]);
    let server = with_tokens(0);
    play(
        &project!().file("a.hurl", login("user", "# throng: refresh on 401") + USE_KEY),
        &server,
        "run",
    )
    .exits(4);
    assert_eq!(count(&server, "/login"), 2);
}

#[test]
fn no_load_is_sent_after_a_failed_setup_or_with_an_undefined_variable() {
    let server = Server::http(|_| Reply::status(500));
    let load = |scenario: String| {
        play(&project!().file("a.hurl", scenario), &server, "load --users 2 --iterations 9")
    };
    load(login("run", "") + USE_KEY).exits(3).says("set-up failed");
    load(login("user", "") + "GET {{base}}/{{kye}}").exits(3).says("did you mean `key`?");
    assert_eq!(targets(&server), ["/login"]);
}

#[test]
fn teardown_runs_after_a_failure_and_leaves_out_what_was_never_made() {
    let scenario = "\
GET {{base}}/make\nHTTP 201\n[Captures]\nid: body\nGET {{base}}/never\n\
# throng: teardown\nDELETE {{base}}/{{id}}\nGET {{base}}/tidy\n# throng: end\n\
# throng: teardown per user\nGET {{base}}/bye\n# throng: end";
    for command in ["run", "load --users 1 --iterations 1"] {
        let server = ok();
        let outcome = play(&project!().file("a.hurl", scenario), &server, command).exits(4);
        assert!(!outcome.output().contains("has no value"));
        assert_eq!(targets(&server), ["/make", "/tidy", "/bye"]);
    }
}

#[test]
fn under_load_an_error_status_or_a_fault_fails_unless_it_is_expected() {
    let fault = r#"<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><s:Fault></s:Fault></s:Body></s:Envelope>"#;
    let server = Server::http(move |request| match request.path() {
        "/soap" => Reply::ok("text/xml", fault),
        "/moved" => Reply::status(302).header("Location", "/soap"),
        _ => Reply::status(404),
    });
    for (scenario, exit) in [
        ("GET {{base}}/x", 4),
        ("GET {{base}}/x\nHTTP *", 4),
        ("GET {{base}}/x\nHTTP 404", 0),
        ("GET {{base}}/x\nHTTP *\n[Asserts]\nstatus < 500", 0),
        ("POST {{base}}/soap\n<a/>\nHTTP 200", 4),
        ("GET {{base}}/moved\n[Options]\nlocation: true", 4),
        ("POST {{base}}/soap\n<a/>\nHTTP 200\n[Asserts]\nxpath \"//s:Fault\" exists", 0),
    ] {
        let before = server.requests().len();
        let outcome =
            play(&project!().file("a.hurl", scenario), &server, "load --users 1 --iterations 2")
                .exits(exit);
        assert_eq!(outcome.json["totals"]["requests"], server.requests().len() - before);
    }
}

#[test]
fn mistakes_in_directives_are_named() {
    for (scenario, exit, words) in [
        ("# throng: include a.hurl", 2, "includes itself"),
        ("# throng: include b.hurl", 3, "no file b.hurl"),
        ("# throng: name x\n", 2, "just above a step"),
        ("# throng: refresh on 401", 2, "inside the `setup`"),
        ("# throng: charset klingon", 2, "unknown character set"),
        ("# throng: case a\n# throng: case a", 2, "two cases"),
        ("# throng: set n = 1 / 0", 3, "`/` has a result"),
        ("# throng: while true\n# throng: end", 3, "a million times"),
        ("GET {{base}}\n[Options]\nhttp3: true", 3, "http3: throng does not support"),
    ] {
        play(&project!().file("a.hurl", scenario), &ok(), "run").exits(exit).says(words);
    }
}

#[test]
fn a_default_address_is_used_only_where_that_is_safe() {
    let server = ok();
    let other = ok();
    let defaults = format!(
        "# throng: default base = {}\n# throng: default other = \"{}\"\n",
        server.url(""),
        other.url("")
    );
    let steps = "# throng: default who = a b\nGET {{base}}/?who={{who}}\n\nGET {{other}}/\n";
    let project = project!().file("a.hurl", defaults + steps);
    project.run(&["run", "a.hurl"]).exits(0);
    project.run(&["load", "a.hurl", "--users=1", "--iterations=1", "--variable=who=c"]).exits(0);
    assert_eq!(targets(&server), ["/?who=a%20b", "/?who=c"]);
    play(&project, &server, "load --users=1 --iterations=1")
        .says("switches the other recorded addresses off");
    assert_eq!(other.requests().len(), 2);

    project.write("a.hurl", "# throng: default base = https://shop.invalid\nGET {{base}}/\n");
    project.run(&["load", "a.hurl", "--users=1", "--iterations=1"]).says("not on loopback");
}

#[test]
fn a_recorded_pause_is_for_load_and_gives_way_to_the_flag() {
    let server = ok();
    let project = project!()
        .file("a.hurl", "GET {{base}}/1\n\n# throng: think 1h recorded\nGET {{base}}/2\n");
    play(&project, &server, "run").exits(0);
    play(&project, &server, "load --users=1 --iterations=1 --think=0s").exits(0);
    play(&project, &server, "load --users=1 --duration=200ms");
    assert_eq!(targets(&server), ["/1", "/2", "/1", "/2", "/1"]);
}

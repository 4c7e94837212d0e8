//! Runs on a hub's nodes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Hub, Outcome, Reply, Running, Server, eventually, project};

const RUNS: &str = "POST /api/projects/default/runs";

fn targets(server: &Server) -> Vec<String> {
    server.requests().iter().map(|request| request.target.clone()).collect()
}

#[test]
fn nodes_share_a_load_by_capacity_and_use_each_row_once() {
    let server = Server::http(|_| Reply::status(200));
    let rows: String = (0..300).map(|row| format!("{row}\n")).collect();
    let project = project!().file("rows.csv", format!("row\n{rows}"));
    let hub = Hub::start(
        project.file("a.hurl", "# throng: data rows.csv unique\nGET {{base}}/{{row}}\n"),
        &[],
    );
    let _nodes = [
        hub.node("small", "--threads 1 --label zone=a"),
        hub.node("large", "--threads 2 --label zone=a"),
    ];
    let run = hub
        .report(&format!(
            "load a.hurl --variable base={} --users 6 -n 300 --nodes 2",
            server.url("")
        ))
        .exits(0);
    assert_eq!(targets(&server).into_iter().collect::<BTreeSet<_>>().len(), 300);
    assert_eq!((server.requests().len(), &run.json["totals"]["requests"]), (300, &json!(300)));
    let sent = |name: &str| {
        run.json["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name).unwrap()["requests"].clone()
    };
    assert_eq!(
        [sent("small"), sent("large"), run.json["node_labels"][0]["requests"].clone()],
        [100, 200, 300]
    );
    assert_eq!(hub.ok("GET /api/projects/default/runs", Value::Null)[0]["requests"], 300);
}

#[test]
fn an_outside_command_that_fails_a_suite_fails_it_on_the_hub() {
    let server = Server::http(|_| Reply::status(200));
    let project = project!().file("throng.toml", "[test.outside]\ncommand = \"false\"\n");
    let hub = Hub::start(
        project.file("tests/a.hurl", format!("GET {}\nHTTP 200\n", server.url("/"))),
        &[],
    );
    let _node = hub.node("only", "");
    let here = hub.report("run").exits(4).json;
    let there = hub.ended(&hub.ok("GET /api/projects/default/runs", Value::Null)[0]);
    assert_eq!((&there["verdict"], &there["findings"]), (&here["verdict"], &here["findings"]));
    assert_eq!(there["totals"]["requests"], 1);
}

#[test]
fn a_run_that_lacks_nodes_sends_nothing() {
    let server = Server::http(|_| Reply::status(200));
    let hub = Hub::start(project!(), &[]);
    let _node = hub.node("only", "--country de");
    hub.report(&format!("load {} --nodes 2", server.url("/")))
        .exits(3)
        .says("needs 2 nodes, and the hub has 1 free");
    hub.report(&format!("load {} --country fr", server.url("/")))
        .exits(3)
        .says("without the labels or country");
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_suite_and_a_crawl_have_the_verdicts_of_local_runs() {
    let server = Server::http(|request| match request.path() {
        "/" => Reply::ok("text/html", "<a href=/gone>x</a><a href=/b>y</a>"),
        "/b" => Reply::ok("text/html", "<p>Something else"),
        _ => Reply::status(404),
    });
    let case = |path| format!("GET {}\nHTTP 200\n", server.url(path));
    let hub =
        Hub::start(project!().file("t/a.hurl", case("/")).file("t/b.hurl", case("/gone")), &[]);
    let _nodes = [hub.node("one", ""), hub.node("two", "")];
    let suite = hub.report("run t --nodes 2").exits(4);
    assert_eq!(
        [&suite.json["cases"][0]["state"], &suite.json["cases"][1]["state"]],
        ["passed", "failed"]
    );
    let crawl = hub.report(&format!("crawl {} --nodes 2", server.url("/"))).exits(4);
    assert_eq!(crawl.findings("error"), [("broken-link", &*server.url("/gone"))]);
    let visits = hub
        .report(&format!("browse {} --nodes 2 --users 4 --think 0 --hops 0", server.url("/b")))
        .exits(0);
    assert_eq!(visits.json["totals"]["iterations"], 4);
}

#[test]
fn the_allow_list_holds_for_redirects_too() {
    let other = Server::http(|_| Reply::status(200));
    let elsewhere = other.url("/");
    let server = Server::http(move |_| Reply::status(302).header("Location", &elsewhere));
    let hub = Hub::start(project!(), &[]);
    hub.ok("PATCH /api/projects/default", json!({"allow": [server.address().to_string()]}));
    let _node = hub.node("one", "");
    let outcome =
        hub.report(&format!("load {} --location -n 2", server.url("/"))).says("allow-list");
    assert_ne!(outcome.exit, 0);
    assert_eq!((server.requests().len(), other.connections()), (2, 0));
}

#[test]
fn an_uploaded_plan_neither_reads_nor_writes_files() {
    let server = Server::http(|_| Reply::ok("text/plain", "hello"));
    let hub = Hub::start(project!().file("private", "x"), &[]);
    let recipe = |rest: &str| json!({"command": "run", "files": {"a.hurl": format!("POST {}\n{rest}\n", server.url("/"))}});
    for rest in ["file,private;", "[Options]\ncacert: private", "[Options]\nnetrc-file: private"] {
        let (status, run) = hub.call(Hub::TOKEN, RUNS, recipe(rest));
        assert!(status == 400 || hub.ended(&run)["verdict"] != "passed", "{rest}");
    }
    assert_eq!(
        hub.ended(&hub.ok(RUNS, recipe("[Options]\noutput: written")))["totals"]["requests"],
        1
    );
    assert!(!hub.project.path("written").exists());
}

#[test]
fn a_load_that_loses_a_node_is_incomplete() {
    let server = Server::http(|_| Reply::status(200));
    let hub = Hub::start(project!(), &[]);
    let _kept = hub.node("kept", "");
    let lost = hub.node("lost", "");
    let outcome = std::thread::scope(|scope| {
        let run = scope.spawn(|| {
            hub.report(&format!("load {} --rate 50/s --duration 3s --nodes 2", server.url("/")))
        });
        eventually("the load has begun", || server.connections() > 0);
        drop(lost);
        run.join().unwrap()
    });
    outcome.exits(3).says("1 of 2 nodes were lost");
}

/// The only node is killed while it waits for the answer to this method, and another then joins.
fn after_losing_the_node(method: &str) -> (Outcome, usize) {
    let count = AtomicU16::new(0);
    let server = Server::http(move |_| {
        std::thread::sleep(Duration::from_secs(if count.fetch_add(1, Ordering::SeqCst) == 0 {
            2
        } else {
            0
        }));
        Reply::status(200)
    });
    let hub = Hub::start(project!().file("a.hurl", format!("{method} {}\n", server.url("/"))), &[]);
    let first = hub.node("first", "");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| hub.report("run a.hurl"));
        eventually("the request has arrived", || !server.requests().is_empty());
        drop(first);
        let _second = Running(hub.command("node HUB").spawn().unwrap());
        (run.join().unwrap(), server.requests().len())
    })
}

#[test]
fn a_lost_case_is_repeated_only_if_it_changed_nothing() {
    let read = after_losing_the_node("GET");
    let write = after_losing_the_node("POST");
    assert_eq!(
        [(read.0.exit, read.1), (write.0.exit, write.1)],
        [(0, 2), (3, 1)],
        "{read:?} {write:?}"
    );
}

#[test]
fn a_schedule_holds_no_password_even_as_a_variable() {
    let run = json!({"command": "load", "url": "http://127.0.0.1:1/", "variables": {"password": "hunter2"}});
    let schedule = json!({"name": "nightly", "cron": "0 0 1 1 *", "run": run});
    let (status, answer) = Hub::start(project!(), &[]).call(
        Hub::TOKEN,
        "POST /api/projects/default/schedules",
        schedule,
    );
    assert!(
        status == 400 && answer["error"].as_str().unwrap().contains("cannot hold secrets"),
        "{answer}"
    );
}

#[test]
fn a_schedule_runs_and_the_webhook_hears_only_of_a_change() {
    let status = Arc::new(AtomicU16::new(200));
    let answer = Arc::clone(&status);
    let server = Server::http(move |_| Reply::status(answer.load(Ordering::SeqCst)));
    let chat = Server::http(|_| Reply::status(200));
    let hub = Hub::start(project!(), &[]);
    hub.ok("PATCH /api/projects/default", json!({"webhook": chat.url("/hook")}));
    let run = json!({"command": "run", "url": server.url("/")});
    hub.ok(
        "POST /api/projects/default/schedules",
        json!({"name": "often", "cron": "* * * * * *", "zone": "Asia/Tokyo", "run": run}),
    );
    eventually("it ran", || !server.requests().is_empty());
    status.store(500, Ordering::SeqCst);
    eventually("it ran three more times", || server.requests().len() >= 4);
    let told: Vec<Value> = chat
        .requests()
        .iter()
        .map(|request| serde_json::from_str(&request.text()).unwrap())
        .collect();
    assert_eq!(told.iter().map(|change| &change["verdict"]).collect::<Vec<_>>(), ["failed"]);
}

#[test]
fn a_run_is_stopped_from_the_api_and_its_secret_is_not_stored() {
    let server = Server::http(|_| Reply::status(500));
    let hub = Hub::start(project!(), &[]);
    let files = json!({"a.hurl": "GET {{base}}/?k={{key}}\n"});
    let recipe = json!({"command": "load", "url": server.url("/"), "files": files, "secrets": {"key": "s3same-0pen"}, "rate": "20/s", "duration": "5m"});
    let run = hub.ok(RUNS, recipe);
    eventually("the load has begun", || !server.requests().is_empty());
    hub.ok(&format!("{RUNS}/{}/stop", run["id"].as_str().unwrap()), Value::Null);
    let report = hub.ended(&run);
    assert_eq!(
        (&report["verdict"], &report["totals"]["requests"]),
        (&json!("incomplete"), &json!(server.requests().len()))
    );
    assert!(targets(&server)[0].contains("s3same") && !report.to_string().contains("s3same"));
}

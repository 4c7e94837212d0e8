//! Limits of the hub's API.

use serde_json::{Value, json};
use testkit::{Hub, Reply, Server, project};

use super::figures;

const RUNS: &str = "POST /api/projects/default/runs";

#[track_caller]
fn assert_refuses(hub: &Hub, call: &str, body: Value, message: &str) {
    let (status, answer) = hub.call(Hub::TOKEN, call, body);
    assert!(status >= 400 && answer.to_string().contains(message), "{status}: {answer}");
}

#[test]
fn the_body_of_a_call() {
    let [size] = figures("The body of a call");
    let hub = Hub::start(project!(), &[]);
    let authorization = format!("Authorization: Bearer {}\r\n", Hub::TOKEN);
    let send = |length: usize| {
        let mut body = br#"{"name": "a"}"#.to_vec();
        body.resize(length, b' ');
        hub.exchange("POST /api/tokens", &authorization, &body)
    };
    assert_eq!(send(size).0, 200);
    let (status, _, answer) = send(size + 1);
    assert!(status == 413 && answer.contains("1 MB"), "{status}: {answer}");
}

#[test]
fn the_size_of_a_run() {
    let [nodes, days] = figures("A run");
    let [on_a_node, on_the_hub] = figures("Users of a run");
    let hub = Hub::start(project!(), &[]);
    let server = Server::http(|_| Reply::status(200));
    let assert_limit = |limit: usize, message: &str, options: fn(usize) -> Value| {
        let run = |count| {
            let mut run = options(count);
            run["command"] = "load".into();
            run["url"] = server.url("/").into();
            run["iterations"] = 1.into();
            run
        };
        hub.ok(RUNS, run(limit));
        assert_refuses(&hub, RUNS, run(limit + 1), message);
    };
    assert_limit(nodes, "100,000 nodes", |count| json!({"nodes": count, "wait": "1s"}));
    assert_limit(days, "31 days", |count| json!({"duration": format!("{count}d")}));
    assert_limit(on_a_node, "1,000,000", |count| json!({"users": count, "nodes": 1, "wait": "1s"}));
    assert_limit(on_the_hub, "10,000", |count| json!({"users": count}));
}

#[test]
fn the_schedules_of_a_project() {
    let [most] = figures("Schedules in a project");
    let hub = Hub::start(project!(), &[]);
    let server = Server::http(|_| Reply::status(200));
    let run = json!({"command": "load", "url": server.url("/"), "iterations": 1});
    let schedule = |number| json!({"name": format!("n{number}"), "cron": "0 0 29 2 *", "run": run});
    let call = "POST /api/projects/default/schedules";
    for number in 0..most {
        hub.ok(call, schedule(number));
    }
    assert_refuses(&hub, call, schedule(most), "200 schedules");
}

#[test]
fn the_tokens_of_a_person() {
    let [most] = figures("Tokens of a person");
    let hub = Hub::start(project!(), &[]);
    // The administrator starts with one.
    for _ in 1..most {
        hub.ok("POST /api/tokens", json!({"name": "a"}));
    }
    assert_refuses(&hub, "POST /api/tokens", json!({"name": "a"}), "100 tokens");
}

#[test]
fn failed_sign_ins() {
    let [for_both, from_an_address, _for_a_name] = figures("Failed sign-ins in 15 minutes");
    let hub = Hub::start(project!(), &[]);
    let is_throttled = |attempt: &usize| {
        let name = if *attempt <= for_both + 1 { "ann".into() } else { format!("n{attempt}") };
        let credentials = json!({"name": name, "password": "not this one"});
        hub.call("", "POST /api/session", credentials).0 == 429
    };
    let throttled: Vec<_> = (1..=from_an_address + 1).filter(is_throttled).collect();
    assert_eq!(throttled, [for_both + 1, from_an_address + 1]);
}

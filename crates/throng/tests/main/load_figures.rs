//! A load's figures and its first question, whether the work was done, through real scenarios.

use std::time::Duration;

use testkit::{Outcome, Reply, Server, project, read_request};

fn load(scenario: &str, server: &Server, flags: &str) -> Outcome {
    let users = "user\na\nb\nc\n";
    let project = project!().file("a.hurl", scenario).file("users.csv", users);
    let base = format!("--variable=base={}", server.url(""));
    project
        .report(&[&["load", "a.hurl", &base], &flags.split(' ').collect::<Vec<_>>()[..]].concat())
}

fn answering(status: u16) -> Server {
    Server::http(move |_| Reply::status(status))
}

fn step<'a>(outcome: &'a Outcome, name: &str) -> &'a serde_json::Value {
    outcome.json["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap()
}

fn median(outcome: &Outcome, name: &str) -> f64 {
    step(outcome, name)["latency_ms"]["p50"].as_f64().unwrap()
}

#[test]
fn a_group_includes_delays_and_retry_intervals_but_not_think_time() {
    let server =
        Server::http(|request| Reply::status(if request.path() == "/job" { 202 } else { 200 }));
    let scenario = "\
# throng: group job\nGET {{base}}/start\n[Options]\ndelay: 300ms\n# throng: think 1500ms\n\
GET {{base}}/job\n[Options]\nretry: 2\nretry-interval: 200ms\nHTTP 200\n# throng: end";
    let time = median(&load(scenario, &server, "--users 1 --iterations 1"), "job");
    assert!((700.0..2200.0).contains(&time), "{time}");
}

#[test]
fn a_failed_step_keeps_the_think_time_after_it() {
    let server = answering(503);
    let scenario = "GET {{base}}/a\nGET {{base}}/b\n# throng: think 1m";
    load(scenario, &server, "--users 3 --duration 500ms").exits(4);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn an_iteration_is_finished_when_only_think_time_is_left() {
    let server = answering(200);
    let flags = "--users 2 --duration 400ms";
    load("GET {{base}}/a\n# throng: think 1m", &server, flags).exits(0);
    load("GET {{base}}/a", &server, &format!("{flags} --think 1m")).exits(0);
    let cut_off = load("GET {{base}}/a\n# throng: think 1m\nGET {{base}}/b", &server, flags);
    cut_off.exits(3).says("none of the 2 iterations finished");
}

#[test]
fn a_load_whose_data_runs_out_early_is_incomplete() {
    let server = answering(200);
    let scenario = "# throng: data users.csv unique\nGET {{base}}/{{user}}";
    for flags in ["--users 2 --duration 10m", "--rate 50/s --duration 10m", "--users 1 -n 4"] {
        let outcome = load(scenario, &server, flags).exits(3).says("users.csv");
        assert_eq!(outcome.findings("error")[0].0, "work-not-done");
    }
    load(scenario, &server, "--users 1 -n 3").exits(0);
}

#[test]
fn events_that_are_passed_over_are_neither_requests_nor_samples() {
    let server = Server::raw(None, |stream| {
        read_request(stream);
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n").unwrap();
        for data in ["a", "b", "c", "done"] {
            std::thread::sleep(Duration::from_millis(100));
            stream.write_all(format!("data: {data}\n\n").as_bytes()).unwrap();
        }
    });
    let scenario = "\
# throng: event\nGET {{base}}/a\n[Options]\nretry: 9\nretry-interval: 0\nHTTP 200\n[Asserts]\nbody == \"done\"";
    let outcome = load(scenario, &server, "--users 2 --iterations 2").exits(0);
    assert_eq!(outcome.json["totals"]["requests"], 2);
    assert!(median(&outcome, "GET /a") >= 399.0, "{}", outcome.json);
}

#[cfg(target_os = "linux")]
#[test]
fn users_are_spread_over_the_addresses_of_a_name() {
    let first = answering(200);
    let port = first.address().port();
    let second = Server::answering(&format!("127.0.0.2:{port}"), None, |_| Reply::status(200));
    let resolve = format!("--resolve shop.test:{port}:127.0.0.1,127.0.0.2");
    let scenario = format!("GET http://shop.test:{port}/");
    load(&scenario, &first, &format!("{resolve} --users 6 --iterations 6 --threads 2")).exits(0);
    assert_eq!((first.connections(), second.connections()), (3, 3));
}

#[test]
fn the_capacity_search_finds_the_limit_and_draws_its_probes() {
    let server = answering(200);
    let flags = "--find-capacity --rate 150/s --duration 1s --require rate<302/s --html r.html";
    let project = project!();
    let url = server.url("/");
    let outcome =
        project.report(&[&["load", &url], &flags.split(' ').collect::<Vec<_>>()[..]].concat());
    let findings = outcome.json["findings"].as_array().unwrap();
    let capacity = findings.iter().find(|finding| finding["rule"] == "capacity").unwrap();
    assert_eq!(capacity["evidence"]["rate"], 300.0, "{capacity}");
    assert_eq!(outcome.json["totals"]["requests"], 300);
    assert!(project.read("r.html").contains("Latency against load"));
}

//! Requirements, exit statuses and stopping.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use testkit::{Outcome, Project, Reply, Server, project};

pub const JOURNEY: &str = "GET {{base}}/shelf\n\nGET {{base}}/pay\n";

fn shop(pay: u16) -> Server {
    Server::http(move |request| Reply::status(if request.path() == "/pay" { pay } else { 200 }))
}

fn load(server: &Server, more: &[&str]) -> Outcome {
    let base = format!("base={}", server.url(""));
    project!()
        .file("shop.hurl", JOURNEY)
        .report(&[&["load", "shop.hurl", "--variable", &base, "--users", "1"], more].concat())
}

/// Sends a signal to a long load, once it has shown its progress twice.
fn signalled(project: &Project, signal: &str, more: &[&str]) -> Outcome {
    let server = shop(200);
    let url = server.url("/");
    let mut command =
        project.command(&[&["load", &url, "--rate", "20/s", "--duration", "100s"], more].concat());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(
        progress.by_ref().filter(|line| line.as_ref().unwrap().contains("so far")).nth(1).is_some()
    );
    let kill = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_failing_step_fails_the_run_unless_its_limit_allows_it() {
    let run = load(&shop(503), &["--iterations", "10"]).exits(4).says("< HTTP/1.1 503");
    assert_eq!(run.findings("error"), [("step-failures", "GET /pay")]);
    load(&shop(503), &["--iterations", "10", "--require", "GET /pay: failed<=100%"]).exits(0);
}

#[test]
fn a_requirement_on_a_misspelt_step_fails() {
    load(&shop(200), &["--iterations", "3", "--require", "GET /pya: p95<1m"])
        .exits(4)
        .says("the nearest is `GET /pay`");
}

#[test]
fn a_lost_cause_is_aborted_on_request() {
    let run = load(
        &shop(500),
        &["--duration", "100s", "--think", "10ms", "--require", "failed=0", "--abort-early"],
    )
    .exits(4);
    assert!(run.findings("error").contains(&("aborted", "failed=0")));
    assert!(run.json["run"]["duration_ms"].as_f64().unwrap() < 50_000.0);
}

#[test]
fn an_interrupted_run_is_reported_as_incomplete() {
    for signal in ["INT", "TERM"] {
        let project = project!();
        signalled(&project, signal, &["--csv", "steps.csv"])
            .exits(3)
            .says("INCOMPLETE")
            .says("interrupted");
        assert!(project.read("steps.csv").contains("GET /,request,"));
    }
}

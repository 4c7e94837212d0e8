use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use testkit::{Outcome, Reply, Server, project};

fn ok() -> Server {
    Server::http(|_| Reply::ok("text/plain", "fine"))
}

fn load(server: &Server, flags: &str) -> Outcome {
    let url = server.url("/");
    project!().report(&[&["load", &url], &flags.split(' ').collect::<Vec<_>>()[..]].concat())
}

fn requests(outcome: &Outcome) -> usize {
    outcome.json["totals"]["requests"].as_u64().unwrap() as usize
}

fn latency(outcome: &Outcome, which: &str) -> f64 {
    outcome.json["totals"]["latency_ms"][which].as_f64().unwrap()
}

#[test]
fn the_count_equals_the_servers_and_each_user_has_a_connection() {
    let server = ok();
    let outcome = load(&server, "--users 5 --duration 500ms --threads 2").exits(0);
    assert_eq!((requests(&outcome), server.connections()), (server.requests().len(), 5));
    assert_eq!(outcome.json["steps"][0]["name"], "GET /");
}

#[test]
fn iterations_are_divided_exactly_among_shares_and_threads() {
    for pace in ["--users 2", "--users 7", "--rate 500/s"] {
        let server = ok();
        let share = |index| {
            load(&server, &format!("{pace} --iterations 101 --threads 2 --share {index}/3"))
        };
        assert_eq!(
            ((0..3).map(|index| requests(&share(index))).sum::<usize>(), server.requests().len()),
            (101, 101)
        );
    }
}

#[test]
fn a_rate_with_a_ramp_sends_the_area_under_it() {
    assert_eq!(
        requests(&load(&ok(), "--stage 1s:40/s,500ms:40/s --iterations 1000 --threads 2")),
        40
    );
}

#[test]
fn the_warm_up_is_sent_but_not_counted() {
    let server = ok();
    let outcome = load(&server, "--rate 10/s --warm-up 500ms --iterations 12");
    assert_eq!((requests(&outcome), server.requests().len()), (7, 12));
}

#[test]
fn a_stall_shows_in_the_latency_of_the_requests_that_were_due_during_it() {
    let calls = AtomicUsize::new(0);
    let server = Server::http(move |_| {
        sleep(Duration::from_millis(if calls.fetch_add(1, Ordering::SeqCst) == 0 {
            1000
        } else {
            0
        }));
        Reply::status(200)
    });
    let outcome = load(&server, "--rate 100/s --iterations 60 --max-users 1");
    assert!(requests(&outcome) == 60 && latency(&outcome, "p50") > 600.0, "{}", outcome.json);
    assert!(outcome.findings("warning").iter().any(|(rule, _)| *rule == "out-of-users"));
}

#[test]
fn timeouts_are_failures_and_stay_in_the_histogram() {
    let server = Server::raw(None, |stream| drop(std::io::copy(stream, &mut std::io::sink())));
    let outcome =
        load(&server, "--users 2 --duration 200ms --timeout 600ms").exits(4).says("timed out");
    assert!(outcome.json["totals"]["failed"] == 2 && latency(&outcome, "min") >= 599.0);
}

#[test]
fn a_rate_that_throng_cannot_reach_is_incomplete() {
    let outcome =
        load(&ok(), "--rate 5000k/s --duration 300ms --max-users 20 --threads 1").exits(3);
    assert_eq!(outcome.json["verdict"], "incomplete");
}

#[test]
fn requirements_decide_the_exit_status() {
    load(&ok(), "-n 20 --require p95<20s").exits(0);
    load(&ok(), "-n 20 --require p95<1us").exits(4).says("p95<1us");
}

#[test]
fn a_failing_status_shows_its_first_exchange_without_secrets() {
    let server = Server::http(|_| {
        Reply::status(503).body("sorry, ada@shop.example: card 4111 1111 1111 1111")
    });
    let outcome = project!().report(&[
        "load",
        &server.url("/?api_key=k3y-k3y"),
        "-n",
        "5",
        "-H",
        "Authorization: Bearer t0k3n-t0k3n",
    ]);
    let outcome = outcome.exits(4).says("503").says("sorry");
    let everything = outcome.output() + &outcome.json.to_string();
    for secret in ["t0k3n", "k3y-k3y", "ada@shop.example", "4111 1111 1111 1111"] {
        assert!(!everything.contains(secret), "{secret} in {everything}");
    }
}

#[test]
fn curls_flags_shape_the_request() {
    let server = ok();
    let project = project!().file("order.json", "{\"a\": \"{{b}}`\\n\"}\n");
    let send = |flags: &[&str]| {
        project
            .run(
                &[&["load", &server.url("/o?x={{x}}#part"), "-n", "1", "--variable", "x=7"], flags]
                    .concat(),
            )
            .exits(0);
        server.requests().pop().unwrap()
    };
    let put = send(&[
        "-X",
        "put",
        "-H",
        "Content-Type: application/json",
        "-H",
        "X-Id: #{{x}}",
        "-d",
        "@order.json",
    ]);
    assert_eq!(
        (&*put.method, &*put.target, put.text()),
        ("PUT", "/o?x=7", project.read("order.json"))
    );
    assert_eq!(
        (put.header("content-type"), put.header("x-id")),
        (Some("application/json"), Some("#7"))
    );
    let form = send(&["-d", "a=1", "--data-urlencode", "b=x&y", "-u", "me:pw", "-b", "c=3"]);
    assert_eq!(
        (&*form.method, &*form.text(), form.header("cookie")),
        ("POST", "a=1&b=x%26y", Some("c=3"))
    );
    assert_eq!(form.header("authorization"), Some("Basic bWU6cHc="));
    assert_eq!(send(&["-G", "-d", "a=1"]).target, "/o?x=7&a=1");
}

#[test]
fn the_proxy_variables_are_followed() {
    let proxy = ok();
    let server = ok();
    let project = project!();
    let through = |exempt| {
        let mut command = project.command(&["load", &server.url("/"), "-n", "1"]);
        Outcome::from(
            command.env("http_proxy", proxy.url("")).env("NO_PROXY", exempt).output().unwrap(),
        )
        .exits(0);
        (proxy.requests().len(), server.requests().len())
    };
    assert_eq!([through("other.test"), through("127.0.0.0/8")], [(1, 0), (1, 1)]);
}

#[test]
fn mistakes_are_named_with_what_to_do() {
    let url = "http://127.0.0.1:1/";
    for (arguments, advice) in [
        (&["htp://127.0.0.1/"][..], "http://"),
        (&["http://127.0.0.1:99999/"], "invalid port"),
        (&["missing.hurl"], "missing.hurl"),
        (&[url, "-d", "30s"], "--duration 30s"),
        (&[url, "--duration", "30"], "30s"),
        (&[url, "--share", "3/3"], "0/3"),
        (&[url, "--stage", "1s:5,1s:5/s"], "mix"),
        (&[url, "--ramp", "1m", "--duration", "10s"], "includes the ramp"),
        (&[url, "-H", "Accept"], "colon"),
        (&[url, "--cacert", "missing.pem"], "missing.pem"),
    ] {
        let outcome = project!().run(&[&["load"], arguments].concat()).says(advice);
        assert!(matches!(outcome.exit, 1 | 2), "{arguments:?}: {outcome:?}");
    }
}

#[cfg(unix)]
#[test]
fn too_few_file_descriptors_are_explained_before_anything_is_sent() {
    let server = ok();
    let script = format!(
        "ulimit -n 100; exec {} load {} --users 500",
        env!("CARGO_BIN_EXE_throng"),
        server.url("/")
    );
    let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
    Outcome::from(output).exits(1).says("ulimit -n");
    assert_eq!(server.connections(), 0);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_the_run_and_still_reports() {
    let server = ok();
    let project = project!();
    let mut command = project.command(&[
        "load",
        &server.url("/"),
        "--duration",
        "60s",
        "--think",
        "20s",
        "--json",
        "r.json",
    ]);
    let child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    (0..3000)
        .take_while(|_| server.requests().len() < 10)
        .for_each(|_| sleep(Duration::from_millis(10)));
    std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    Outcome::from(child.wait_with_output().unwrap()).exits(3).says("interrupted");
    let report: serde_json::Value = serde_json::from_str(&project.read("r.json")).unwrap();
    assert_eq!(report["totals"]["requests"], 10);
}

#[test]
fn the_demo_runs_with_nothing_else() {
    let outcome = project!().report(&["demo", "--iterations", "20"]).exits(0);
    assert_eq!((requests(&outcome), outcome.json["steps"].as_array().unwrap().len()), (100, 5));
}

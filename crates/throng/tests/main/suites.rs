//! `throng.toml`: environments, conditions, services and outside commands.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use testkit::{Project, Reply, Server, project};

use crate::run::{holds, results, server};

const HOME: &str = "GET {{base}}/\nHTTP 200\n";
/// It leaves a child that ignores SIGHUP and SIGINT, and notes that child's id.
const SERVICE: &str = r#"
[service.app]
command = "(trap '' HUP INT; exec sleep 60) & echo $! > child; echo key {{key}}; echo listening; wait"
ready_log = "listening"
deploy = "echo deployed > state"
stop = "echo stopped >> state"
[secrets]
key = "hunter2"
"#;

fn suite(toml: &str) -> Project {
    project!().file("throng.toml", toml)
}

#[track_caller]
fn eventually(what: &str, is_so: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(20), "never: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn has_ended(project: &Project) -> bool {
    let state = Command::new("sh")
        .args(["-c", "cat /proc/$(cat child)/stat"])
        .current_dir(project.path(""))
        .output();
    String::from_utf8_lossy(&state.unwrap().stdout)
        .split(' ')
        .nth(2)
        .is_none_or(|state| state == "Z")
}

#[test]
fn flags_outweigh_the_environment_which_outweighs_the_top_also_under_load() {
    let server = server();
    let toml = format!(
        "default_env = 'a'\n[variables]\nbase = '{}'\nx = 1\ny = '{{{{x}}}}/007'\n[env.a]\n[env.b]\nvariables.x = '02'",
        server.url("")
    );
    let project = suite(&toml).file("t/a.hurl", "GET {{base}}/{{y}}\n");
    project.run(&["run"]).exits(0);
    project.run(&["run", "--env", "b"]).exits(0);
    project.run(&["run", "--env", "b", "--variable", "x=3"]).exits(0);
    project.run(&["load", "t/a.hurl", "--env", "b", "--iterations", "1"]).exits(0).says("on b");
    let paths: Vec<_> = server.requests().into_iter().map(|request| request.target).collect();
    assert_eq!(paths, ["/1/007", "/02/007", "/3/007", "/02/007"]);
    project.run(&["run", "--env", "c"]).exits(1).says("throng.toml has a, b");
}

#[test]
fn a_matrix_prints_a_table_of_tests_by_server() {
    let good = server();
    let bad = Server::http(|_| Reply::status(500));
    let environment =
        |name, server: &Server| format!("[env.{name}]\nvariables.base = '{}'\n", server.url(""));
    let toml = format!(
        "matrix = ['old', 'new']\n{}{}",
        environment("old", &good),
        environment("new", &bad)
    );
    let project = suite(&toml).file("home.hurl", HOME);
    project
        .run(&["run", "--junit", "r.xml"])
        .exits(4)
        .says("Test       old   new\nhome.hurl  pass  FAIL\n");
    holds(
        &project.read("r.xml"),
        "//testcase[@name='home.hurl on new']/failure and count(//testcase) = 2",
    );
    project.run(&["run", "--env", "old"]).exits(0);
}

#[test]
fn an_unmet_condition_is_a_skip_with_its_reason_and_never_a_pass() {
    let server = server();
    // The other end of this connection holds a port on which nothing listens.
    let connection = std::net::TcpStream::connect(server.address()).unwrap();
    let closed = connection.local_addr().unwrap();
    let toml = format!(
        "variables.base = '{}'\n[group.net]\ntests = ['far']\nneeds = ['tag online']",
        server.url("")
    );
    let needing = |need: &str| format!("# throng: needs {need}\n{HOME}");
    let project = suite(&toml)
        .file("far/a.hurl", HOME)
        .file("b.hurl", needing("variable token"))
        .file("c.hurl", needing(&format!("url http://{closed}/")))
        .file("d.hurl", needing("url {{base}}/missing"));
    let outcome =
        project.run(&["run"]).exits(0).says("needs the variable token").says("connection refused");
    outcome.says("needs the tag online").says("4 tests: 1 passed, 3 skipped");
    project.run(&["run", "--no-skips"]).exits(4).says("1 passed, 3 failed");
    project
        .run(&["run", "--enable", "online", "--secret", "token=abc"])
        .exits(0)
        .says("3 passed, 1 skipped");
    project.run(&["run", "--tag", "net"]).exits(3).says("every test was skipped");
}

#[test]
fn a_service_is_deployed_to_logged_and_stopped_with_its_children_also_on_failure() {
    let project = suite(&format!("{SERVICE}[test.t]\ncommand = 'grep deployed state && exit 9'"));
    project.run(&["run"]).exits(4).says("exit status 9");
    assert!(has_ended(&project));
    assert_eq!(project.read("state"), "deployed\nstopped\n");
    assert_eq!(project.read(".throng/logs/app.log"), "key ***\nlistening\n");
}

#[test]
fn a_service_does_not_outlive_an_interrupted_or_killed_run() {
    for signal in ["-INT", "-KILL"] {
        let project = suite(&format!("{SERVICE}[test.t]\ncommand = 'touch started; sleep 60'"));
        let mut throng =
            project.command(&["run"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the test starts", || project.path("started").exists());
        assert!(!has_ended(&project));
        Command::new("sh")
            .args(["-c", &format!("kill {signal} {}", throng.id())])
            .status()
            .unwrap();
        assert_eq!(throng.wait().unwrap().code(), (signal == "-INT").then_some(3));
        eventually("the child ends", || has_ended(&project));
    }
}

#[test]
fn a_service_that_fails_is_an_error_unless_it_is_optional_or_not_installed() {
    let run = |settings: &str| {
        let tests =
            "[test.a]\ncommand = 'true'\nneeds = ['service db']\n[test.b]\ncommand = 'true'";
        suite(&format!("{tests}\n[service.db]\nready_log = 'up'\n{settings}")).run(&["run"])
    };
    run("command = 'echo no space left; exit 7'")
        .exits(3)
        .says("exit status 7")
        .says("\n  no space left");
    run("command = 'sleep 60'\ntimeout = '100ms'").exits(3).says("not ready within 100ms");
    assert_eq!(
        results(&run("command = 'exit 7'\noptional = true").exits(0).stderr),
        ["skip a", "pass b"]
    );
    run("command = 'no-such-database'").exits(3).says("no-such-database is not installed");
}

#[test]
fn a_server_that_was_there_before_is_tested_only_on_request() {
    let server = server();
    let toml = format!(
        "variables.base = '{}'\n[service.app]\ncommand = 'false'\nready = '{{{{base}}}}'\n",
        server.url("")
    );
    suite(&toml).file("a.hurl", HOME).run(&["run"]).exits(3).says("already listens");
    suite(&(toml + "reuse = true")).file("a.hurl", HOME).run(&["run"]).exits(0);
}

#[test]
fn outside_commands_join_the_report_by_status_or_junit() {
    let toml = r#"
        test.client = { command = "cp made.xml out.xml; exit 1", junit = "out*.xml" }
        test.absent = { command = "no-such-program --all" }
        test.second = { command = "test -e tried || { touch tried; exit 1; }" }
    "#;
    let made = r#"<testsuite name="s"><testcase name="a"/><testcase name="b"><failure message="1 != 2"/></testcase></testsuite>"#;
    let project = suite(toml).file("made.xml", made).file("out-old.xml", made);
    let outcome = project.run(&["run", "--retries", "1", "--jobs", "3"]).exits(4).says("1 != 2");
    assert_eq!(
        results(&outcome.stderr),
        ["pass client::s.a", "FAIL client::s.b", "skip absent", "flaky second"]
    );
    project.write("throng.toml", "test.client = { command = 'true', junit = 'out.xml' }");
    project.run(&["run"]).exits(3).says("wrote no tests");
}

#[test]
fn a_value_in_a_command_stays_text() {
    let project = suite(r#"test.t.command = """printf '%s|' {{v}} "<{{v}}>" '<{{v}}>' > out""""#);
    let value = "a b; $(touch x) '\"*";
    project.run(&["run", "--variable", &format!("v={value}")]).exits(0);
    assert_eq!(project.read("out"), format!("{value}|<{value}>|<{value}>|"));
}

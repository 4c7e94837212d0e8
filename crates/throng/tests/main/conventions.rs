//! What is the same in every command: flags, colours, errors and pipes.

use std::net::TcpListener;

use testkit::{Outcome, Project, project};

use crate::run::server;

fn commands(project: &Project) -> Vec<String> {
    let listing = project.run(&["--help"]).stdout;
    listing
        .lines()
        .filter_map(|line| Some(line.strip_prefix("  ")?.split_once(' ')?.0.to_owned()))
        .collect()
}

#[test]
fn every_help_has_the_same_layout_words_and_whole_examples() {
    let project = project!();
    for name in commands(&project) {
        let help = |columns| {
            Outcome::from(
                project.command(&[&name, "--help"]).env("COLUMNS", columns).output().unwrap(),
            )
        };
        let wide = help("200").says("-q, --quiet").says("--no-color").stdout;
        let narrow = help("40").stdout;
        let examples = |help: &str| help.split_once("Examples:").expect(&name).1.to_owned();
        assert_eq!(examples(&wide), examples(&narrow), "{name} wraps its examples");
        for word in ["<ADDRESS>", "<FOLDER>", "[FOLDER]"] {
            assert!(!wide.contains(word), "{name} says {word}");
        }
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let server = server();
    let project = project!()
        .file("a.hurl", format!("GET {}\n", server.url("/")))
        .file("curl.txt", "curl http://127.0.0.1:1/");
    project.write("a.log", "::1 - - [01/Jan/2027:06:40:24 +0000] \"GET /a HTTP/1.1\" 200 1\n");
    for words in [
        "run a.hurl -o -",
        "run a.hurl --list",
        "run a.hurl --json -",
        "report --html -",
        "runs",
        "lint a.hurl",
        "import curl.txt -o b.hurl",
        "harvest a.log --print",
        "harvest a.log -o cases",
        "permit http://127.0.0.1:1 --hub http://127.0.0.1:2 -o site",
        "hub --store hub.db --invite nobody",
        "doctor",
        "demo --scenario",
    ] {
        let words: Vec<_> = words.split(' ').collect();
        let closed = || std::io::pipe().unwrap().1;
        let status = project.command(&words).stdout(closed()).stderr(closed()).status().unwrap();
        assert_eq!(status.code(), Some(project.run(&words).exit), "{words:?}");
    }
}

#[test]
fn colour_follows_the_flags_and_then_the_environment() {
    let project = project!();
    for words in [&["doctor"][..], &["lint", "missing.hurl"]] {
        let is_coloured = |flags: &[&str], variables: &[(&str, &str)]| {
            let output =
                project.command(&[words, flags].concat()).envs(variables.iter().copied()).output();
            Outcome::from(output.unwrap()).output().contains('\x1b')
        };
        assert!(!is_coloured(&[], &[]));
        assert!(is_coloured(&["--color"], &[("NO_COLOR", "1")]));
        assert!(is_coloured(&[], &[("CLICOLOR_FORCE", "1")]));
        assert!(!is_coloured(&["--no-color"], &[("CLICOLOR_FORCE", "1")]));
        assert!(!is_coloured(&[], &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
    }
}

#[test]
fn every_server_takes_a_bare_port_and_says_the_same_if_it_is_taken() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let project = project!().file("a.hurl", "GET http://127.0.0.1:1/\nHTTP 200\n");
    for words in [
        &["demo", "--serve"][..],
        &["hub", "--listen"],
        &["mock", "a.hurl", "--listen"],
        &["record", "-o", "b.hurl", "--listen"],
    ] {
        let outcome = project.run(&[words, &[&port]].concat()).exits(1);
        outcome
            .says(&format!("cannot listen on 127.0.0.1:{port}"))
            .says("choose another address with");
    }
}

#[test]
fn a_wrong_store_is_not_quoted_with_its_password() {
    for command in ["hub", "runs"] {
        let outcome = project!()
            .run(&[command, "--store", "postgress://ada:hunter2@127.0.0.1/x"])
            .exits(1)
            .says("--store");
        assert!(!outcome.output().contains("hunter2"));
    }
}

#[test]
fn a_command_with_nothing_to_read_says_so_and_leaves_nothing() {
    let project = project!().file("empty/.keep", "");
    project.run(&["harvest", "missing.log", "-o", "made"]).exits(1).says("missing.log");
    project.run(&["harvest", "empty", "-o", "made"]).exits(3).says("there is no log in empty");
    project.run(&["push", "made", "--hub", "http://127.0.0.1:1"]).exits(1).says("cannot read made");
    project.run(&["load", "empty"]).exits(3).says("there is no .hurl file in empty");
    project.run(&["run", "http://127.0.0.1:1/"]).exits(1).says("`throng load URL`");
    assert!(!project.path("made").exists());
}

#[test]
fn a_missing_password_is_asked_for_as_a_secret() {
    let project = project!().file("a.hurl", "GET http://127.0.0.1:1/{{password}}\n");
    project.run(&["run", "a.hurl"]).says("--secret password=VALUE");
    project.run(&["lint", "a.hurl"]).exits(0).says("1 warning");
}

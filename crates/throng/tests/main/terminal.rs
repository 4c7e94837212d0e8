//! What throng shows in a real terminal, which `script` provides: progress, narrow tables and Ctrl-C.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use regex::Regex;
use testkit::{Outcome, Project, Running, project};

/// Runs a shell line, in which `$THRONG` is the binary, in a terminal of 100 columns.
/// Presses Ctrl-C once the output matches `interrupt_at`.
fn in_terminal(project: &Project, line: &str, interrupt_at: Option<&str>) -> Outcome {
    let throng = project.command(&[]);
    let line = format!("stty rows 50 cols 100; {line}");
    let mut command = Command::new("timeout");
    command.args(["60", "script", "--quiet", "--return", "--command", &line, "/dev/null"]);
    command.env_clear().envs(throng.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("THRONG", throng.get_program()).env("THRONG_TOKEN", "any").env("TERM", "xterm");
    command.current_dir(project.path("")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut script = Running(command.spawn().unwrap());
    let mut keyboard = script.0.stdin.take().unwrap();
    let mut screen = script.0.stdout.take().unwrap();
    let mut interrupt_at = interrupt_at.map(|pattern| regex::bytes::Regex::new(pattern).unwrap());
    let mut shown = Vec::new();
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = screen.read(&mut buffer) {
        shown.extend_from_slice(&buffer[..length]);
        if interrupt_at.take_if(|pattern| pattern.is_match(&shown)).is_some() {
            keyboard.write_all(b"\x03").unwrap();
        }
    }
    let status = script.0.wait().unwrap();
    std::process::Output { status, stdout: shown, stderr: Vec::new() }.into()
}

/// A server that takes connections and never answers, and its URL.
fn silent_server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

#[test]
fn slow_commands_show_progress_and_respect_no_color() {
    let (_server, url) = silent_server();
    let colour = &Regex::new(r"\x1b\[[0-9;]*m").unwrap();
    let commands = [
        (format!("import {url}/openapi.json -o api"), "Writing the tests"),
        (format!("harvest {url}/logs -o cases"), "Reading from the search server"),
        (format!("pull mine --hub {url}"), "Comparing with the hub"),
        (format!("doctor {url}"), "Checking"),
        (format!("load {url} --hub {url}"), "Waiting"),
    ];
    std::thread::scope(|scope| {
        for (arguments, activity) in commands {
            scope.spawn(move || {
                let line = format!("NO_COLOR=1 exec \"$THRONG\" {arguments}");
                let progress = format!("0:[0-9]{{2}}  {activity}");
                let shown = in_terminal(&project!(), &line, Some(&progress)).says(activity).stdout;
                assert!(!colour.is_match(&shown), "{arguments}: {shown:?}");
            });
        }
    });
}

#[test]
fn quiet_hides_progress_and_keeps_colour() {
    let (_server, url) = silent_server();
    let line = format!("exec \"$THRONG\" doctor {url} --timeout 2s --quiet");
    let shown = in_terminal(&project!(), &line, None).says("\x1b[31m").stdout;
    assert!(!shown.contains("Checking"), "{shown}");
}

#[test]
fn a_narrow_terminal_gets_whole_rows() {
    let line = "stty cols 60; NO_COLOR=1 exec \"$THRONG\" demo --iterations 10 --users 2 --quiet";
    let shown = in_terminal(&project!(), line, None).exits(0).says("Max").stdout;
    let is_row =
        |line: &&str| ["Step", "GET", "POST", "All"].iter().any(|start| line.starts_with(start));
    let widest = shown.lines().filter(is_row).map(|row| row.chars().count()).max();
    assert!(widest.is_some_and(|width| width <= 60), "{shown}");
}

#[test]
fn an_interrupted_demo_leaves_no_files_and_no_server() {
    let project = project!();
    std::fs::create_dir(project.path("temporary")).unwrap();
    let line = "TMPDIR=\"$PWD/temporary\" exec \"$THRONG\" demo ci";
    let outcome = in_terminal(&project, line, Some("takes the shop's place"));
    let shown = outcome.exits(3).says("interrupted").stdout;
    assert_eq!(std::fs::read_dir(project.path("temporary")).unwrap().count(), 0);
    for address in Regex::new(r"127\.0\.0\.1:[0-9]+").unwrap().find_iter(&shown) {
        assert!(TcpStream::connect(address.as_str()).is_err(), "the shop is still open");
    }
}

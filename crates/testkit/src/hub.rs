//! A real hub and its nodes, as processes on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Outcome, Project};

/// A child process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A running hub with a store of its own.
pub struct Hub {
    pub project: Project,
    pub url: String,
    /// What follows `#` in the first administrator's link.
    pub invitation: String,
    pub process: Running,
}

/// Waits until the condition holds, and panics after a minute.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never held that {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

impl Hub {
    pub const TOKEN: &str = "the-first-administrators-token";

    pub fn start(project: Project, flags: &[&str]) -> Self {
        let mut command = project
            .command(&[&["hub", "--listen", "127.0.0.1:0", "--store", "hub.db"], flags].concat());
        let mut child =
            command.env("THRONG_TOKEN", Self::TOKEN).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let link = lines
            .find_map(|line| Some(line.split_once("` at ")?.1.to_owned()))
            .expect("the hub starts");
        let (url, invitation) = link.split_once("/welcome#").unwrap();
        Self { url: url.into(), invitation: invitation.into(), project, process: Running(child) }
    }

    /// A command with the administrator's token. `HUB` in the line stands for the hub's URL.
    pub fn command(&self, line: &str) -> Command {
        let line = line.replace("HUB", &self.url);
        let mut command = self.project.command(&line.split(' ').collect::<Vec<_>>());
        command.env("THRONG_TOKEN", Self::TOKEN);
        command
    }

    /// Runs the command on this hub, and reads its JSON report.
    pub fn report(&self, line: &str) -> Outcome {
        let outcome = Outcome::from(
            self.command(&format!("{line} --hub HUB --json report.json")).output().unwrap(),
        );
        let report = std::fs::read(self.project.path("report.json"));
        Outcome {
            json: report.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap()),
            ..outcome
        }
    }

    /// Starts a node, and returns once it has joined the hub.
    pub fn node(&self, name: &str, flags: &str) -> Running {
        let node = Running(
            self.command(format!("node HUB --name {name} {flags}").trim()).spawn().unwrap(),
        );
        let is_free = |node: &Value| node["name"] == name && node["state"] == "free";
        eventually("the node is free", || {
            self.ok("GET /api/nodes", Value::Null).as_array().unwrap().iter().any(is_free)
        });
        node
    }

    /// Sends a raw request, and returns the status, head and body. `headers` are whole lines.
    pub fn exchange(&self, call: &str, headers: &str, body: &[u8]) -> (u16, String, String) {
        let mut stream = TcpStream::connect(&self.url["http://".len()..]).unwrap();
        let mut reply = String::new();
        let head = format!(
            "{call} HTTP/1.1\r\nHost: hub\r\nConnection: close\r\nContent-Type: application/json\r\n{headers}"
        );
        stream
            .write_all(
                &[format!("{head}Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body]
                    .concat(),
            )
            .unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.into(), body.into())
    }

    /// Makes an API call such as `GET /api/nodes`, and returns the status and body.
    pub fn call(&self, token: &str, call: &str, body: Value) -> (u16, Value) {
        let (status, _, body) = self.exchange(
            call,
            &format!("Authorization: Bearer {token}\r\n"),
            body.to_string().as_bytes(),
        );
        (status, serde_json::from_str(&body).unwrap_or(body.into()))
    }

    /// Makes an API call as the administrator, and asserts that it succeeds.
    #[track_caller]
    pub fn ok(&self, call: &str, body: Value) -> Value {
        let (status, answer) = self.call(Self::TOKEN, call, body);
        assert_eq!(status, 200, "{call}: {answer}");
        answer
    }

    /// Waits for a run of the first project, and gives its JSON report.
    pub fn ended(&self, run: &Value) -> Value {
        let path = format!("GET /api/projects/default/runs/{}", run["id"].as_str().unwrap());
        eventually("the run has ended", || self.ok(&path, Value::Null)["is_running"] == false);
        self.ok(&format!("{path}/report/json"), Value::Null)
    }
}

//! A scratch folder in which the binary runs, with a store of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A [`Project`] for the binary of the calling test's package.
#[macro_export]
macro_rules! project {
    () => {
        $crate::Project::new(env!("CARGO_BIN_EXE_throng"))
    };
}

/// A temporary working folder and home folder for running the binary.
pub struct Project {
    binary: PathBuf,
    folder: TempDir,
    home: TempDir,
}

/// The exit status and output of one command.
#[derive(Debug)]
pub struct Outcome {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
    /// The JSON report, if [`Project::report`] asked for one and it was written.
    pub json: Value,
}

impl Project {
    pub fn new(binary: &str) -> Self {
        Self {
            binary: binary.into(),
            folder: TempDir::new().unwrap(),
            home: TempDir::new().unwrap(),
        }
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The binary, with none of the caller's environment but what any program needs.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).current_dir(&self.folder).stdin(Stdio::null()).env_clear();
        command.envs(
            ["PATH", "SystemRoot", "TEMP"]
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command.envs(["HOME", "USERPROFILE", "APPDATA"].map(|name| (name, self.home.path())));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs with `--json`, and reads the report.
    pub fn report(&self, arguments: &[&str]) -> Outcome {
        let report = self.path("report.json");
        let _ = std::fs::remove_file(&report);
        let outcome = self.run(&[arguments, &["--json", "report.json"]].concat());
        let json = std::fs::read(report)
            .map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        let findings = json["findings"].as_array().into_iter().flatten();
        findings
            .filter_map(|finding| finding["rule"].as_str())
            .for_each(crate::manual::assert_explains);
        Outcome { json, ..outcome }
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        Self {
            exit: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            json: Value::Null,
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, exit: i32) -> Self {
        assert_eq!(self.exit, exit, "{}", self.output());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "expected {text:?} in:\n{}", self.output());
        self
    }

    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// The rule and subject of each finding of this severity in the JSON report.
    pub fn findings(&self, severity: &str) -> Vec<(&str, &str)> {
        let all = self.json["findings"].as_array().expect("a JSON report").iter();
        all.filter(|finding| finding["severity"] == severity)
            .map(|finding| {
                (finding["rule"].as_str().unwrap(), finding["subject"].as_str().unwrap())
            })
            .collect()
    }
}

//! The flags that say where a run's results go.

use std::path::{Path, PathBuf};

use clap::Args;
use same_file::is_same_file;
use throng_model::{Diagnostic, Outline, Plan, Secrets};
use throng_report::Format;
use throng_session::{Options, Reports};

/// For every command that runs tests.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Results")]
pub struct ReportFlags {
    #[command(flatten)]
    files: FileFlags,
    /// Keep NAME=VALUE with the run, such as a build number
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Stop as soon as a requirement clearly cannot hold
    #[arg(long)]
    abort_early: bool,
    /// Show no progress, only the summary
    #[arg(short, long)]
    quiet: bool,
}

/// For every command that has a result to write.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Results")]
pub struct FileFlags {
    /// Write the JSON report; `-` is standard output
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write JUnit XML, for a CI server
    #[arg(long, visible_alias = "report-junit", value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a TAP report
    #[arg(long, visible_alias = "report-tap", value_name = "FILE")]
    tap: Option<PathBuf>,
}

impl ReportFlags {
    /// `test` is what is tested: a URL, or paths within the project. Runs of one test form a history.
    pub fn session(&self, plan: &Plan, secrets: &Secrets, test: &str) -> Result<(Outline, Options), Diagnostic> {
        let mut outline = throng_session::outline(plan, secrets, test, &arguments());
        outline.labels = self.label.iter().cloned().collect();
        let reports = self.files.reports(|path| is_in_plan(path, plan))?;
        Ok((outline, Options { reports, quiet: self.quiet, abort_early: self.abort_early, ..Options::default() }))
    }
}

impl FileFlags {
    pub fn reports(&self, is_input: impl Fn(&Path) -> bool) -> Result<Reports, Diagnostic> {
        let mut reports = Reports::default();
        for (format, path) in [(Format::Json, &self.json), (Format::Junit, &self.junit), (Format::Tap, &self.tap)] {
            if let Some(path) = path {
                reports.add(format, path, |path| is_named_twice(path) || is_input(path))?;
            }
        }
        Ok(reports)
    }
}

fn arguments() -> Vec<String> {
    std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect()
}

/// Once is the report flag itself. Any other flag, present or future, may have read the file.
fn is_named_twice(path: &Path) -> bool {
    let names_it = |argument: &&String| {
        let tails = argument.match_indices(['=', '@']).map(|(at, _)| &argument[at + 1..]);
        tails.chain([argument.as_str()]).any(|name| is_same_file(name, path).unwrap_or(false))
    };
    arguments().iter().filter(names_it).count() > 1
}

/// By content, since a plan knows its files only by their place in the project.
fn is_in_plan(path: &Path, plan: &Plan) -> bool {
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    let mut alike = plan.files.values().filter(|content| size > 0 && content.len() as u64 == size);
    path.ends_with("throng.toml") || alike.any(|content| std::fs::read(path).is_ok_and(|read| read == *content))
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

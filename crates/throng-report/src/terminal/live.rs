//! What standard error shows while a run lasts: a redrawn view on a terminal, and otherwise plain lines.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use throng_model::units::{show_count, show_duration};
use throng_model::{Command, Event, Run, Severity};

use super::style::{self, BAD, BOLD, DIM, GOOD, PLAIN, paint};
use super::{Verbosity, cases, steps};
use crate::text::{self, clock};

/// A shorter run shows no progress at all.
const FIRST_DRAW: Duration = Duration::from_millis(900);
const REDRAW: Duration = Duration::from_millis(200);
const BAR_WIDTH: usize = 30;
/// More would not fit a small terminal.
const MOST_STEPS: usize = 12;

pub struct Live {
    verbosity: Verbosity,
    is_terminal: bool,
    view: Option<ProgressBar>,
    started: Instant,
    is_held: bool,
    due: Instant,
    last_figures: String,
}

impl Live {
    pub fn start(verbosity: Verbosity) -> Self {
        let is_terminal =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let started = Instant::now();
        Self {
            verbosity,
            is_terminal,
            view: None,
            started,
            is_held: false,
            last_figures: String::new(),
            due: started + if is_terminal { REDRAW } else { FIRST_DRAW },
        }
    }

    /// Shows what cannot wait for the summary.
    pub fn announce(&mut self, event: &Event) {
        match event {
            Event::Started(_) => self.started = Instant::now(),
            Event::Held(reason) => {
                self.is_held = true;
                self.print(&(text::block(reason) + "\n"));
            }
            Event::Began(_) => *self = Self::start(self.verbosity),
            Event::Case(case) => self.print(&cases::live(case, self.verbosity)),
            Event::Note(note) => self.print(&(text::block(note) + "\n")),
            Event::Strained(strain) => {
                self.print(&format!("{} {}\n", style::mark(Severity::Warning), paint(PLAIN, &strain.message)));
            }
            _ => {}
        }
    }

    /// Shows the progress, unless that was done a moment ago.
    pub fn update(&mut self, run: &Run) {
        let now = Instant::now();
        if now < self.due || self.is_held {
            return;
        }
        let age = now - self.started;
        if self.is_terminal {
            self.due = now + REDRAW;
            let new = || {
                ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg}").expect("a fixed template"))
            };
            self.view.get_or_insert_with(new).set_message(for_stderr(&view(run, age)));
        } else if run.outline.command != Command::Run {
            // Ever rarer, so that a long run does not flood a log.
            self.due = now + (age / 5).clamp(FIRST_DRAW, Duration::from_secs(60));
            let figures = figures(run, age);
            if figures != self.last_figures {
                self.print(&format!("{}  {figures}\n", clock(age)));
                self.last_figures = figures;
            }
        }
    }

    fn print(&self, styled: &str) {
        // The run goes on whether or not anybody reads this.
        let write = || drop(std::io::stderr().write_all(for_stderr(styled).as_bytes()));
        self.view.as_ref().map_or_else(write, |view| view.suspend(write));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.view.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn for_stderr(styled: &str) -> String {
    match anstream::AutoStream::choice(&std::io::stderr()) {
        anstream::ColorChoice::Never => anstream::adapter::strip_str(styled).to_string(),
        _ => styled.to_owned(),
    }
}

fn view(run: &Run, age: Duration) -> String {
    if run.outline.command == Command::Run {
        return paint(DIM, format!("{}  {} ended", clock(age), text::counted(run.cases.len() as u64, "test")));
    }
    if run.outline.command == Command::Explore {
        return format!("{}  {}", clock(age), figures(run, age));
    }
    let table = if run.tally.steps.len() <= MOST_STEPS { steps::table(run) } else { String::new() };
    format!("{}{}\n{}\n\n{table}", steps::heading(run), progress(run, age), figures(run, age))
}

fn progress(run: &Run, age: Duration) -> String {
    let pace = &run.outline.pace;
    let by_time = pace.duration().map(|end| age.div_duration_f64(end));
    let by_count = match run.outline.command {
        Command::Crawl => Some(run.site.coverage.share()),
        _ => pace.iterations.map(|all| run.tally.iterations as f64 / run.outline.share.count(all) as f64),
    };
    let Some(done) = by_time.into_iter().chain(by_count).reduce(f64::max).map(|done| done.min(1.0)) else {
        return clock(age);
    };
    let filled = (done * BAR_WIDTH as f64) as usize;
    let bar = paint(GOOD, "━".repeat(filled)) + &paint(DIM, "─".repeat(BAR_WIDTH - filled));
    let end = pace.duration().map(|end| format!(" of {}", clock(end))).unwrap_or_default();
    format!("{bar} {:3.0}%  {}{end}", done * 100.0, clock(age))
}

/// The latest moment, and the count so far.
fn figures(run: &Run, age: Duration) -> String {
    if let Some(app) = &run.app {
        return paint(PLAIN, crate::app::progress(&app.coverage));
    }
    let Some(now) = run.timeline.moments().next_back() else {
        return paint(DIM, if age < run.outline.pace.warm_up { "warming up" } else { "starting" });
    };
    let total = run.tally.total();
    let [p50, p99] = [50.0, 99.0].map(|percent| show_duration(now.latency.percentile(percent)));
    format!(
        "{}  {}  {}  {} so far, {}",
        paint(BOLD, text::rate(now.per_second(now.requests))),
        if run.outline.command == Command::Crawl {
            crate::site::coverage(&run.site)
        } else {
            text::counted(now.users, "user")
        },
        if now.requests == 0 { "no replies".to_owned() } else { format!("p50 {p50}  p99 {p99}") },
        show_count(total.requests),
        paint(if total.failed > 0 { BAD } else { PLAIN }, text::failures(&total) + " failed"),
    )
}

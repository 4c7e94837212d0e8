//! How hard and how long to load.

use std::time::Duration;

use clap::{Args, value_parser};
use throng_model::units::{parse_duration, parse_rate, show_count};
use throng_model::{Arrival, Browse, Command, Diagnostic, Load, Pace, Plan, Stage, Think};

use super::bad_options;
use super::machines::MachineFlags;

const MOST_USERS: u64 = 10_000_000;
const USUAL_USERS: u64 = 10;
const USUAL_DURATION: Duration = Duration::from_secs(10);
const USUAL_MAX_USERS: u64 = 10_000;
/// For the store, reports, name lookups and each thread's event queue.
const SPARE_FILES: u64 = 32;

#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Pace")]
pub struct PaceFlags {
    /// Run N users, each starting again as soon as it is done [default: 10]
    #[arg(short = 'c', long, value_name = "N", value_parser = value_parser!(u64).range(1..=MOST_USERS))]
    pub users: Option<u64>,
    /// Start N iterations a second, however slow the target gets
    #[arg(long, value_name = "N/s", value_parser = parse_rate)]
    pub rate: Option<f64>,
    /// How arrivals at a rate are spaced
    #[arg(long, value_name = "SPACING", value_parser = ["even", "poisson"], ignore_case = true)]
    arrival: Option<String>,
    /// At a rate, the most iterations under way at once [default: 10000]
    #[arg(long, value_name = "N", conflicts_with = "users", value_parser = value_parser!(u64).range(1..=MOST_USERS))]
    max_users: Option<u64>,
    /// Run for this long [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub duration: Option<Duration>,
    /// End after N iterations of all users together
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub iterations: Option<u64>,
    /// Rise from nothing over this first part of the run
    #[arg(long, alias = "ramp-up", value_name = "TIME", value_parser = parse_duration)]
    pub ramp: Option<Duration>,
    /// Move to so many users, or to a rate, in a straight line: 30s:100,2m:100,10s:0 or 30s:500/s
    #[arg(long, alias = "stages", value_name = "TIME:LEVEL", value_delimiter = ',', value_parser = stage)]
    #[arg(conflicts_with_all = ["duration", "ramp"])]
    pub stage: Vec<StageFlag>,
    /// Run for this long first, without counting; with --stage, the start of the stages
    #[arg(long, alias = "warmup", value_name = "TIME", value_parser = parse_duration)]
    warm_up: Option<Duration>,
    /// Pause after each step: 2s, or a range such as 1s..3s
    #[arg(long, value_name = "TIME")]
    think: Option<Think>,
    /// Engine threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1024))]
    threads: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct StageFlag {
    stage: Stage,
    is_rate: bool,
}

fn stage(text: &str) -> Result<StageFlag, String> {
    let (duration, level) =
        text.split_once(':').ok_or("expected TIME:LEVEL, such as 30s:100 or 30s:500/s")?;
    let is_rate = level.contains('/');
    let users = || {
        level
            .trim()
            .parse::<u64>()
            .ok()
            .filter(|&users| users <= MOST_USERS)
            .map(|users| users as f64)
    };
    let to = if is_rate {
        parse_rate(level)?
    } else {
        users().ok_or("expected a number of users, or a rate such as 500/s")?
    };
    Ok(StageFlag { stage: Stage { duration: parse_duration(duration)?, to }, is_rate })
}

impl PaceFlags {
    /// A command's own defaults, for where no flag decides.
    pub fn suggest(&mut self, users: u64, duration: Duration) {
        if self.stage.is_empty() && self.rate.is_none() {
            self.users.get_or_insert(users);
        }
        if self.stage.is_empty() && self.iterations.is_none() && self.ramp.is_none() {
            self.duration.get_or_insert(duration);
        }
    }

    /// Sets the plan's pace, think time, share and threads, and checks that this machine can hold its connections.
    pub fn apply(&self, plan: &mut Plan, machines: &MachineFlags) -> Result<(), Diagnostic> {
        plan.pace = self.pace()?;
        plan.think = self.think.or(plan.think);
        plan.threads = self.threads;
        plan.share = machines.share();
        if machines.is_here() {
            fit_to_machine(plan, self.max_users.or(self.users).is_some())
        } else {
            Ok(())
        }
    }

    fn pace(&self) -> Result<Pace, Diagnostic> {
        let at_rate = self.rate.is_some() || self.stage.iter().any(|flag| flag.is_rate);
        if at_rate && self.stage.iter().any(|flag| !flag.is_rate && flag.stage.to > 0.0) {
            return Err(bad_options("the stages mix users and rates")
                .help("write every level as a rate, such as 30s:500/s"));
        }
        if !at_rate && (self.arrival.is_some() || self.max_users.is_some()) {
            return Err(bad_options("--arrival and --max-users go with a rate")
                .help("add --rate, such as --rate 500/s"));
        }
        let poisson =
            self.arrival.as_ref().is_some_and(|spacing| spacing.eq_ignore_ascii_case("poisson"));
        let arrival = if poisson { Arrival::Poisson } else { Arrival::Even };
        let max_users = self.max_users.or(self.users).unwrap_or(USUAL_MAX_USERS);
        let load = if at_rate { Load::Rate { arrival, max_users } } else { Load::Users };
        let level = if at_rate { self.rate } else { self.users.map(|users| users as f64) };
        let warm_up = self.warm_up.unwrap_or_default();
        let (start, stages) = match &self.stage[..] {
            [] => self.steady(
                level.unwrap_or(USUAL_USERS.min(self.iterations.unwrap_or(u64::MAX)) as f64),
                warm_up,
            )?,
            flags => (level.unwrap_or(0.0), flags.iter().map(|flag| flag.stage).collect()),
        };
        let pace = Pace { load, start, stages, iterations: self.iterations, warm_up };
        if pace.peak() == 0.0 || pace.duration().is_some_and(|duration| duration <= warm_up) {
            return Err(bad_options("this pace would measure nothing")
                .help("give a level above zero, and time after the warm-up"));
        }
        Ok(pace)
    }

    fn steady(&self, to: f64, warm_up: Duration) -> Result<(f64, Vec<Stage>), Diagnostic> {
        let ramp = self.ramp.unwrap_or_default();
        let duration = match (self.duration, self.iterations) {
            (Some(duration), _) => duration + warm_up,
            (None, Some(_)) if ramp.is_zero() => return Ok((to, Vec::new())),
            (None, Some(_)) => {
                return Err(bad_options("--ramp with --iterations needs --duration too"));
            }
            (None, None) => ramp.max(warm_up) + USUAL_DURATION,
        };
        let level = duration.checked_sub(ramp).ok_or_else(|| {
            bad_options("the ramp is longer than the run")
                .help("--duration includes the ramp, so make it longer")
        })?;
        let hold = Stage { duration: level, to };
        Ok(if ramp.is_zero() {
            (to, vec![hold])
        } else {
            (0.0, vec![Stage { duration: ramp, to }, hold])
        })
    }
}

/// Refuses users that cannot each have a connection, or lowers a limit on users that nobody asked for.
fn fit_to_machine(plan: &mut Plan, users_were_asked_for: bool) -> Result<(), Diagnostic> {
    let open_files = throng_system::raise_open_file_limit();
    let spare = SPARE_FILES + 2 * throng_engine::pacing::thread_count(plan);
    let each = if plan.command == Command::Browse { Browse::CONNECTIONS as u64 } else { 1 };
    let room = open_files.saturating_sub(spare) / each;
    let peak = plan.pace.peak().ceil() as u64;
    let users = plan.share.count(match &mut plan.pace.load {
        Load::Users => peak,
        Load::Rate { max_users, .. } if users_were_asked_for => *max_users,
        Load::Rate { max_users, .. } => {
            *max_users = (*max_users).min(room.saturating_mul(plan.share.of())).max(1);
            *max_users
        }
    });
    if users <= room {
        return Ok(());
    }
    let needed = users * each + spare;
    let limit = show_count(open_files);
    let message = format!(
        "{} users need more file descriptors than this process may open ({limit})",
        show_count(users)
    );
    Err(bad_options(message).help(format!(
        "raise the limit with `ulimit -n {needed}`, or divide the run among machines with --share"
    )))
}

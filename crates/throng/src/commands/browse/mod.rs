//! `throng browse`

mod save;

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use throng_model::{Diagnostic, Event, Exit, Policy, SiteEvent, Think, Work};

use crate::flags::PlanFlags;
use crate::flags::machines::MachineFlags;
use crate::flags::pace::PaceFlags;
use crate::flags::reports::ReportFlags;
use crate::flags::site::SiteFlags;

pub const EXAMPLES: &str = "\
Each visitor thinks 11s between pages unless --think says otherwise. An iteration is one visit.

Examples:
  throng browse http://localhost:8080/ --users 20
  throng browse http://localhost:8080/ --users 500 --duration 10m --ramp 1m --require 'p95<500ms'
  throng browse http://localhost:8080/ --rate 5/s --duration 5m --hops 6 --think 2s..8s
  throng browse http://localhost:8080/ --users 3 --think 0 --save walks.hurl";

const USUAL_HOPS: u32 = 18;
const USUAL_THINK: Duration = Duration::from_secs(11);
const USUAL_USERS: u64 = 10;

#[derive(Args, Debug)]
pub struct Browse {
    /// Each visitor follows N links [default: 18, or with --users and --duration as many as there is time for]
    #[arg(long, value_name = "N")]
    hops: Option<u32>,
    /// Write the first 100 visits as scenarios: cases of a .hurl file, or files in a folder
    #[arg(long, value_name = "PATH")]
    save: Option<PathBuf>,
    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    site: SiteFlags,
    #[command(flatten)]
    common: PlanFlags,
    #[command(flatten)]
    machines: MachineFlags,
    #[command(flatten)]
    reports: ReportFlags,
}

impl Browse {
    pub fn run(mut self) -> Result<Exit, Diagnostic> {
        let pace = &mut self.pace;
        let is_timed = pace.duration.is_some() || pace.ramp.is_some() || !pace.stage.is_empty();
        pace.users = pace.users.or(self
            .machines
            .usual_users()
            .filter(|_| pace.rate.is_none() && pace.stage.is_empty()));
        if !is_timed && pace.rate.is_none() {
            pace.iterations.get_or_insert(pace.users.unwrap_or(USUAL_USERS));
        }
        let browse = throng_model::Browse { hops: self.hops, keep_trails: self.save.is_some() };
        let (mut plan, secrets, mut walk) =
            self.site.plan(&self.common, Policy::Browse(browse.clone()))?;
        plan.think = Some(Think { min: USUAL_THINK, max: USUAL_THINK });
        pace.apply(&mut plan, &self.machines)?;
        // Visits that arrive at a rate, or are counted, have to end.
        if plan.pace.iterations.is_some() || plan.pace.load != throng_model::Load::Users {
            walk.policy = Policy::Browse(throng_model::Browse {
                hops: self.hops.or(Some(USUAL_HOPS)),
                ..browse
            });
        }
        let saver = self
            .save
            .map(|path| save::Saver::new(path, &walk.start, self.site.login.as_deref()))
            .transpose()?;
        let test = walk.start.to_string();
        plan.work = Work::Walk(Box::new(walk));
        let (outline, options) = self.reports.session(&plan, &secrets, &test)?;
        let machines = &self.machines;
        machines.execute(outline, &options, |control| {
            let Some(saver) = saver else { return machines.run(&plan, &secrets, control) };
            let mut trails = Vec::new();
            let accept = |event| match event {
                Event::Site(SiteEvent::Trail(trail)) => trails.push(trail),
                event => control.emit(event),
            };
            control.intercept(|control| machines.run(&plan, &secrets, control), accept)?;
            control.emit(Event::Note(saver.write(trails)?));
            Ok(())
        })
    }
}

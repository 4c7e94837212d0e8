//! `throng demo`

mod shop;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use throng_model::{Command, Diagnostic, Exit, Proxy, Source, Work};

use crate::flags::pace::PaceFlags;
use crate::flags::reports::ReportFlags;
use crate::flags::{PlanFlags, bad_options};

pub const EXAMPLES: &str = "\
Examples:
  throng demo
  throng demo --rate 500/s --require 'p95<50ms' --html report.html
  throng demo --scenario > shop.hurl
  throng demo --serve 127.0.0.1:8080";

const SCENARIO: &str = include_str!("shop.hurl");
const USERS: u64 = 50;
const DURATION: Duration = Duration::from_secs(3);

#[derive(Args, Debug, Default)]
pub struct Demo {
    /// Only run the shop, to try other commands on it
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "127.0.0.1:8080")]
    serve: Option<SocketAddr>,
    /// Only print the scenario
    #[arg(long, conflicts_with = "serve")]
    scenario: bool,
    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    common: PlanFlags,
    #[command(flatten)]
    reports: ReportFlags,
}

impl Demo {
    pub fn run(self) -> Result<Exit, Diagnostic> {
        if self.scenario {
            anstream::print!("{SCENARIO}");
            return Ok(Exit::Passed);
        }
        let address = self.serve.unwrap_or(([127, 0, 0, 1], 0).into());
        let cannot_serve = |error| bad_options(format!("cannot run the shop on {address}: {error}"));
        let listener = TcpListener::bind(address).map_err(cannot_serve)?;
        let base = format!("http://{}", listener.local_addr().map_err(cannot_serve)?);
        if self.serve.is_some() {
            anstream::eprintln!(
                "The shop is open at {base}, until Ctrl-C. Any name signs in with the password {}.",
                shop::PASSWORD
            );
            return shop::serve(listener).map(|()| Exit::Passed).map_err(cannot_serve);
        }
        std::thread::spawn(move || shop::serve(listener));
        self.load(base)
    }

    fn load(mut self, base: String) -> Result<Exit, Diagnostic> {
        let scenario = Source { name: "shop.hurl".to_owned(), text: SCENARIO.to_owned() };
        let (mut plan, mut secrets) = self.common.plan(Command::Load, Work::Scenarios(vec![scenario]))?;
        Arc::make_mut(&mut plan.delivery.route).proxy = Proxy::Direct;
        plan.variables.insert("base".to_owned(), base);
        secrets.0.entry("password".to_owned()).or_insert_with(|| shop::PASSWORD.to_owned());
        self.pace.suggest(USERS, DURATION);
        self.pace.apply(&mut plan, &Default::default())?;
        let (outline, options) = self.reports.session(&plan, &secrets, "the demo shop")?;
        let exit = throng_session::execute(outline, &options, |control| throng_engine::run(&plan, &secrets, control))?;
        anstream::eprintln!(
            "\nNext: `throng demo --scenario` prints the journey that ran, and `throng load URL` loads your own service."
        );
        Ok(exit)
    }
}

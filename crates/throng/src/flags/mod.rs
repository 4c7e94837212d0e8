//! Flags that several commands share.

pub mod connection;
pub mod inputs;
pub mod pace;
pub mod reports;
pub mod steps;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use clap::Args;
use throng_model::units::parse_duration;
use throng_model::{Command, Diagnostic, Exit, Pace, Plan, Requirement, Secrets, Work};

/// What every command that runs tests takes.
#[derive(Args, Debug, Default)]
pub struct PlanFlags {
    #[command(flatten)]
    pub inputs: inputs::InputFlags,
    #[command(flatten)]
    pub connection: connection::ConnectionFlags,
    /// Fail unless this holds: 'p95<300ms', 'failed<0.1%', 'rate>500/s', or for one step 'POST /orders: p99<1s'
    #[arg(long, value_name = "LIMIT", help_heading = "Results")]
    pub require: Vec<Requirement>,
}

impl PlanFlags {
    /// A plan that does `work` once, for the command to fill in further.
    pub fn plan(&self, command: Command, work: Work) -> Result<(Plan, Secrets), Diagnostic> {
        let (variables, secrets) = self.inputs.values()?;
        let plan = Plan {
            command,
            work,
            files: BTreeMap::new(),
            variables,
            pace: Pace::once(),
            think: None,
            delivery: self.connection.delivery()?,
            steps: Default::default(),
            cases: Default::default(),
            requirements: self.require.clone(),
            seed: self.inputs.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            share: Default::default(),
            threads: None,
        };
        Ok((plan, secrets))
    }
}

pub fn bad_options(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Exit::BadOptions, message)
}

/// A file that `flag` names.
pub fn read(flag: &str, path: &Path) -> Result<Vec<u8>, Diagnostic> {
    std::fs::read(path).map_err(|error| bad_options(format!("{flag}: cannot read {}: {error}", path.display())))
}

/// A time in which a bare number has the unit that curl or Hurl gives it.
fn time_in(unit: &str, text: &str) -> Result<Duration, String> {
    parse_duration(&if text.parse::<f64>().is_ok() { format!("{text}{unit}") } else { text.to_owned() })
}

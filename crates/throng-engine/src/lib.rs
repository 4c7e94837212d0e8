//! Run a plan: users, pacing and the site walker.

pub mod journey;
pub mod pacing;

use throng_model::{Control, Diagnostic, Plan, Secrets};

pub fn run(plan: &Plan, secrets: &Secrets, control: &Control) -> Result<(), Diagnostic> {
    journey::run(plan, secrets, control)
}

//! Run a plan: users, pacing and the site walker.

pub mod journey;
pub mod pacing;
pub mod walk;

use throng_model::{Control, Diagnostic, Plan, Secrets, Work};

pub fn run(plan: &Plan, secrets: &Secrets, control: &Control) -> Result<(), Diagnostic> {
    match &plan.work {
        Work::Load { .. } | Work::Run { .. } | Work::Smoke { .. } => {
            journey::run(plan, secrets, control)
        }
        Work::Crawl { walk, .. } | Work::Browse { walk, .. } => {
            walk::run(plan, walk, secrets, control, &throng_wire::Client::default)
        }
    }
}

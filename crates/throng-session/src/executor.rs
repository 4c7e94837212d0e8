//! Where a plan's work is done.

use throng_model::{Control, Diagnostic, Plan, Secrets};

/// Does the work of a plan: on this machine, on a hub's nodes or volunteers, or in Kubernetes.
///
/// It emits events and stops when `control` asks it to. It neither judges nor stores.
pub trait Executor: Sync {
    /// Returns when the work has ended. An error is throng's own failure, never the target's.
    fn execute(&self, plan: &Plan, secrets: &Secrets, control: &Control) -> Result<(), Diagnostic>;
}

/// The engine, in this process.
pub struct ThisMachine;

impl Executor for ThisMachine {
    fn execute(&self, plan: &Plan, secrets: &Secrets, control: &Control) -> Result<(), Diagnostic> {
        throng_engine::run(plan, secrets, control)
    }
}

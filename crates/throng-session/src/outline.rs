//! A plan as it may be shown and stored.

use throng_model::{Outline, Plan, Secrets};

/// `arguments` are those of the command line, without the program's name.
pub fn outline(plan: &Plan, _secrets: &Secrets, test: &str, _arguments: &[String]) -> Outline {
    Outline {
        git_commit: std::env::current_dir().ok().and_then(|folder| crate::git::commit(&folder)),
        pace: plan.pace.clone(),
        think: plan.think,
        requirements: plan.requirements.clone(),
        seed: plan.seed,
        share: plan.share,
        ..Outline::new(plan.command, test)
    }
}

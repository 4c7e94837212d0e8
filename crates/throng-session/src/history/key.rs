//! Which runs of one test and environment share a history.
//!
//! In a terminal all do. A hub keeps each schedule's runs apart, and it tells environments that
//! have no name by their `base`. Both are read from the outline, so they hold for every stored run.

use throng_model::Outline;
use url::Url;

/// Whether `earlier`, a run of the same test and environment, is in the history of `run`.
pub fn share_a_history(earlier: &Outline, run: &Outline) -> bool {
    earlier.schedule() == run.schedule()
        && unnamed_environment(run).is_none_or(|origin| base_origin(earlier) == Some(origin))
}

/// Whether a pinned run of the same test and environment may be the baseline of `run`.
///
/// A pin also holds between a schedule and runs that were started by hand, against the same origin.
pub(super) fn pin_applies(pinned: &Outline, run: &Outline) -> bool {
    let is_one_scheduled = pinned.schedule().is_some() != run.schedule().is_some();
    let is_same_target = run.environment.is_some() || base_origin(pinned) == base_origin(run);
    share_a_history(pinned, run) || (is_one_scheduled && is_same_target)
}

/// What tells a run's history from others of the same test, in words. Empty if nothing does.
pub fn history_qualifier(run: &Outline) -> String {
    let environment = run.environment.clone().or_else(|| unnamed_environment(run));
    let environment = environment.map(|name| format!("on {name}"));
    let schedule = run.schedule().map(|name| format!("schedule {name}"));
    environment.into_iter().chain(schedule).collect::<Vec<_>>().join(", ")
}

/// The origin that stands for the environment of a run from a hub's API or form that names none.
fn unnamed_environment(run: &Outline) -> Option<String> {
    let is_owned_by_a_hub =
        run.labels.contains_key(Outline::BY) && !run.labels.contains_key(Outline::COPY_OF);
    let is_unnamed = run.environment.is_none() && run.schedule().is_none();
    base_origin(run).filter(|_| is_owned_by_a_hub && is_unnamed)
}

fn base_origin(run: &Outline) -> Option<String> {
    let base = Url::parse(run.variables.get("base")?).ok()?;
    Some(base.origin().ascii_serialization())
}

#[cfg(test)]
mod tests {
    use throng_model::Command;

    use super::*;

    fn run(by: Option<&str>, host: &str) -> Outline {
        Outline {
            labels: by.map(|by| (Outline::BY.to_owned(), by.to_owned())).into_iter().collect(),
            variables: [("base".into(), format!("http://{host}/shop"))].into(),
            ..Outline::new(Command::Load, "pay.hurl")
        }
    }

    #[test]
    fn a_preview_keeps_its_history_in_a_terminal_a_schedule_or_a_named_environment() {
        for by in [None, Some("schedule nightly")] {
            assert!(share_a_history(&run(by, "preview-1"), &run(by, "preview-2")));
        }
        let named =
            |host| Outline { environment: Some("preview".into()), ..run(Some("ann"), host) };
        assert!(share_a_history(&named("preview-1"), &named("preview-2")));
    }

    #[test]
    fn a_hub_keeps_schedules_and_unnamed_environments_apart() {
        let nightly = run(Some("schedule nightly"), "staging");
        let by_hand = run(Some("ann"), "staging");
        assert!(share_a_history(&run(Some("bob"), "staging"), &by_hand));
        assert!(!share_a_history(&nightly, &by_hand));
        for other in [run(Some("schedule hourly"), "staging"), run(Some("ann"), "production")] {
            assert!(!pin_applies(&other, &nightly));
        }
        assert!(!pin_applies(&run(Some("ann"), "production"), &by_hand));
        assert!(pin_applies(&by_hand, &nightly) && pin_applies(&nightly, &by_hand));
    }
}

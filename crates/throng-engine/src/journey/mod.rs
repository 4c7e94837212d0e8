//! Scenarios: compiled once, and then run by one interpreter under `load` and `run`.

mod cells;
mod compile;
mod conformance;
mod context;
mod eval;
mod flaw;
mod functional;
mod guarded;
mod hooks;
mod journal;
mod ledger;
mod load;
mod output;
mod playback;
mod program;
mod replay;
mod request;
mod sending;
mod shared;
mod stage;
mod statements;
mod step;
mod unused;
mod visitor;

use std::sync::Arc;

use throng_message::CookieJar;
pub use throng_model::HOME_NETRC;
use throng_model::{
    Control, Diagnostic, Event, Exit, Finding, Plan, Secrets, Severity, Source, Work,
};
use throng_wire::Transport;

use self::compile::compile;
pub use self::conformance::GIVEN_SPEC;
use self::journal::Journal;
pub use self::ledger::{PlannedWrite, planned_writes};
pub use self::playback::Played;
use self::shared::Shared;
use self::stage::Stage;
pub use self::unused::unused_variables;
use self::visitor::Visitor;

/// The names among a plan's files of what `--netrc` and `--cookie` give to every case.
pub const GIVEN_NETRC: &str = "/--netrc";
pub const GIVEN_COOKIES: &str = "/--cookies";

/// Runs a plan's scenarios. `connect` makes the transport of a user.
pub fn run<T: Transport + 'static>(
    plan: &Plan,
    secrets: &Secrets,
    control: &Control,
    connect: &(impl Fn() -> T + Sync),
) -> Result<(), Diagnostic> {
    let shared = Shared::new(plan);
    let compile = || compile(plan.work.scenarios(), plan, secrets, &shared);
    let program = Arc::new(compile()?);
    unused_variables(plan).into_iter().for_each(|finding| control.emit(Event::Found(finding)));
    for warning in &program.warnings {
        let subject = warning
            .place
            .as_ref()
            .map(|place| format!("{}:{}", place.file, place.line))
            .unwrap_or_default();
        let message = [Some(&warning.message), warning.help.as_ref()]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>();
        control.emit(Event::Found(Finding::new(
            "no-effect",
            Severity::Warning,
            subject,
            message.join("; "),
        )));
    }
    let ran = match &plan.work {
        Work::Run { options, .. } => functional::run(plan, options, control, &program, connect),
        Work::Smoke { options, .. } => replay::run(plan, options, control, &program, connect),
        _ => load::run(plan, control, &shared, program, compile, connect),
    };
    shared.coverage().into_iter().for_each(|covered| control.emit(Event::Covered(covered)));
    shared.ledger.report(control);
    ran
}

/// What would fail, as far as can be known without sending anything.
pub fn check(plan: &Plan, secrets: &Secrets) -> Vec<Diagnostic> {
    let shared = Shared::new(plan);
    let check = |source| {
        compile(std::slice::from_ref(source), plan, secrets, &shared)
            .map(|program| program.problems)
    };
    let mut problems: Vec<_> = plan
        .work
        .scenarios()
        .iter()
        .flat_map(|source| check(source).unwrap_or_else(|error| vec![error]))
        .collect();
    // A file that several include has its problems told once.
    let mut seen = std::collections::HashSet::new();
    problems.retain(|problem| seen.insert(problem.to_string()));
    problems
}

/// Runs a scenario once, as one user, for the cookies that it is given.
pub async fn login(
    source: &Source,
    plan: &Plan,
    secrets: &Secrets,
    transport: &impl Transport,
) -> Result<CookieJar, Diagnostic> {
    let program =
        Arc::new(compile(std::slice::from_ref(source), plan, secrets, &Shared::new(plan))?);
    program.problems.first().cloned().map_or(Ok(()), Err)?;
    let [case] = &program.cases[..] else {
        return Err(Diagnostic::new(
            Exit::Unparsable,
            format!("{} has several cases, and a login is one", source.name),
        ));
    };
    let mut visitor =
        Visitor::new(Stage::new(Arc::clone(&program), plan, None), transport, "login");
    visitor.journal = Some(Box::default());
    // Its failures are in the journal.
    let _ = visitor.run(&case.body).await;
    match visitor.close_journal().0.into_iter().next().map(|failure| failure.diagnostic) {
        Some(cause) => Err(Diagnostic {
            exit: Exit::Incomplete,
            message: format!("the login failed: {}", cause.message),
            ..cause
        }),
        None => Ok(visitor.jar),
    }
}

/// Runs every case once and returns its steps. A capture that finds nothing leaves its variable as it was.
pub async fn rehearse(
    plan: &Plan,
    secrets: &Secrets,
    transport: &impl Transport,
) -> Result<Vec<Played>, Diagnostic> {
    let program = Arc::new(compile(plan.work.scenarios(), plan, secrets, &Shared::new(plan))?);
    program.problems.first().cloned().map_or(Ok(()), Err)?;
    let mut played = Vec::new();
    for case in &program.cases {
        let mut visitor =
            Visitor::new(Stage::new(Arc::clone(&program), plan, None), transport, "rehearsal");
        (visitor.journal, visitor.scope.forgives) = (Some(Journal::new(true)), true);
        // Its failures show in its steps.
        let _ = visitor.visit(case).await;
        played.extend(visitor.journal.and_then(|journal| journal.played).unwrap_or_default());
    }
    Ok(played)
}

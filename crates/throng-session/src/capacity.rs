//! The search for the highest rate at which a plan still meets its requirements.

use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use throng_model::units::{show_duration, show_number};
use throng_model::{
    Control, Diagnostic, Event, Finding, Outline, Pace, Plan, Rule, Run, Secrets, Severity, Stage,
    Stop, Verdict, Window,
};

/// The search ends when the lowest failing rate is this close to the highest passing one.
const PRECISION: f64 = 1.04;
const LOWEST_RATE: f64 = 1.0;
const MOST_PROBES: usize = 40;
/// Seconds of latency gained each second. A queue that grows so would break any limit in a longer run.
const GROWING_QUEUE: f64 = 0.03;
/// Lets the target work off a probe that was too much for it.
const REST: Duration = Duration::from_secs(1);

struct Probe {
    rate: f64,
    events: Vec<Event>,
    /// Why this rate is too high.
    objection: Option<Finding>,
}

/// Probes with `plan` at other rates. The run that `control` sees is the best probe, or the last if none passed.
pub fn find_capacity(
    plan: &Plan,
    secrets: &Secrets,
    outline: &Outline,
    control: &Control,
) -> Result<(), Diagnostic> {
    let (mut passed, mut failed): (Option<Probe>, Option<Probe>) = (None, None);
    let mut next = Some(plan.pace.start);
    let mut writes = Vec::new();
    for _ in 0..MOST_PROBES {
        let Some(rate) = next else { break };
        let mut probe = probe(plan, secrets, outline, rate, control)?;
        // What every probe wrote is reported, though only one probe's figures are.
        writes.extend(probe.events.extract_if(.., |event| matches!(event, Event::Wrote(_))));
        if control.stop() != Stop::No {
            break;
        }
        let outcome = probe
            .objection
            .as_ref()
            .map_or("holds".to_owned(), |why| format!("too much: {}", reason(why)));
        control.emit(Event::Note(format!("{:>9}/s  {outcome}", show_number(rate))));
        if probe.objection.is_some() {
            std::thread::sleep(REST);
            failed = Some(probe);
        } else {
            passed = Some(probe);
        }
        next = next_rate(
            passed.as_ref().map(|probe| probe.rate),
            failed.as_ref().map(|probe| probe.rate),
        );
    }
    let conclusion = conclude(passed.as_ref(), failed.as_ref(), outline);
    passed
        .or(failed)
        .into_iter()
        .flat_map(|probe| probe.events)
        .chain(writes)
        .for_each(|event| control.emit(event));
    control.emit(Event::Found(conclusion));
    Ok(())
}

/// Doubles until a rate fails, halves until one passes, and then narrows the gap.
fn next_rate(passed: Option<f64>, failed: Option<f64>) -> Option<f64> {
    match (passed, failed) {
        (Some(passed), Some(failed)) => {
            let middle = show_number((passed + failed) / 2.0).parse().ok();
            middle.filter(|_| failed > passed * PRECISION)
        }
        (Some(passed), None) => Some(passed * 2.0),
        (None, failed) => failed
            .filter(|&failed| failed > LOWEST_RATE)
            .map(|failed| (failed / 2.0).floor().max(LOWEST_RATE)),
    }
}

fn probe(
    plan: &Plan,
    secrets: &Secrets,
    outline: &Outline,
    rate: f64,
    watcher: &Control,
) -> Result<Probe, Diagnostic> {
    let stages = plan.pace.stages.iter().map(|stage| Stage { to: rate, ..*stage }).collect();
    let plan = Plan { pace: Pace { start: rate, stages, ..plan.pace.clone() }, ..plan.clone() };
    let outline = Outline { pace: plan.pace.clone(), ..outline.clone() };
    let mut run = Run::new(outline.clone());
    let mut events = vec![Event::Started(Box::new(outline))];
    let (control, received) = Control::new();
    let stop_handle = control.stop_handle();
    let mut lost = None;
    std::thread::scope(|scope| {
        let engine = scope.spawn(move || throng_engine::run(&plan, secrets, &control));
        loop {
            match received.recv_timeout(Duration::from_millis(100)) {
                Ok(event) => {
                    events.push(event.clone());
                    run.accept(event);
                    lost = lost.take().or_else(|| throng_judge::lost_cause(&run));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            stop_handle.request_stop(
                if lost.is_some() { Stop::Soon } else { Stop::No }.max(watcher.stop()),
            );
        }
        engine.join().expect("the engine does not panic")
    })?;
    let ending = throng_judge::judge(&run);
    let errors = ending.findings.into_iter().filter(|finding| finding.severity == Severity::Error);
    let objection = errors.filter(|_| ending.verdict != Verdict::Passed).chain(lost).next();
    Ok(Probe { rate, objection: objection.or_else(|| growing_queue(&events)), events })
}

/// A short probe can meet a limit on latency while the target falls ever further behind.
fn growing_queue(events: &[Event]) -> Option<Finding> {
    let windows = events
        .iter()
        .filter_map(|event| if let Event::Window(window) = event { Some(window) } else { None });
    let windows: Vec<&Window> = windows.collect();
    let first = windows.first()?;
    let last = windows.last().filter(|_| windows.len() >= 3)?;
    let seconds = (last.start - first.start).as_secs_f64();
    last.tally.steps.iter().find_map(|(name, late)| {
        let early = first.tally.steps.get(name)?.latency.percentile(50.0);
        let late = late.latency.percentile(50.0);
        let message =
            format!("the median grew from {} to {}", show_duration(early), show_duration(late));
        let is_growing = late > early * 2 && (late - early).as_secs_f64() > GROWING_QUEUE * seconds;
        is_growing.then(|| Finding::new("growing-queue", Severity::Error, name, message))
    })
}

fn reason(objection: &Finding) -> String {
    match objection.rule {
        _ if objection.rule.is_generator_limit() => {
            "throng itself could not go that fast".to_owned()
        }
        Rule::OutOfUsers => "more iterations were under way than --max-users allows".to_owned(),
        _ => format!("{}: {}", objection.subject, objection.message),
    }
}

fn conclude(passed: Option<&Probe>, failed: Option<&Probe>, outline: &Outline) -> Finding {
    let limit = failed.and_then(|probe| Some((probe.rate, probe.objection.as_ref()?)));
    let (severity, opening) = match (passed.map(|probe| show_number(probe.rate)), limit) {
        (None, _) => (Severity::Error, "no rate met the requirements".to_owned()),
        (Some(rate), Some((_, why))) if !why.rule.is_generator_limit() => {
            (Severity::Info, format!("the capacity is {rate} iterations a second"))
        }
        (Some(rate), _) => {
            (Severity::Warning, format!("the capacity is at least {rate} iterations a second"))
        }
    };
    let closing = limit.map_or(String::new(), |(rate, why)| {
        format!("; at {}/s, {}", show_number(rate), reason(why))
    });
    let finding = Finding::new("capacity", severity, &outline.test, opening + &closing);
    Finding { reproduce: outline.reproduce.clone(), ..finding }
        .with("rate", passed.map(|probe| probe.rate))
        .with("failed_at", limit.map(|(rate, _)| rate))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_ends_just_under_the_capacity_from_either_side() {
        for capacity in [1.0, 3.0, 49.0, 50.0, 777.0, 123_456.0] {
            let mut passed = None;
            let mut failed = None;
            let mut next = Some(50.0);
            let mut probes = 0;
            while let Some(rate) = next {
                *if rate <= capacity { &mut passed } else { &mut failed } = Some(rate);
                (next, probes) = (next_rate(passed, failed), probes + 1);
            }
            assert!(
                passed.is_some_and(|found| found * PRECISION >= capacity) && probes < 20,
                "{capacity}: {passed:?}"
            );
        }
        assert_eq!(next_rate(None, Some(LOWEST_RATE)), None);
    }
}

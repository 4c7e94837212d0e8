//! A load or visitors: each node has its shares, and nobody can make up for one that is lost.

use throng_model::{Diagnostic, EventMerger, Stop};

use super::{Job, News, Stage};
use crate::fleet::divide;
use crate::fleet::protocol::{NodeCommand, Report};
use crate::incomplete;

/// Further lost nodes are only counted.
const MOST_NAMED: usize = 5;

pub async fn conduct(stage: &mut Stage, job: &Job) -> Result<(), Diagnostic> {
    let most = job.plan.threads.unwrap_or(u64::MAX).max(1);
    let threads: Vec<_> =
        stage.crew.iter().map(|member| most.min(member.profile.cores.into())).collect();
    stage.hand_out(stage.active(), &job.plan, &job.secrets);
    divide(&threads)
        .into_iter()
        .enumerate()
        .for_each(|(place, part)| stage.command([place], NodeCommand::Prepare(part)));
    let mut merger = EventMerger::new(threads.len());
    let mut outcome = Ok(());
    let mut lost = Vec::new();
    while stage.has_crew() {
        let events = match stage.next().await {
            News::Report(place, Report::Event(event)) => merger.accept(place, event),
            News::Report(_, Report::Ended(Err(error))) if !stage.has_started() => {
                return Err(error);
            }
            News::Report(place, Report::Ended(ending)) => {
                if ending.is_err() {
                    stage.command(stage.active(), NodeCommand::Stop(Stop::Soon));
                }
                outcome = outcome.and(ending);
                merger.end(place)
            }
            News::Lost(place) if !stage.has_started() => {
                let name = &stage.crew[place].tally.name;
                return Err(incomplete(format!(
                    "{name} was lost before the start, so no load was sent"
                )));
            }
            News::Lost(place) => {
                lost.push(stage.crew[place].tally.name.clone());
                if lost.len() == 1 {
                    stage.emit(throng_model::Event::Note(format!(
                        "Lost {}. The other nodes go on.",
                        lost[0]
                    )));
                }
                merger.end(place)
            }
            _ => continue,
        };
        events.into_iter().for_each(|event| stage.emit(event));
    }
    merger.finish().into_iter().for_each(|event| stage.emit(event));
    for (place, member) in stage.crew.iter_mut().enumerate() {
        member.tally.latency = merger.total(place).latency.clone();
    }
    if !lost.is_empty() {
        let count = lost.len();
        let all = threads.len();
        let names = lost[..lost.len().min(MOST_NAMED)].join(", ");
        let message = format!(
            "{count} of {all} nodes were lost, and with them their part of the load: {names}"
        );
        stage.problem("node-lost", message, true);
    }
    outcome
}

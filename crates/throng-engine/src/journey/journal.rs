//! Failures and exchanges, masked with everything that the user knows to be secret.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use throng_message::{Exchange, Masker, Timings};
use throng_model::{Event, Failure, Source, StepKind, Trace};
use throng_wire::Transport;

use super::context::{SHORTEST_LIKELY_SECRET, Secrecy};
use super::eval::Value;
use super::flaw::{Flaw, UNDEFINED};
use super::hooks::Phase;
use super::program::Op;
use super::sending::Try;
use super::stage::Counted;
use super::step::Step;
use super::visitor::{Halt, Visitor};
use crate::pacing::Sample;

/// What one functional test did. It is masked at its end, because a later capture can make an earlier reply secret.
#[derive(Default)]
pub struct Journal {
    pub requests: u64,
    /// Why the case could not be tried.
    pub skipped: Option<String>,
    pub last: Option<Exchange>,
    /// Present where every step is wanted.
    pub played: Option<Vec<super::Played>>,
    /// That of the last step.
    pub charset: Option<&'static encoding_rs::Encoding>,
    mishaps: Vec<Mishap>,
    /// With whether the step asked to be shown.
    exchanges: Vec<(Exchange, bool)>,
    secrets: BTreeSet<String>,
}

impl Journal {
    pub fn new(keeps_steps: bool) -> Box<Self> {
        Box::new(Self { played: keeps_steps.then(Vec::new), ..Self::default() })
    }

    pub fn first_flaw(&self) -> Option<String> {
        Some(self.mishaps.first()?.flaws.first()?.kind.to_string())
    }
}

struct Mishap {
    step: String,
    source: Arc<Source>,
    flaws: Vec<Flaw>,
    exchange: Option<Exchange>,
}

impl Mishap {
    /// The exchange is shown once, with the last failure in it.
    fn explain(self, masker: &Masker) -> impl Iterator<Item = Failure> + use<> {
        let mut masker = masker.clone();
        if let Some(Exchange { request, response, .. }) = &self.exchange {
            masker.learn(&request.headers, &String::from_utf8_lossy(&request.body));
            if let Ok(response) = response {
                let body = response.content(1 << 20).unwrap_or_default();
                masker.learn(&response.headers, &String::from_utf8_lossy(&body));
            }
        }
        let count = self.flaws.len();
        self.flaws.into_iter().enumerate().map(move |(index, flaw)| Failure {
            step: self.step.clone(),
            diagnostic: flaw.explain(&self.source, &masker),
            kind: flaw.kind.into(),
            trace: self
                .exchange
                .as_ref()
                .filter(|_| index + 1 == count)
                .map(|exchange| Trace::of(exchange, &masker)),
        })
    }
}

impl<T: Transport> Visitor<T> {
    fn secret_in(&self, slot: usize) -> Option<String> {
        let shortest = match self.stage.program.secrecy[slot] {
            Secrecy::None => return None,
            Secrecy::Likely => SHORTEST_LIKELY_SECRET,
            Secrecy::Declared => 0,
        };
        let text = match self.scope.variables[slot].as_ref()? {
            Value::Bytes(bytes) => hex::encode(bytes),
            other => other.written()?,
        };
        Some(text).filter(|text| text.len() >= shortest)
    }

    /// A journal remembers secrets that a later turn of a loop overwrites.
    pub fn note_secrets(&mut self, slots: impl IntoIterator<Item = usize>) {
        if let Some(mut journal) = self.journal.take() {
            journal.secrets.extend(slots.into_iter().filter_map(|slot| self.secret_in(slot)));
            self.journal = Some(journal);
        }
    }

    pub fn masker(&self) -> Masker {
        let mut masker = self.stage.program.masker.clone();
        (0..self.scope.variables.len())
            .filter_map(|slot| self.secret_in(slot))
            .for_each(|secret| masker.add(&secret));
        self.journal
            .iter()
            .flat_map(|journal| &journal.secrets)
            .for_each(|secret| masker.add(secret));
        let is_opaque = |value: &&str| {
            value.len() >= 8 && !value.bytes().all(|byte| byte.is_ascii_alphabetic())
        };
        self.jar.values().filter(is_opaque).for_each(|value| masker.add(value));
        masker
    }

    pub fn note_exchange(&mut self, this: Try, exchange: Exchange) {
        self.note_played(this, &exchange);
        if let Some(journal) = &mut self.journal {
            journal.requests += 1;
            if self.stage.keep_traces || this.settings.verbose {
                journal.exchanges.push((exchange.clone(), this.settings.verbose));
            }
            (journal.last, journal.charset) = (Some(exchange), this.step.charset);
        }
    }

    /// Keeps a failure that has been counted. Without a journal, only the first of its kind is shown.
    pub fn fail(
        &mut self,
        op: &Op,
        step: Option<usize>,
        mut flaws: Vec<Flaw>,
        exchange: Option<&Exchange>,
        is_first: bool,
    ) {
        if self.journal.is_none() && !is_first {
            return;
        }
        flaws.truncate(if self.journal.is_some() { usize::MAX } else { 1 });
        let step =
            step.map_or_else(|| line_name(op), |name| self.stage.program.names[name].0.clone());
        let mishap =
            Mishap { step, source: Arc::clone(&op.source), flaws, exchange: exchange.cloned() };
        match (&mut self.journal, &self.stage.worker) {
            (Some(journal), _) => journal.mishaps.push(mishap),
            (None, Some(worker)) => {
                mishap
                    .explain(&self.masker())
                    .for_each(|failure| worker.emit(Event::Failed(Box::new(failure))));
            }
            (None, None) => {}
        }
    }

    /// What a failure kept from being made needs no tearing down.
    fn is_excused(&self, flaw: &Flaw) -> bool {
        self.phase == (Phase::Teardown { after_failure: true }) && flaw.kind == UNDEFINED
    }

    pub fn fail_unsent(&mut self, op: &Op, step: &Step, flaw: Flaw) -> Halt {
        if !self.is_excused(&flaw) {
            let timings = Timings::starting(Instant::now());
            let sample = Sample { error: Some(&flaw.kind), ..Sample::timed(&timings) };
            let is_first = self.stage.record(step.name, Counted::Step, &sample);
            self.fail(op, Some(step.name), vec![flaw], None, is_first);
        }
        Halt::Failed
    }

    /// A directive that fails is counted under its file and line, outside the totals of requests.
    pub fn fail_between_steps(&mut self, op: &Op, flaw: Flaw) -> Halt {
        if !self.is_excused(&flaw) {
            let timings = Timings::starting(Instant::now());
            let sample = Sample { error: Some(&flaw.kind), ..Sample::timed(&timings) };
            let record = |worker: &std::rc::Rc<crate::pacing::Worker>| {
                worker.record(worker.step(&line_name(op), StepKind::Group, u32::MAX), &sample)
            };
            let is_first = self.stage.worker.as_ref().is_some_and(record);
            self.fail(op, None, vec![flaw], None, is_first);
        }
        Halt::Failed
    }

    /// Empties the journal into its failures and traces.
    pub fn close_journal(&mut self) -> (Vec<Failure>, Vec<Trace>) {
        if self
            .journal
            .as_ref()
            .is_none_or(|journal| journal.mishaps.is_empty() && journal.exchanges.is_empty())
        {
            return Default::default();
        }
        let masker = self.masker();
        let Journal { mishaps, exchanges, .. } = *self.journal.take().unwrap_or_default();
        let mut traces = Vec::new();
        for (exchange, verbose) in exchanges {
            let trace = Trace::of(&exchange, &masker);
            if let Some(worker) =
                self.stage.worker.as_ref().filter(|_| verbose && !self.stage.keep_traces)
            {
                worker.emit(Event::Note(in_brief(&trace)));
            }
            traces.push(trace);
        }
        (mishaps.into_iter().flat_map(|mishap| mishap.explain(&masker)).collect(), traces)
    }
}

fn line_name(op: &Op) -> String {
    format!("{}:{}", op.source.name, op.source.place(op.span.clone()).line)
}

fn in_brief(trace: &Trace) -> String {
    match &trace.reply {
        Ok(reply) => format!("{} -> {} {}", trace.curl, reply.version.as_str(), reply.status),
        Err(fault) => format!("{} -> {fault}", trace.curl),
    }
}

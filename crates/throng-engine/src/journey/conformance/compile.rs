//! The directives about a spec, gathered until the step that they speak of.

use std::borrow::Cow;
use std::sync::Arc;

use throng_model::syntax::{Carrier, Conformance, CredentialPlace, Entry, Pair, Part, Probe};
use throng_model::{Diagnostic, Span};
use throng_schema::is_outdated_record;

use super::{GIVEN_SPEC, Watch, Watched};
use crate::journey::compile::Compiler;
use crate::journey::context::Secrecy;
use crate::journey::eval::Expression;
use crate::journey::program::Action;
use crate::journey::step::Step;

#[derive(Clone, Default)]
pub struct Ties {
    spec: Option<Arc<Watched>>,
    credentials: Vec<(CredentialPlace, Pair)>,
    carrier: Option<Carrier>,
    probe: Option<Probe>,
    is_echo: bool,
    keeps_session: bool,
    is_optional: bool,
    has_optional_captures: bool,
}

impl Ties {
    /// Uses up those that speak of one step.
    fn watch(&mut self, given: Option<Arc<Watched>>) -> Option<Box<Watch>> {
        let watch = Watch {
            spec: given.or_else(|| self.spec.clone()),
            probe: self.probe.take(),
            is_echo: std::mem::take(&mut self.is_echo),
            carrier: self.carrier,
            keeps_session: std::mem::take(&mut self.keeps_session),
            is_optional: std::mem::take(&mut self.is_optional),
            sampled: 0.into(),
        };
        (watch.spec.is_some()
            || watch.probe.is_some()
            || watch.carrier.is_some()
            || watch.is_optional)
            .then(|| Box::new(watch))
    }

    /// The step with each credential that it does not set itself.
    pub fn signed<'a>(&self, entry: &'a Entry) -> Cow<'a, Entry> {
        let mut entry = Cow::Borrowed(entry);
        let has = |pairs: &[Pair], name: &str| {
            pairs.iter().any(|pair| pair.key.to_string().eq_ignore_ascii_case(name))
        };
        for (place, pair) in &self.credentials {
            let entry = entry.to_mut();
            let name = pair.key.to_string();
            let is_authorised = has(&entry.headers, "Authorization") || entry.basic_auth.is_some();
            let pairs = match place {
                CredentialPlace::Basic if !is_authorised => {
                    entry.basic_auth = Some(pair.clone());
                    continue;
                }
                CredentialPlace::Header
                    if !(is_authorised && name.eq_ignore_ascii_case("Authorization")) =>
                {
                    &mut entry.headers
                }
                CredentialPlace::Query => &mut entry.query,
                CredentialPlace::Cookie => &mut entry.cookies,
                CredentialPlace::Basic | CredentialPlace::Header => continue,
            };
            if !has(pairs, &name) {
                pairs.push(pair.clone());
            }
        }
        entry
    }
}

impl Compiler<'_> {
    pub fn watch(&mut self, step: &mut Step) {
        let given = self
            .context
            .plan
            .files
            .get(GIVEN_SPEC)
            .map(|bytes| self.context.shared.spec(GIVEN_SPEC, bytes));
        let given = given.transpose().unwrap_or_else(|error| {
            self.context.refusal.get_or_insert(error);
            None
        });
        step.watch = self.case.manner.ties.watch(given);
        step.checks.has_optional_captures =
            std::mem::take(&mut self.case.manner.ties.has_optional_captures) || step.is_optional();
        step.settings.delivery.keep_body |= step.watch.is_some();
    }

    fn outdated_import(&self, record: &str, span: &Span) -> Diagnostic {
        let folder = record.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let message = "an older throng imported these tests, and they may change or delete data that they did not create";
        self.error(span, message).help(format!(
            "import them again, which keeps your edits: throng import {record} -o {folder}"
        ))
    }

    /// `None` for a directive that only tells the compiler something.
    pub fn tie(
        &mut self,
        directive: &Conformance,
        span: &Span,
    ) -> Result<Option<Action>, Diagnostic> {
        let ties = &self.case.manner.ties;
        let has_given = self.context.plan.files.contains_key(GIVEN_SPEC);
        match directive {
            Conformance::Skip(reason) => return Ok(Some(Action::Skip(reason.clone()))),
            Conformance::Without(name, fallback) => {
                let fallback =
                    fallback.as_ref().map(|value| Expression::compile(value, &mut self.context));
                return Ok(Some(Action::Without(
                    self.context.assign(&name.text, Secrecy::None, true),
                    fallback,
                )));
            }
            Conformance::OptionalCaptures => self.case.manner.ties.has_optional_captures = true,
            Conformance::Optional => self.case.manner.ties.is_optional = true,
            Conformance::Spec(_) if has_given => {}
            Conformance::Spec(path) => {
                let (name, bytes) = self.file(path)?;
                if self.context.shared.is_new_spec(&name) && is_outdated_record(&bytes) {
                    return Err(self.outdated_import(&name, span));
                }
                self.case.manner.ties.spec = Some(self.context.shared.spec(&name, &bytes)?);
            }
            Conformance::Credential(place, pair) => {
                let mut parts = pair.key.parts.iter().chain(&pair.value.parts);
                if parts.all(|part| !matches!(part, Part::Placeholder(name, _) if !self.context.knows(&name.text))) {
                    self.case.manner.ties.credentials.push((*place, pair.clone()));
                }
            }
            Conformance::Session(carrier) => self.case.manner.ties.carrier = Some(*carrier),
            Conformance::Echo if ties.spec.is_none() && !has_given => {
                return Err(self
                    .error(span, "`echo` needs a `spec` above it, to know what the values mean"));
            }
            Conformance::SameSession if ties.carrier.is_none() => {
                return Err(self.error(span, "this needs a `session` above it"));
            }
            Conformance::Echo => self.case.manner.ties.is_echo = true,
            Conformance::SameSession => self.case.manner.ties.keeps_session = true,
            Conformance::Probe(probe) => self.case.manner.ties.probe = Some(*probe),
        }
        if matches!(
            directive,
            Conformance::Echo
                | Conformance::SameSession
                | Conformance::Probe(_)
                | Conformance::Optional
                | Conformance::OptionalCaptures
        ) {
            self.case.pending = Some(span.clone());
        }
        Ok(None)
    }
}

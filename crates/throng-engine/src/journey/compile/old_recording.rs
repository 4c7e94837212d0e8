//! Recordings that an older throng imported. They guess a new record's id from a list, and may
//! then change somebody else's record.

use throng_model::syntax::{Directive, Entry, Function, Script, Statement, Term};
use throng_model::{Diagnostic, Span};

use crate::journey::compile::Compiler;

const HELP: &str = "import the recording again with --overwrite; \
    to send this file as it is written, remove its `recording` line";

impl Compiler<'_> {
    /// Fails if a write takes a guessed id. A GET with one may be a link that acts, and gets a warning.
    pub fn refuse_guessed_ids(&mut self, script: &Script) -> Result<(), Diagnostic> {
        if !is_old_recording(script) {
            return Ok(());
        }
        let source = self.context.source.clone();
        let text = |span: &Span| &source.text[span.clone()];
        let mut highest = Vec::new();
        let mut positional = Vec::new();
        for statement in script.statements() {
            match statement {
                Statement::Directive(Directive::Set { name, value, .. }, span) => {
                    let is_guess =
                        matches!(value.term, Term::Call(Function::Newest | Function::Max));
                    if is_guess || used_in(text(span), &highest).is_some() {
                        highest.push(&*name.text);
                    } else if used_in(text(span), &positional).is_some() {
                        positional.push(&*name.text);
                    }
                }
                Statement::Entry(entry) => {
                    let by_position = used_in(text(&entry.url.span), &positional)
                        .filter(|_| alters_its_target(entry, text(&entry.url.span)));
                    if let Some(name) = used_in(text(&entry.span), &highest).or(by_position) {
                        let message = format!(
                            "an older throng imported this recording, and `{name}` may be the id of somebody else's record"
                        );
                        let problem = self.error(&entry.url.span, message).help(HELP);
                        if entry.method != "GET" || by_position.is_some() {
                            return Err(problem);
                        }
                        self.context.warnings.push(problem);
                    }
                    positional.extend(text(&entry.span).lines().filter_map(captured_by_position));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// An import of today says what its steps do to records.
fn is_old_recording(script: &Script) -> bool {
    let has = |is_wanted: fn(&Directive) -> bool| {
        script
            .statements()
            .any(|it| matches!(it, Statement::Directive(found, _) if is_wanted(found)))
    };
    has(|it| matches!(it, Directive::Recording(_)))
        && !has(|it| matches!(it, Directive::Ownership(_)))
}

fn alters_its_target(entry: &Entry, url: &str) -> bool {
    matches!(&*entry.method, "PUT" | "PATCH" | "DELETE")
        || url.split('/').any(|segment| matches!(segment, "delete" | "remove" | "edit" | "update"))
}

/// The first of these variables that stands in a placeholder of the text.
fn used_in<'a>(text: &str, variables: &[&'a str]) -> Option<&'a str> {
    let mut placeholders = text.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
    placeholders.find_map(|inside| variables.iter().copied().find(|name| *name == inside.trim()))
}

/// The variable of a line such as `id: jsonpath "$[0].id"`.
fn captured_by_position(line: &str) -> Option<&str> {
    let (name, path) = line.split_once(": jsonpath ")?;
    path.split('[').any(|after| after.starts_with(|c: char| c.is_ascii_digit())).then_some(name)
}

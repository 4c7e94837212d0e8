//! The Test Anything Protocol, version 13.

use std::io::{self, Write};

use serde_json::Value;
use throng_model::{CaseState, Run};

use super::tests;
use crate::text::line;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let tests = tests(run);
    writeln!(out, "TAP version 13\n1..{}", tests.len())?;
    for (test, number) in tests.iter().zip(1..) {
        // A `#` would start a directive, and `# TODO` turns a failure into a pass.
        let name = line(&test.name).replace('\\', r"\\").replace('#', r"\#");
        match &test.state {
            CaseState::Passed => writeln!(out, "ok {number} - {name}")?,
            CaseState::Skipped { reason } => {
                writeln!(out, "ok {number} - {name} # SKIP {}", line(reason))?
            }
            state => {
                writeln!(
                    out,
                    "{}ok {number} - {name}",
                    if state.has_failed() { "not " } else { "" }
                )?;
                let message = Value::from(line(&test.message));
                writeln!(out, "  ---\n  state: {}\n  message: {message}\n  ...", state.as_str())?;
                test.detail
                    .trim_end()
                    .lines()
                    .try_for_each(|detail| writeln!(out, "# {detail}"))?;
            }
        }
    }
    Ok(())
}

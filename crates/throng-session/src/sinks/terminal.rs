//! The live view and the summary.

use throng_model::{Event, Run};
use throng_report::terminal::{self, Live};

use super::{Sink, SinkFailure};
use crate::{Reports, TerminalOptions};

/// Shows a run's progress while it lasts, and its summary at the end.
pub struct TerminalSink<'a> {
    live: Option<Live>,
    reports: &'a Reports,
}

impl<'a> TerminalSink<'a> {
    pub fn new(options: &'a TerminalOptions) -> Self {
        let live = (!options.quiet).then(|| Live::start(options.verbosity));
        Self { live, reports: &options.reports }
    }
}

impl Sink for TerminalSink<'_> {
    fn event(&mut self, event: &Event) {
        self.live.iter_mut().for_each(|live| live.announce(event));
    }

    fn progress(&mut self, run: &Run) {
        self.live.iter_mut().for_each(|live| live.update(run));
    }

    fn work_ended(&mut self) {
        if let Some(mut live) = self.live.take() {
            live.show_ended();
        }
    }

    fn finish(&mut self, run: &Run) -> Result<(), SinkFailure> {
        self.reports.print(&terminal::summary(run));
        Ok(())
    }
}

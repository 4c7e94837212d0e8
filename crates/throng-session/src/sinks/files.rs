//! The report files: JSON, JUnit, HTML and the others.

use throng_model::Run;

use super::{Sink, SinkFailure};
use crate::{History, Reports};

/// Writes every report that was asked for.
pub struct FileSink<'a> {
    pub reports: &'a Reports,
    /// For the trend in the HTML report.
    pub history: &'a History,
}

impl Sink for FileSink<'_> {
    fn finish(&mut self, run: &Run) -> Result<(), SinkFailure> {
        self.reports.write_with_trend(run, self.history).map_err(SinkFailure::Error)
    }
}

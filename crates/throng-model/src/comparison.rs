//! A run beside its baseline.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineComparison {
    /// The ids of the runs that form the baseline.
    pub baseline: Vec<String>,
    pub steps: Vec<StepComparison>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepComparison {
    pub name: String,
    pub before: Option<StepFigures>,
    pub after: Option<StepFigures>,
    pub shift: LatencyChange,
}

/// Of several runs, each figure is the median.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepFigures {
    pub requests: u64,
    pub rate: f64,
    pub failure_rate: f64,
    pub p50: Duration,
    pub p95: Duration,
    pub p99: Duration,
}

/// What the judge made of a step's latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LatencyChange {
    Slower,
    Faster,
    /// No change that noise could not explain.
    Steady,
    TooFewSamples,
    NotComparable,
    New,
    Vanished,
}

impl LatencyChange {
    pub fn label(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Steady => "steady",
            Self::TooFewSamples => "too few samples",
            Self::NotComparable => "not comparable",
            Self::New => "new",
            Self::Vanished => "vanished",
        }
    }
}

//! Limits that a run must keep, as in `p95<300ms` or `POST /orders: failed<0.1%`.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::StepTally;
use crate::units::{parse_duration, parse_rate, show_duration, show_number};

/// The figure of a step that a requirement limits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    /// Latencies are in seconds.
    Percentile(f64),
    Min,
    Mean,
    Max,
    /// From 0 to 1.
    FailedShare,
    FailedCount,
    Requests,
    /// Requests a second.
    Rate,
}

/// How a requirement compares its figure with its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Below,
    AtMost,
    Equal,
    AtLeast,
    Above,
}

/// A limit that a run must keep, such as `checkout: p95<800ms`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Requirement {
    /// A step or group by its name; `*` for each one; `None` for the run's total.
    pub step: Option<String>,
    pub metric: Metric,
    pub comparison: Comparison,
    pub limit: f64,
    text: String,
}

impl Metric {
    pub fn measure(self, step: &StepTally, elapsed: Duration) -> f64 {
        match self {
            Self::Percentile(percent) => step.latency.percentile(percent).as_secs_f64(),
            Self::Min => step.latency.spread().min().as_secs_f64(),
            Self::Mean => step.latency.spread().mean().as_secs_f64(),
            Self::Max => step.latency.spread().max().as_secs_f64(),
            Self::FailedShare => step.failure_rate(),
            Self::FailedCount => step.failed as f64,
            Self::Requests => step.requests as f64,
            Self::Rate => step.requests as f64 / elapsed.as_secs_f64().max(1e-9),
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Percentile(_) | Self::Min | Self::Mean | Self::Max => {
                show_duration(Duration::from_secs_f64(value))
            }
            Self::FailedShare => format!("{}%", show_number(value * 100.0)),
            Self::FailedCount | Self::Requests => show_number(value),
            Self::Rate => format!("{}/s", show_number(value)),
        }
    }
}

impl Requirement {
    pub fn allows(&self, value: f64) -> bool {
        match self.comparison {
            Comparison::Below => value < self.limit,
            Comparison::AtMost => value <= self.limit,
            Comparison::Equal => value == self.limit,
            Comparison::AtLeast => value >= self.limit,
            Comparison::Above => value > self.limit,
        }
    }
}

fn metric_and_limit(name: &str, limit: &str) -> Result<(Metric, f64), String> {
    let time = |metric| Ok((metric, parse_duration(limit)?.as_secs_f64()));
    let count = |metric| match limit.parse::<u64>() {
        Ok(count) => Ok((metric, count as f64)),
        Err(_) => Err(format!(
            "`{limit}` is not a whole number; a share of failures needs a % sign, as in failed<0.5%"
        )),
    };
    match name {
        "min" => time(Metric::Min),
        "mean" | "avg" => time(Metric::Mean),
        "median" => time(Metric::Percentile(50.0)),
        "max" => time(Metric::Max),
        "rate" | "rps" => Ok((Metric::Rate, parse_rate(limit)?)),
        "requests" => count(Metric::Requests),
        "failed" | "failures" | "errors" => {
            match limit.strip_suffix('%').map(|percent| percent.trim().parse()) {
                Some(Ok(percent @ 0.0..=100.0)) => Ok((Metric::FailedShare, percent / 100.0)),
                Some(_) => Err(format!("`{limit}` is not a percentage")),
                None => count(Metric::FailedCount),
            }
        }
        _ => match name.strip_prefix('p').map(|percent| percent.trim_matches(['(', ')']).parse()) {
            Some(Ok(percent @ 0.0..=100.0)) => time(Metric::Percentile(percent)),
            _ => Err(format!(
                "`{name}` is not one of p50, p99.9 and the like, min, mean, max, failed, requests, rate"
            )),
        },
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (step, rule) =
            text.rsplit_once(':').map_or((None, text), |(step, rule)| (Some(step.trim()), rule));
        let signs = [
            ("<=", Comparison::AtMost),
            (">=", Comparison::AtLeast),
            ("==", Comparison::Equal),
            ("<", Comparison::Below),
            (">", Comparison::Above),
            ("=", Comparison::Equal),
        ];
        let split = signs
            .into_iter()
            .find_map(|(sign, comparison)| Some((rule.split_once(sign)?, comparison)));
        let ((name, limit), comparison) = split.ok_or(
            "expected a comparison in quotes, such as 'p95<300ms' or 'POST /orders: failed<0.1%'",
        )?;
        let (metric, limit) = metric_and_limit(&name.trim().to_lowercase(), limit.trim())?;
        Ok(Self {
            step: step.map(str::to_owned),
            metric,
            comparison,
            limit,
            text: text.trim().to_owned(),
        })
    }
}

impl TryFrom<String> for Requirement {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Requirement> for String {
    fn from(requirement: Requirement) -> Self {
        requirement.text
    }
}

impl std::fmt::Display for Requirement {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_share_of_failures_needs_its_sign() {
        assert_eq!("failed<0.5%".parse::<Requirement>().unwrap().limit, 0.005);
        assert!("failed<0.5".parse::<Requirement>().unwrap_err().contains('%'));
    }

    proptest! {
        #[test]
        fn a_step_name_may_hold_colons_and_signs(step in "[a-z][a-z :/<=?]{0,20}[a-z]", percent in 1..100u8, ms in 1..999u32) {
            let requirement: Requirement = format!("{step}: p{percent} <= {ms}ms").parse().unwrap();
            prop_assert_eq!(requirement.step.as_deref(), Some(step.as_str()));
            prop_assert_eq!(requirement.metric, Metric::Percentile(percent.into()));
            prop_assert!(requirement.allows(f64::from(ms) / 1001.0) && !requirement.allows(f64::from(ms) / 999.0));
        }
    }
}

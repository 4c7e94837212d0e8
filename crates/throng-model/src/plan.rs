//! Everything that the engine needs for a run, already checked.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Delivery, Load, Pace, Requirement, Share, StepOptions, Think, Work};

/// The kind of a run, as it is stored and shown. What the engine does is the plan's [`Work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    Load,
    Run,
    Smoke,
    Crawl,
    Browse,
    Explore,
    Diff,
}

impl Command {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Run => "run",
            Self::Smoke => "smoke",
            Self::Crawl => "crawl",
            Self::Browse => "browse",
            Self::Explore => "explore",
            Self::Diff => "diff",
        }
    }
}

/// The engine reads nothing but this and the [`Secrets`], so a plan can travel to another machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub work: Work,
    /// Bodies, data and included scenarios, by their path within the project.
    pub files: BTreeMap<String, Bytes>,
    pub variables: BTreeMap<String, String>,
    /// The variables that were given by name for this run alone, so that a scenario should use each.
    #[serde(default)]
    pub named_variables: Vec<String>,
    /// The part of `throng.toml` that the variables came from.
    pub environment: Option<String>,
    pub pace: Pace,
    /// Between steps, where a step has no think time of its own.
    pub think: Option<Think>,
    /// What a step's own options start from.
    pub delivery: Delivery,
    pub steps: StepOptions,

    pub requirements: Vec<Requirement>,
    pub seed: u64,
    pub share: Share,
    /// The most engine threads; `None` is one for each core.
    pub threads: Option<u64>,
}

impl Plan {
    /// Narrows a whole plan to one share of it.
    pub fn take_share(&mut self, share: Share) {
        self.share = share;
        // A smoke test divides its list as it runs.
        if let Work::Run { options, .. } = &mut self.work {
            options.only = options.only.take().map(|ids| share.pick(ids).collect());
        }
    }

    /// A copy of a suite's plan that runs only these cases.
    pub fn for_cases(&self, ids: Vec<String>) -> Self {
        let mut plan = self.clone();
        if let Some(options) = plan.work.case_options_mut() {
            options.only = Some(ids);
        }
        plan
    }

    /// The share of the iterations and data rows. With fewer users than shares, those with a user have them all.
    pub fn share_of_work(&self) -> Share {
        let has_fixed_users =
            self.pace.load == Load::Users && !matches!(self.work, Work::Run { .. });
        let users = if has_fixed_users { self.pace.peak().ceil() as u64 } else { u64::MAX };
        Share::new(self.share.index(), self.share.of().min(users)).unwrap_or(self.share)
    }
}

/// Variables whose values are never shown or stored.
#[derive(Clone, Default)]
pub struct Secrets(pub BTreeMap<String, String>);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_set().entries(self.0.keys()).finish()
    }
}

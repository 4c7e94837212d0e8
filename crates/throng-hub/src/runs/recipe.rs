//! A run as a form or an API call describes it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use throng_model::syntax::{self, Reference, sibling, write};
use throng_model::units::{parse_duration, parse_rate};
use throng_model::{
    Arrival, Browse, Command, Crawl, Delivery, Load, Outline, Pace, Plan, Policy, Secrets,
};
use throng_model::{Source, Stage, Think, Walk, Work};
use url::Url;
use utoipa::ToSchema;

use super::Job;
use crate::fleet::Wanted;
use crate::{Answer, Problem};

const USUAL_USERS: u32 = 10;
const SMOKE_TRACE_ROOM: u64 = 8 << 20;
const SMOKE_USERS: u64 = 64;
const USUAL_HOPS: u32 = 18;
const USUAL_DURATION: Duration = Duration::from_secs(10);
const MOST_USERS_AT_A_RATE: u64 = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    Crawl,
    Browse,
    #[default]
    Load,
    Run,
    Smoke,
}

/// The fields are named after the flags of `throng crawl`, `browse`, `load` and `run`.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(example = json!({"command": "load", "url": "http://localhost:8080/", "users": 5, "duration": "10s"}))]
pub struct Recipe {
    #[schema(required)]
    pub command: RunKind,
    /// Where a crawl or visitors start, or what a load requests. With files, it is the variable `base`.
    pub url: Option<String>,
    /// Hurl scenarios and the files that they name, as text by path.
    pub files: BTreeMap<String, String>,
    /// Files and folders of the project, which then also gives its variables and secrets. A smoke test takes all cases by default.
    pub paths: Vec<String>,
    /// Take the project's variables and secrets for `files` too.
    pub use_project: bool,
    /// A search server's index, to harvest before the run.
    pub harvest: Option<String>,
    /// The smoke test becomes the baseline, even where it is worse.
    pub accept: bool,
    /// Runs of one name form a history. By default it is the URL or the scenarios' paths.
    pub name: Option<String>,
    pub users: Option<u32>,
    /// Such as `200/s`.
    pub rate: Option<String>,
    /// Such as `30s`.
    pub duration: Option<String>,
    pub iterations: Option<u32>,
    /// Such as `1s..3s`.
    pub think: Option<String>,
    pub hops: Option<u32>,
    pub depth: Option<u32>,
    pub leaves: Option<u32>,
    pub no_external: bool,
    pub insecure: bool,
    pub variables: BTreeMap<String, String>,
    /// Never stored, so a schedule cannot have any.
    pub secrets: BTreeMap<String, String>,
    /// Such as `p95<300ms`.
    pub require: Vec<String>,
    pub seed: Option<u32>,
    /// With 0, the hub itself sends.
    pub nodes: u32,
    pub volunteers: u32,
    pub each_node: bool,
    pub node_labels: BTreeMap<String, String>,
    pub countries: Vec<String>,
    /// How long to wait for free nodes, such as `5m`.
    pub wait: Option<String>,
    pub repeat_writes: bool,
}

fn read<T>(
    field: &str,
    text: Option<&String>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Answer<Option<T>> {
    text.map(|text| {
        parse(text.trim()).map_err(|error| Problem::invalid(format!("{field}: {error}")))
    })
    .transpose()
}

impl Recipe {
    /// Gives the run's id.
    pub async fn start(
        self,
        hub: &crate::Hub,
        project: &crate::accounts::Project,
        by: &str,
    ) -> Answer<String> {
        if let Some(url) = &self.harvest {
            crate::workbench::harvest_first(hub, project, by, url).await?;
        }
        Ok(super::start(hub, project, by, self.checked_job(hub, project).await?).await?.id)
    }

    /// Checks all that can be checked without sending anything.
    pub async fn checked_job(
        mut self,
        hub: &crate::Hub,
        project: &crate::accounts::Project,
    ) -> Answer<Job> {
        let smoking = crate::workbench::complete(hub, &project.name, &mut self).await?;
        let mut job = crate::web::aside(move || self.job()).await??;
        if let Some(mut smoking) = smoking {
            (job.plan.cases.only, job.plan.cases.jobs) =
                (Some(std::mem::take(&mut smoking.cases)), Some(SMOKE_USERS));
            (job.plan.cases.trace_room, job.smoking) = (SMOKE_TRACE_ROOM, Some(smoking));
        }
        super::limits::check(hub, project, &job).map(|()| job)
    }

    fn job(&self) -> Answer<Job> {
        let command = match self.command {
            RunKind::Crawl => Command::Crawl,
            RunKind::Browse => Command::Browse,
            RunKind::Load => Command::Load,
            RunKind::Run => Command::Run,
            RunKind::Smoke => Command::Smoke,
        };
        let (work, test) = self.work()?;
        let mut delivery = Delivery::default();
        Arc::make_mut(&mut delivery.route).tls.insecure = self.insecure;
        let usual_think = (command == Command::Browse).then(|| "11s".to_owned());
        let requirements = self.require.iter().map(|text| read("require", Some(text), str::parse));
        let mut plan = Plan {
            command,
            work,
            files: self
                .files
                .iter()
                .map(|(name, text)| (sibling("", name), text.clone().into()))
                .collect(),
            variables: self.variables.clone(),
            environment: None,
            pace: self.pace()?,
            think: read(
                "think",
                self.think.as_ref().or(usual_think.as_ref()),
                str::parse::<Think>,
            )?,
            delivery,
            steps: Default::default(),
            cases: Default::default(),
            requirements: requirements.filter_map(Result::transpose).collect::<Answer<_>>()?,
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..)).into(),
            share: Default::default(),
            threads: None,
        };
        plan.cases.playback = self.command == RunKind::Run && !self.paths.is_empty();
        if let Some(url) = self.url()?.filter(|_| !self.files.is_empty()) {
            plan.variables
                .entry("base".into())
                .or_insert_with(|| url.as_str().trim_end_matches('/').to_owned());
        }
        let secrets = Secrets(self.secrets.clone());
        if let Some(problem) = throng_engine::journey::check(&plan, &secrets).into_iter().next() {
            return Err(problem.into());
        }
        let outline = throng_session::outline(
            &plan,
            &secrets,
            self.name.as_ref().unwrap_or(&test),
            &self.arguments(&test),
            &[],
        );
        let wait = read("wait", self.wait.as_ref(), parse_duration)?.unwrap_or_default();
        let wanted = Wanted {
            nodes: self.nodes,
            volunteers: self.volunteers,
            each_node: self.each_node,
            labels: self.node_labels.clone(),
            countries: self.countries.clone(),
            wait,
        };
        Ok(Job {
            plan,
            secrets,
            outline: Outline { git_commit: None, ..outline },
            wanted,
            repeat_writes: self.repeat_writes,
            smoking: None,
            accounts: None,
        })
    }

    fn url(&self) -> Answer<Option<Url>> {
        read("url", self.url.as_ref(), |text| {
            let parsed = Url::parse(&if text.contains("://") {
                text.to_owned()
            } else {
                format!("http://{text}")
            });
            let mut url = parsed.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            url.iter_mut().for_each(|url| url.set_fragment(None));
            match url {
                Some(url) if url.password().is_some() => {
                    Err("a password in it would be stored; use a secret".into())
                }
                url => url.ok_or_else(|| "write it like https://shop.example/".into()),
            }
        })
    }

    /// With what it tests.
    fn work(&self) -> Answer<(Work, String)> {
        let policy = match self.command {
            RunKind::Load | RunKind::Run if !self.files.is_empty() => return self.scenarios(),
            RunKind::Smoke => return self.scenarios(),
            RunKind::Load | RunKind::Run => None,
            RunKind::Browse => {
                let has_to_end =
                    self.duration.is_none() || self.rate.is_some() || self.iterations.is_some();
                Some(Policy::Browse(Browse {
                    hops: self.hops.or(has_to_end.then_some(USUAL_HOPS)),
                    ..Browse::default()
                }))
            }
            RunKind::Crawl => Some(Policy::Crawl(Crawl {
                depth: self.depth,
                leaves: self.leaves.map(|leaves| leaves.max(1) as usize),
                check_external: !self.no_external,
                rate: read("rate", self.rate.as_ref(), parse_rate)?,
                ..Crawl::default()
            })),
        };
        let url = self.url()?.ok_or_else(|| {
            Problem::invalid("give a URL, or for a load or a suite, scenario files")
        })?;
        let test = url.to_string();
        let request = || Source {
            name: "form".into(),
            text: format!("GET {}\nHTTP *\n[Asserts]\nstatus < 400\n", write::value(&test)),
        };
        let work = match policy {
            Some(policy) => Work::Walk(Box::new(Walk::new(url, policy))),
            None if self.command == RunKind::Run => Work::Scenarios(vec![request()]),
            None => Work::Scenarios(vec![Source {
                text: format!("GET {}\n", write::value(&test)),
                ..request()
            }]),
        };
        Ok((work, test))
    }

    /// Every Hurl file, except those that another includes.
    fn scenarios(&self) -> Answer<(Work, String)> {
        let mut sources = Vec::new();
        let mut included = Vec::new();
        for (name, text) in
            self.files.iter().filter(|(name, _)| name.to_lowercase().ends_with(".hurl"))
        {
            let source = Source::decode(sibling("", name), text.as_bytes())?;
            for reference in syntax::parse(&source)?.references() {
                if let Reference::Include(path) = reference {
                    included.extend(path.literal().map(|path| sibling(&source.name, path)));
                }
            }
            sources.push(source);
        }
        sources.retain(|source| !included.contains(&source.name));
        let test = match &sources[..] {
            [] => {
                return Err(Problem::invalid("none of the files is a scenario")
                    .help("a scenario's name ends in .hurl"));
            }
            [first, _, _, _, ..] => format!("{} and {} more", first.name, sources.len() - 1),
            few => few.iter().map(|source| source.name.as_str()).collect::<Vec<_>>().join(" "),
        };
        Ok((Work::Scenarios(sources), test))
    }

    fn pace(&self) -> Answer<Pace> {
        if matches!(self.command, RunKind::Crawl | RunKind::Run | RunKind::Smoke) {
            return Ok(Pace::once());
        }
        let rate = read("rate", self.rate.as_ref(), parse_rate)?;
        let users = self
            .users
            .or(Wanted::usual_users(self.nodes, self.volunteers, self.each_node))
            .unwrap_or(USUAL_USERS);
        let mut duration = read("duration", self.duration.as_ref(), parse_duration)?;
        let one_visit_each =
            self.command == RunKind::Browse && duration.is_none() && rate.is_none();
        let iterations = self.iterations.or(one_visit_each.then_some(users)).map(u64::from);
        if iterations.is_none() {
            duration.get_or_insert(USUAL_DURATION);
        }
        let max_users = self.users.map_or(MOST_USERS_AT_A_RATE, u64::from);
        let load = if rate.is_some() {
            Load::Rate { arrival: Arrival::Even, max_users }
        } else {
            Load::Users
        };
        let start = rate.unwrap_or(users.into());
        let stages = duration.map(|duration| Stage { duration, to: start }).into_iter().collect();
        Ok(Pace { load, start, stages, iterations, warm_up: Duration::ZERO })
    }

    /// The command line that does the same.
    fn arguments(&self, test: &str) -> Vec<String> {
        let fields = serde_json::to_value(self).unwrap_or_default();
        let text = |value: &serde_json::Value| {
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        };
        let mut words = vec![text(&fields["command"])];
        words.extend(if self.files.len() > 3 {
            vec![".".into()]
        } else {
            Vec::from_iter(test.split(' ').map(str::to_owned))
        });
        let simple =
            ["users", "rate", "duration", "iterations", "think", "hops", "depth", "leaves"]
                .into_iter();
        words.extend(
            simple
                .filter(|name| !fields[name].is_null())
                .map(|name| format!("--{name}={}", text(&fields[name]))),
        );
        let switches = [(self.no_external, "--no-external"), (self.insecure, "--insecure")];
        words.extend(
            switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.to_owned()),
        );
        words.extend(
            self.url
                .iter()
                .filter(|_| !self.files.is_empty())
                .map(|url| format!("--variable=base={url}")),
        );
        words.extend(
            self.variables.iter().map(|(name, value)| format!("--variable={name}={value}")),
        );
        words.extend(self.secrets.keys().map(|name| format!("--secret={name}=***")));
        words.extend(self.require.iter().map(|requirement| format!("--require={requirement}")));
        words
    }
}

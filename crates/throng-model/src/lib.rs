//! Scenario syntax, plans, tallies, findings and events. No I/O.

mod allow_list;
mod app;
mod archive;
mod confluence;
mod contrast;
mod control;
mod covered;
pub mod crowd;
mod delivery;
mod diagnostic;
mod event;
mod finding;
mod histogram;
pub mod input;
mod library;
mod node;
mod options;
mod pace;
mod parcel;
mod plan;
mod playback;
mod requirement;
mod resource;
mod run;
mod share;
mod shell;
mod site;
mod smoke;
pub mod syntax;
mod table;
mod tally;
mod timeline;
pub mod units;
mod walk;

pub use allow_list::{AllowList, Allowed};
pub use app::{
    App, AppCoverage, AppMove, AppState, Exhibit, InterruptionCount, KnownFinding, Sequence,
    SequenceStep, Similarity, Standing, TrackRecord,
};
pub use confluence::Confluence;
pub use contrast::{Contrast, Figures, Shift, StepContrast};
pub use control::{Control, Dealer, Later, Marshal, Stop};
pub use covered::{Covered, Measure};
pub use delivery::{
    ConnectTo, Courier, Delivery, Framing, IpFamily, Protocol, Proxy, Reading, Resolve, Route, Tls,
    TlsVersion,
};
pub use diagnostic::{Diagnostic, Exit, Place, Source, Span};
pub use event::{
    Case, CaseState, Ending, Event, Failure, Outline, Strain, Trace, TracedReply, Verdict, Window,
};
pub use finding::{Finding, Severity};
pub use histogram::Histogram;
pub use library::{Channel, Evidence, Interface, Rule, Shelf};
pub use node::{NodeState, NodeTally};
pub use options::{CaseOptions, StepOptions};
pub use pace::{Arrival, Load, Pace, Stage, Think};
pub use parcel::{HOME_NETRC, Parcel, SealedSecrets};
pub use plan::{Command, Plan, Secrets, Work};
pub use playback::{Captured, Playback, PlayedStep, Shown};
pub use requirement::{Comparison, Metric, Requirement};
pub use resource::{Fate, Omission, Resource, Resources, Times};
pub use run::Run;
pub use share::Share;
pub use shell::shell_quote;
pub use site::{Coverage, Site, SiteEvent, Survey, Trail, TrailPage};
pub use smoke::{CaseCounts, Cause, DayResult, ErrorCount, InterfaceResult, Replay, Smoke};
pub use table::Table;
pub use tally::{Phases, Spread, StepKind, StepTally, Tally};
pub use timeline::{Moment, StepMoment, Timeline};
pub use walk::{Browse, Crawl, Policy, Walk};

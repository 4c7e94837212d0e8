//! The tables that only a hub uses, a module for each subject.
//!
//! Times are microseconds since 1970. The caller passes them in, since hubs agree on the
//! database's clock and not on their own.

mod audit;
mod credits;
mod files;
mod hubs;
mod jobs;
mod nodes;
mod notifications;
mod projects;
mod schedules;
mod tokens;
mod users;
mod values;

pub use audit::AuditRow;
pub use credits::{CreditBalance, LeaderRow};
pub use files::{FileContent, FileSave, FileVersionRow, SaveOutcome};
pub use hubs::ClockReading;
pub use jobs::JobRow;
pub use nodes::{NodeChange, NodeRow};
pub use notifications::{Listener, Notifier};
pub use projects::{MemberRow, ProjectDeletion, ProjectRow};
pub use schedules::ScheduleRow;
pub use tokens::{TokenHolder, TokenRow};
pub use users::{AttemptCounts, UserRow};
pub use values::{ValueKind, ValueRow};

/// The time of something that will never happen, such as the next run of a paused schedule.
pub const NEVER: i64 = i64::MAX;

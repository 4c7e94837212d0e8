//! What exploring needs of a phone or a browser.

use throng_model::Severity;

use crate::judge::Rule;
use crate::screen::{Picture, Tree};
use crate::step::{Gesture, Interruption};

/// Why a driver could not do something.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This one thing cannot be done here, and the reason, as a clause. The app is as usable as before.
    #[error("{0}")]
    Obstacle(String),
    /// The device does not answer. It may come back.
    #[error("{0}")]
    Lost(String),
    /// Nothing more can be done on it.
    #[error("{0}")]
    Fatal(String),
}

/// The result of a driver's operation.
pub type Result<T> = std::result::Result<T, Error>;

pub fn obstacle<T>(reason: &str) -> Result<T> {
    Err(Error::Obstacle(reason.to_owned()))
}

pub fn proven(has_happened: bool, otherwise: &str) -> Result<()> {
    if has_happened { Ok(()) } else { obstacle(otherwise) }
}

/// What the app shows at one moment.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// The activity or the page. `None` where the app is not in front.
    pub place: Option<String>,
    /// Empty on a screen that never settles.
    pub tree: Tree,
}

/// A crash, a freeze, an uncaught exception or an error from the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AppFault {
    pub rule: &'static str,
    /// The same for each occurrence of one fault.
    pub subject: String,
    pub message: String,
    pub log: String,
    pub severity: Severity,
    /// The app must be started again.
    pub is_fatal: bool,
}

/// Operates one phone or browser. Dropping it puts back the settings that it changed.
pub trait Driver: Send {
    /// The name of the device.
    fn name(&self) -> &str;

    /// What sets one kind of driver's track record apart from another's.
    fn platform(&self) -> &'static str;

    fn interruptions(&self) -> &'static [Interruption];

    /// Whether the interruption has the app build its screen anew, which is when most things are lost.
    fn rebuilds(&self, interruption: Interruption) -> bool;

    /// How grave a difference is after an interruption. `None` if the platform itself causes it.
    fn severity(&self, interruption: Interruption, rule: Rule) -> Option<Severity>;

    /// Starts the app afresh, and the device again if it was lost.
    fn start(&mut self) -> Result<()>;

    /// Lifts the guard against writes while the user's own login steps run, or puts it back.
    fn allow_writes(&mut self, _are_allowed: bool) {}

    /// The requests that the guard has stopped so far.
    fn stopped_requests(&self) -> Vec<String> {
        Vec::new()
    }

    /// Lets login steps pass through other sites, or ends that.
    fn allow_detours(&mut self, _are_allowed: bool) {}

    /// Waits for the screen to settle, and clears away dialogs that are the system's.
    fn look(&mut self) -> Result<View>;

    fn picture(&mut self) -> Result<Picture>;

    /// The tree is that of the last look.
    fn touch(&mut self, gesture: &Gesture, tree: &Tree, widget: usize) -> Result<()>;

    fn back(&mut self) -> Result<()>;

    /// Succeeds only with proof that the interruption happened.
    fn interrupt(&mut self, interruption: Interruption, view: &View) -> Result<()>;

    /// Leaves the app alone for about a second.
    fn wait(&mut self) -> Result<()>;

    /// The faults since the last call.
    fn faults(&mut self) -> Result<Vec<AppFault>>;
}

//! What a set-up leaves behind for the steps after it.

use std::sync::Arc;
use std::time::Instant;

use throng_message::CookieJar;
use throng_wire::runtime::recently;

use crate::journey::eval::Value;

/// What a set-up left behind.
#[derive(Clone)]
pub struct SetupResult {
    pub values: Vec<Option<Value>>,
    pub jar: CookieJar,
    pub expires: Option<Instant>,
}

impl SetupResult {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| recently() >= expires)
    }
}

/// A set-up that one user runs for all.
#[derive(Default)]
pub struct RunSetup {
    pub prepared: Option<Arc<SetupResult>>,
    pub under_way: bool,
    /// Its first run failed, and a login must not be tried once for each case.
    pub failed: bool,
}

//! Following a tab's events: what is loading, what went wrong, and where it may not go.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use throng_browser::{Notice, Session};
use throng_model::Severity;
use url::{Origin, Url};

use crate::driver::Trouble;

/// An older request is a long poll or a stream, which nobody waits for.
const LONGEST_REQUEST: Duration = Duration::from_secs(2);
const MOST_TROUBLES: usize = 20;

#[derive(Default)]
pub struct Watched {
    pub main_frame: String,
    /// Where the main frame may go. `None` lets it go anywhere.
    pub origins: Option<Vec<Origin>>,
    pub is_loading: bool,
    /// The page is the answer to a form, and going back to it would send that again.
    pub was_posted: bool,
    pub troubles: Vec<Trouble>,
    /// The origin of the page in the main frame.
    page_origin: Option<Origin>,
    has_aborted_request: bool,
    requests: HashMap<String, Instant>,
}

#[derive(Clone, Default)]
pub struct Watch(Arc<Mutex<Watched>>);

impl Watch {
    /// Follows the tab until it is dropped. A dialog or a paused request blocks the page until it is answered here.
    pub fn start(tab: Weak<Session>) -> Self {
        let watch = Self::default();
        let own = watch.clone();
        std::thread::spawn(move || {
            while let Some(tab) = tab.upgrade()
                && let Ok(notice) = tab.next_notice(Duration::from_millis(50))
            {
                if let Some((method, parameters)) =
                    notice.and_then(|notice| own.lock().accept(notice))
                {
                    let _ = tab.tell(method, parameters);
                }
            }
        });
        watch
    }

    pub fn lock(&self) -> MutexGuard<'_, Watched> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watched {
    pub fn is_busy(&mut self) -> bool {
        self.requests.retain(|_, since| since.elapsed() < LONGEST_REQUEST);
        self.is_loading || !self.requests.is_empty()
    }

    /// A page with an error status, or a 5xx to one of the page's own requests for data.
    fn error_status(&self, received: &Value, is_main: bool) -> Option<Trouble> {
        let response = &received["response"];
        let status = response["status"].as_u64()?;
        let url = Url::parse(response["url"].as_str()?).ok()?;
        let is_page = is_main && received["type"] == "Document";
        let is_data = (received["type"] == "XHR" || received["type"] == "Fetch")
            && Some(url.origin()) == self.page_origin;
        let severity = match status {
            // The account may rightly be turned away, and the text that we typed rightly refused.
            400 | 401 | 403 | 422 | 429 if is_page => Severity::Warning,
            400.. if is_page => Severity::Error,
            500.. if is_data => Severity::Error,
            _ => return None,
        };
        Some(Trouble {
            rule: "http-error",
            subject: super::route(url.path()),
            message: format!("answered with status {status}"),
            log: format!("{status} {url}"),
            severity,
            is_fatal: false,
        })
    }

    /// The command that answers the notice, if it needs one.
    fn accept(&mut self, Notice { method, parameters }: Notice) -> Option<(&'static str, Value)> {
        let request = parameters["requestId"].as_str().unwrap_or_default();
        let is_main = parameters["frameId"] == self.main_frame.as_str();
        match method.as_str() {
            "Page.frameStartedLoading" if is_main => self.is_loading = true,
            "Page.frameStoppedLoading" if is_main => self.is_loading = false,
            "Network.requestWillBeSent" => {
                self.requests.insert(request.to_owned(), Instant::now());
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.requests.remove(request);
                self.has_aborted_request |= parameters["canceled"] == true;
            }
            "Page.frameNavigated" if parameters["frame"]["id"] == self.main_frame.as_str() => {
                self.has_aborted_request = false
            }
            "Network.responseReceived" if self.troubles.len() < MOST_TROUBLES => {
                self.troubles.extend(self.error_status(&parameters, is_main));
            }
            // The app's reaction to a request that the guard stopped is no fault of the app.
            "Runtime.exceptionThrown" if self.has_aborted_request => {}
            "Runtime.exceptionThrown" if self.troubles.len() < MOST_TROUBLES => {
                self.troubles.push(uncaught(&parameters["exceptionDetails"]));
            }
            "Inspector.targetCrashed" => self.troubles.push(crash()),
            // No is the safe answer to "Are you sure?".
            "Page.javascriptDialogOpening" => {
                return Some(("Page.handleJavaScriptDialog", json!({"accept": false})));
            }
            "Fetch.requestPaused" => {
                let origin = parameters["request"]["url"]
                    .as_str()
                    .and_then(|url| Url::parse(url).ok())
                    .map(|url| url.origin());
                let is_allowed = |origins: &Vec<Origin>| {
                    origin.as_ref().is_some_and(|origin| origins.contains(origin))
                };
                if is_main && !self.origins.as_ref().is_none_or(is_allowed) {
                    return Some((
                        "Fetch.failRequest",
                        json!({"requestId": request, "errorReason": "Aborted"}),
                    ));
                }
                if is_main {
                    self.was_posted = parameters["request"]["method"] == "POST";
                    self.page_origin = origin;
                }
                return Some(("Fetch.continueRequest", json!({"requestId": request})));
            }
            _ => {}
        }
        None
    }
}

fn uncaught(details: &Value) -> Trouble {
    let told =
        [&details["exception"]["description"], &details["exception"]["value"], &details["text"]];
    let log = told.into_iter().find_map(Value::as_str).unwrap_or_default();
    let first_line = log.lines().next().unwrap_or_default();
    let file = details["url"]
        .as_str()
        .and_then(|url| url.split(['?', '#']).next()?.rsplit('/').next())
        .filter(|file| !file.is_empty());
    let class = details["exception"]["className"].as_str().unwrap_or("an exception");
    let subject = format!("{class} in {}", file.unwrap_or("the page"));
    Trouble {
        rule: "script-error",
        subject,
        message: format!("threw {first_line}"),
        log: log.to_owned(),
        severity: Severity::Warning,
        is_fatal: false,
    }
}

fn crash() -> Trouble {
    Trouble {
        rule: "crash",
        subject: "the page".into(),
        message: "crashed its tab".into(),
        log: String::new(),
        severity: Severity::Error,
        is_fatal: true,
    }
}

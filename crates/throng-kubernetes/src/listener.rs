//! Reading one pod's log to its end.

use std::rc::Rc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use serde_json::Value;
use throng_model::{Diagnostic, Exit};
use throng_wire::Client;
use throng_wire::runtime::sleep;

use crate::api::{Api, Refusal};
use crate::log::{News, Reader};

/// A pod shows a sign of life every few seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);

/// The last that it sends is always [`News::Ended`].
pub async fn listen(api: Rc<Api>, pod: String, share: usize, inbox: Sender<(usize, News)>) {
    let tell = |news| drop(inbox.send((share, news)));
    let mut reader = Reader::default();
    let ending = match read(&api, &pod, &mut reader, tell).await {
        Ok(Ok(())) if reader.has_gap => {
            Err("lines of its log were lost, as when a log is rotated".to_owned())
        }
        Ok(ending) => return tell(News::Ended(ending)),
        Err(reason) if reader.last_words.is_empty() => Err(reason),
        Err(reason) => Err(format!("{reason}; its last line was: {}", reader.last_words)),
    };
    tell(News::Ended(ending.map_err(|reason| Diagnostic::new(Exit::Incomplete, reason))));
}

/// How the pod says that it ended, or else why it never said.
async fn read(
    api: &Api,
    pod: &str,
    reader: &mut Reader,
    tell: impl Fn(News),
) -> Result<Result<(), Diagnostic>, String> {
    let mut heard = Instant::now();
    let mut death = None;
    loop {
        let client = Client::default();
        reader.rewind();
        let refusal = loop {
            let piece = match api.log(&client, pod).await {
                Ok(piece) => piece,
                Err(refusal) => break refusal,
            };
            for news in reader.push(&piece) {
                heard = Instant::now();
                match news {
                    News::Ended(ending) => return Ok(ending),
                    news => tell(news),
                }
            }
        };
        // Its log has been read once more since it died.
        death.map_or(Ok(()), Err)?;
        if refusal.status == Some(403) || heard.elapsed() > LONGEST_SILENCE {
            return Err(format!("its log cannot be read: {}", refusal.message));
        }
        sleep(PAUSE).await;
        death = match api.call("GET", &format!("pods/{pod}"), None).await {
            Ok(found) => cause_of_death(&found),
            Err(Refusal { status: Some(404), .. }) => Some("its pod was deleted".to_owned()),
            Err(_) => None,
        };
    }
}

pub fn container(pod: &Value) -> &Value {
    let mut all = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
    all.find(|status| status["name"] == crate::manifest::CONTAINER)
        .map_or(&Value::Null, |status| &status["state"])
}

pub fn cause_of_death(pod: &Value) -> Option<String> {
    let end = &container(pod)["terminated"];
    let status = &pod["status"];
    if end.is_object() {
        return Some(format!("its pod ended with status {} ({})", end["exitCode"], explain(end)));
    }
    (status["phase"] == "Failed").then(|| format!("its pod failed ({})", explain(status)))
}

pub fn explain(state: &Value) -> String {
    ["reason", "message"]
        .iter()
        .filter_map(|key| state[key].as_str())
        .collect::<Vec<_>>()
        .join(": ")
}

//! A HAR file that is whole after every exchange, so a crash loses none that had ended.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::Engine;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{HeaderMap, Request, Response};
use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use super::Body;

const OPENING: &str =
    r#"{"log": {"version": "1.2", "creator": {"name": "throng", "version": "1"}, "entries": ["#;
const CLOSING: &str = "\n]}}\n";
/// A larger body passes, and is not kept.
const LARGEST_BODY: usize = 32 << 20;

pub struct Tape(Mutex<(File, u64)>);

/// One exchange. It is written when both of its bodies have passed or were given up.
pub struct Take {
    tape: Arc<Tape>,
    started: Timestamp,
    /// The entry so far, and the request's and the response's bodies.
    parts: Mutex<(Value, [Vec<u8>; 2])>,
}

fn listed(headers: &HeaderMap) -> Value {
    headers
        .iter()
        .map(|(name, value)| json!({"name": name.as_str(), "value": String::from_utf8_lossy(value.as_bytes())}))
        .collect()
}

impl Tape {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = File::create_new(path)?;
        file.write_all([OPENING, CLOSING].concat().as_bytes())?;
        Ok(Self(Mutex::new((file, 0))))
    }

    pub fn count(&self) -> u64 {
        self.0.lock().expect("no panic while it is held").1
    }

    pub(super) fn begin(self: &Arc<Self>, url: &Url, request: &Request<Incoming>) -> Arc<Take> {
        let started = Timestamp::now();
        let method = request.method().as_str();
        let entry = json!({"startedDateTime": started, "request": {"method": method, "url": url.as_str(), "headers": listed(request.headers())}});
        Arc::new(Take {
            tape: Arc::clone(self),
            started,
            parts: Mutex::new((entry, Default::default())),
        })
    }

    fn append(&self, entry: &Value) -> io::Result<()> {
        let (file, count) = &mut *self.0.lock().expect("no panic while it is held");
        file.seek(SeekFrom::End(-(CLOSING.len() as i64)))?;
        file.write_all(
            format!("{}\n{entry}{CLOSING}", if *count == 0 { "" } else { "," }).as_bytes(),
        )?;
        *count += 1;
        Ok(())
    }
}

impl Take {
    fn copying(self: Arc<Self>, side: usize, body: Incoming) -> Body {
        let copy = move |frame: hyper::body::Frame<bytes::Bytes>| {
            let kept = &mut self.parts.lock().expect("no panic while it is held").1[side];
            kept.extend_from_slice(
                frame.data_ref().filter(|_| kept.len() <= LARGEST_BODY).map_or(&[], |data| data),
            );
            frame
        };
        body.map_frame(copy).boxed()
    }

    pub(super) fn sent(self: &Arc<Self>, body: Incoming) -> Body {
        Arc::clone(self).copying(0, body)
    }

    pub(super) fn received(self: Arc<Self>, response: Response<Incoming>) -> Response<Body> {
        let head =
            json!({"status": response.status().as_u16(), "headers": listed(response.headers())});
        self.parts.lock().expect("no panic while it is held").0["response"] = head;
        response.map(|body| self.copying(1, body))
    }
}

fn content(bytes: &[u8]) -> Value {
    match str::from_utf8(bytes) {
        _ if bytes.len() > LARGEST_BODY => json!({"size": bytes.len()}),
        Ok(text) => json!({"size": bytes.len(), "text": text}),
        Err(_) => {
            json!({"size": bytes.len(), "text": base64::engine::general_purpose::STANDARD.encode(bytes), "encoding": "base64"})
        }
    }
}

impl Drop for Take {
    fn drop(&mut self) {
        let (mut entry, [sent, body]) =
            std::mem::take(self.parts.get_mut().expect("no panic while it is held"));
        entry["time"] = Timestamp::now().duration_since(self.started).as_millis_f64().into();
        entry["request"]["postData"] = content(&sent);
        let mut response = throng_message::Response { body, ..Default::default() };
        for header in entry["response"]["headers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|header| header["name"] == "content-encoding")
        {
            let _ = response
                .headers
                .push("Content-Encoding", header["value"].as_str().unwrap_or_default());
        }
        entry["response"]["content"] =
            content(&response.content(LARGEST_BODY as u64).unwrap_or_default());
        if let Err(error) = self.tape.append(&entry) {
            eprintln!("throng record: an exchange was not written: {error}");
        }
    }
}

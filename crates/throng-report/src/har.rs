//! A run's exchanges as an HTTP Archive 1.2, or as curl commands.

use std::io::{self, Write};

use serde_json::{Value, json};
use throng_model::{DurationStats, Run, Trace, TracedReply};

use crate::text;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let ran = || run.cases().iter().zip(1..).filter(|(case, _)| !case.traces.is_empty());
    let pages = ran().map(|(case, number)| {
let id = format!("test-{number}");
let started = case.traces[0].started_at;
        json!({"id": id, "title": case.title(), "startedDateTime": format!("{started:.3}"), "pageTimings": {}})
    });
    let creator = json!({"name": "throng", "version": env!("CARGO_PKG_VERSION")});
    write!(
        out,
        r#"{{"log":{{"version":"1.2","creator":{creator},"pages":{},"entries":["#,
        Value::from_iter(pages)
    )?;
    let entries =
        ran().flat_map(|(case, number)| case.traces.iter().map(move |trace| entry(trace, number)));
    for (index, entry) in entries.enumerate() {
        write!(out, "{}\n{entry}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}}}")
}

pub fn write_curl(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let commands = run.cases().iter().flat_map(|case| &case.traces).map(|trace| &trace.curl);
    commands
        .filter(|command| !command.is_empty())
        .try_for_each(|command| writeln!(out, "{}", text::line(command)))
}

fn entry(trace: &Trace, page: usize) -> Value {
    let unanswered = TracedReply {
        version: Default::default(),
        status: 0,
        headers: Vec::new(),
        body: String::new(),
        body_size: 0,
    };
    let reply = trace.reply.as_ref().unwrap_or(&unanswered);
    let query = trace.url.split_once('?').map_or("", |(_, query)| query);
    let cookies = |header: Option<&str>| {
        pairs(
            header
                .into_iter()
                .flat_map(|all| all.split(';'))
                .filter_map(|cookie| cookie.trim().split_once('=')),
        )
    };
    let set_cookies = named(&reply.headers, "Set-Cookie")
        .filter_map(|line| line.split(';').next()?.split_once('='));
    let media_type = |headers| named(headers, "Content-Type").next().unwrap_or_default();
    let mut entry = json!({
        "pageref": format!("test-{page}"),
        "startedDateTime": format!("{:.3}", trace.started_at),
        "time": trace.total.as_micros() as f64 / 1e3,
        "request": {
            "method": trace.method, "url": trace.url, "httpVersion": reply.version,
            "headers": pairs(trace.headers.iter().cloned()),
            "cookies": cookies(named(&trace.headers, "Cookie").next()),
            "queryString": pairs(url::form_urlencoded::parse(query.as_bytes())),
            "headersSize": -1, "bodySize": trace.body.len(),
        },
        "response": {
            "status": reply.status, "statusText": "", "httpVersion": reply.version,
            "headers": pairs(reply.headers.iter().cloned()),
            "cookies": pairs(set_cookies),
            "content": {"size": reply.body.len(), "mimeType": media_type(&reply.headers), "text": reply.body},
            "redirectURL": named(&reply.headers, "Location").next().unwrap_or_default(),
            "headersSize": -1, "bodySize": reply.body_size,
        },
        "cache": {},
        "timings": timings(trace),
    });
    if !trace.body.is_empty() {
        entry["request"]["postData"] =
            json!({"mimeType": media_type(&trace.headers), "text": trace.body});
    }
    if let Err(fault) = &trace.reply {
        entry["response"]["_error"] = fault.to_string().into();
    }
    entry
}

/// HAR counts TLS within connecting, and its phases add up to the whole.
fn timings(trace: &Trace) -> Value {
    let phases = &trace.phases;
    let milliseconds = |micros: u64| micros as f64 / 1e3;
    let if_any = |phase: DurationStats, more: u64| {
        if phase.count == 0 { -1.0 } else { milliseconds(phase.sum_us + more) }
    };
    let others: u64 = [phases.dns, phases.connect, phases.tls, phases.download]
        .iter()
        .map(|phase| phase.sum_us)
        .sum();
    json!({
        "dns": if_any(phases.dns, 0),
        "connect": if_any(phases.connect, phases.tls.sum_us),
        "ssl": if_any(phases.tls, 0),
        "send": 0,
        "wait": milliseconds((trace.total.as_micros() as u64).saturating_sub(others)),
        "receive": milliseconds(phases.download.sum_us),
    })
}

fn named<'a>(headers: &'a [(String, String)], wanted: &'a str) -> impl Iterator<Item = &'a str> {
    headers
        .iter()
        .filter(|(name, _)| name.eq_ignore_ascii_case(wanted))
        .map(|(_, value)| value.as_str())
}

fn pairs(pairs: impl Iterator<Item = (impl Into<Value>, impl Into<Value>)>) -> Value {
    pairs.map(|(name, value)| json!({"name": name.into(), "value": value.into()})).collect()
}

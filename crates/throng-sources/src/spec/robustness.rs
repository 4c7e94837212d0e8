//! Messages that are not quite valid, each followed by one that is.

use std::collections::{BTreeMap, BTreeSet};

use throng_model::syntax::Probe;
use throng_schema::Operation;
use throng_schema::wsdl::Soap;

use super::author::Author;
use super::chain::Effect;
use super::{request, slug};
use crate::writer::{Body, Piece, Scenario, Step};

/// How long a server may take to refuse.
const PATIENCE: &str = "5s";
const DEEP: usize = 50_000;

struct Attempt {
    title: &'static str,
    probe: Probe,
    body: String,
    method: Option<&'static str>,
    /// Set, or without a value left out.
    header: Option<(&'static str, Option<String>)>,
}

impl Attempt {
    fn new(title: &'static str, probe: Probe, body: impl Into<String>) -> Self {
        Self { title, probe, body: body.into(), method: None, header: None }
    }

    fn header(self, name: &'static str, value: impl ToString) -> Self {
        Self { header: Some((name, Some(value.to_string()))), ..self }
    }
}

/// An operation that needs no other and changes nothing. An echo is best, as it takes any text.
pub fn harmless(author: &Author, fits: impl Fn(&Operation) -> bool) -> Option<usize> {
    let operations =
        author.spec.operations.iter().zip(&author.chains.of).zip(author.requests).enumerate();
    let alone = operations.filter(|(_, ((operation, chain), (_, undeclared)))| {
        chain.effect == Effect::Reads
            && chain.needs.is_empty()
            && undeclared.is_empty()
            && fits(operation)
    });
    let preference = |operation: &Operation| {
        let reads = ["ping", "get", "list", "find"]
            .iter()
            .any(|verb| operation.name.to_lowercase().starts_with(verb));
        (!super::interop::is_echo(operation), operation.path.contains('{'), !reads)
    };
    alone.min_by_key(|(_, ((operation, _), _))| preference(operation)).map(|(index, _)| index)
}

/// One file for each SOAP binding, or one for a REST service.
pub fn files(author: &Author) -> BTreeMap<String, String> {
    let operations = &author.spec.operations;
    let mut files = BTreeMap::new();
    let bindings: BTreeSet<_> =
        operations.iter().map(|operation| operation.soap().map(|_| &operation.group)).collect();
    for binding in bindings {
        let valid =
            harmless(author, |operation| binding.is_none_or(|group| operation.group == *group));
        let takes_json = |index: &usize| {
            let operation = &operations[*index];
            let chain = &author.chains.of[*index];
            let is_json = operation
                .route()
                .and_then(|route| route.body.as_ref())
                .is_some_and(|media| media.concrete_type().contains("json"));
            is_json
                && operation.method == "POST"
                && chain.needs.is_empty()
                && !operation.path.contains('{')
        };
        let Some(probed) = (0..operations.len()).find(takes_json).or(valid) else { continue };
        let name =
            throng_system::portable_name(&slug(binding.map_or("service", String::as_str), "-"));
        let mut step =
            request::step(&operations[probed], &author.requests[probed].0, author.options);
        step.directives.clear();
        let body = fixed_body(&step);
        let mut attempts = framings(&body, operations[probed].soap().is_some());
        attempts
            .extend(operations[probed].soap().map_or_else(|| json(&body), |soap| xml(soap, &body)));
        let afterwards = author.step(&author.main_call(valid.unwrap_or(probed), None));
        let mut scenarios = BTreeMap::new();
        let out = super::file(&mut scenarios, format!("robustness/{name}.hurl"));
        for mut attempt in attempts {
            let mut step = step.clone();
            let body = std::mem::take(&mut attempt.body);
            step.body = Some(if body.len() > DEEP {
                files.insert(format!("robustness/{name}-nested.txt"), body);
                Body::File(format!("{name}-nested.txt"))
            } else {
                Body::Text(body.as_str().into())
            });
            write(
                out,
                binding.map_or(String::new(), |group| format!("{group}: ")),
                attempt,
                step,
                &afterwards,
            );
        }
        files.extend(scenarios.into_iter().map(|(name, scenario)| (name, scenario.finish())));
    }
    files
}

fn write(out: &mut Scenario, lead: String, attempt: Attempt, mut step: Step, afterwards: &Step) {
    let title = lead + attempt.title;
    [&format!("case {title}"), "tags robustness", "weight 0"]
        .iter()
        .for_each(|line| out.directive(line));
    if let Some((name, value)) = attempt.header {
        step.headers.retain(|(known, _)| known != name);
        step.headers.extend(value.map(|value| (name.to_owned(), value.as_str().into())));
    }
    // What the server did not read must not become the start of the next request.
    step.headers.push(("Connection".into(), "close".into()));
    step.options.push(("max-time".into(), PATIENCE.into()));
    step.directives.push(format!("probe {}", attempt.probe));
    attempt.method.into_iter().for_each(|method| step.method = method.to_owned());
    out.step(&Step { name: Some(title.clone()), ..step });
    // A tear-down is sent even if the probe failed.
    out.directive("teardown");
    let mut afterwards =
        Step { name: Some(format!("{title}, then a valid call")), ..afterwards.clone() };
    afterwards.asserts.push("status < 500".into());
    out.step(&afterwards);
    out.directive("end");
    out.gap();
}

/// Its length must be known, so WS-Addressing's variables get fixed values.
fn fixed_body(step: &Step) -> String {
    let Some(Body::Json(text) | Body::Xml(text) | Body::Text(text)) = &step.body else {
        return String::new();
    };
    let pieces = text.pieces().iter().map(|piece| match piece {
        Piece::Plain(plain) => plain,
        Piece::Variable(name) if name == request::ENDPOINT => {
            "http://www.w3.org/2005/08/addressing/anonymous"
        }
        Piece::Variable(_) => "urn:uuid:3f2b8c1e-7a4d-4e6f-9b0a-5c8d2e1f4a37",
    });
    pieces.chain(["\n"]).collect()
}

fn framings(body: &str, is_soap: bool) -> Vec<Attempt> {
    let length = |title, length: i64| {
        Attempt::new(title, Probe::Length, body).header("Content-Length", length)
    };
    let method = Some(if is_soap { "PUT" } else { "PROPFIND" });
    let mut all = vec![
        Attempt { method, ..Attempt::new("a wrong method", Probe::Method, body) },
        length("a negative length", -1),
        length("a body shorter than its length", body.len() as i64 + 50),
    ];
    if !body.is_empty() {
        let foreign = if is_soap { "application/json" } else { "application/xml" };
        let chunked = format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
        all.extend([
            length(
                "a body longer than its length",
                body.len() as i64 - (body.len() as i64 / 2).min(20),
            ),
            Attempt::new("a chunked body", Probe::Unusual, chunked)
                .header("Transfer-Encoding", "chunked"),
            Attempt::new("an empty body", if is_soap { Probe::Syntax } else { Probe::Unusual }, "")
                .header("Content-Length", 0),
            Attempt::new("a wrong content type", Probe::MediaType, body)
                .header("Content-Type", foreign),
        ]);
    }
    all
}

fn cut(body: &str, bytes: usize) -> String {
    format!("{}\n", &body[..body.floor_char_boundary(body.len().saturating_sub(bytes))])
}

fn json(body: &str) -> Vec<Attempt> {
    let nested = |depth| format!("{{\"a\": {}{}}}\n", "[".repeat(depth), "]".repeat(depth));
    let all = vec![
        Attempt::new("ill-formed JSON", Probe::Syntax, cut(body, 2)),
        Attempt::new("200 nested lists", Probe::Nesting, nested(200)),
        Attempt::new("50,000 nested lists", Probe::Nesting, nested(DEEP)),
    ];
    if body.is_empty() { Vec::new() } else { all }
}

fn xml(soap: &Soap, body: &str) -> Vec<Attempt> {
    let (Some(start), Some(end)) = (body.find("<soap:Body"), body.rfind("</soap:Envelope>")) else {
        return Vec::new();
    };
    let holding = |content: &str| {
        format!("{}<soap:Body>{content}</soap:Body>\n{}", &body[..start], &body[end..])
    };
    // Inside the last value, so that the server has chosen the operation by then.
    let value_end =
        body[start..].match_indices("</").map(|(at, _)| start + at).next().unwrap_or(end);
    let within = |content: &str| [&body[..value_end], content, &body[value_end..]].concat();
    let nested = |depth| within(&("<a>".repeat(depth) + &"</a>".repeat(depth)));
    let with_header = |block: &str| match body.split_once("</soap:Header>") {
        Some((before, after)) => format!("{before}{block}</soap:Header>{after}"),
        None => {
            format!("{}<soap:Header>{block}</soap:Header>\n  {}", &body[..start], &body[start..])
        }
    };
    let doctype = within("&sample;").replacen(
        "<soap:Envelope",
        "<!DOCTYPE e [<!ENTITY sample \"1\">]>\n<soap:Envelope",
        1,
    );
    // No name under .invalid resolves, so a server that follows the import reaches nobody.
    let import = r#"<import xmlns="http://www.w3.org/2001/XMLSchema" schemaLocation="http://throng.invalid/a.xsd"/>"#;
    vec![
        Attempt::new("ill-formed XML", Probe::Syntax, cut(body, body.len() - end - 10)),
        Attempt::new("a DOCTYPE with an entity", Probe::Doctype, doctype),
        Attempt::new("a schema import in a header", Probe::Unusual, with_header(import)),
        Attempt::new(
            "a wrong envelope namespace",
            Probe::Envelope,
            body.replacen(soap.envelope_namespace(), "urn:example:wrong", 1),
        ),
        Attempt::new(
            "an unknown mustUnderstand header",
            Probe::MustUnderstand,
            with_header(r#"<x xmlns="urn:example:unknown" soap:mustUnderstand="1"/>"#),
        ),
        Attempt::new(
            "an element after the Body",
            Probe::Unusual,
            [&body[..end], "<x xmlns=\"urn:example:unknown\"/>\n", &body[end..]].concat(),
        ),
        Attempt::new(
            "an unknown operation",
            Probe::Value,
            holding(r#"<unknown xmlns="urn:example:unknown"/>"#),
        ),
        Attempt {
            header: Some(("SOAPAction", None)),
            ..Attempt::new("no SOAPAction", Probe::Unusual, body)
        },
        Attempt::new("200 nested elements", Probe::Nesting, nested(200)),
        // Last, since it can leave a server busy.
        Attempt::new("50,000 nested elements", Probe::Nesting, nested(DEEP)),
    ]
}

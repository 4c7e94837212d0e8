//! Following a redirect without carrying secrets to another origin.

use bytes::Bytes;
use throng_message::{Headers, Masker, Protocol, Request, Response, is_secret_name};
use throng_model::Span;
use url::Url;

use crate::journey::eval::error::{StepError, StepResult};

pub fn redirect_target(from: &Url, response: &Response, span: &Span) -> StepResult<Option<Url>> {
    let location =
        response.headers.get("Location").filter(|_| (300..400).contains(&response.status));
    let resolve = |location: &str| {
        let url = from.join(location).ok().filter(|url| Protocol::Http.serves(url));
        url.ok_or_else(|| {
            StepError::new(
                "invalid redirect",
                span,
                format!("cannot follow a redirect to {location:?}"),
            )
        })
    };
    location.map(resolve).transpose()
}

/// `secrets` is given when the redirect leaves for an origin that is not trusted with them.
pub fn redirected(
    request: &Request,
    status: u16,
    to: Url,
    secrets: Option<&Masker>,
    span: &Span,
) -> StepResult<Request> {
    // Hurl turns every method into GET here, even HEAD and PUT, which a browser would keep.
    let keeps_body = !(301..=303).contains(&status) || request.method == "GET";
    let leaves = to.origin() != request.url.origin();
    let mut headers = Headers::default();
    for (name, value) in request.headers.iter() {
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        let stale =
            (leaves && is("Host")) || (!keeps_body && (is("Content-Type") || is("Content-Length")));
        if !stale
            && !secrets.is_some_and(|secrets| is_secret_name(name) || secrets.holds_secret(value))
        {
            headers.push(name, value).expect("it was a header before");
        }
    }
    let (method, body) = if keeps_body {
        (request.method.clone(), request.body.clone())
    } else {
        ("GET".into(), Bytes::new())
    };
    let text = String::from_utf8_lossy(&body);
    let only_adds_tls =
        to.host() == request.url.host() && (request.url.scheme(), to.scheme()) == ("http", "https");
    if secrets.is_some_and(|secrets| {
        secrets.holds_secret(&text) || !only_adds_tls && Masker::names_secret(&text)
    }) {
        let message = format!(
            "a redirect would send a secret in the body to {}",
            to.origin().ascii_serialization()
        );
        return Err(StepError::new("unsafe redirect", span, message)
            .help("if that is meant, set `location-trusted: true`"));
    }
    Ok(Request { headers, body, ..Request::new(method, to) })
}

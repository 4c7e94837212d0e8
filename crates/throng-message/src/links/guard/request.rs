//! Requests with another method than GET, which single-page applications also use to read.

use serde_json::Value;

use super::address::Address;
use super::vocabulary::{Words, is_order};

/// What an endpoint that takes its question in a body is called.
static QUERIES: Words =
    Words::new("count filter find history list lookup paginate search suggest autocomplete");

/// Whether a request that is not a GET is shown only to read: a HEAD, a GraphQL query, or a POST to
/// an endpoint that searches or counts.
pub fn is_reading_request(method: &str, url: &str, body: &str) -> bool {
    if method != "POST" {
        return matches!(method, "HEAD" | "OPTIONS");
    }
    let address = Address::of(url);
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let is_graphql_query = match &json {
        Value::Array(batch) => !batch.is_empty() && batch.iter().all(is_graphql_query),
        single => is_graphql_query(single),
    };
    // A form or an object with a name, sent to `/list` or `/filter`, is a new list or filter.
    let is_question = body.is_empty() || (json.is_object() && !json["name"].is_string());
    let is_search = matches!(address.last_name(), [name] if QUERIES.has(name))
        && !address.target.path.ends_with(|c: char| c.is_ascii_digit())
        && !address.names().any(is_order)
        && !address.has_action_parameter();
    is_graphql_query || (is_search && is_question)
}

fn is_graphql_query(body: &Value) -> bool {
    body["query"].as_str().map(str::trim).is_some_and(|query| {
        (query.starts_with('{') || query.starts_with("query")) && !query.contains("mutation")
    })
}

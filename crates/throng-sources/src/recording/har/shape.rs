//! The members of a HAR file that are read. Exporters disagree on types, so every single value is taken as written.

use std::borrow::Cow;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Written<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Written<'a> {
    fn json(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub fn is_given(self) -> bool {
        self.0.is_some()
    }

    pub fn is_empty(self) -> bool {
        matches!(self.json(), "" | "\"\"")
    }

    pub fn text(self) -> Cow<'a, str> {
        let json = self.json();
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            None => json.into(),
            Some(plain) if memchr::memchr(b'\\', plain.as_bytes()).is_none() => plain.into(),
            // As bytes, since browsers write halves of surrogate pairs, which a string refuses.
            Some(_) => serde_json::Deserializer::from_str(json)
                .deserialize_bytes(Lossy)
                .unwrap_or_default()
                .into(),
        }
    }

    pub fn fingerprint(self) -> u64 {
        std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), self.json())
    }

    pub fn number(self) -> f64 {
        self.json().trim_matches('"').parse().unwrap_or(0.0)
    }
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(throng_message::decode_text(bytes, None).into_owned())
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a log")]
pub struct Archive<'a> {
    #[serde(borrow)]
    pub log: Log<'a>,
}

#[derive(Deserialize)]
#[serde(expecting = "a log with entries")]
pub struct Log<'a> {
    #[serde(borrow)]
    pub entries: Vec<Entry<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an entry with a request")]
pub struct Entry<'a> {
    #[serde(borrow, default, rename = "startedDateTime")]
    pub started: Written<'a>,
    #[serde(borrow, default)]
    pub time: Written<'a>,
    #[serde(borrow)]
    pub request: Request<'a>,
    #[serde(borrow)]
    pub response: Option<Response<'a>>,
    #[serde(borrow, default, rename = "_resourceType")]
    pub resource_type: Written<'a>,
    #[serde(borrow, rename = "_webSocketMessages")]
    pub messages: Option<Vec<Message<'a>>>,
    #[serde(rename = "_throngSocket")]
    pub socket: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a request")]
pub struct Request<'a> {
    #[serde(borrow)]
    pub method: Written<'a>,
    pub url: Written<'a>,
    pub headers: Option<Vec<Pair<'a>>>,
    pub cookies: Option<Vec<Pair<'a>>>,
    pub post_data: Option<PostData<'a>>,
    #[serde(default)]
    pub body_size: Written<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a response")]
pub struct Response<'a> {
    #[serde(borrow)]
    pub status: Written<'a>,
    pub headers: Option<Vec<Pair<'a>>>,
    pub cookies: Option<Vec<Pair<'a>>>,
    pub content: Option<Content<'a>>,
    #[serde(rename = "redirectURL")]
    pub redirect: Written<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a name with a value")]
pub struct Pair<'a> {
    #[serde(borrow)]
    pub name: Written<'a>,
    pub value: Written<'a>,
    pub file_name: Written<'a>,
    pub content_type: Written<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a request's body")]
pub struct PostData<'a> {
    #[serde(borrow)]
    pub mime_type: Written<'a>,
    pub text: Written<'a>,
    pub encoding: Written<'a>,
    pub params: Option<Vec<Pair<'a>>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a response's content")]
pub struct Content<'a> {
    #[serde(borrow)]
    pub mime_type: Written<'a>,
    pub text: Written<'a>,
    pub encoding: Written<'a>,
    pub size: Written<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message<'a> {
    #[serde(borrow, rename = "type")]
    pub direction: Written<'a>,
    pub opcode: Written<'a>,
    pub data: Written<'a>,
}

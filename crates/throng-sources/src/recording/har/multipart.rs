//! The parts of a `multipart/form-data` body.

use memchr::memmem;
use throng_message::Headers;

use crate::recording::entry::MultipartField;

/// The boundary is taken from the first line, since exporters drop it from the header.
/// `was_text` says that the exporter decoded the body, which Firefox does with one character for each byte.
pub fn parse(body: &[u8], was_text: bool) -> Option<Vec<MultipartField>> {
    let start = memmem::find(body, b"--")?;
    let line = &body[start..start + memmem::find(&body[start..], b"\r\n")?];
    let delimiter = [b"\r\n", line].concat();
    let mut parts = Vec::new();
    let mut rest = &body[start + line.len()..];
    while !rest.starts_with(b"--") {
        let end = memmem::find(rest, &delimiter)?;
        let head = memmem::find(&rest[..end + 2], b"\r\n\r\n")?;
        let headers = Headers::from_wire(rest.get(2..head + 2)?);
        parts.push(part(&headers, rest.get(head + 4..end).unwrap_or_default(), was_text)?);
        rest = &rest[end + delimiter.len()..];
    }
    Some(parts)
}

fn part(headers: &Headers, content: &[u8], was_text: bool) -> Option<MultipartField> {
    let disposition = headers.get("Content-Disposition")?;
    let parameter = |key: &str| {
        let (_, rest) =
            [" ", ";"].iter().find_map(|gap| disposition.split_once(&format!("{gap}{key}=")))?;
        let value = rest
            .strip_prefix('"')
            .map_or_else(|| rest.split(';').next(), |quoted| quoted.split('"').next());
        value.map(|value| value.replace("%22", "\""))
    };
    let name = parameter("name")?;
    let text = String::from_utf8_lossy(content);
    let Some(file_name) = parameter("filename") else {
        return Some(MultipartField::Field { name, value: text.into() });
    };
    let content_type = headers.get("Content-Type").map(str::to_owned);
    let is_binary =
        was_text && !content_type.as_ref().is_some_and(|named| named.starts_with("text/"));
    let bytes = is_binary.then(|| text.chars().map(|c| u8::try_from(c).ok()).collect()).flatten();
    Some(MultipartField::File {
        name,
        file_name,
        content_type,
        content: Some(bytes.unwrap_or_else(|| content.to_vec())),
    })
}

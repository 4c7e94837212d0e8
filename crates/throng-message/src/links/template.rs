//! Groups similar URLs under one name, such as `/item/{id}`.

/// Whether a text looks drawn at random, as a UUID, a hash or a session id does.
pub fn is_token(text: &str) -> bool {
    let bytes = text.as_bytes();
    if bytes.len() < 8
        || !bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
    {
        return false;
    }
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_hex = text
        .split('-')
        .all(|part| part.len() >= 4 && part.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = bytes.windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
    let long = bytes.len() >= 16;
    (is_hex && digits > 0 && (long || digits < bytes.len()))
        || (long && digits > 0 && changes * 4 >= bytes.len())
}

/// The template of a path and query: numbers and tokens become `{id}`, titles `{slug}`, and a query keeps its names.
pub fn url_template(target: &str) -> String {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut template = String::with_capacity(target.len());
    for (index, segment) in path.split('/').enumerate() {
        template += if index == 0 { "" } else { "/" };
        let is_extension =
            |(_, end): &(&str, &str)| end.len() <= 5 && end.starts_with(char::is_alphabetic);
        let stem = segment.rsplit_once('.').filter(is_extension).map_or(segment, |(stem, _)| stem);
        push_stem(&mut template, stem);
        template += &segment[stem.len()..];
    }
    let mut names: Vec<_> =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=')).collect();
    names.sort_unstable();
    names.dedup_by_key(|pair| pair.map(|(name, _)| name));
    for (index, pair) in names.into_iter().enumerate() {
        template += if index == 0 { "?" } else { "&" };
        template.extend(pair.map_or(["{value}", ""], |(name, _)| [name, "={value}"]));
    }
    template
}

fn push_stem(template: &mut String, stem: &str) {
    let is_version = stem.len() <= 3 && stem.starts_with('v');
    if is_token(stem) {
        *template += "{id}";
    } else if stem.matches('-').count() >= 3 || stem.matches('%').count() >= 3 {
        *template += "{slug}";
    } else if is_version || stem.contains('%') {
        *template += stem;
    } else {
        let mut rest = stem;
        while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
            let number =
                rest[start..].split(|c: char| !c.is_ascii_digit() && !"-._".contains(c)).next();
            template.extend([&rest[..start], "{id}"]);
            rest =
                &rest[start + number.unwrap_or_default().trim_end_matches(['-', '.', '_']).len()..];
        }
        *template += rest;
    }
}

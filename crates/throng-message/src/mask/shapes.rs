//! Values that are known by their shape alone.

use std::ops::Range;

use memchr::memmem;

use super::Spans;
use crate::personal::Personal;

/// How the keys of widely used services start.
const KEY_PREFIXES: [&str; 15] = [
    "AKIA",
    "ASIA",
    "AIza",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "npm_",
];
const SHORTEST_KEY: usize = 20;

pub fn personal_data(text: &str) -> Spans {
    let bytes = text.as_bytes();
    let mut spans = card_numbers(bytes);
    let others = Personal::surely_in(text).filter(|(_, kind)| *kind != Personal::Email);
    spans.extend(others.map(|(span, _)| span));
    spans.extend(memchr::memchr_iter(b'@', bytes).filter_map(|at| mailbox(bytes, at)));
    spans
}

pub fn credentials(text: &str) -> Spans {
    let bytes = text.as_bytes();
    let mut spans: Spans =
        memmem::find_iter(bytes, "://").filter_map(|at| user_in_url(bytes, at + 3)).collect();
    spans.extend(memmem::find_iter(bytes, "Bearer ").filter_map(|at| bearer_token(bytes, at + 7)));
    spans.extend(web_tokens(bytes));
    spans.extend(private_keys(text));
    spans.extend(service_keys(bytes));
    spans
}

pub fn service_keys(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let words = bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"-_".contains(byte));
    let is_key = |word: &&[u8]| {
        word.len() >= SHORTEST_KEY
            && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix.as_bytes()))
            && word.iter().any(u8::is_ascii_digit)
    };
    let start = |word: &[u8]| word.as_ptr().addr() - bytes.as_ptr().addr();
    words.filter(is_key).map(move |word| start(word)..start(word) + word.len())
}

/// Letters, digits and the given others, from `start` on.
pub fn run(bytes: &[u8], start: usize, others: &[u8]) -> Range<usize> {
    let length = bytes[start..]
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || others.contains(byte))
        .count();
    start..start + length
}

/// The part of an e-mail address before the `@`.
pub fn mailbox(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let domain = str::from_utf8(&bytes[run(bytes, at + 1, b".-")]).ok()?.trim_end_matches('.');
    let (_, top) = domain.rsplit_once('.')?;
    let is_image = matches!(top, "png" | "jpg" | "jpeg" | "gif" | "svg" | "webp" | "avif");
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._+-".contains(byte);
    let length = bytes[..at].iter().rev().take_while(is_part).count();
    (top.len() >= 2 && top.bytes().all(|byte| byte.is_ascii_alphabetic()) && !is_image)
        .then_some(at - length..at)
}

fn user_in_url(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    let authority =
        bytes[start..].iter().take_while(|byte| !b"/?#\"<> \r\n".contains(byte)).count();
    Some(start..start + memchr::memrchr(b'@', &bytes[start..start + authority])?)
}

pub fn bearer_token(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    let token = run(bytes, start, b"-._~+/");
    (token.len() >= 8 && bytes[token.clone()].iter().any(u8::is_ascii_digit)).then_some(token)
}

fn web_tokens(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut searched = 0;
    let candidates = std::iter::from_fn(move || {
        let token = run(bytes, searched + memmem::find(&bytes[searched..], b"eyJ")?, b"-_.");
        searched = token.end;
        Some(token)
    });
    candidates.filter(|token| token.len() >= 20 && bytes[token.clone()].contains(&b'.'))
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    let starts = text.match_indices("PRIVATE KEY-----").map(|(at, marker)| at + marker.len());
    starts
        .step_by(2)
        .map(|start| start..text[start..].find("-----").map_or(text.len(), |length| start + length))
}

fn card_numbers(bytes: &[u8]) -> Spans {
    let is_boundary =
        |at: usize| at == 0 || !bytes[at - 1].is_ascii_alphanumeric() && bytes[at - 1] != b'.';
    let starts = (0..bytes.len()).filter(|&at| matches!(bytes[at], b'2'..=b'6') && is_boundary(at));
    starts.filter_map(|start| card_number(bytes, start)).collect()
}

pub fn card_number(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    let mut digits = [0; 19];
    let mut count = 0;
    for (at, &byte) in bytes.iter().enumerate().skip(start) {
        match byte {
            b'0'..=b'9' if count < digits.len() => {
                (digits[count], count) = (byte - b'0', count + 1)
            }
            b' ' | b'-' if count >= 4 && bytes[at - 1].is_ascii_digit() => continue,
            _ => break,
        }
        if !bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric) && is_card(&digits[..count]) {
            return Some(start..at + 1);
        }
    }
    None
}

/// An issuer's prefix and length, and the Luhn check. Timestamps and most long ids fail the first.
fn is_card(digits: &[u8]) -> bool {
    let is_issued = match digits {
        [2, 2..=7, ..] | [3, 5, ..] | [5, ..] => digits.len() == 16,
        [3, 4 | 7, ..] => digits.len() == 15,
        [3, 0 | 6 | 8, ..] => matches!(digits.len(), 14 | 16),
        [4, ..] => matches!(digits.len(), 13 | 16 | 19),
        [6, ..] => digits.len() >= 16,
        _ => false,
    };
    let weigh = |(place, &digit): (usize, &u8)| {
        u32::from(if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit })
    };
    is_issued && digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

//! Drive an app's GUI and compare its screens.

pub mod android;
mod diff;
pub mod driver;
pub mod evidence;
pub mod judge;
pub mod screen;
pub mod step;
pub mod web;

pub use diff::Diff;

const LONGEST_QUOTATION: usize = 60;

/// The start of a text that a message quotes.
fn shorten(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTATION) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

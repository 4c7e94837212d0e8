//! The project's Markdown pages, for the tests that keep them true.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// One Markdown file of the manual.
pub struct Page {
    /// From the project's root, such as `docs/load.md`.
    pub name: String,
    pub text: String,
}

/// The root of the repository.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The pages in the root and in `docs/`.
pub static PAGES: LazyLock<Vec<Page>> = LazyLock::new(|| {
    let names_in = |folder: &'static str| {
        let entries = fs::read_dir(root().join(folder)).unwrap();
        entries.map(move |entry| format!("{folder}{}", entry.unwrap().file_name().display()))
    };
    let names = names_in("").chain(names_in("docs/")).filter(|name| name.ends_with(".md"));
    names.map(|name| Page { text: fs::read_to_string(root().join(&name)).unwrap(), name }).collect()
});

pub fn page(name: &str) -> &'static Page {
    PAGES.iter().find(|page| page.name == name).unwrap_or_else(|| panic!("there is no {name}"))
}

impl Page {
    /// The fenced blocks in that language.
    pub fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        self.text
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }

    /// The lines outside fenced blocks.
    pub fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("```").step_by(2).flat_map(str::lines)
    }

    /// The inline code spans.
    pub fn spans(&self) -> impl Iterator<Item = &str> {
        self.prose().flat_map(|line| line.split('`').skip(1).step_by(2))
    }
}

/// Asserts that the manual explains a finding's rule. It is called for each rule in a test's
/// report.
pub(crate) fn assert_explains(rule: &str) {
    let is_of_ws_i = rule.strip_prefix('R').is_some_and(|number| number.parse::<u16>().is_ok());
    let is_explained = || PAGES.iter().any(|page| page.text.contains(&format!("`{rule}`")));
    assert!(is_of_ws_i || is_explained(), "no page in docs/ explains the finding `{rule}`");
}

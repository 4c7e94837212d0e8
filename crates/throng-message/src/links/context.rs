//! Where a link stands in its page, and what its markup says besides its address.

use super::tags::Tags;

/// Deeper elements count as part of the ancestor at this depth.
const DEEPEST: usize = 256;
const VOID_ELEMENTS: [&str; 14] = [
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source",
    "track", "wbr",
];

/// The part of a page that holds a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Region {
    /// No element around the link says what it is part of.
    #[default]
    Unmarked,
    /// A navigation landmark outside the main content and outside any row.
    Navigation,
    /// The main content, or a form.
    Main,
    /// A table row, list item or article, with its number in the page.
    Row(u32),
}

/// What the markup in and around an `<a>` says about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkMarkup<'a> {
    /// Known only in a page from [`super::Page::read_with_regions`].
    pub region: Region,
    /// It shows no text of its own, only an icon or an image.
    pub is_icon: bool,
    /// It asks crawlers not to follow it.
    pub is_nofollow: bool,
    /// A script handles the click, so its address may never be requested as it stands.
    pub is_scripted: bool,
    pub class: &'a str,
    /// The class or the file of the first icon inside it. Known only where the region is.
    pub icon: &'a str,
}

impl LinkMarkup<'_> {
    /// Whether its fragment is a switch for a script, and not the name of a place in a page.
    pub fn is_script_switch(&self) -> bool {
        let is_hook = |class: &str| {
            class.starts_with("js-") || class.ends_with("-js") || class.contains("toggle")
        };
        self.is_scripted || self.class.split_ascii_whitespace().any(is_hook)
    }
}

/// The elements that are open at the parser's position.
#[derive(Default)]
pub(super) struct OpenElements {
    stack: Vec<(String, Region)>,
    rows: u32,
}

impl OpenElements {
    pub fn region(&self) -> Region {
        self.stack.last().map_or(Region::Unmarked, |(_, region)| *region)
    }

    /// `name` is in lower case.
    pub fn open(&mut self, name: &str, tags: &Tags) {
        if VOID_ELEMENTS.contains(&name) || tags.self_closing || self.stack.len() >= DEEPEST {
            return;
        }
        // These may leave out their end tag.
        let is_open = self.stack.last().is_some_and(|(open, _)| open == name);
        if is_open && matches!(name, "li" | "tr" | "td" | "p" | "option") {
            self.stack.pop();
        }
        let role = tags.get("role").unwrap_or_default();
        let region = match (self.region(), name, &*role) {
            (_, "main" | "form", _) | (_, _, "main") if !self.is_in_row() => Region::Main,
            (Region::Unmarked, "nav", _) | (Region::Unmarked, _, "navigation" | "menubar") => {
                Region::Navigation
            }
            (Region::Navigation, ..) => Region::Navigation,
            // A list inside a row is that row's menu.
            (Region::Row(_), "li", _) => self.region(),
            (_, "tr" | "li" | "article", _) | (_, _, "row" | "listitem") => {
                self.rows += 1;
                Region::Row(self.rows)
            }
            (outer, ..) => outer,
        };
        self.stack.push((name.to_owned(), region));
    }

    pub fn close(&mut self, name: &str) {
        if let Some(depth) = self.stack.iter().rposition(|(open, _)| open == name) {
            self.stack.truncate(depth);
        }
    }

    fn is_in_row(&self) -> bool {
        matches!(self.region(), Region::Row(_))
    }
}

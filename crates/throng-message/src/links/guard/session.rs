//! The guard for a visitor with a session: a link is followed only if nothing suggests that it acts.

use foldhash::{HashMap, HashSet};

use super::address::Address;
use super::vocabulary::*;
use super::{Assessment, Reason, assess_anonymous};
use crate::links::tags::unescape;
use crate::links::{Effect, Link, Region, Role};

/// A link, with what has been taken from its address and its label.
struct Candidate<'a> {
    link: &'a Link<'a>,
    url: &'a str,
    address: Address<'a>,
    label: Vec<String>,
}

/// What the other links of the page say about one.
#[derive(Clone, Copy, Default)]
struct Siblings {
    /// Its label also leads elsewhere, so it names an operation and not a record.
    share_label: bool,
    /// An earlier link leads to the same record under another address.
    share_record: bool,
}

/// Assesses each link of the page at `page`. Each comes with the absolute URL that it leads to.
pub fn assess_links(page: &str, links: &[(&Link, &str)]) -> Vec<Assessment> {
    let page = Address::of(page);
    let candidates: Vec<_> = links.iter().map(|(link, url)| Candidate::new(link, url)).collect();
    let mut by_label = HashMap::<&[String], HashSet<&str>>::default();
    let mut first_of_record = HashMap::default();
    for candidate in candidates.iter().filter(|candidate| candidate.link.role == Role::Page) {
        by_label.entry(&candidate.label).or_default().insert(candidate.url);
        if let Some(record) = candidate.record_in_row() {
            first_of_record.entry(record).or_insert(candidate.url);
        }
    }
    let assess = |candidate: &Candidate| {
        let first = candidate.record_in_row().and_then(|record| first_of_record.get(&record));
        let siblings = Siblings {
            share_label: by_label.get(&candidate.label[..]).is_some_and(|urls| urls.len() > 1),
            share_record: first.is_some_and(|first| *first != candidate.url),
        };
        candidate.assess(&page, siblings)
    };
    candidates.iter().map(assess).collect()
}

/// Assesses a GET that no link stands for, such as one from a script of the page at `page`.
/// `is_from_button` says that the press of a button caused it.
pub fn assess_address(page: &str, url: &str, role: Role, is_from_button: bool) -> Assessment {
    let mut link = Link::new(url, role);
    link.markup.is_scripted = is_from_button;
    Candidate::new(&link, url).assess(&Address::of(page), Siblings::default())
}

/// A destroying verb alone, or with "all": `purge`, `delete-all-users`.
fn is_bare_destruction(name: &[String]) -> bool {
    match name {
        [verb] => DESTRUCTIONS.has(verb),
        [verb, object, ..] => DESTRUCTIONS.has(verb) && object == "all",
        [] => false,
    }
}

impl<'a> Candidate<'a> {
    fn new(link: &'a Link<'a>, url: &'a str) -> Self {
        Self { link, url, address: Address::of(url), label: split_name(&unescape(link.label)) }
    }

    /// The row's number, or 0 outside rows, and the record's id.
    fn record_in_row(&self) -> Option<(u32, &'a str)> {
        let row = if let Region::Row(row) = self.link.markup.region { row } else { 0 };
        Some((row, self.address.record()?))
    }

    fn assess(&self, page: &Address, siblings: Siblings) -> Assessment {
        let address = &self.address;
        let classes = split_classes(self.link.markup.class);
        match self.link.effect {
            Effect::Submits => return Assessment::Doubtful(Reason::Method),
            Effect::Confirms => return Assessment::Acts(Reason::Confirmation),
            Effect::Reads if classes.iter().any(|class| class.contains("confirm")) => {
                return Assessment::Acts(Reason::Confirmation);
            }
            Effect::Reads if self.is_plain_file(siblings) => {
                return assess_anonymous(self.link, self.url);
            }
            Effect::Reads => {}
        }
        if self.signs_out() {
            return Assessment::Acts(Reason::SignOut);
        }
        if address.has_token() {
            return Assessment::Acts(Reason::Token);
        }
        let has_record = address.record().is_some();
        let names_action = !address.is_documentation() && address.names().any(is_order);
        if names_action && (has_record || address.names().any(is_bare_destruction)) {
            return Assessment::Acts(Reason::NamedAction);
        }
        let is_about_page = has_record && address.record() == page.record();
        if self.link.markup.region == Region::Navigation && !is_about_page {
            return Assessment::Navigation;
        }
        // A program that bundles styles or scripts has parameters of any shape.
        if matches!(self.link.role, Role::Style | Role::Script) && !address.has_action_parameter() {
            return Assessment::Plain;
        }
        if address.acts_on_record() || address.acts_on_page(page) {
            return Assessment::Suspect(Reason::RecordAction);
        }
        let is_of_record = has_record || matches!(self.link.markup.region, Region::Row(_));
        if names_action || address.has_action_parameter() || self.is_labelled_as_action(page) {
            let reason = if has_record { Reason::RecordAction } else { Reason::NamedAction };
            return Assessment::Suspect(reason);
        }
        // Verbs of other languages end in "s" too, so that is not enough for a button.
        if self.is_button() && address.ends_in_plural_after_id() {
            return Assessment::Doubtful(Reason::RecordControl);
        }
        if address.only_displays(page) {
            return Assessment::Plain;
        }
        let is_named_after_program =
            has_record && address.has_room_for_verb() && self.label == address.last_name();
        let is_one_of_several = siblings.share_label
            || siblings.share_record
            || is_about_page
            || is_named_after_program;
        if is_of_record && self.link.role == Role::Page && (is_one_of_several || self.is_button()) {
            Assessment::Doubtful(Reason::RecordControl)
        } else if self.is_button() {
            Assessment::Doubtful(Reason::Button)
        } else {
            Assessment::Plain
        }
    }

    /// Whether it leads to a file, and is not a control for one, as in the rows of a file manager.
    fn is_plain_file(&self, siblings: Siblings) -> bool {
        let is_in_row = matches!(self.link.markup.region, Region::Row(_));
        let is_page = self.address.target.file().1.starts_with("htm");
        let is_row_control = is_in_row && !is_page && (siblings.share_label || self.is_button());
        let is_control =
            self.link.role == Role::Page && (is_row_control || self.address.is_file_after_verb());
        self.address.is_file() && !is_control
    }

    fn signs_out(&self) -> bool {
        let is_exit = |name: &[String]| matches!(name, [word] if EXITS.has(word));
        let markup = self.link.markup;
        let hints = markup.class.split_whitespace().chain(markup.icon.split_whitespace());
        let mut names = self.address.names().chain([&self.label[..]]);
        let is_named = names.any(|name| is_sign_out(name) || is_exit(name));
        (is_named && !self.address.is_documentation())
            || hints.map(split_name).any(|hint| is_sign_out(&hint))
    }

    /// By its label, its class or its icon.
    fn is_labelled_as_action(&self, page: &Address) -> bool {
        let markup = self.link.markup;
        let hints = split_classes(&format!("{} {}", markup.class, markup.icon));

        let destroys = self.label.len() <= 4 && names_destruction(&self.label.join(" "));
        // A record may be called "Update the docs", and "Cancel" leads back from a form.
        let orders = is_order(&self.label) && !self.address.only_displays(page);
        !self.address.is_documentation() && (destroys || orders || WARNING_CLASSES.has_any(&hints))
    }

    /// Whether it looks like a control, and not like the name of the place that it leads to.
    fn is_button(&self) -> bool {
        let markup = self.link.markup;
        let is_symbol = !self.link.label.is_empty()
            && !self.label.iter().any(|word| word.len() > 1 || word.contains(char::is_numeric));
        markup.is_icon
            || is_symbol
            || markup.is_script_switch()
            || markup.is_nofollow
            || BUTTON_CLASSES.has_any(&split_classes(markup.class))
    }
}

//! The id of a record that the journey made, where only the links of a list tell it. Others add records too.

use throng_message::Document;
use throng_message::field::quoted;

use super::{NEAR, Tracer};
use crate::recording::origins::{Origin, Place};
use crate::recording::{is_password_name, uses};
use crate::writer::Text;

/// A shorter text may stand in any row.
const SHORTEST_MARK: usize = 3;

/// A value that a change sent, and what stands for it in the scenario.
pub struct Typed {
    pub entry: usize,
    pub value: String,
    pub text: Text,
}

impl Tracer<'_> {
    pub(super) fn note_typed(&mut self, entry: usize, sent: &uses::Use, text: &Text) {
        if self.journey.entries[entry].acts()
            && sent.value.len() >= SHORTEST_MARK
            && !is_password_name(&sent.name)
        {
            self.typed.push(Typed { entry, value: sent.value.clone(), text: text.clone() });
        }
    }

    /// It must be in the row of what was typed, and new to the same page from before the change, as far as the recording shows either.
    pub(super) fn newest_link(&mut self, origin: Origin, value: &str) -> Text {
        let entries = &self.journey.entries;
        let key = (origin.name.clone(), value.to_owned());
        if let Some(known) = self.newest.get(&key) {
            return known.clone();
        }
        let is_same_page = |at: &usize| {
            entries[*at].url.path() == entries[origin.entry].url.path()
                && self.origins.pages.contains_key(at)
                && self.journey.visit(*at).last() == *at
        };
        let earlier = (0..self.first_link(&origin, value)).rev().take(NEAR * 50).find(is_same_page);
        let earlier = earlier.map(|entry| Origin { entry, ..origin.clone() });
        let numbers = match self.mark(&origin, value) {
            Some(mark) => {
                let link = quoted(&self.origins.link_starts[&origin.query]);
                let name = format!("{}_page", origin.name);
                let page = self.captured_as(Origin {
                    entry: origin.entry,
                    place: Place::Body,
                    name,
                    query: "body".into(),
                });
                format!("linked({page}, {link}, {})", mark.as_string())
            }
            None => self.captured_as(origin),
        };
        let recipe = match earlier {
            Some(earlier) => format!("newest({numbers}, {})", self.captured_as(earlier)),
            None => format!("max({numbers})"),
        };
        let made = self.set(&format!("new_{}_id", super::stem(&key.0)), &recipe);
        self.newest.insert(key, made.clone());
        made
    }

    /// What was typed and stands in the record's row, and in the fewest others.
    fn mark(&self, origin: &Origin, value: &str) -> Option<Text> {
        let page = Document::html(&self.journey.entries[origin.entry].text()).ok()?;
        let id = value.parse().ok()?;
        let change = self.journey.visit(self.first_link(origin, value)).first();
        let since = &self.typed[self.typed.partition_point(|typed| typed.entry < change)..];
        let marks =
            since.iter().take_while(|typed| typed.entry <= origin.entry).take(NEAR).filter_map(
                |typed| {
                    let rows =
                        page.numbers_beside(&self.origins.link_starts[&origin.query], &typed.value);
                    (rows.last() == Some(&id)).then_some((rows.len(), &typed.text))
                },
            );
        marks.min_by_key(|(rows, _)| *rows).map(|(_, text)| text.clone())
    }

    /// The entry in which links of this shape first reached this number.
    fn first_link(&self, origin: &Origin, value: &str) -> usize {
        self.origins.of[value]
            .iter()
            .find(|known| known.query == origin.query)
            .map_or(0, |known| known.entry)
    }

    /// Whether that was after something was changed.
    pub(super) fn is_new_link(&self, origin: &Origin, value: &str) -> bool {
        let cause = self.journey.cause(self.first_link(origin, value));
        cause.acts() && !uses::payload(cause).iter().any(|sent| is_password_name(&sent.name))
    }
}

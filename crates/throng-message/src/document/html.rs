//! HTML into the tree that libxml2 builds, which is not a browser's: no `tbody` is added, for one.

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, State, Tokenizer};
use xpath_eval::NodeKind;

use super::html_rules::{closes, is_flag, is_void, rank};
use super::{BadDocument, Builder, Document, MAX_DEPTH};

/// Repeated names are looked for among an element's first attributes only, which keeps the work linear.
const ATTRIBUTES_COMPARED: usize = 64;

impl Document {
    pub fn html(text: &str) -> Result<Self, BadDocument> {
        let mut tree =
            Tree { builder: Builder::new(true, text.len()), tag: Tag::None, seen: Seen::default() };
        let emitter =
            CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| tree.accept(event));
        let mut tokenizer =
            Tokenizer::new_with_emitter(text.trim_start_matches('\u{feff}'), emitter);
        while let Some(Ok(next)) = tokenizer.next() {
            tokenizer.set_state(next?);
        }
        drop(tokenizer);
        tree.builder.finish()
    }
}

struct Tree {
    builder: Builder,
    tag: Tag,
    seen: Seen,
}

/// The start tag that is being read.
#[derive(Clone, Copy, PartialEq)]
enum Tag {
    None,
    Open,
    /// Its last attribute awaits a value.
    Named,
}

#[derive(Default)]
struct Seen {
    head: bool,
    body: bool,
    /// Misplaced `html`, `head` and `body` tags, whose end tags are dropped too.
    misplaced: usize,
}

impl Tree {
    /// Returns the tokenizer's next state, if that must change.
    fn accept(&mut self, event: CallbackEvent) -> Option<Result<State, BadDocument>> {
        let text = |bytes| str::from_utf8(bytes).unwrap_or_default();
        match event {
            CallbackEvent::OpenStartTag { name } => self.start(text(name)),
            CallbackEvent::AttributeName { name } if self.tag != Tag::None => {
                self.attribute(text(name))
            }
            CallbackEvent::AttributeValue { value } if self.tag == Tag::Named => {
                self.attribute_value(text(value))
            }
            CallbackEvent::CloseStartTag { self_closing } => return self.started(self_closing),
            CallbackEvent::EndTag { name } => self.end(text(name)),
            CallbackEvent::String { value } => self.text(text(value)),
            CallbackEvent::Comment { value } if value.starts_with(b"?xml ") => {}
            CallbackEvent::Comment { value } => {
                self.builder.add(NodeKind::Comment, "", text(value));
            }
            CallbackEvent::ProcessingInstruction { target, data } => {
                self.builder.add(NodeKind::ProcessingInstruction, text(target), text(data));
            }
            _ => {}
        }
        None
    }

    /// The innermost comes first.
    fn open_names(&self) -> impl Iterator<Item = &str> {
        self.builder.open.iter().rev().map(|&index| self.builder.document.name(index))
    }

    fn innermost(&self) -> &str {
        self.open_names().next().unwrap_or_default()
    }

    fn open(&mut self, name: &str) {
        self.seen.head |= name == "head";
        self.seen.body |= name == "body";
        self.builder.open(name);
    }

    /// Closes and opens what a start tag implies.
    fn make_room_for(&mut self, name: &str) {
        while closes(name, self.innermost()) {
            self.builder.close();
        }
        if self.builder.open.is_empty() && name != "html" {
            self.open("html");
        }
        match name {
            "html" | "head" | "body" | "frame" | "frameset" | "noframes" => {}
            "base" | "link" | "meta" | "script" | "style" | "title"
                if self.builder.open.len() == 1 =>
            {
                if !self.seen.head && !self.seen.body {
                    self.open("head");
                }
            }
            _ if self.seen.body || self.open_names().any(|open| open == "head") => {}
            _ => self.open("body"),
        }
    }

    fn start(&mut self, name: &str) {
        self.make_room_for(name);
        let misplaced = match name {
            "html" => !self.builder.open.is_empty(),
            "head" => self.builder.open.len() != 1,
            "body" => self.open_names().any(|open| open == "body"),
            _ => false,
        };
        if misplaced {
            self.seen.misplaced += 1;
        } else {
            self.open(name);
            self.tag = Tag::Open;
        }
    }

    fn attribute(&mut self, name: &str) {
        let document = &self.builder.document;
        let earlier = self.builder.current() + 1..document.nodes.len();
        if earlier.take(ATTRIBUTES_COMPARED).any(|index| document.name(index) == name) {
            self.tag = Tag::Open;
        } else {
            self.builder.add(NodeKind::Attribute, name, if is_flag(name) { name } else { "" });
            self.tag = Tag::Named;
        }
    }

    fn attribute_value(&mut self, value: &str) {
        let Document { nodes, text, .. } = &mut self.builder.document;
        if let Some(attribute) = nodes.last_mut() {
            attribute.value = text.len()..text.len() + value.len();
            text.push_str(value);
        }
    }

    fn started(&mut self, self_closing: bool) -> Option<Result<State, BadDocument>> {
        if std::mem::replace(&mut self.tag, Tag::None) == Tag::None {
            return None;
        }
        if self_closing || is_void(self.innermost()) {
            self.builder.close();
            return None;
        }
        if self.builder.open.len() > MAX_DEPTH {
            return Some(Err(BadDocument::TooDeep));
        }
        matches!(self.innermost(), "script" | "style").then_some(Ok(State::RawText))
    }

    fn end(&mut self, name: &str) {
        if self.seen.misplaced > 0 && matches!(name, "html" | "head" | "body") {
            self.seen.misplaced -= 1;
            return;
        }
        let reachable = self
            .open_names()
            .take_while(|open| rank(open) <= rank(name))
            .position(|open| open == name);
        for _ in 0..reachable.map_or(0, |inside| inside + 1) {
            self.builder.close();
        }
    }

    fn text(&mut self, text: &str) {
        if matches!(self.innermost(), "" | "html" | "head") && !text.trim_ascii().is_empty() {
            self.make_room_for("p");
            self.open("p");
        }
        if !self.builder.open.is_empty() {
            self.builder.add_text(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{XPath, XPathValue};

    fn holds(html: &str, query: &str) -> bool {
        let query: XPath = format!("boolean({query})").parse().unwrap();
        query.evaluate(&Document::html(html).unwrap()) == Ok(XPathValue::Bool(true))
    }

    #[test]
    fn missing_tags_are_implied_but_no_tbody() {
        let html = "<title>T</title><TABLE><tr><td>a<td>b<tr><td><input checked NAME=x name=y></table><p>1<p>2";
        assert!(holds(
            html,
            "/html/head/title='T' and /html/body/table/tr[1]/td[2]='b' and count(/html/body/p)=2"
        ));
        assert!(holds(html, "//input[@checked='checked' and @name='x' and count(@*)=2]"));
    }

    #[test]
    fn a_script_holds_text_and_noscript_holds_elements() {
        assert!(holds(
            "<script>a<b&amp;</script><noscript><img id=i></noscript>",
            "//script='a<b&amp;' and id('i')"
        ));
    }

    #[test]
    fn nesting_is_bounded() {
        assert_eq!(Document::html(&"<div>".repeat(100_000)).unwrap_err(), BadDocument::TooDeep);
    }

    proptest! {
        #[test]
        fn no_text_is_lost(html in "(</?(html|head|body|p|td|div|br|table|b)( a=1)?/?>|é|<!--x-->){0,14}é") {
            let length = html.matches('é').count();
            let query = format!("string-length(/)={length} and count(//*)=count(//*[ancestor-or-self::html])");
            prop_assert!(holds(&html, &query));
        }
    }
}

//! Plain text with variables in it.

use std::ops::Range;

use throng_model::syntax::write;

/// A template: literal text and `{{variable}}` placeholders, not yet escaped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text {
    segments: Vec<TextSegment>,
}

/// A run of literal text in a [`Text`], or one variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TextSegment {
    Plain(String),
    Variable(String),
}

impl From<&str> for Text {
    fn from(plain: &str) -> Self {
        Self::default().plain(plain)
    }
}

impl Text {
    /// `Text::of("base").plain("/orders/").variable("id")` is `{{base}}/orders/{{id}}`.
    pub fn of(variable: &str) -> Self {
        Self::default().variable(variable)
    }

    /// The text with a variable in place of each span. Spans come in order, and do not overlap.
    pub fn with_variables(
        text: &str,
        variables: impl IntoIterator<Item = (Range<usize>, impl AsRef<str>)>,
    ) -> Self {
        let mut out = Self::default();
        let mut at = 0;
        for (span, name) in variables {
            out = out.plain(&text[at..span.start]).variable(name.as_ref());
            at = span.end;
        }
        out.plain(&text[at..])
    }

    pub fn plain(mut self, text: &str) -> Self {
        match self.segments.last_mut() {
            Some(TextSegment::Plain(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.segments.push(TextSegment::Plain(text.to_owned())),
        }
        self
    }

    pub fn variable(mut self, name: &str) -> Self {
        self.segments.push(TextSegment::Variable(name.to_owned()));
        self
    }

    /// Appends another text.
    pub fn then(self, other: &Self) -> Self {
        other.segments.iter().fold(self, |text, segment| match segment {
            TextSegment::Plain(plain) => text.plain(plain),
            TextSegment::Variable(name) => text.variable(name),
        })
    }

    pub fn segments(&self) -> &[TextSegment] {
        &self.segments
    }

    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Escaped for use as a URL, or as the value after a colon.
    pub fn as_value(&self) -> String {
        // Only at the ends of the whole value does a space need its escape.
        let padded = |plain: &str| {
            let written = write::value(&format!("x{plain}x"));
            written[1..written.len() - 1].to_owned()
        };
        let mut value = self.written(r"\u{7b}", padded);
        if value.ends_with(' ') {
            value.replace_range(value.len() - 1.., r"\u{20}");
        }
        if value.starts_with(' ') {
            value.replace_range(..1, r"\u{20}");
        }
        value
    }

    /// Escaped and quoted, for use in an expression.
    pub fn as_string(&self) -> String {
        let inside = |plain: &str| {
            let quoted = throng_message::field::quoted(plain);
            quoted[1..quoted.len() - 1].to_owned()
        };
        format!("\"{}\"", self.written(r"\u{7b}", inside))
    }

    pub(super) fn as_key(&self) -> String {
        self.written(r"\u{7b}", write::key)
    }

    /// Renders the text, escaping literals with `escape`. `brace` replaces a `{` right before a
    /// placeholder, which would otherwise read as `{{{`.
    pub(super) fn written(&self, brace: &str, escape: impl Fn(&str) -> String) -> String {
        let mut out = String::new();
        for segment in &self.segments {
            match segment {
                TextSegment::Plain(plain) => out += &escape(plain),
                TextSegment::Variable(name) => {
                    if out.ends_with('{') {
                        out.replace_range(out.len() - 1.., brace);
                    }
                    out.extend(["{{", name, "}}"]);
                }
            }
        }
        out
    }
}

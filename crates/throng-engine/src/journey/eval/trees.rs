//! The parsed forms of one text, which all queries on it share.

use std::cell::OnceCell;

use throng_message::{BadDocument, Document, Indexed, JsonTree};

/// It stands outside [`Trees`], since the index borrows from it.
pub type DocumentCell = OnceCell<Result<Document, BadDocument>>;

pub struct Trees<'a> {
    pub json: JsonTree,
    document: &'a DocumentCell,
    index: OnceCell<Indexed<'a>>,
}

impl<'a> Trees<'a> {
    pub fn new(document: &'a DocumentCell) -> Self {
        Self { json: JsonTree::default(), document, index: OnceCell::new() }
    }

    pub fn document(
        &self,
        text: &str,
        is_html: impl FnOnce() -> bool,
    ) -> Result<&Indexed<'a>, &'a BadDocument> {
        let parse = || if is_html() { Document::html(text) } else { Document::xml(text) };
        let document = self.document.get_or_init(parse).as_ref()?;
        Ok(self.index.get_or_init(|| Indexed::new(document)))
    }
}

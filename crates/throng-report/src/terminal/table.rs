//! Cells in aligned columns.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::style::{DIM, paint};
use crate::text;

const WIDEST_CELL: usize = 60;

/// The first `left` columns hold words, and the others figures, which align to the right.
pub struct Table {
    left: usize,
    rows: Vec<Vec<(Style, String)>>,
}

impl Table {
    pub fn new(headings: &[&str], left: usize) -> Self {
        let mut table = Self { left, rows: Vec::new() };
        table.row(headings.iter().map(|heading| (DIM, heading)));
        table
    }

    /// Any text is safe here.
    pub fn row(&mut self, cells: impl IntoIterator<Item = (Style, impl AsRef<str>)>) {
        let safe = |text: &str| text::shorten(&text::line(text), WIDEST_CELL).into_owned();
        self.rows.push(cells.into_iter().map(|(style, text)| (style, safe(text.as_ref()))).collect());
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let widest = |column: usize| self.rows.iter().filter_map(|row| Some(row.get(column)?.1.width())).max();
        let widths: Vec<_> = (0..).map_while(widest).collect();
        for row in &self.rows {
            let cell = |(column, (style, text)): (usize, &(Style, String))| {
                let padding = " ".repeat(widths[column] - text.width());
                let text = if text.is_empty() { String::new() } else { paint(*style, text) };
                if column < self.left { text + &padding } else { padding + &text }
            };
            writeln!(out, "{}", row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

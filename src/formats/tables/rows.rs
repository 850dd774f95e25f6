//! A block of a table's rows, as text.

use std::ops::Range;

use crate::feature::{BATCH_BYTES, BATCH_ROWS};

/// What the file says of a cell's type.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Nothing: it is from a CSV file.
    Untyped,
    /// A spreadsheet holds it as text.
    Text,
    /// A spreadsheet holds it as a number, a date or a boolean, and the spelling is ours.
    Value,
}

#[derive(Default)]
pub struct Rows {
    text: String,
    cells: Vec<(Range<usize>, Origin)>,
    /// Each row's line, and the end of its cells.
    rows: Vec<(usize, usize)>,
}

impl Rows {
    pub fn push(&mut self, cell: &str, origin: Origin) {
        self.cells.push((self.text.len()..self.text.len() + cell.len(), origin));
        self.text.push_str(cell);
    }

    pub fn end_row(&mut self, line: usize) {
        self.rows.push((line, self.cells.len()));
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= BATCH_ROWS || self.text.len() + self.cells.len() >= BATCH_BYTES
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows.iter().scan(0, |start, &(line, end)| {
            Some(Row { line, text: &self.text, cells: &self.cells[std::mem::replace(start, end)..end] })
        })
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// Counted from 1, as an editor or a spreadsheet shows it.
    pub line: usize,
    text: &'a str,
    cells: &'a [(Range<usize>, Origin)],
}

impl<'a> Row<'a> {
    pub fn len(self) -> usize {
        self.cells.len()
    }

    /// Empty past the row's end.
    #[inline]
    pub fn get(self, column: usize) -> &'a str {
        self.cells.get(column).map_or("", |(range, _)| &self.text[range.clone()])
    }

    pub fn origin(self, column: usize) -> Origin {
        self.cells.get(column).map_or(Origin::Text, |(_, origin)| *origin)
    }

    /// Trimmed.
    pub fn values(self) -> impl DoubleEndedIterator<Item = &'a str> + ExactSizeIterator {
        (0..self.len()).map(move |column| self.get(column).trim())
    }

    /// The number of cells up to the last that is not blank.
    pub fn extent(self) -> usize {
        self.values().rposition(|value| !value.is_empty()).map_or(0, |last| last + 1)
    }
}

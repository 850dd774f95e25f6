//! Rows of SQLite's values, to hand between the connection's thread and the pool.

use rusqlite::Connection;
use rusqlite::types::{ToSqlOutput, ValueRef};

use crate::error::Result;

/// Rows in one INSERT. Starting a statement costs as much as storing a short row.
const ROWS_A_STATEMENT: usize = 64;
/// What every version of SQLite since 3.32 allows.
const MOST_PARAMETERS: usize = 32_766;

enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(u32, usize),
    Blob(u32, usize),
}

pub struct Cells {
    width: usize,
    /// Row after row. Texts and blobs are a length and a start in `bytes`.
    cells: Vec<Cell>,
    bytes: Vec<u8>,
}

impl Cells {
    pub fn new(width: usize) -> Self {
        Self { width, cells: Vec::new(), bytes: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.width
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.cells[..])
    }

    #[inline]
    pub fn push(&mut self, value: ValueRef<'_>) {
        let mut keep = |bytes: &[u8], cell: fn(u32, usize) -> Cell| {
            self.bytes.extend_from_slice(bytes);
            // Arrow and SQLite both keep a value under 2 GiB.
            cell(bytes.len() as u32, self.bytes.len() - bytes.len())
        };
        let cell = match value {
            ValueRef::Null => Cell::Null,
            ValueRef::Integer(number) => Cell::Integer(number),
            ValueRef::Real(number) => Cell::Real(number),
            ValueRef::Text(bytes) => keep(bytes, Cell::Text),
            ValueRef::Blob(bytes) => keep(bytes, Cell::Blob),
        };
        self.cells.push(cell);
    }

    #[inline]
    fn value(&self, cell: &Cell) -> ValueRef<'_> {
        match *cell {
            Cell::Null => ValueRef::Null,
            Cell::Integer(number) => ValueRef::Integer(number),
            Cell::Real(number) => ValueRef::Real(number),
            Cell::Text(length, start) => ValueRef::Text(&self.bytes[start..][..length as usize]),
            Cell::Blob(length, start) => ValueRef::Blob(&self.bytes[start..][..length as usize]),
        }
    }

    pub fn column(&self, at: usize) -> impl Iterator<Item = ValueRef<'_>> {
        self.cells.chunks_exact(self.width).map(move |row| self.value(&row[at]))
    }

    /// `into` is a table and perhaps its columns, in SQL.
    pub fn insert(&self, connection: &Connection, into: &str) -> Result<()> {
        let row = format!("({})", vec!["?"; self.width].join(","));
        let prepare =
            |rows| connection.prepare(&format!("INSERT OR FAIL INTO {into} VALUES {}", vec![&*row; rows].join(",")));
        let most_rows = (MOST_PARAMETERS / self.width).clamp(1, ROWS_A_STATEMENT);
        let mut statement = prepare(most_rows)?;
        for cells in self.cells.chunks(most_rows * self.width) {
            if cells.len() < most_rows * self.width {
                statement = prepare(cells.len() / self.width)?;
            }
            for (at, cell) in cells.iter().enumerate() {
                statement.raw_bind_parameter(at + 1, ToSqlOutput::Borrowed(self.value(cell)))?;
            }
            statement.raw_execute()?;
        }
        Ok(())
    }
}

//! CSV and spreadsheets. Each only turns its file into [`rows::Rows`] of text, and [`layout::Layout`]'s columns into
//! its file; the header, the types and the geometry are worked out once for both.

mod csv_append;
mod csv_read;
mod csv_text;
mod csv_write;
mod header;
mod layout;
mod places;
mod read;
mod rows;
mod sheet_read;
mod sheet_write;
mod sidecars;
mod values;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Append, Format, Writing};
use crate::error::{Error, Result};

pub(super) const CSV: Format = Format {
    name: "CSV",
    extensions: &["csv", "tsv", "txt"],
    keys: &["encoding", "x", "y", "wkt", "delimiter", "decimal", "header_row", "byte_order_mark"],
    layers: |source| Ok(vec![source.dataset.stem()]),
    open: |source| Ok(csv_read::open(source)?.0.input),
    writing: Some(Writing {
        create: csv_write::create,
        append: Append::Itself,
        is_layered: false,
        keeps_styles: false,
    }),
};

pub(super) const EXCEL: Format = Format {
    name: "XLSX",
    extensions: &["xlsx", "xlsm", "xlsb", "xls", "ods"],
    keys: &["x", "y", "wkt", "decimal", "header_row"],
    layers: sheet_read::layers,
    open: |source| Ok(sheet_read::open(source)?.input),
    writing: Some(Writing {
        create: sheet_write::create,
        append: Append::Itself,
        is_layered: false,
        keeps_styles: false,
    }),
};

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct TableReadOptions {
    /// CSV and Excel: the column of x or longitude, where its name is not a usual one.
    x: Option<String>,
    /// CSV and Excel: the column of y or latitude.
    y: Option<String>,
    /// CSV and Excel: the column of WKT geometry, where its name is not a usual one; "" for a table without geometry.
    wkt: Option<String>,
    /// CSV: the character between values, or "tab". Default: found from the file.
    delimiter: Option<String>,
    /// CSV and Excel: the decimal mark of numbers in text, "." or ",". Default: found from each column.
    decimal: Option<String>,
    /// CSV and Excel: the line with the column names, counted from 1; 0 for none. Default: the first below any title.
    header_row: Option<usize>,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct TableWriteOptions {
    /// CSV and Excel: write points' x to this column, in place of WKT. It replaces an attribute of that name.
    x: Option<String>,
    /// CSV and Excel: write points' y to this column.
    y: Option<String>,
    /// CSV: the character between values, or "tab". Default: a comma, or a tab in a .tsv file.
    delimiter: Option<String>,
    /// CSV: the decimal mark, "." (default) or ",".
    decimal: Option<String>,
    /// CSV: start with a byte-order mark, by which Excel knows UTF-8.
    #[serde(default)]
    byte_order_mark: bool,
}

fn delimiter(option: &Option<String>) -> Result<Option<u8>> {
    match option.as_deref().map(str::as_bytes) {
        None => Ok(None),
        Some(b"tab" | b"\\t") => Ok(Some(b'\t')),
        Some([mark]) if !b"\"\r\n".contains(mark) => Ok(Some(*mark)),
        Some(_) => Err(Error::usage("delimiter must be one character, such as \";\", or \"tab\"").at_key("delimiter")),
    }
}

fn decimal(option: &Option<String>) -> Result<Option<u8>> {
    match option.as_deref().map(str::as_bytes) {
        None => Ok(None),
        Some([mark @ (b'.' | b',')]) => Ok(Some(*mark)),
        Some(_) => Err(Error::usage("decimal must be \".\" or \",\"").at_key("decimal")),
    }
}

fn pair<'a>(x: &'a Option<String>, y: &'a Option<String>) -> Result<Option<[&'a str; 2]>> {
    match (x, y) {
        (None, None) => Ok(None),
        (Some(x), Some(y)) if !x.eq_ignore_ascii_case(y) => Ok(Some([x, y])),
        _ => Err(Error::usage("x and y go together, and name two columns").at_key(if x.is_some() { "x" } else { "y" })),
    }
}

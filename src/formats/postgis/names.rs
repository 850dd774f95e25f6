//! Names and text in SQL.

use crate::error::{Error, Result};

/// PostgreSQL cuts longer names without an error.
const LONGEST_NAME: usize = 63;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// For sessions with `standard_conforming_strings`.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// `table` or `schema.table`, as the user wrote it.
pub struct TableName {
    pub schema: Option<String>,
    pub table: String,
    /// Without quotes, it may also mean what it does in SQL: its lower case.
    pub is_quoted: bool,
}

impl TableName {
    pub fn parse(layer: &str) -> Result<Self> {
        let (mut schema, mut table, mut in_quotes) = (None, String::new(), false);
        let mut letters = layer.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                '"' if in_quotes && letters.next_if_eq(&'"').is_some() => table.push('"'),
                '"' => in_quotes = !in_quotes,
                '.' if !in_quotes && schema.is_none() => schema = Some(std::mem::take(&mut table)),
                _ => table.push(letter),
            }
        }
        if in_quotes || schema.iter().chain([&table]).any(|name| name.is_empty() || name.len() > LONGEST_NAME) {
            return Err(Error::usage(format!("{layer} is not a table's name")).help(format!(
                "write table or schema.table, each of 1 to {LONGEST_NAME} bytes, in \"double quotes\" if it has a dot"
            )));
        }
        Ok(Self { schema, table, is_quoted: layer.contains('"') })
    }
}

/// What [`TableName::parse`] reads back.
pub fn layer_name(schema: &str, table: &str) -> String {
    [schema, table].map(|name| if name.contains(['.', '"']) { quoted(name) } else { name.to_owned() }).join(".")
}

/// `wanted`, or the nearest name that a column can have and that is not `taken`, to which it is added.
pub fn claim_column(wanted: &str, taken: &mut Vec<String>) -> String {
    let wanted = wanted.replace('\0', "_");
    let suffixes = std::iter::once(String::new()).chain((2..).map(|number| format!("_{number}")));
    let name = suffixes
        .map(|suffix| wanted[..wanted.floor_char_boundary(LONGEST_NAME - suffix.len())].to_owned() + &suffix)
        .find(|name| !name.is_empty() && !taken.contains(name) && !SYSTEM_COLUMNS.contains(&name.as_str()))
        .expect("numbers do not run out");
    taken.push(name.clone());
    name
}

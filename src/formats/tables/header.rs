//! Finds the row of column names, below any title.

use super::places;
use super::rows::{Origin, Row, Rows};
use crate::error::{Error, Result};
use crate::geometry::wkt;
use crate::notes::Notes;

/// How many rows are looked at to tell a file's shape.
pub const SAMPLE_ROWS: usize = 50;

pub struct Header {
    /// The features come after this line.
    pub line: usize,
    /// Trimmed. Some may be empty.
    pub names: Vec<String>,
    pub has_title: bool,
    /// Whether a space follows each delimiter, as in `a, b, c`.
    pub is_spaced: bool,
}

pub fn find(first: &Rows, given: Option<usize>, notes: &Notes) -> Result<Header> {
    let sample: Vec<Row<'_>> = first.iter().filter(|row| row.extent() > 0).take(SAMPLE_ROWS).collect();
    let top = *sample.first().ok_or_else(|| Error::failed("it is empty: there is not even a row of column names"))?;
    let row = match given {
        Some(0) => top,
        Some(line) => first
            .iter()
            .find(|row| row.line == line && row.extent() > 0)
            .ok_or_else(|| Error::usage(format!("there are no column names on line {line}")).at_key("header_row"))?,
        None => below_title(&sample),
    };
    let has_title = row.line > top.line;
    if has_title && given.is_none() {
        notes.say(format!("what is above line {} is taken for a title (header_row changes that)", row.line));
    }
    if given.map_or_else(|| is_data(row), |line| line == 0) {
        notes.say(format!("line {} is read as data, so the columns are numbered (header_row changes that)", row.line));
        let width = sample.iter().map(|row| row.len()).max().unwrap_or(0);
        return Ok(Header { line: row.line - 1, names: vec![String::new(); width], has_title, is_spaced: false });
    }
    let is_spaced = row.len() > 1
        && !row.get(0).starts_with(' ')
        && (1..row.len()).all(|at| row.origin(at) == Origin::Untyped && row.get(at).starts_with(' '));
    Ok(Header { line: row.line, names: row.values().map(String::from).collect(), has_title, is_spaced })
}

/// A title is narrower than the table: much narrower, or set off by an empty line, or above known column names.
fn below_title<'a>(sample: &[Row<'a>]) -> Row<'a> {
    let margin = sample.iter().filter_map(|row| row.values().position(|it| !it.is_empty())).min().unwrap_or(0);
    let width = |row: &Row<'_>| row.extent() - margin;
    let mut widths: Vec<usize> = sample.iter().map(width).collect();
    widths.sort_unstable();
    let usual = widths[widths.len() * 3 / 4];
    let names_places = |(at, row): &(usize, &Row<'_>)| {
        places::usual_pair(&row.values().collect::<Vec<_>>(), true).is_some()
            && sample[..*at].iter().all(|above| width(above) < width(row) || above.get(0).starts_with('#'))
    };
    let is_title = |at: usize| {
        let is_set_off = sample
            .get(at + 1)
            .is_some_and(|next| next.line > sample[at].line + 1 && next.values().all(|value| number(value).is_none()));
        2 * width(&sample[at]) <= usual || (width(&sample[at]) < usual && is_set_off)
    };
    let known = sample.iter().enumerate().find(names_places).map(|(at, _)| at);
    sample[known.or_else(|| (0..sample.len()).find(|at| !is_title(*at))).unwrap_or(0)]
}

fn number(value: &str) -> Option<f64> {
    places::ordinate(value, None)
}

/// Years make fair names, but not of every column; fractions and geometry do not.
fn is_data(row: Row<'_>) -> bool {
    row.values().all(|value| value.is_empty() || number(value).is_some())
        || row.values().filter_map(number).filter(|number| number.fract() != 0.0).count() > 1
        || row.values().any(|value| value.contains(|it: char| it.is_ascii_digit()) && wkt::peek(value).is_some())
}

//! Finds a CSV file's dialect, and cuts it into blocks of rows.

use std::sync::Arc;

use bytes::Bytes;
use csv::ByteRecord;

use super::header::SAMPLE_ROWS;
use super::read::{self, Reread, Table};
use super::rows::{Origin, Rows};
use crate::error::{Error, Result, fails_the_run};
use crate::formats::Source;
use crate::formats::encoding::Encoding;
use crate::notes::Notes;

fails_the_run!(csv::Error, std::str::Utf8Error);

#[derive(Clone, Copy)]
pub struct Dialect {
    pub encoding: Encoding,
    pub delimiter: u8,
    pub line_end: &'static [u8],
    /// Whether the last line has its end.
    pub is_ended: bool,
}

pub fn open(source: &Source<'_>) -> Result<(Table, Dialect)> {
    source.dataset.choose_layer(&[source.dataset.stem()])?;
    let (text, encoding) = super::csv_text::open(source)?;
    let first_line = &text[..memchr::memchr2(b'\r', b'\n', &text).unwrap_or(text.len())];
    let line_end = match text[first_line.len()..] {
        [b'\r', b'\n', ..] | [b'\r', b'\r', b'\n', ..] => &b"\r\n"[..],
        [b'\r', ..] => b"\r",
        _ => b"\n",
    };
    // Excel's way to name the delimiter.
    let stated = match first_line.strip_prefix(b"\"").unwrap_or(first_line) {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', mark, ..] if mark.is_ascii() => Some(*mark),
        _ => None,
    };
    let rest = text.slice(stated.map_or(0, |_| first_line.len())..);
    let delimiter = super::delimiter(&source.options.table.delimiter)?.or(stated).unwrap_or_else(|| sniff(&rest));
    let dialect = Dialect { encoding, delimiter, line_end, is_ended: matches!(text.last(), Some(b'\r' | b'\n')) };

    let mut next = Some(Start { text: rest, line: 1, dialect });
    let blocks = std::iter::from_fn(|| {
        let start = next.take()?;
        Some(start.block(source.notes).map(|(rows, after)| {
            next = Some(after).filter(|after| !after.text.is_empty());
            let reread = move || Ok(Arc::new(start.block(&Notes::default())?.0));
            (Arc::new(rows), Box::new(reread) as Reread)
        }))
    });
    Ok((read::open(source, Some(delimiter), blocks)?, dialect))
}

fn reader(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

/// The delimiter that cuts the most rows, and the most of them alike. The comma loses a tie, since values have commas too.
fn sniff(text: &[u8]) -> u8 {
    let score = |delimiter: u8| {
        let records =
            reader(&text[..text.len().min(1 << 20)], delimiter).into_byte_records().take(SAMPLE_ROWS).flatten();
        // A wrong delimiter leaves quotes in the middle of values.
        let is_cut = |record: &ByteRecord| !record.iter().any(|value| is_quoted_within(value, delimiter));
        let widths: Vec<usize> = records.map(|it| if is_cut(&it) { it.len() } else { 1 }).collect();
        let cut = || widths.iter().filter(|width| **width > 1);
        let alike = cut().map(|width| cut().filter(|other| *other == width).count()).max().unwrap_or(0);
        if alike > 1 || widths.first() > Some(&1) { cut().count() + alike } else { 0 }
    };
    let scores = b",|;\t".map(|delimiter| (score(delimiter), delimiter));
    scores.into_iter().filter(|(score, _)| *score > 0).max_by_key(|(score, _)| *score).map_or(b',', |(_, it)| it)
}

fn is_quoted_within(value: &[u8], delimiter: u8) -> bool {
    let opens = |pair: &[u8]| pair[1] == b'"' && pair[0] != delimiter && b",|;\t".contains(&pair[0]);
    value.windows(2).any(opens) && memchr::memchr_iter(b'"', value).count() % 2 == 1
}

/// The start of a block.
struct Start {
    /// To the end of the file.
    text: Bytes,
    line: usize,
    dialect: Dialect,
}

impl Start {
    /// The block's rows, and the start of the next.
    fn block(&self, notes: &Notes) -> Result<(Rows, Start)> {
        let (mut reader, mut record) = (reader(&self.text, self.dialect.delimiter), ByteRecord::new());
        let lines =
            |text: &[u8]| memchr::memchr_iter(self.dialect.line_end[self.dialect.line_end.len() - 1], text).count();
        // The reader skips a byte-order mark, as where files were joined.
        let mut at = if self.text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let (mut rows, mut line, mut broken) = (Rows::default(), self.line, 0);
        while !rows.is_full() {
            if !reader.read_byte_record(&mut record)? {
                at = self.text.len();
                break;
            }
            let raw = &self.text[std::mem::replace(&mut at, reader.position().byte() as usize)..at];
            let (gap, raw) = raw.split_at(raw.iter().take_while(|it| b"\r\n".contains(it)).count());
            line += lines(gap);
            push_row(&record, raw, &mut rows).map_err(|error| error.within(format!("line {line}")))?;
            rows.end_row(line);
            let (spanned, ended) = (lines(raw), lines(&raw[raw.len().saturating_sub(1)..]));
            (line, broken) = (line + spanned, broken + usize::from(spanned > ended));
        }
        notes.count("a value in quotes runs over several lines", broken);
        Ok((rows, Start { text: self.text.slice(at..), line, dialect: self.dialect }))
    }
}

/// The csv crate takes any quoting, so that one stray quote would swallow rows: each value is checked against `raw`.
fn push_row(record: &ByteRecord, mut raw: &[u8], rows: &mut Rows) -> Result<()> {
    let unclosed = || {
        Error::failed("a quote opens a value and does not close it")
            .help("put the whole value in quotes, and write each quote within it twice")
    };
    for mut value in record {
        let mut length = value.len();
        if raw.starts_with(b"\"") {
            let (mut quotes, mut doubled) = (memchr::memchr_iter(b'"', raw).skip(1), 0);
            let close = loop {
                let quote = quotes.next().ok_or_else(unclosed)?;
                if raw.get(quote + 1) != Some(&b'"') {
                    break quote;
                }
                doubled += usize::from(quotes.next().is_some());
            };
            length += doubled + 2;
            value = match raw.get(close + 1..length).ok_or_else(unclosed)? {
                padding if padding.trim_ascii().is_empty() => &value[..value.len() - padding.len()],
                _ if memchr::memchr2(b'\r', b'\n', value).is_some() => return Err(unclosed()),
                // As in `"Big" Joe`, the quotes are part of the text.
                _ => &raw[..length],
            };
        }
        rows.push(std::str::from_utf8(value)?, Origin::Untyped);
        raw = raw.get(length + 1..).unwrap_or_default();
    }
    Ok(())
}

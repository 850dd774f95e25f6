//! Attributes from a `.dbf` file, a column at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::PrimitiveBuilder;
use arrow_array::types::{Date32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use bytes::Bytes;
use chrono::NaiveDate;

use super::dbf_header::{Descriptor, Header};
use crate::error::{Error, Result};
use crate::feature::{Faults, Field};
use crate::formats::encoding::Encoding;
use crate::notes::Notes;

/// Text that is given to the detector of encodings.
const SAMPLE_BYTES: usize = 1 << 16;

pub struct Attributes {
    file: Bytes,
    pub header: Header,
    pub fields: Vec<Field>,
    /// Each field's bytes in a row.
    places: Vec<Range<usize>>,
    encoding: Encoding,
    notes: Notes,
}

impl Attributes {
    /// `declared` comes from the user or the `.cpg`.
    pub fn new(file: Bytes, declared: Option<Encoding>, notes: &Notes) -> Result<Self> {
        let header = Header::parse(&file)?;
        let place = |end: &mut usize, field: &Descriptor| {
            *end += field.width;
            Some(*end - field.width..*end)
        };
        let places = header.fields.iter().scan(1, place).collect();
        let encoding = declared.or(header.encoding());
        let mut table =
            Self { file, header, fields: Vec::new(), places, encoding: Encoding::UTF_8, notes: notes.clone() };
        table.encoding = encoding.unwrap_or_else(|| table.guess_encoding());
        table.fields = (0..table.header.fields.len()).map(|at| table.field(at)).collect::<Result<_>>()?;
        Ok(table)
    }

    #[inline]
    fn row(&self, row: usize) -> &[u8] {
        &self.file[self.header.header_bytes + row * self.header.row_bytes..][..self.header.row_bytes]
    }

    #[inline]
    fn cell(&self, row: usize, field: usize) -> &[u8] {
        &self.row(row)[self.places[field].clone()]
    }

    pub fn is_deleted(&self, row: usize) -> bool {
        self.row(row)[0] == b'*'
    }

    fn guess_encoding(&self) -> Encoding {
        let texts: Vec<usize> = (0..self.places.len()).filter(|at| self.header.fields[*at].letter == b'C').collect();
        let rows = (0..self.header.rows).filter(|row| !self.row(*row).is_ascii());
        let values = rows.flat_map(|row| texts.iter().map(move |field| self.cell(row, *field)));
        let mut sample = Vec::new();
        for text in self.header.fields.iter().map(|field| &field.name[..]).chain(values).filter(|it| !it.is_ascii()) {
            // A character cut by the field's end must not count against UTF-8.
            let is_cut =
                |error: &std::str::Utf8Error| error.error_len().is_none() && !text[..error.valid_up_to()].is_ascii();
            let whole = str::from_utf8(text).err().filter(is_cut).map_or(text.len(), |error| error.valid_up_to());
            sample.extend(without_padding(&text[..whole]).iter().chain(b" "));
            if sample.len() > SAMPLE_BYTES {
                break;
            }
        }
        if sample.is_empty() {
            return Encoding::UTF_8;
        }
        let guess = Encoding::guess(&sample);
        self.notes.say(format!(
            "the file names no encoding; its text looks like {}, and `encoding` overrides that",
            guess.name()
        ));
        guess
    }

    fn field(&self, at: usize) -> Result<Field> {
        let Descriptor { name, letter, width, decimals } = &self.header.fields[at];
        let name = self.decode_text(name, name.len() >= 10).ok_or_else(|| {
            Error::failed(format!("the name of field {} is not {} text", at + 1, self.encoding.name()))
                .help(ENCODING_HELP)
        })?;
        let holds_integers = || (0..self.header.rows).all(|row| number(self.cell(row, at), integer).is_ok());
        let data_type = match (letter, decimals, width) {
            (b'N' | b'F', 0, ..10) | (b'I', _, 4) => DataType::Int32,
            (b'N' | b'F', 0, ..19) => DataType::Int64,
            (b'N' | b'F', 0, _) if holds_integers() => DataType::Int64,
            (b'N' | b'F', ..) | (b'B', _, 8) => DataType::Float64,
            (b'D', ..) => DataType::Date32,
            (b'L', ..) => DataType::Boolean,
            (b'C', ..) => DataType::Utf8,
            _ => {
                self.notes
                    .say(format!("\"{name}\" has the dBase type {}, and is read as its bytes", char::from(*letter)));
                DataType::Binary
            }
        };
        let is_number = matches!(letter, b'N' | b'F');
        let (width, decimals) = ((is_number || *letter == b'C').then_some(*width), is_number.then_some(*decimals));
        Ok(Field { name, data_type, width, decimals, native_type: None })
    }

    /// Programs that count bytes leave part of a character at the end of a full field.
    fn decode_text(&self, bytes: &[u8], fills_field: bool) -> Option<String> {
        let whole = self.encoding.decode(bytes);
        let cut = || {
            let is_utf_8 = self.encoding == Encoding::UTF_8;
            let end = match str::from_utf8(bytes) {
                Err(error) if is_utf_8 => error.error_len().is_none().then_some(error.valid_up_to())?,
                _ => bytes.len().checked_sub(1)?,
            };
            let note = "the file has text that ends in part of a character, which is left out";
            self.encoding.decode(&bytes[..end]).inspect(|_| self.notes.say(note))
        };
        whole.or_else(|| fills_field.then(cut).flatten()).map(String::from)
    }

    pub fn decode(&self, rows: &[usize], faults: &mut Faults) -> Result<Vec<ArrayRef>> {
        let mut columns = Vec::new();
        for (at, field) in self.fields.iter().enumerate() {
            let cells = rows.iter().map(|row| self.cell(*row, at));
            let fault = &mut |index: usize, expected: &str| {
                let (row, name, value) = (rows[index], &field.name, self.cell(rows[index], at));
                let value = String::from_utf8_lossy(value.trim_ascii());
                faults.add(index, format!("\"{name}\" of row {} holds \"{value}\", which is not {expected}", row + 1));
            };
            columns.push(match (&field.data_type, self.header.fields[at].letter) {
                (DataType::Utf8, _) => self.texts(cells, self.places[at].len(), fault)?,
                (DataType::Int32, b'I') => {
                    parsed::<Int32Type>(cells, |cell| Ok(cell.try_into().ok().map(i32::from_le_bytes)), fault)
                }
                (DataType::Float64, b'B') => {
                    parsed::<Float64Type>(cells, |cell| Ok(cell.try_into().ok().map(f64::from_le_bytes)), fault)
                }
                (DataType::Int32, _) => {
                    parsed::<Int32Type>(cells, |cell| number(cell, |it| integer(it)?.try_into().ok()), fault)
                }
                (DataType::Int64, _) => parsed::<Int64Type>(cells, |cell| number(cell, integer), fault),
                (DataType::Float64, _) => parsed::<Float64Type>(cells, |cell| number(cell, real), fault),
                (DataType::Date32, _) => parsed::<Date32Type>(cells, date, fault),
                (DataType::Boolean, _) => Arc::new(cells.map(logical).collect::<BooleanArray>()),
                _ => Arc::new(BinaryArray::from_iter_values(cells)),
            });
        }
        Ok(columns)
    }

    /// Blank text is null, since the format cannot tell the two apart.
    fn texts<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = &'a [u8]>,
        width: usize,
        fault: Fault<'_>,
    ) -> Result<ArrayRef> {
        let (mut bytes, mut ends) =
            (Vec::with_capacity(cells.len() * width.min(12)), Vec::with_capacity(cells.len() + 1));
        ends.push(0);
        for cell in cells {
            bytes.extend_from_slice(without_padding(cell));
            ends.push(bytes.len() as i32);
        }
        let nulls = NullBuffer::new(BooleanBuffer::collect_bool(ends.len() - 1, |row| ends[row] != ends[row + 1]));
        let is_plain = memchr::memchr(0, &bytes).is_none() && (self.encoding == Encoding::UTF_8 || bytes.is_ascii());
        let raw = BinaryArray::new(
            OffsetBuffer::new(ends.into()),
            bytes.into(),
            Some(nulls).filter(|it| it.null_count() > 0),
        );
        if let Some(Ok(texts)) = is_plain.then(|| StringArray::try_from_binary(raw.clone())) {
            return Ok(Arc::new(texts));
        }
        let decode = |(index, cell): (usize, Option<&[u8]>)| {
            let cell = without_padding(cell?.split(|byte| *byte == 0).next()?);
            let text = self.decode_text(cell, cell.len() == width);
            if text.is_none() {
                fault(index, &format!("{} text: {ENCODING_HELP}", self.encoding.name()));
            }
            text.filter(|text| !text.is_empty())
        };
        Ok(Arc::new(raw.iter().enumerate().map(decode).collect::<StringArray>()))
    }
}

const ENCODING_HELP: &str = "name the right encoding, as in encoding = \"windows-1252\" (flag: --encoding)";

/// Reports that a row of the batch does not hold what was expected.
type Fault<'a> = &'a mut dyn FnMut(usize, &str);
/// A value, a null, or what the cell should have been.
type Parsed<T> = Result<Option<T>, &'static str>;

/// Text fields are mostly padding, so it is skipped eight bytes at a time.
#[inline]
fn without_padding(cell: &[u8]) -> &[u8] {
    const SPACES: u64 = u64::from_ne_bytes([b' '; 8]);
    let (start, words) = cell.as_rchunks::<8>();
    for (at, word) in words.iter().enumerate().rev() {
        // Only a space or a NUL is zero without its space bit.
        let content = u64::from_le_bytes(*word) & !SPACES;
        if content != 0 {
            return &cell[..start.len() + 8 * (at + 1) - content.leading_zeros() as usize / 8];
        }
    }
    &start[..start.iter().rposition(|byte| byte & !b' ' != 0).map_or(0, |last| last + 1)]
}

fn parsed<'a, T: ArrowPrimitiveType>(
    cells: impl ExactSizeIterator<Item = &'a [u8]>,
    parse: impl Fn(&[u8]) -> Parsed<T::Native>,
    fault: Fault<'_>,
) -> ArrayRef {
    let mut column = PrimitiveBuilder::<T>::with_capacity(cells.len());
    for (index, cell) in cells.enumerate() {
        column.append_option(parse(cell).inspect_err(|expected| fault(index, expected)).unwrap_or_default());
    }
    Arc::new(column.finish())
}

#[inline]
fn number<T>(cell: &[u8], parse: impl Fn(&[u8]) -> Option<T>) -> Parsed<T> {
    match without_padding(cell).trim_ascii_start() {
        [] | [b'*', ..] | b"." => Ok(None),
        digits => parse(digits).map(Some).ok_or("a number of the field's type"),
    }
}

#[inline]
fn integer(digits: &[u8]) -> Option<i64> {
    let unusual = || real(digits).filter(|real| real.fract() == 0.0 && real.abs() < 1e15).map(|real| real as i64);
    lexical_core::parse(digits).ok().or_else(unusual)
}

#[inline]
fn real(digits: &[u8]) -> Option<f64> {
    // Writers pad with zeros, and more than 19 digits take the parser's slow path.
    let end = digits.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1);
    let is_fraction = digits[..end].iter().rfind(|digit| !digit.is_ascii_digit()) == Some(&b'.');
    let digits = if is_fraction && end > 1 { &digits[..end] } else { digits };
    lexical_core::parse(digits).ok().or_else(|| str::from_utf8(digits).ok()?.replace(',', ".").parse().ok())
}

fn date(cell: &[u8]) -> Parsed<i32> {
    if cell.iter().all(|byte| b" 0\0*".contains(byte)) {
        return Ok(None);
    }
    let (cell, day) =
        (cell.trim_ascii(), |it: u32| NaiveDate::from_ymd_opt((it / 10_000) as i32, it / 100 % 100, it % 100));
    // The second is dBase's own way to show a date, which some programs store.
    let spelled =
        |form: &str| NaiveDate::parse_from_str(str::from_utf8(cell).ok().filter(|_| cell.len() == 10)?, form).ok();
    let date = lexical_core::parse(cell).ok().filter(|_| cell.len() == 8).and_then(day);
    let date = date.or_else(|| ["%Y-%m-%d", "%m/%d/%Y"].into_iter().find_map(spelled));
    date.map(|date| Some(Date32Type::from_naive_date(date))).ok_or("a date as YYYYMMDD")
}

fn logical(cell: &[u8]) -> Option<bool> {
    match cell.trim_ascii().first()? {
        b'T' | b't' | b'Y' | b'y' | b'1' => Some(true),
        b'F' | b'f' | b'N' | b'n' | b'0' => Some(false),
        _ => None,
    }
}

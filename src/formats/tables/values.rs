//! A column's type, decided from all its values so that none is changed, and its values in that type.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::{DataType, TimeUnit};
use chrono::{NaiveDate, NaiveTime};

use super::rows::{Origin, Row};
use crate::error::Result;
use crate::feature::UTC;

/// The digits that a real always keeps.
pub const SAFE_DIGITS: usize = 15;

// What a value can be read as.
const INT32: u16 = 1;
const INT64: u16 = 1 << 1;
const REAL: u16 = 1 << 2;
const DECIMAL: u16 = 1 << 3;
const BOOLEAN: u16 = 1 << 4;
const DATE: u16 = 1 << 5;
const TIME: u16 = 1 << 6;
const TIMESTAMP: u16 = 1 << 7;
const TIMESTAMP_UTC: u16 = 1 << 8;

/// What a file says of its decimal mark.
#[derive(Clone, Copy)]
pub struct Marks {
    pub given: Option<u8>,
    pub delimiter: Option<u8>,
}

impl Marks {
    /// Semicolons are the delimiter where the comma is the decimal mark.
    pub fn usual(self) -> u8 {
        self.given.unwrap_or(if self.delimiter == Some(b';') { b',' } else { b'.' })
    }
}

/// Digits, with a minus sign and a fraction or without.
pub struct Numeral<'a> {
    whole: &'a str,
    pub mark: Option<u8>,
    fraction: &'a str,
}

impl<'a> Numeral<'a> {
    pub fn of(value: &'a str) -> Option<Self> {
        let value = value.strip_prefix('-').unwrap_or(value);
        let (whole, rest) = value.split_at(value.bytes().take_while(u8::is_ascii_digit).count());
        let (mark, fraction) = (rest.bytes().next(), rest.get(1..).unwrap_or(""));
        let is_fraction = !fraction.is_empty() && fraction.bytes().all(|it| it.is_ascii_digit());
        let is_sound = !whole.is_empty() && mark.is_none_or(|mark| b".,".contains(&mark) && is_fraction);
        is_sound.then_some(Self { whole, mark, fraction })
    }

    /// Whether the mark could as well set off thousands, as in 1.234.
    pub fn may_be_grouped(&self) -> bool {
        self.fraction.len() == 3 && self.whole.len() <= 3 && !self.whole.starts_with('0')
    }

    fn has_leading_zero(&self) -> bool {
        self.whole.len() > 1 && self.whole.starts_with('0')
    }
}

/// What all of a column's values so far have in common.
#[derive(Clone, Default)]
pub struct Evidence {
    pub is_used: bool,
    ruled_out: u16,
    pub mark: Option<u8>,
    /// Some value's mark can only be a decimal one.
    is_mark_certain: bool,
    scale: Option<usize>,
    whole_digits: usize,
    has_trailing_zero: bool,
}

impl Evidence {
    #[inline]
    pub fn add(&mut self, cell: &str, origin: Origin) {
        if self.ruled_out == u16::MAX || cell.trim().is_empty() {
            return;
        }
        self.is_used = true;
        self.ruled_out |= !match (origin, Numeral::of(cell.trim())) {
            (Origin::Text, _) => 0,
            (_, Some(numeral)) => self.number(cell.trim(), &numeral, origin),
            (_, None) => other(cell.trim(), origin),
        };
    }

    fn number(&mut self, value: &str, numeral: &Numeral<'_>, origin: Origin) -> u16 {
        let Numeral { whole, mark, fraction } = *numeral;
        if numeral.has_leading_zero() || mark.is_some_and(|mark| *self.mark.get_or_insert(mark) != mark) {
            return 0;
        }
        self.is_mark_certain |= mark.is_some() && !numeral.may_be_grouped();
        self.has_trailing_zero |= fraction.ends_with('0');
        self.whole_digits = self.whole_digits.max(whole.len());
        let same_scale = *self.scale.get_or_insert(fraction.len()) == fraction.len();
        let is_short = origin == Origin::Value || whole.len() + fraction.len() <= SAFE_DIGITS;
        if mark.is_none() {
            let whole = value.parse::<i64>().ok().filter(|_| value != "-0");
            let as_integer = whole.map_or(0, |it| if i32::try_from(it).is_ok() { INT32 | INT64 } else { INT64 });
            return as_integer | if is_short { REAL } else { 0 };
        }
        let reads_back = || {
            let value = value.replace(',', ".");
            value.parse::<f64>().is_ok_and(|real| real.to_string() == value)
        };
        // 1.10 is not 1.1 if it is a code, but 1.0 is how many programs write a real.
        let is_padded = origin != Origin::Value && fraction != "0" && fraction.ends_with('0');
        let is_real = !is_padded && (is_short || reads_back());
        (if is_real { REAL } else { 0 }) | (if same_scale { DECIMAL } else { 0 })
    }

    pub fn data_type(&self, marks: Marks) -> DataType {
        // Between commas, "1,5" is as likely a list.
        let may_differ = self.is_mark_certain && marks.given.is_none() && marks.delimiter != Some(b',');
        let is_mark_known =
            self.mark.is_none_or(|mark| mark == marks.usual() || may_differ || marks.delimiter.is_none());
        let (can_be, scale) = (|class: u16| self.ruled_out & class == 0, self.scale.unwrap_or(0));
        let digits = self.whole_digits + scale;
        let types = [
            (INT32, DataType::Int32),
            (INT64, DataType::Int64),
            (REAL, DataType::Float64),
            (BOOLEAN, DataType::Boolean),
            (DATE, DataType::Date32),
            (TIME, DataType::Time64(TimeUnit::Microsecond)),
            (TIMESTAMP, DataType::Timestamp(TimeUnit::Microsecond, None)),
            (TIMESTAMP_UTC, DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))),
        ];
        if !self.is_used || !is_mark_known {
            DataType::Utf8
        } else if can_be(DECIMAL) && digits <= 38 && (self.has_trailing_zero || !can_be(REAL)) {
            DataType::Decimal128(digits as u8, scale as i8)
        } else {
            types.into_iter().find(|(class, _)| can_be(*class)).map_or(DataType::Utf8, |(_, it)| it)
        }
    }
}

/// The classes of a value that is not a plain numeral.
fn other(value: &str, origin: Origin) -> u16 {
    let is_date = |text: &str| text.len() == 10 && text.as_bytes()[4] == b'-' && text.parse::<NaiveDate>().is_ok();
    let is_time = |text: &str| {
        matches!(text.as_bytes(), [_, _, b':', _, _, b':', b'0'..=b'5', _, ..])
            && text.len() <= 15
            && text.parse::<NaiveTime>().is_ok()
    };
    let is_timestamp = |text: &str| text.split_once(['T', ' ']).is_some_and(|it| is_date(it.0) && is_time(it.1));
    // Without a sign or a point, 12E3 is as likely a code.
    let has_exponent = value.split_once(['e', 'E']).is_some_and(|(digits, power)| {
        Numeral::of(digits).is_some_and(|it| it.whole.len() == 1 && it.fraction.len() <= 16)
            && power.starts_with(['+', '-'])
            && value.parse::<f64>().is_ok_and(f64::is_normal)
    });
    match value {
        _ if has_exponent => REAL,
        _ if value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false") => BOOLEAN,
        // A spreadsheet has no other way to hold midnight.
        _ if is_date(value) => DATE | if origin == Origin::Value { TIMESTAMP } else { 0 },
        _ if is_time(value) => TIME,
        _ if is_timestamp(value) => TIMESTAMP,
        _ if value.strip_suffix('Z').is_some_and(is_timestamp) => TIMESTAMP_UTC,
        _ => 0,
    }
}

/// A column of these rows. What is blank, or not of the type, is null.
pub fn column(rows: &[Row<'_>], at: usize, data_type: &DataType, is_spaced: bool) -> Result<ArrayRef> {
    let cells = rows.iter().map(|row| row.get(at)).map(|cell| if is_spaced { cell.trim_start() } else { cell });
    if data_type == &DataType::Utf8 {
        return Ok(Arc::new(cells.map(|cell| Some(cell).filter(|it| !it.is_empty())).collect::<StringArray>()));
    }
    let plain = |value| match value {
        "" => None,
        _ if data_type.is_numeric() && value.contains(',') => Some(Cow::Owned(value.replace(',', "."))),
        // GDAL's spelling.
        _ if data_type.is_temporal() && value.contains('/') => Some(value.replace('/', "-").replace("  ", " ").into()),
        _ => Some(Cow::Borrowed(value)),
    };
    Ok(arrow_cast::cast(&cells.map(str::trim).map(plain).collect::<StringArray>(), data_type)?)
}

/// Whether a type that a `.csvt` file declares holds these rows' values. The file may be older than they are.
pub fn fits(rows: &[Row<'_>], at: usize, data_type: &DataType, marks: Marks) -> Result<bool> {
    let values = || rows.iter().map(|row| row.get(at).trim());
    let is_changed = |value: &str| match data_type {
        DataType::Date32 => value.len() > 10,
        DataType::Timestamp(_, zone) => {
            !value.is_empty() && zone.is_some() != value.get(11..).is_some_and(|time| time.contains(['Z', '+', '-']))
        }
        _ => {
            let is_grouped = |it: &Numeral<'_>| it.may_be_grouped() && it.mark == Some(b',') && marks.usual() != b',';
            value.starts_with('+') || Numeral::of(value).is_some_and(|it| it.has_leading_zero() || is_grouped(&it))
        }
    };
    Ok(data_type == &DataType::Utf8
        || (!values().any(is_changed)
            && column(rows, at, data_type, false)?.null_count() == values().filter(|it| it.is_empty()).count()))
}

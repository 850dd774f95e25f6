//! SQLite's values as a batch. One that its column's type cannot hold exactly is a fault.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BooleanArray, Date32Array, Float64Array, Int64Array, StringArray};
use arrow_schema::DataType;
use chrono::{DateTime, Utc};
use rusqlite::types::ValueRef;

use super::blob;
use super::cells::Cells;
use crate::error::{Error, Result};
use crate::feature::{Batch, Faults, Field, type_name};
use crate::formats::ogr::read_wkb;
use crate::geometry::GeometryBuilder;
use crate::notes::Notes;

/// Each row of `cells` is the geometry, and then `fields`. `earlier` features came before them.
pub fn decode(cells: &Cells, fields: &[Field], earlier: usize, notes: &Notes) -> Result<(Batch, Faults)> {
    let mut geometry = GeometryBuilder::with_capacity(cells.rows(), cells.size() / 32);
    for (row, value) in cells.column(0).enumerate() {
        let added = match value {
            ValueRef::Null => {
                geometry.push_null();
                continue;
            }
            ValueRef::Blob(bytes) => blob::wkb_of(bytes).and_then(|wkb| read_wkb(wkb, &mut geometry, notes)),
            _ => Err(Error::failed("the geometry is text or a number")),
        };
        added.map_err(|error| error.within(format!("feature {}", earlier + row + 1)))?;
    }
    let mut faults = Faults::default();
    let column = |(at, field)| Decoder { cells, at, field, earlier, faults: &mut faults, notes }.column();
    let columns = (1..).zip(fields).map(column).collect::<Result<_>>()?;
    Ok((Batch { columns, geometry: geometry.finish() }, faults))
}

struct Decoder<'a> {
    cells: &'a Cells,
    at: usize,
    field: &'a Field,
    earlier: usize,
    faults: &'a mut Faults,
    notes: &'a Notes,
}

impl<'a> Decoder<'a> {
    fn column(mut self) -> Result<ArrayRef> {
        let field = self.field;
        let wide: ArrayRef = match &field.data_type {
            DataType::Boolean => Arc::new(BooleanArray::from_iter(self.values(boolean))),
            DataType::Utf8 => Arc::new(StringArray::from_iter(self.values(text))),
            DataType::Binary => Arc::new(BinaryArray::from_iter(self.values(|it| it.as_bytes().ok()))),
            DataType::Float32 | DataType::Float64 => Arc::new(Float64Array::from_iter(self.values(real))),
            DataType::Date32 => {
                Arc::new(Date32Array::from_iter(self.values(|it| Some(moment(it)?.date_naive().to_epoch_days()))))
            }
            DataType::Timestamp(_, zone) => {
                if zone.is_some() {
                    let unzoned = self.cells.column(self.at).filter(|it| it.as_bytes().is_ok_and(|it| !has_zone(it)));
                    self.notes.count(&format!("\"{}\" has no zone and is taken as UTC", field.name), unzoned.count());
                }
                Arc::new(Int64Array::from_iter(self.values(|it| Some(moment(it)?.timestamp_micros()))))
            }
            _ => Arc::new(Int64Array::from_iter(self.values(|it| it.as_i64().ok()))),
        };
        // The survey chose a type that holds every value.
        Ok(arrow_cast::cast(&wide, &field.data_type)?)
    }

    fn values<T>(&mut self, convert: impl Fn(ValueRef<'a>) -> Option<T>) -> Vec<Option<T>> {
        let (name, mut blanks) = (&self.field.name, 0);
        let each = |(row, value)| {
            let converted = convert(value);
            match value {
                _ if converted.is_some() => {}
                ValueRef::Null => {}
                ValueRef::Text(bytes) if bytes.trim_ascii().is_empty() => blanks += 1,
                _ => {
                    let shown = text(value).map_or("bytes that are not UTF-8".into(), |it| format!("\"{it:.60}\""));
                    let (feature, kind) = (self.earlier + row + 1, type_name(&self.field.data_type));
                    self.faults
                        .add(row, format!("\"{name}\" of feature {feature} is {shown}, in a column of type {kind}"));
                }
            }
            converted
        };
        let values = self.cells.column(self.at).enumerate().map(each).collect();
        self.notes.count(&format!("\"{name}\" is blank text, and read as null"), blanks);
        values
    }
}

fn boolean(value: ValueRef<'_>) -> Option<bool> {
    match value {
        ValueRef::Integer(number @ 0..=1) => Some(number == 1),
        _ => value.as_str().ok()?.to_lowercase().parse().ok(),
    }
}

fn real(value: ValueRef<'_>) -> Option<f64> {
    match value {
        ValueRef::Integer(number) => Some(number as f64).filter(|real| *real as i128 == i128::from(number)),
        _ => value.as_f64().ok(),
    }
}

fn text(value: ValueRef<'_>) -> Option<Cow<'_, str>> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(number.to_string().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => str::from_utf8(bytes).ok().map(Cow::from),
    }
}

pub fn has_zone(timestamp: &[u8]) -> bool {
    timestamp.iter().skip(10).any(|byte| b"Zz+-".contains(byte))
}

/// ISO 8601, in which the seconds may be left out. GDAL also takes slashes in the date.
fn moment(value: ValueRef<'_>) -> Option<DateTime<Utc>> {
    let mut text = value.as_str().ok()?.trim().replace('/', "-");
    if text.get(13..14) == Some(":") && text.is_char_boundary(16) && text.get(16..17) != Some(":") {
        text.insert_str(16, ":00");
    }
    arrow_cast::parse::string_to_datetime(&Utc, &text).ok()
}

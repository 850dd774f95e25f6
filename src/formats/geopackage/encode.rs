//! Fields as columns, and batches as SQLite's values.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, Float64Array, Int64Array, StringArray};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, Datelike};
use rusqlite::types::ValueRef;

use super::blob;
use super::cells::Cells;
use super::layer::{Column, GeometryColumn};
use super::write::Table;
use crate::error::{Error, Result};
use crate::feature::{Batch, Field, Schema, as_text, type_name};
use crate::formats::Target;
use crate::geometry::{Bounds, Kind};
use crate::notes::Notes;

/// A column for `field`, whose values have up to `longest` characters. Its name is added to `taken`.
pub fn new_column(field: &Field, longest: usize, taken: &mut Schema, notes: &Notes) -> Column {
    let name = taken.free_name(&field.name.replace('\0', "_"));
    if name != field.name {
        notes.say(format!("\"{}\" is now \"{name}\"", field.name));
    }
    taken.fields.push(field.renamed(&name));
    let declared = match (&field.data_type, field.width) {
        (DataType::Utf8, Some(width)) => &format!("TEXT({})", width.max(longest).max(1)),
        (DataType::Boolean, _) => "BOOLEAN",
        (DataType::Int8 | DataType::UInt8 | DataType::Int16, _) => "SMALLINT",
        (DataType::UInt16 | DataType::Int32, _) => "MEDIUMINT",
        (DataType::UInt32 | DataType::Int64 | DataType::UInt64 | DataType::Decimal128(..=18, 0), _) => "INTEGER",
        (DataType::Float32, _) => "FLOAT",
        (DataType::Float64 | DataType::Decimal128(..=15, 0..), _) => "REAL",
        (DataType::Binary, _) => "BLOB",
        (DataType::Date32, _) => "DATE",
        (DataType::Timestamp(..), _) => "DATETIME",
        _ => "TEXT",
    };
    let column = Column { name, declared: declared.into() };
    let (was, is) = (type_name(&field.data_type), type_name(&column.field().data_type));
    if !was.starts_with(is) {
        notes.say(format!("\"{}\" is {was}, and is written as {is}", field.name));
    }
    column
}

enum Values {
    Integers(Int64Array),
    Reals(Float64Array),
    Texts(StringArray),
    Blobs(BinaryArray),
}

impl Values {
    #[inline]
    fn get(&self, row: usize) -> ValueRef<'_> {
        match self {
            Values::Integers(all) if all.is_valid(row) => ValueRef::Integer(all.value(row)),
            Values::Reals(all) if all.is_valid(row) => ValueRef::Real(all.value(row)),
            Values::Texts(all) if all.is_valid(row) => ValueRef::Text(all.value(row).as_bytes()),
            Values::Blobs(all) if all.is_valid(row) => ValueRef::Blob(all.value(row)),
            _ => ValueRef::Null,
        }
    }

    fn array(&self) -> &dyn Array {
        match self {
            Values::Integers(all) => all,
            Values::Reals(all) => all,
            Values::Texts(all) => all,
            Values::Blobs(all) => all,
        }
    }

    /// What a column of type `stored` cannot hold exactly is null.
    fn new(source: &ArrayRef, stored: &DataType) -> Result<Self> {
        // The standard's years have four digits.
        let is_in_range = |year: i32| (0..=9999).contains(&year);
        Ok(match stored {
            DataType::Utf8 => Values::Texts(as_text(source)?),
            DataType::Binary => Values::Blobs(exactly(source, stored)?.as_binary().clone()),
            DataType::Float32 | DataType::Float64 => {
                let reals = exactly(source, &DataType::Float64)?;
                Values::Reals(reals.as_primitive::<Float64Type>().unary_opt(|it| (!it.is_nan()).then_some(it)))
            }
            DataType::Date32 => {
                let text = |days| {
                    Date32Type::to_naive_date_opt(days).filter(|it| is_in_range(it.year())).map(|it| it.to_string())
                };
                Values::Texts(
                    exactly(source, stored)?.as_primitive::<Date32Type>().iter().map(|it| text(it?)).collect(),
                )
            }
            DataType::Timestamp(..) => {
                let zone = if let DataType::Timestamp(_, zone) = source.data_type() { zone.clone() } else { None };
                let suffix = if zone.is_some() { "Z" } else { "" };
                let moments =
                    cast(&exactly(source, &DataType::Timestamp(TimeUnit::Microsecond, zone))?, &DataType::Int64)?;
                let text = |microseconds: i64| {
                    let moment =
                        DateTime::from_timestamp_micros(microseconds).filter(|it| is_in_range(it.year()))?.naive_utc();
                    // Milliseconds are always shown, and microseconds where there are any.
                    Some(format!("{moment:?}{}{suffix}", if microseconds % 1_000_000 == 0 { ".000" } else { "" }))
                };
                Values::Texts(moments.as_primitive::<Int64Type>().iter().map(|it| text(it?)).collect())
            }
            _ => Values::Integers(cast(&exactly(source, stored)?, &DataType::Int64)?.as_primitive().clone()),
        })
    }
}

/// A cast in which each value that would not come back the same is null.
fn exactly(source: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = source.data_type();
    if from == to {
        return Ok(source.clone());
    }
    // Arrow would take a number for a count of days.
    let is_meaningful = from == &DataType::Utf8 || from.is_temporal() == to.is_temporal();
    let there = cast(source, to).ok().filter(|_| is_meaningful);
    let differs = there.as_ref().and_then(|there| arrow_ord::cmp::distinct(&cast(there, from).ok()?, source).ok());
    Ok(match there.zip(differs) {
        Some((there, differs)) => arrow_select::nullif::nullif(&there, &differs)?,
        None => arrow_array::new_null_array(to, source.len()),
    })
}

/// Each row's id, its geometry if the table has any, and its attributes; and the boxes of the geometries.
pub fn rows(batch: &Batch, earlier: usize, table: &Table, target: &Target) -> Result<(Cells, Vec<Bounds>)> {
    let layer = &table.layer;
    let values = |(source, column): (_, &Column)| checked(source, &column.field(), earlier, target);
    let columns: Vec<Values> = batch.columns.iter().zip(&layer.columns).map(values).collect::<Result<_>>()?;
    let mut cells = Cells::new(1 + usize::from(layer.geometry.is_some()) + columns.len());
    let (mut boxes, mut bytes, mut promoted) = (Vec::with_capacity(batch.len()), Vec::new(), 0);
    let declared = layer.geometry.as_ref().and_then(GeometryColumn::kind);
    for (row, geometry) in batch.geometry.iter().enumerate() {
        cells.push(ValueRef::Integer(table.first_id + (earlier + row) as i64));
        match &layer.geometry {
            None => {}
            Some(_) if geometry.kind() == Kind::Null => {
                boxes.push(Bounds::EMPTY);
                cells.push(ValueRef::Null);
            }
            Some(column) => {
                let kind = declared.unwrap_or(geometry.kind());
                promoted += usize::from(kind != geometry.kind());
                bytes.clear();
                boxes.push(blob::write(geometry, kind, column.srs_id, &mut bytes));
                cells.push(ValueRef::Blob(&bytes));
            }
        }
        columns.iter().for_each(|values| cells.push(values.get(row)));
    }
    target.notes.count("single-part, and written as multi-part like the others", promoted);
    Ok((cells, boxes))
}

fn checked(source: &ArrayRef, column: &Field, earlier: usize, target: &Target) -> Result<Values> {
    let (values, name) = (Values::new(source, &column.data_type)?, &column.name);
    let lost = values.array().null_count() - source.logical_null_count();
    if lost > 0 && !target.options.truncate {
        let texts = as_text(source)?;
        let row = (0..source.len()).find(|row| texts.is_valid(*row) && values.array().is_null(*row)).unwrap_or(0);
        let (feature, value, kind) = (earlier + row + 1, texts.value(row), type_name(&column.data_type));
        return Err(Error::failed(format!(
            "\"{name}\" of feature {feature} is {value:.60}, which the layer's column of type {kind} cannot hold"
        ))
        .help("accept the loss with truncate = true (flag: --truncate)"));
    }
    target.notes.count(&format!("\"{name}\" does not fit its column, and is written as null"), lost);
    Ok(values)
}

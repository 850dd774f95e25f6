//! Finds a layer's schema from its values, since SQLite holds no column to its declared type.

use arrow_schema::{DataType, TimeUnit};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::database::{damaged, has_table, list, quoted};
use super::decode::has_zone;
use super::layer::Layer;
use super::{blob, systems};
use crate::error::Result;
use crate::feature::{Schema, UTC, type_name};
use crate::geometry::GeometryType;
use crate::notes::Notes;

pub fn schema(connection: &Connection, layer: &Layer, notes: &Notes) -> Result<Schema> {
    let mut fields: Vec<_> = layer.columns.iter().map(|column| (column.field(), column.field().data_type)).collect();
    let is_settled =
        |it: &DataType| matches!(it, DataType::Utf8 | DataType::Float64 | DataType::Binary | DataType::Boolean);
    let mut doubtful: Vec<_> = fields.iter_mut().filter(|(_, declared)| !is_settled(declared)).collect();
    let geometry_column = layer.geometry.as_ref().map_or("NULL".into(), |column| quoted(&column.name));
    let columns: String = doubtful.iter().map(|(field, _)| format!(", {}", quoted(&field.name))).collect();
    let mut query = connection.prepare(&format!("SELECT {geometry_column}{columns} FROM {}", quoted(&layer.name)))?;
    let (mut rows, mut count, mut geometry) = (query.raw_query(), 0, GeometryType::NONE);
    while let Some(row) = rows.next()? {
        count += 1;
        if let ValueRef::Blob(bytes) = row.get_ref(0)? {
            geometry = geometry.union(blob::wkb_of(bytes).ok().and_then(blob::type_of).unwrap_or_default());
        }
        for (at, (field, declared)) in doubtful.iter_mut().enumerate() {
            if let Some(wider) = widened(&field.data_type, row.get_ref(at + 1)?, declared.is_null()) {
                field.data_type = wider;
            }
        }
    }
    require_all_rows(connection, layer, count)?;
    for (field, declared) in doubtful {
        if field.data_type.is_null() {
            field.data_type = DataType::Utf8;
        }
        let (was, is) = (type_name(declared), type_name(&field.data_type));
        if was != is && !matches!(declared, DataType::Null | DataType::Timestamp(..)) {
            notes.say(format!("\"{}\" is declared as {was}, and read as {is} to hold all its values", field.name));
        }
    }
    let mut schema =
        Schema { fields: fields.into_iter().map(|it| it.0).collect(), rows: Some(count), ..Schema::default() };
    if let Some(column) = &layer.geometry {
        schema.geometry = if geometry.is_none() { column.declared_type() } else { geometry };
        (schema.crs, schema.extent) = (systems::read(connection, column.srs_id)?, layer.extent(connection));
    }
    Ok(schema)
}

/// A damaged page can hide rows from a query. Unless every id ever given out was seen, SQLite checks the pages.
fn require_all_rows(connection: &Connection, layer: &Layer, seen: usize) -> Result<()> {
    let sql = "SELECT 1 FROM sqlite_sequence WHERE name = ? AND seq = ?";
    if has_table(connection, "sqlite_sequence")? && connection.prepare(sql)?.exists((&layer.name, seen))? {
        return Ok(());
    }
    connection.execute_batch("PRAGMA ignore_check_constraints = ON")?;
    let table = if layer.is_view { String::new() } else { format!("({})", quoted(&layer.name)) };
    let findings: Vec<String> = list(connection, &format!("PRAGMA quick_check{table}"), [])?;
    // Findings about values, and not pages, have no such heading.
    if findings.iter().any(|finding| finding.starts_with("***")) { Err(damaged()) } else { Ok(()) }
}

/// The type that a column must take to hold `value` too. A value of another nature altogether is left to be rejected.
#[inline]
fn widened(current: &DataType, value: ValueRef<'_>, is_untyped: bool) -> Option<DataType> {
    use DataType::*;
    let timestamp = |text| Timestamp(TimeUnit::Microsecond, has_zone(text).then(|| UTC.into()));
    Some(match (current, value) {
        (Int16, ValueRef::Integer(number)) if i16::try_from(number).is_err() => Int64,
        (Int32, ValueRef::Integer(number)) if i32::try_from(number).is_err() => Int64,
        (Null, ValueRef::Integer(_)) => Int64,
        (Null | Int16 | Int32 | Int64, ValueRef::Real(_)) => Float64,
        (Float32, ValueRef::Real(number)) if f64::from(number as f32) != number => Float64,
        (Null | Int64 | Float64, ValueRef::Text(_)) if is_untyped => Utf8,
        (Null, ValueRef::Blob(_)) => Binary,
        (Date32, ValueRef::Text(text)) if text.iter().skip(10).any(|digit| matches!(digit, b'1'..=b'9')) => {
            timestamp(text)
        }
        (Timestamp(_, None), ValueRef::Text(text)) if has_zone(text) => timestamp(text),
        _ => return None,
    })
}

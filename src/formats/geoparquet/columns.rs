//! Parquet's many column types as our few.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, TimeUnit};

use crate::error::Result;
use crate::feature::{UTC, as_text};
use crate::notes::Notes;

pub fn plain_type(stored: &DataType) -> DataType {
    match stored {
        DataType::Int8 | DataType::UInt8 => DataType::Int16,
        DataType::UInt16 => DataType::Int32,
        DataType::UInt32 => DataType::Int64,
        DataType::UInt64 => DataType::Decimal128(20, 0),
        DataType::Float16 => DataType::Float32,
        DataType::Decimal32(digits, scale) | DataType::Decimal64(digits, scale) => {
            DataType::Decimal128(*digits, *scale)
        }
        DataType::Null | DataType::Decimal256(..) | DataType::Interval(_) => DataType::Utf8,
        DataType::FixedSizeBinary(_) => DataType::Binary,
        DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(TimeUnit::Microsecond),
        DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.as_ref().map(|_| UTC.into())),
        DataType::List(item) => DataType::new_list(plain_type(item.data_type()), true),
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(|it| Field::new(it.name(), plain_type(it.data_type()), true)).collect())
        }
        other => other.clone(),
    }
}

pub fn plain(column: &ArrayRef, name: &str, notes: &Notes) -> Result<ArrayRef> {
    let (stored, wanted) = (column.data_type(), plain_type(column.data_type()));
    if wanted == DataType::Utf8 && stored != &wanted {
        return Ok(Arc::new(as_text(column)?));
    }
    let plain = cast_with_options(column, &wanted, &CastOptions { safe: false, ..Default::default() })?;
    let is_finer =
        matches!(stored, DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Time64(TimeUnit::Nanosecond));
    if is_finer && &arrow_cast::cast(&plain, stored)? != column {
        notes.say(format!("\"{name}\" has nanoseconds, and is read to the microsecond"));
    }
    Ok(plain)
}

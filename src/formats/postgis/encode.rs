//! Batches into rows of binary COPY.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use postgres::types::Type;

use super::geometry_column::GeometryColumn;
use super::{EPOCH_DAYS, EPOCH_MICROSECONDS};
use crate::error::{Error, Result};
use crate::feature::{Batch, as_text};
use crate::formats::Target;
use crate::geometry::{Geometry, Kind};

const NULL: [u8; 4] = [0xff; 4];

/// The PostgreSQL type of the same meaning, with its name as the server spells it.
fn scalar_type(data_type: &DataType) -> Option<(Type, String)> {
    use arrow_schema::TimeUnit::Microsecond;
    let (wire_type, name) = match data_type {
        DataType::Boolean => (Type::BOOL, "boolean"),
        DataType::Int16 => (Type::INT2, "smallint"),
        DataType::Int32 => (Type::INT4, "integer"),
        DataType::Int64 => (Type::INT8, "bigint"),
        DataType::Float32 => (Type::FLOAT4, "real"),
        DataType::Float64 => (Type::FLOAT8, "double precision"),
        DataType::Decimal128(digits, scale @ 0..) => {
            return Some((Type::NUMERIC, format!("numeric({digits},{scale})")));
        }
        DataType::Utf8 => (Type::TEXT, "text"),
        DataType::Binary => (Type::BYTEA, "bytea"),
        DataType::Date32 => (Type::DATE, "date"),
        DataType::Time64(Microsecond) => (Type::TIME, "time without time zone"),
        DataType::Timestamp(Microsecond, None) => (Type::TIMESTAMP, "timestamp without time zone"),
        DataType::Timestamp(Microsecond, Some(_)) => (Type::TIMESTAMPTZ, "timestamp with time zone"),
        _ => return None,
    };
    Some((wire_type, name.into()))
}

/// The type that a column is sent as, where PostgreSQL has one of the same meaning.
pub fn like_type(data_type: &DataType) -> Option<String> {
    match data_type {
        DataType::List(item) => scalar_type(item.data_type()).map(|(_, name)| name + "[]"),
        _ => scalar_type(data_type).map(|(_, name)| name),
    }
}

/// What holds integers of a size that PostgreSQL lacks.
fn wider_integer(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Int8 | DataType::UInt8 | DataType::UInt16 => Some(DataType::Int32),
        DataType::UInt32 => Some(DataType::Int64),
        DataType::UInt64 => Some(DataType::Decimal128(20, 0)),
        _ => None,
    }
}

/// The type that any column is sent as.
pub fn sql_type(data_type: &DataType) -> String {
    let known = like_type(wider_integer(data_type).as_ref().unwrap_or(data_type));
    known.unwrap_or_else(|| if data_type.is_nested() { "jsonb" } else { "text" }.into())
}

/// A row is its number if that is wanted, these fields, and then the geometry.
pub struct Encoder<'a> {
    pub is_numbered: bool,
    pub fields: Vec<usize>,
    pub geometry: Option<GeometryColumn>,
    pub target: &'a Target,
}

/// Appends a row's cell. It answers false if it had to leave out a NUL character.
type Cells = Box<dyn Fn(usize, &mut Vec<u8>) -> bool>;

impl Encoder<'_> {
    pub fn encode(&self, batch: &Batch, earlier: usize) -> Result<Vec<u8>> {
        let columns = self.fields.iter().map(|at| cells(&batch.columns[*at])).collect::<Result<Vec<_>>>()?;
        let count = usize::from(self.is_numbered) + columns.len() + usize::from(self.geometry.is_some());
        let mut out = Vec::with_capacity(batch.geometry.bytes() + batch.len() * (32 + 16 * count));
        for row in 0..batch.len() {
            let feature = earlier + row + 1;
            out.extend_from_slice(&(count as i16).to_be_bytes());
            if self.is_numbered {
                sized(&mut out, |out| out.extend_from_slice(&(feature as i64).to_be_bytes()));
            }
            for (cells, at) in columns.iter().zip(&self.fields) {
                if !cells(row, &mut out) {
                    let name = &self.target.schema.fields[*at].name;
                    let why = format!("\"{name}\" has a NUL character, which PostgreSQL cannot hold");
                    lose(self.target, feature, 1, &why, "it is left out")?;
                }
            }
            if let Some(column) = self.geometry {
                self.geometry(column, batch.geometry.get(row), feature, &mut out)?;
            }
        }
        Ok(out)
    }

    fn geometry(
        &self,
        column: GeometryColumn,
        geometry: Geometry<'_>,
        feature: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match (geometry.kind() != Kind::Null).then(|| column.fit(geometry)) {
            Some(Ok(kind)) => {
                if column.dimensions.is_some_and(|it| it != geometry.dimensions()) && !geometry.is_empty() {
                    let why = format!("the geometry's Z and M are not those of {column}");
                    lose(self.target, feature, 1, &why, "they are dropped, or NaN")?;
                }
                sized(out, |out| column.write(geometry, kind, out));
                return Ok(());
            }
            Some(Err(why)) => lose(self.target, feature, 1, &why, "the geometry is null")?,
            None => {}
        }
        out.extend_from_slice(&NULL);
        Ok(())
    }
}

/// Fails on the `first` of `count` features, unless the user has asked for the loss.
pub fn lose(target: &Target, first: usize, count: usize, why: &str, outcome: &str) -> Result<()> {
    if !target.options.truncate {
        return Err(Error::failed(format!("feature {first}: {why}"))
            .help("change the data or the table, or accept the loss with truncate = true (flag: --truncate)"));
    }
    target.notes.count(&format!("{why}, so {outcome}"), count);
    Ok(())
}

/// Puts its length in front of what `write` appends.
#[inline]
fn sized<R>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> R) -> R {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let result = write(out);
    let length = (out.len() - start - 4) as i32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    result
}

fn nullable(column: &dyn Array, write: impl Fn(usize, &mut Vec<u8>) -> bool + 'static) -> Cells {
    let nulls = column.logical_nulls();
    Box::new(move |row, out| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            out.extend_from_slice(&NULL);
            return true;
        }
        sized(out, |out| write(row, out))
    })
}

fn cells(column: &ArrayRef) -> Result<Cells> {
    macro_rules! each {
        ($array:expr, |$value:ident| $bytes:expr) => {{
            let array = $array.clone();
            nullable(column, move |row, out| {
                let $value = array.value(row);
                out.extend_from_slice(&$bytes);
                true
            })
        }};
    }
    if let Some(wider) = wider_integer(column.data_type()) {
        return cells(&cast_with_options(column, &wider, &CastOptions { safe: false, ..Default::default() })?);
    }
    Ok(match column.data_type() {
        other if like_type(other).is_none() && other.is_nested() => {
            // The version of jsonb's binary form comes before its text.
            each!(as_text(column)?, |it| [&[1], it.as_bytes()].concat())
        }
        other if like_type(other).is_none() => cells(&(Arc::new(as_text(column)?) as ArrayRef))?,
        DataType::Boolean => each!(column.as_boolean(), |it| [u8::from(it)]),
        DataType::Int16 => each!(column.as_primitive::<Int16Type>(), |it| it.to_be_bytes()),
        DataType::Int32 => each!(column.as_primitive::<Int32Type>(), |it| it.to_be_bytes()),
        DataType::Int64 => each!(column.as_primitive::<Int64Type>(), |it| it.to_be_bytes()),
        DataType::Float32 => each!(column.as_primitive::<Float32Type>(), |it| it.to_be_bytes()),
        DataType::Float64 => each!(column.as_primitive::<Float64Type>(), |it| it.to_be_bytes()),
        &DataType::Decimal128(_, scale) => {
            each!(column.as_primitive::<Decimal128Type>(), |it| numeric(it, scale.into()))
        }
        DataType::Binary => each!(column.as_binary::<i32>(), |it| it[..]),
        DataType::Date32 => {
            each!(column.as_primitive::<Date32Type>(), |it| it.saturating_sub(EPOCH_DAYS).to_be_bytes())
        }
        DataType::Time64(_) => each!(column.as_primitive::<Time64MicrosecondType>(), |it| it.to_be_bytes()),
        DataType::Timestamp(..) => {
            each!(column.as_primitive::<TimestampMicrosecondType>(), |it| it
                .saturating_sub(EPOCH_MICROSECONDS)
                .to_be_bytes())
        }
        DataType::List(item) => {
            let lists = column.as_list::<i32>().clone();
            let (items, oid) = (cells(lists.values())?, scalar_type(item.data_type()).map_or(0, |(it, _)| it.oid()));
            nullable(column, move |row, out| {
                let (start, length) = (lists.value_offsets()[row] as usize, lists.value_length(row) as usize);
                // Dimensions, flags, the items' type, the length and the first index.
                out.extend([1, 0, oid, length as u32, 1].map(u32::to_be_bytes).as_flattened());
                (start..start + length).filter(|at| !items(*at, out)).count() == 0
            })
        }
        _ => {
            let texts = column.as_string::<i32>().clone();
            let is_clean = memchr::memchr(0, texts.value_data()).is_none();
            nullable(column, move |row, out| {
                let text = texts.value(row).as_bytes();
                if is_clean || !text.contains(&0) {
                    out.extend_from_slice(text);
                    return true;
                }
                out.extend(text.iter().filter(|byte| **byte != 0));
                false
            })
        }
    })
}

/// Digits in base 10,000, after their count, the first one's power, the sign and the scale.
fn numeric(value: i128, scale: i16) -> Vec<u8> {
    let (mut rest, mut digits) = (value.unsigned_abs(), Vec::with_capacity(12));
    let odd_decimals = (scale % 4) as u32;
    if odd_decimals > 0 {
        digits.push((rest % 10u128.pow(odd_decimals)) as i16 * 10i16.pow(4 - odd_decimals));
        rest /= 10u128.pow(odd_decimals);
    }
    while rest > 0 {
        digits.push((rest % 10_000) as i16);
        rest /= 10_000;
    }
    let count = digits.len() as i16;
    let header = [count, count - 1 - (scale + 3) / 4, if value < 0 { 0x4000 } else { 0 }, scale];
    header.into_iter().chain(digits.into_iter().rev()).flat_map(i16::to_be_bytes).collect()
}

//! Rows of binary COPY into columns.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, ListArray, PrimitiveArray, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_cast::parse::parse_decimal;
use arrow_schema::{DataType, FieldRef};

use super::{DAY_MICROSECONDS, EPOCH_DAYS, EPOCH_MICROSECONDS};
use crate::error::{Error, Result};
use crate::feature::{Batch, Faults, Field};
use crate::formats::ogr::read_wkb;
use crate::geometry::{Geometries, GeometryBuilder};
use crate::notes::Notes;

type Cell<'a> = Option<&'a [u8]>;

/// The geometry, if there is one, follows the fields.
pub struct Decoder {
    pub fields: Vec<Field>,
    pub has_geometry: bool,
    pub notes: Notes,
}

impl Decoder {
    pub fn decode(&self, mut rows: &[u8]) -> Result<(Batch, Faults)> {
        let mut cells = vec![Vec::new(); self.fields.len() + usize::from(self.has_geometry)];
        let mut faults = Faults::default();
        while rows.split_off(..2).is_some() {
            cells.iter_mut().try_for_each(|column| cell(&mut rows).map(|cell| column.push(cell)))?;
        }
        let decode = |(field, cells): (&Field, &Vec<Cell<'_>>)| {
            let reason = format!("\"{}\" is infinite, NaN or out of range (a query can read it as text)", field.name);
            column(&field.data_type, cells, &mut |row| faults.add(row, &reason))
        };
        let columns = self.fields.iter().zip(&cells).map(decode).collect::<Result<_>>()?;
        let geometry = match cells.get(self.fields.len()) {
            Some(cells) => self.geometries(cells, &mut faults),
            None => Geometries::nulls(cells[0].len()),
        };
        Ok((Batch { columns, geometry }, faults))
    }

    fn geometries(&self, cells: &[Cell<'_>], faults: &mut Faults) -> Geometries {
        let bytes: usize = cells.iter().flatten().map(|wkb| wkb.len()).sum();
        let mut builder = GeometryBuilder::with_capacity(cells.len(), bytes / 16);
        for (row, cell) in cells.iter().enumerate() {
            match cell.map(|wkb| read_wkb(wkb, &mut builder, &self.notes)) {
                Some(Ok(())) => continue,
                Some(Err(error)) => faults.add(row, error.to_string()),
                None => {}
            }
            builder.push_null();
        }
        builder.finish()
    }
}

fn damaged() -> Error {
    Error::failed("the server sent a damaged row")
}

#[inline]
fn integer(bytes: &mut &[u8]) -> Result<i32> {
    Ok(i32::from_be_bytes(bytes.split_off(..4).ok_or_else(damaged)?.as_chunks().0[0]))
}

#[inline]
fn cell<'a>(bytes: &mut &'a [u8]) -> Result<Cell<'a>> {
    usize::try_from(integer(bytes)?).ok().map(|length| bytes.split_off(..length).ok_or_else(damaged)).transpose()
}

/// `fault` is told of each row whose value has no place in `data_type`.
fn column(data_type: &DataType, cells: &[Cell<'_>], fault: &mut dyn FnMut(usize)) -> Result<ArrayRef> {
    let int4 = |bytes: &[u8]| bytes.try_into().ok().map(i32::from_be_bytes);
    let int8 = |bytes: &[u8]| bytes.try_into().ok().map(i64::from_be_bytes);
    macro_rules! values {
        ($arrow:ty, $value:expr) => {
            primitive::<$arrow>(data_type, cells, fault, $value)
        };
    }
    Ok(match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(cells.iter().map(|it| it.map(|byte| byte != [0])))),
        DataType::Int16 => values!(Int16Type, |it| it.try_into().ok().map(i16::from_be_bytes)),
        DataType::Int32 => values!(Int32Type, int4),
        DataType::Int64 => values!(Int64Type, int8),
        DataType::Float32 => values!(Float32Type, |it| it.try_into().ok().map(f32::from_be_bytes)),
        DataType::Float64 => values!(Float64Type, |it| it.try_into().ok().map(f64::from_be_bytes)),
        &DataType::Decimal128(digits, scale) => values!(Decimal128Type, |it| {
            let text = str::from_utf8(it).ok()?;
            let decimals = text.split_once('.').map_or(0, |(_, decimals)| decimals.len());
            parse_decimal::<Decimal128Type>(text, digits, scale).ok().filter(|_| decimals <= scale as usize)
        }),
        // The infinities are the least and the greatest number.
        DataType::Date32 => values!(Date32Type, |it| int4(it).filter(|it| *it != i32::MIN)?.checked_add(EPOCH_DAYS)),
        DataType::Timestamp(..) => values!(TimestampMicrosecondType, |it| {
            int8(it).filter(|it| *it != i64::MIN)?.checked_add(EPOCH_MICROSECONDS)
        }),
        DataType::Time64(_) => values!(Time64MicrosecondType, |it| int8(it).filter(|it| *it < DAY_MICROSECONDS)),
        DataType::Binary => Arc::new(BinaryArray::from_iter(cells)),
        DataType::List(item) => list(item, cells, fault)?,
        _ => Arc::new(StringArray::try_from_binary(BinaryArray::from_iter(cells))?),
    })
}

fn list(item: &FieldRef, cells: &[Cell<'_>], fault: &mut dyn FnMut(usize)) -> Result<ArrayRef> {
    let (mut items, mut offsets) = (Vec::new(), vec![0]);
    for array in cells {
        if let Some(mut bytes) = *array {
            // Flags and the items' type follow the number of dimensions, and then a length and a start for each.
            let dimensions = usize::try_from(integer(&mut bytes)?).ok().filter(|it| *it <= 1).ok_or_else(damaged)?;
            bytes = bytes.get(8 + 8 * dimensions..).ok_or_else(damaged)?;
            while !bytes.is_empty() {
                items.push(cell(&mut bytes)?);
            }
        }
        offsets.push(items.len() as i32);
    }
    let row_of = |at: usize| offsets.partition_point(|start| *start as usize <= at) - 1;
    let items = column(item.data_type(), &items, &mut |at| fault(row_of(at)))?;
    let nulls = cells.iter().map(Option::is_some).collect();
    Ok(Arc::new(ListArray::try_new(item.clone(), OffsetBuffer::new(offsets.into()), items, Some(nulls))?))
}

fn primitive<T: ArrowPrimitiveType>(
    data_type: &DataType,
    cells: &[Cell<'_>],
    fault: &mut dyn FnMut(usize),
    value: impl Fn(&[u8]) -> Option<T::Native>,
) -> ArrayRef {
    let read = |(row, cell): (usize, &Cell<'_>)| {
        let value = value((*cell)?);
        if value.is_none() {
            fault(row);
        }
        value
    };
    Arc::new(cells.iter().enumerate().map(read).collect::<PrimitiveArray<T>>().with_data_type(data_type.clone()))
}

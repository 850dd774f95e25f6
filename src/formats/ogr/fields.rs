//! The type and name that each attribute is stored under. A type is chosen only if it holds every value.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit::Microsecond};

use super::dialect::Dialect;
use super::layer::Plan;
use crate::error::Result;
use crate::feature::{Field, as_text, type_name};

/// The years 1 to 9999, in microseconds.
const CALENDAR: std::ops::Range<i64> = -62_135_596_800_000_000..253_402_300_800_000_000;
/// What a real keeps, also when it is printed.
const DIGITS: usize = 15;

/// The best first. Text holds anything.
fn choices(data_type: &DataType, dialect: &Dialect) -> Vec<DataType> {
    use DataType::*;
    let near = match data_type {
        Boolean | Int16 => vec![data_type.clone(), Int32],
        Int64 | UInt32 | UInt64 => vec![Int64, Int32, Float64],
        whole if whole.is_integer() => vec![Int32],
        Float32 => vec![Float32, Float64],
        number if number.is_numeric() => vec![Float64],
        Date32 => vec![Date32, Timestamp(Microsecond, None)],
        Time64(Microsecond) | Timestamp(Microsecond, _) | Binary => vec![data_type.clone()],
        _ => Vec::new(),
    };
    near.into_iter().chain([Utf8]).filter(|it| dialect.has(it)).collect()
}

fn holds(stored: &DataType, column: &ArrayRef, dialect: &Dialect) -> Result<bool> {
    let from = column.data_type();
    if stored.is_temporal() {
        let is_date = from == &DataType::Date32;
        let unit = if is_date { 86_400_000_000 } else { 1 };
        let fits = |it: i64| it.checked_mul(unit).is_some_and(|it| CALENDAR.contains(&it) && it % dialect.tick == 0);
        return Ok(cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().iter().flatten().all(fits));
    }
    Ok(match stored {
        DataType::Float64 if !from.is_floating() => {
            let digits = |text: &str| {
                let text = if text.contains('.') { text.trim_end_matches('0') } else { text };
                text.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
            };
            as_text(column)?.iter().flatten().all(|text| digits(text) <= DIGITS)
        }
        whole if whole.is_integer() => cast(column, stored)?.null_count() == column.null_count(),
        _ => true,
    })
}

/// Gives the fields the types that they will be stored as. Text that declares a width gets one that its values fit.
pub fn store(plan: &mut Plan<'_>) -> Result<()> {
    let (fields, dialect, notes) = (&plan.fields, &plan.dialect, &plan.target.notes);
    let mut types: Vec<Vec<DataType>> = fields.iter().map(|field| choices(&field.data_type, dialect)).collect();
    let mut widths: Vec<Option<usize>> =
        fields.iter().map(|field| field.width.filter(|_| field.data_type == DataType::Utf8)).collect();
    for batch in plan.spool.features() {
        for ((column, left), width) in batch?.project(&plan.sources).columns.iter().zip(&mut types).zip(&mut widths) {
            while !holds(&left[0], column, dialect)? {
                left.remove(0);
            }
            if let Some(width) = width {
                *width = column.as_string::<i32>().offsets().lengths().fold(*width, usize::max);
            }
        }
    }
    let store = |((field, mut types), width): ((&Field, Vec<DataType>), Option<usize>)| {
        let data_type = types.remove(0);
        let (name, from, to) = (&field.name, type_name(&field.data_type), type_name(&data_type));
        if from != to && field.data_type != DataType::Null {
            notes.say(format!("\"{name}\" ({from}) is written as {to}"));
        }
        if matches!(data_type, DataType::Timestamp(_, Some(_))) && !dialect.keeps_zones {
            notes.say(format!("\"{name}\" is written in UTC, without its zone"));
        }
        Field { width, ..Field::new(name, data_type) }
    };
    plan.fields = fields.iter().zip(types).zip(widths).map(store).collect();
    Ok(())
}

/// A column in the type that [`store`] chose.
pub fn convert(column: &ArrayRef, stored: &DataType) -> Result<ArrayRef> {
    Ok(match stored {
        same if same == column.data_type() => column.clone(),
        DataType::Utf8 => Arc::new(as_text(column)?),
        // By way of its digits, a single-precision or decimal 0.1 stays 0.1.
        DataType::Float64 => cast(&as_text(column)?, stored)?,
        _ => cast(column, stored)?,
    })
}

/// Names of letters, digits and `_`, unique in any letter case. `size` gives the room that a letter takes, if it is allowed.
pub fn identifiers(fields: &[Field], room: usize, size: impl Fn(char) -> Option<usize>) -> Vec<String> {
    let spell = |name: &str, suffix: &str| {
        let lead = name.starts_with(|first: char| first.is_ascii_digit()).then_some('_');
        let letters = lead.into_iter().chain(name.chars());
        let sized = letters.map(|it| size(it).filter(|_| it.is_alphanumeric()).map_or(('_', 1), |size| (it, size)));
        let fitting = sized.scan(suffix.len(), |used, (letter, size)| {
            *used += size;
            (*used <= room).then_some(letter)
        });
        fitting.collect::<String>() + suffix
    };
    // Names that need no change have first pick.
    let mut taken = HashSet::new();
    let is_kept =
        |it: &Field| it.is_style() || (spell(&it.name, "") == it.name && taken.insert(it.name.to_lowercase()));
    let kept: Vec<bool> = fields.iter().map(is_kept).collect();
    let name = |(field, is_kept): (&Field, bool)| {
        let suffixes = std::iter::once(String::new()).chain((1..).map(|number| format!("_{number}")));
        let mut choices = suffixes.map(|suffix| spell(&field.name, &suffix));
        if is_kept { None } else { choices.find(|it| taken.insert(it.to_lowercase())) }.unwrap_or(field.name.clone())
    };
    fields.iter().zip(kept).map(name).collect()
}

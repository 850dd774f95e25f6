//! How attributes become dBase fields, and their values the text in them.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use chrono::Datelike;

use super::dbf_header::Descriptor;
use crate::error::{Error, Result};
use crate::feature::{Field, as_text, type_name};
use crate::formats::Target;

const NAME_BYTES: usize = 10;
pub const WIDEST: usize = 254;
/// For text that declares no width.
const LEAST_TEXT: usize = 16;
/// The most that the header's 16-bit length can list.
const MOST_FIELDS: usize = 2046;

/// The fields for a schema, at their least widths.
pub fn describe(target: &Target) -> Result<Vec<Descriptor>> {
    let (fields, notes) = (&target.schema.fields, &target.notes);
    if fields.len() > MOST_FIELDS {
        return Err(Error::usage(format!("a Shapefile holds {MOST_FIELDS} fields, not {}", fields.len())));
    }
    if fields.len() > 255 {
        notes.say("some programs read only the first 255 fields of a Shapefile");
    }
    let describe = |(field, name): (&Field, String)| {
        if name != field.name {
            notes.say(format!("\"{}\" is now \"{name}\"", field.name));
        }
        let declared = field.width.filter(|width| *width > 0).map(|width| width.min(WIDEST));
        let (letter, width, decimals) = match &field.data_type {
            DataType::Boolean => (b'L', 1, 0),
            DataType::Date32 => (b'D', 8, 0),
            DataType::Utf8 | DataType::Null => (b'C', declared.unwrap_or(LEAST_TEXT), 0),
            DataType::Int64 | DataType::UInt32 | DataType::UInt64 => (b'N', declared.unwrap_or(18), 0),
            whole if whole.is_integer() => (b'N', declared.unwrap_or(9), 0),
            DataType::Decimal128(digits, scale) if *scale >= 0 => (b'N', usize::from(*digits) + 2, *scale as usize),
            real if real.is_floating() => declared.zip(field.decimals).map_or((b'N', 24, 15), |it| (b'N', it.0, it.1)),
            other => {
                notes.say(format!("\"{name}\" ({}) is written as text", type_name(other)));
                (b'C', LEAST_TEXT, 0)
            }
        };
        Descriptor { name: name.into_bytes(), letter, width, decimals }
    };
    Ok(fields.iter().zip(short_names(fields)).map(describe).collect())
}

/// Names that fit keep their place; the others are cut between characters, and numbered if that is taken.
pub fn short_names(fields: &[Field]) -> Vec<String> {
    let mut taken = HashSet::new();
    let is_kept = |name: &str| name.len() <= NAME_BYTES && name.trim() == name && !name.contains(char::is_control);
    let kept: Vec<bool> =
        fields.iter().map(|field| is_kept(&field.name) && taken.insert(field.name.to_lowercase())).collect();
    let shorten = |(field, kept): (&Field, bool)| {
        let name = field.name.replace(char::is_control, "_");
        let with_suffix = |suffix: String| {
            let name = name.trim_start();
            name[..name.floor_char_boundary(NAME_BYTES - suffix.len())].trim_end().to_owned() + &suffix
        };
        let mut choices =
            std::iter::once(String::new()).chain((1..).map(|number| format!("_{number}"))).map(with_suffix);
        choices
            .find(|choice| kept || (!choice.is_empty() && taken.insert(choice.to_lowercase())))
            .expect("numbers do not run out")
    };
    fields.iter().zip(kept).map(shorten).collect()
}

/// One column of a batch on its way into one field.
pub struct Column<'a> {
    pub field: &'a Descriptor,
    /// The attribute's name, and the number of features before the batch, for messages.
    pub name: &'a str,
    pub earlier: usize,
    pub target: &'a Target,
}

impl Column<'_> {
    /// Each value as it will stand in the file, unpadded.
    pub fn cells(&self, values: &ArrayRef) -> Result<BinaryArray> {
        match (self.field.letter, values.data_type()) {
            (b'L', _) => self.format(values.as_boolean().iter(), |flag, out| {
                out.push(if flag { b'T' } else { b'F' });
                Ok(())
            }),
            (b'D', _) => self.format(values.as_primitive::<Date32Type>().iter(), |days, out| {
                let date = Date32Type::to_naive_date_opt(days).filter(|date| (1..=9999).contains(&date.year()));
                let date = date.ok_or("a date outside the years 1 to 9999")?;
                out.extend(format!("{:04}{:02}{:02}", date.year(), date.month(), date.day()).bytes());
                Ok(())
            }),
            (b'N', DataType::Int16 | DataType::Int32 | DataType::Int64) => {
                let values = arrow_cast::cast(values, &DataType::Int64)?;
                self.format(values.as_primitive::<Int64Type>().iter(), |number, out| {
                    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
                    Ok(())
                })
            }
            (b'N', real) if real.is_floating() => {
                // By way of its digits, a single-precision 0.1 stays 0.1.
                let values = if real == &DataType::Float64 { values.clone() } else { Arc::new(as_text(values)?) };
                let values = arrow_cast::cast(&values, &DataType::Float64)?;
                self.format(values.as_primitive::<Float64Type>().iter(), |number, out| self.real(number, out))
            }
            _ => self.texts(values),
        }
    }

    fn refuse(&self, row: usize, what: &str) -> Error {
        super::write::cannot_hold(&format!("\"{}\" of feature {} is {what}", self.name, self.earlier + row + 1))
    }

    fn format<T>(
        &self,
        values: impl ExactSizeIterator<Item = Option<T>>,
        write: impl Fn(T, &mut Vec<u8>) -> Result<(), &'static str>,
    ) -> Result<BinaryArray> {
        let (mut bytes, mut ends) =
            (Vec::with_capacity(values.len() * self.field.width), Vec::with_capacity(values.len() + 1));
        ends.push(0);
        for (row, value) in values.enumerate() {
            match value.map(|value| write(value, &mut bytes)) {
                Some(Err(what)) if !self.target.options.truncate => return Err(self.refuse(row, what)),
                Some(Err(what)) => {
                    self.target.notes.count(&format!("\"{}\" was {what}, and is now null", self.name), 1)
                }
                _ => {}
            }
            ends.push(bytes.len() as i32);
        }
        Ok(BinaryArray::new(OffsetBuffer::new(ends.into()), bytes.into(), None))
    }

    /// The fewest digits that give the same number back, then zeros up to the field's decimals as far as they fit.
    fn real(&self, number: f64, out: &mut Vec<u8>) -> Result<(), &'static str> {
        if !number.is_finite() {
            return Err("not a finite number");
        }
        let (mut buffer, plain) = (ryu::Buffer::new(), || number.to_string());
        let (short, spelled_out);
        short = buffer.format_finite(number);
        let digits = if short.contains('e') && plain().len() <= self.field.width {
            spelled_out = plain();
            &spelled_out
        } else {
            short.trim_end_matches(".0")
        };
        let start = out.len();
        out.extend_from_slice(digits.as_bytes());
        let point = digits.bytes().position(|digit| digit == b'.');
        let padded = (point.unwrap_or(digits.len()) + 1 + self.field.decimals).min(self.field.width);
        if padded > digits.len() + usize::from(point.is_none()) && !digits.contains('e') {
            out.extend(point.is_none().then_some(b'.'));
            out.resize(start + padded, b'0');
        }
        Ok(())
    }

    fn texts(&self, values: &ArrayRef) -> Result<BinaryArray> {
        let (texts, notes, name) = (as_text(values)?, &self.target.notes, self.name);
        let (mut blank, mut trailing, mut misfits) = (0, 0, Vec::new());
        let may_have_nul = memchr::memchr(0, texts.value_data()).is_some();
        for (row, text) in texts.iter().enumerate().filter_map(|(row, text)| Some((row, text?))) {
            blank += usize::from(text.is_empty());
            trailing += usize::from(text.ends_with(' '));
            if text.len() > WIDEST || (may_have_nul && text.contains('\0')) {
                misfits.push(row);
            }
        }
        if blank + trailing > 0 {
            notes.count(&format!("empty text in \"{name}\" will be read as null"), blank);
            notes.count(&format!("spaces at the end of \"{name}\" will be read as padding"), trailing);
        }
        match misfits.first().map(|row| (*row, texts.value(*row).len())) {
            None if texts.null_count() == 0 => Ok(texts.into()),
            Some((row, ..=WIDEST)) if !self.target.options.truncate => {
                Err(self.refuse(row, "text with a NUL character"))
            }
            Some((row, bytes)) if !self.target.options.truncate => {
                Err(self.refuse(row, &format!("{bytes} bytes of text, past the limit of {WIDEST}")))
            }
            _ => {
                notes.count(&format!("\"{name}\" was cut to fit"), misfits.len());
                self.format(texts.iter(), |text, out| {
                    let text = if may_have_nul { text.split('\0').next().unwrap_or_default() } else { text };
                    out.extend_from_slice(&text.as_bytes()[..text.floor_char_boundary(WIDEST)]);
                    Ok(())
                })
            }
        }
    }
}

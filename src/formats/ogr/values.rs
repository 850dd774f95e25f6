//! Brings a batch into the form in which it is stored, refusing or counting what changes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, StringArray};
use arrow_schema::DataType;

use super::fields::convert;
use super::layer::Plan;
use super::mapinfo_write::WIDEST;
use crate::error::Result;
use crate::feature::{Batch, Field};

/// What messages call the text of a text object, which has no limit of width.
pub const LABEL: &str = "the label";

/// One attribute of the features that follow `earlier` others.
pub struct Values<'a> {
    pub plan: &'a Plan<'a>,
    pub name: &'a str,
    pub earlier: usize,
}

impl Plan<'_> {
    /// A column for each of the plan's fields.
    pub fn columns(&self, batch: &Batch, earlier: usize) -> Result<Vec<ArrayRef>> {
        let column = |(field, source): (&Field, &usize)| {
            let values = Values { plan: self, name: &self.target.schema.fields[*source].name, earlier };
            let column = convert(&batch.columns[*source], &field.data_type)?;
            let column: ArrayRef = match field.data_type {
                DataType::Utf8 => Arc::new(values.texts(column.as_string())?),
                DataType::Float64 if self.dialect.prints_reals => Arc::new(values.printed(column.as_primitive())?),
                _ => column,
            };
            if !self.dialect.keeps_nulls && !field.data_type.is_temporal() {
                let stand_in = if field.data_type.is_numeric() { "0" } else { "empty text" };
                values.count(&format!("is null, and is written as {stand_in}"), column.null_count());
            }
            Ok(column)
        };
        self.fields.iter().zip(&self.sources).map(column).collect()
    }
}

impl Values<'_> {
    fn count(&self, what: &str, features: usize) {
        self.plan.target.notes.count(&format!("\"{}\" {what}", self.name), features);
    }

    /// Fails, unless the user accepts the loss.
    pub fn misfit(&self, row: usize, what: &str, outcome: &str) -> Result<()> {
        if !self.plan.target.options.truncate {
            let feature = self.earlier + row + 1;
            return Err(self.plan.dialect.cannot_hold(&format!("\"{}\" of feature {feature} is {what}", self.name)));
        }
        self.count(outcome, 1);
        Ok(())
    }

    pub fn finite(&self, reals: &Float64Array) -> Result<Float64Array> {
        let check = |(row, real): (usize, Option<f64>)| match real {
            Some(real) if !real.is_finite() => {
                self.misfit(row, "not a finite number", "was not a finite number, and is now null").map(|()| None)
            }
            real => Ok(real),
        };
        reals.iter().enumerate().map(check).collect()
    }

    fn printed(&self, reals: &Float64Array) -> Result<Float64Array> {
        let reals = self.finite(reals)?;
        let is_rounded = |real: &f64| {
            let mut buffer = ryu::Buffer::new();
            let digits = buffer.format_finite(*real).split('e').next().unwrap_or_default();
            digits.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count() > 15
        };
        self.count("is rounded to 15 digits", reals.iter().flatten().filter(is_rounded).count());
        Ok(reals)
    }

    pub fn texts(&self, texts: &StringArray) -> Result<StringArray> {
        let (dialect, charset) = (&self.plan.dialect, self.plan.charset.as_ref());
        let count =
            |what, test: fn(&str) -> bool| self.count(what, texts.iter().flatten().filter(|it| test(it)).count());
        if dialect.is_xml {
            count("is empty text, which will be read as null", str::is_empty);
            count("has spaces around it, which readers may drop", |it| it.trim_ascii() != it);
        }
        if dialect.escapes_newlines {
            count("has a line break, which is written as \\n", |it| it.contains('\n'));
        } else if charset.is_some() {
            count("has spaces at its end, which will be read as padding", |it| it.ends_with(' '));
        }
        let size = |letter: char| match letter {
            '\0' => None,
            '\r' if dialect.escapes_newlines => None,
            '\u{1}'..' ' | '\u{fffe}' | '\u{ffff}' if dialect.is_xml && !matches!(letter, '\t' | '\n' | '\r') => None,
            _ => charset.map_or(Some(0), |charset| charset.size(letter)),
        };
        let room = if self.name == LABEL { usize::MAX } else { WIDEST };
        // The first letter that is not held or has no room.
        let misfit = |text: &str| {
            let mut used = 0;
            text.char_indices().find(|(_, letter)| {
                size(*letter).is_none_or(|size| {
                    used += size;
                    used > room
                })
            })
        };
        if texts.iter().flatten().all(|text| misfit(text).is_none()) {
            return Ok(texts.clone());
        }
        let fit = |(row, text): (usize, Option<&'_ str>)| -> Result<Option<String>> {
            let Some((text, (at, letter))) = text.zip(text.and_then(misfit)) else { return Ok(text.map(String::from)) };
            if size(letter).is_some() {
                self.misfit(row, &format!("text of more than {WIDEST} bytes"), "was cut to fit")?;
                return Ok(Some(text[..at].to_owned()));
            }
            let beside = if charset.is_some() && !letter.is_ascii() { " beside the table's other letters" } else { "" };
            self.misfit(
                row,
                &format!("text with {letter:?}{beside}"),
                "had a character that is not held, and is now null",
            )?;
            Ok(None)
        };
        texts.iter().enumerate().map(fit).collect()
    }
}

//! Any column as text, for formats and unions that lack its type.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::{DataType, Field};

use crate::error::Result;

/// Numbers keep every digit, dates and times are ISO 8601, bytes are hexadecimal, lists and records are JSON.
pub fn as_text(column: &ArrayRef) -> Result<StringArray> {
    if column.data_type() == &DataType::Utf8 {
        return Ok(column.as_string().clone());
    }
    let (mut text, nulls) = (StringBuilder::new(), column.logical_nulls());
    let is_null = |row: usize| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    if column.data_type().is_nested() {
        let field = Arc::new(Field::new("", column.data_type().clone(), true));
        let options = EncoderOptions::default().with_explicit_nulls(true);
        let (mut encoder, mut json) = (make_encoder(&field, column, &options)?, Vec::new());
        for row in 0..column.len() {
            json.clear();
            text.append_option((!is_null(row)).then(|| {
                encoder.encode(row, &mut json);
                String::from_utf8_lossy(&json)
            }));
        }
    } else {
        let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
        for row in 0..column.len() {
            if is_null(row) {
                text.append_null();
            } else {
                formatter.value(row).write(&mut text)?;
                text.append_value("");
            }
        }
    }
    Ok(text.finish())
}

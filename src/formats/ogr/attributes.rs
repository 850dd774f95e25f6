//! Columns as the fields of GDAL's features.
//!
//! SAFETY, for the whole file: handles are live for each call, and field numbers come from the layer's definition.

use std::ffi::{CString, c_int};

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, Time64MicrosecondType};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use chrono::{DateTime, Datelike, Timelike};
use gdal_sys::{self as sys, OGRFieldSubType as SubType, OGRFieldType as Type};

use super::read::OwnedFeature;
use crate::error::{Error, Result};
use crate::feature::Field;

pub fn c_text(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::failed(format!("{text:?} has a NUL character")))
}

pub fn terminated(text: &str, buffer: &mut Vec<u8>) -> *const std::ffi::c_char {
    buffer.clear();
    buffer.extend_from_slice(text.as_bytes());
    buffer.push(0);
    buffer.as_ptr().cast()
}

/// A refusal shows in the layer's definition.
pub unsafe fn create_field(layer: sys::OGRLayerH, field: &Field) -> Result<()> {
    let (field_type, subtype) = match field.data_type {
        DataType::Boolean => (Type::OFTInteger, SubType::OFSTBoolean),
        DataType::Int16 => (Type::OFTInteger, SubType::OFSTInt16),
        DataType::Int32 => (Type::OFTInteger, SubType::OFSTNone),
        DataType::Int64 => (Type::OFTInteger64, SubType::OFSTNone),
        DataType::Float32 => (Type::OFTReal, SubType::OFSTFloat32),
        DataType::Float64 => (Type::OFTReal, SubType::OFSTNone),
        DataType::Date32 => (Type::OFTDate, SubType::OFSTNone),
        DataType::Time64(_) => (Type::OFTTime, SubType::OFSTNone),
        DataType::Timestamp(..) => (Type::OFTDateTime, SubType::OFSTNone),
        DataType::Binary => (Type::OFTBinary, SubType::OFSTNone),
        _ => (Type::OFTString, SubType::OFSTNone),
    };
    unsafe {
        let definition = sys::OGR_Fld_Create(c_text(&field.name)?.as_ptr(), field_type);
        sys::OGR_Fld_SetSubType(definition, subtype);
        sys::OGR_Fld_SetWidth(definition, field.width.unwrap_or(0) as c_int);
        sys::OGR_Fld_SetPrecision(definition, field.decimals.unwrap_or(0) as c_int);
        sys::OGR_L_CreateField(layer, definition, 1);
        sys::OGR_Fld_Destroy(definition);
    }
    Ok(())
}

pub unsafe fn set_field(features: &[OwnedFeature], at: c_int, column: &ArrayRef) -> Result<()> {
    fn each<T>(
        features: &[OwnedFeature],
        at: c_int,
        values: impl IntoIterator<Item = Option<T>>,
        mut set: impl FnMut(sys::OGRFeatureH, T),
    ) {
        for (feature, value) in features.iter().zip(values) {
            value.map_or_else(|| unsafe { sys::OGR_F_SetFieldNull(feature.0, at) }, |value| set(feature.0, value));
        }
    }
    let set_moment = |feature, microseconds| {
        let moment = DateTime::from_timestamp_micros(microseconds).unwrap_or_default();
        let [month, day, hour, minute] =
            [moment.month(), moment.day(), moment.hour(), moment.minute()].map(|it| it as c_int);
        let second = moment.second() as f32 + moment.timestamp_subsec_millis() as f32 / 1e3;
        let zone = if matches!(column.data_type(), DataType::Timestamp(_, Some(_))) { 100 } else { 0 };
        unsafe { sys::OGR_F_SetFieldDateTimeEx(feature, at, moment.year(), month, day, hour, minute, second, zone) }
    };
    let (wide, mut buffer) = (|data_type| arrow_cast::cast(column, &data_type), Vec::new());
    match column.data_type() {
        DataType::Utf8 => each(features, at, column.as_string::<i32>(), |it, text| unsafe {
            sys::OGR_F_SetFieldString(it, at, terminated(text, &mut buffer))
        }),
        DataType::Binary => each(features, at, column.as_binary::<i32>(), |it, bytes| unsafe {
            sys::OGR_F_SetFieldBinary(it, at, bytes.len() as c_int, bytes.as_ptr().cast())
        }),
        DataType::Date32 => each(features, at, column.as_primitive::<Date32Type>(), |it, days| {
            set_moment(it, i64::from(days) * 86_400_000_000)
        }),
        DataType::Time64(_) => each(features, at, column.as_primitive::<Time64MicrosecondType>(), set_moment),
        DataType::Timestamp(..) => each(features, at, wide(DataType::Int64)?.as_primitive::<Int64Type>(), set_moment),
        real if real.is_floating() => {
            each(features, at, wide(DataType::Float64)?.as_primitive::<Float64Type>(), |it, real| unsafe {
                sys::OGR_F_SetFieldDouble(it, at, real)
            })
        }
        _ => each(features, at, wide(DataType::Int64)?.as_primitive::<Int64Type>(), |it, whole| unsafe {
            sys::OGR_F_SetFieldInteger64(it, at, whole)
        }),
    }
    Ok(())
}

//! The fields of GDAL's features, gathered into columns.
//!
//! SAFETY, for the whole file: the feature and field handles are live for each call, field numbers
//! come from the layer's definition, and what GDAL lends is copied before the feature is destroyed.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{BinaryBuilder, Float64Builder, Int64Builder, ListBuilder, StringBuilder};
use arrow_schema::{DataType, TimeUnit};
use chrono::NaiveDate;
use gdal_sys::{self as sys, OGRFeatureH, OGRFieldDefnH, OGRFieldSubType as SubType, OGRFieldType as Type};

use crate::error::Result;
use crate::feature::Field;
use crate::formats::encoding::Encoding;

const MICROSECONDS_A_DAY: i64 = 86_400_000_000;
pub const NOT_TEXT: &str =
    "is not text in the dataset's encoding: name the right one with encoding = \"…\" (flag: --encoding)";

/// Timestamps are given no zone here, since only their values tell.
pub unsafe fn describe(definition: OGRFieldDefnH, encoding: Encoding) -> Field {
    let (name, field_type, subtype, width, decimals) = unsafe {
        let name = CStr::from_ptr(sys::OGR_Fld_GetNameRef(definition));
        let name = encoding.decode(name.to_bytes()).unwrap_or_else(|| name.to_string_lossy()).into_owned();
        let (width, decimals) = (sys::OGR_Fld_GetWidth(definition), sys::OGR_Fld_GetPrecision(definition));
        (name, sys::OGR_Fld_GetType(definition), sys::OGR_Fld_GetSubType(definition), width, decimals)
    };
    let item = match (field_type, subtype) {
        (Type::OFTInteger | Type::OFTIntegerList, SubType::OFSTBoolean) => DataType::Boolean,
        (Type::OFTInteger | Type::OFTIntegerList, SubType::OFSTInt16) => DataType::Int16,
        (Type::OFTInteger | Type::OFTIntegerList, _) => DataType::Int32,
        (Type::OFTInteger64 | Type::OFTInteger64List, _) => DataType::Int64,
        (Type::OFTReal | Type::OFTRealList, SubType::OFSTFloat32) => DataType::Float32,
        (Type::OFTReal | Type::OFTRealList, _) => DataType::Float64,
        (Type::OFTDate, _) => DataType::Date32,
        (Type::OFTTime, _) => DataType::Time64(TimeUnit::Microsecond),
        (Type::OFTDateTime, _) => DataType::Timestamp(TimeUnit::Microsecond, None),
        (Type::OFTBinary, _) => DataType::Binary,
        _ => DataType::Utf8,
    };
    if matches!(field_type, Type::OFTIntegerList | Type::OFTInteger64List | Type::OFTRealList | Type::OFTStringList) {
        return Field::new(name, DataType::new_list(item, true));
    }
    let width = (width > 0 && (item.is_numeric() || item == DataType::Utf8)).then_some(width as usize);
    Field {
        name,
        width,
        decimals: width.filter(|_| item.is_numeric()).map(|_| decimals.max(0) as usize),
        data_type: item,
        native_type: None,
    }
}

/// A column in the widest form of its type.
enum Values {
    Integers(Int64Builder),
    Reals(Float64Builder),
    Texts(StringBuilder),
    Bytes(BinaryBuilder),
    /// Days for a date, and otherwise microseconds.
    Moments(Int64Builder),
    IntegerLists(ListBuilder<Int64Builder>),
    RealLists(ListBuilder<Float64Builder>),
    TextLists(ListBuilder<StringBuilder>),
}

pub struct Column {
    /// Nothing for the feature's id.
    number: Option<c_int>,
    data_type: DataType,
    values: Values,
    /// Timestamps that stated a zone, and so were moved to UTC.
    pub zoned: usize,
    pub unzoned: usize,
}

impl Column {
    pub fn new(number: Option<usize>, field: &Field) -> Self {
        let values = match &field.data_type {
            DataType::Utf8 => Values::Texts(StringBuilder::new()),
            DataType::Binary => Values::Bytes(BinaryBuilder::new()),
            real if real.is_floating() => Values::Reals(Float64Builder::new()),
            moment if moment.is_temporal() => Values::Moments(Int64Builder::new()),
            DataType::List(item) if item.data_type() == &DataType::Utf8 => Values::TextLists(ListBuilder::default()),
            DataType::List(item) if item.data_type().is_floating() => Values::RealLists(ListBuilder::default()),
            DataType::List(_) => Values::IntegerLists(ListBuilder::default()),
            _ => Values::Integers(Int64Builder::new()),
        };
        Self { number: number.map(|it| it as c_int), data_type: field.data_type.clone(), values, zoned: 0, unzoned: 0 }
    }

    /// Adds the feature's value, or else a null and what is wrong with the value. Returns its size.
    pub unsafe fn push(&mut self, feature: OGRFeatureH, encoding: Encoding) -> Result<usize, &'static str> {
        unsafe fn lent<'a, T>(start: *const T, count: c_int) -> &'a [T] {
            if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
        }
        if let (None, Values::Integers(ids)) = (self.number, &mut self.values) {
            ids.append_value(unsafe { sys::OGR_F_GetFID(feature) });
            return Ok(8);
        }
        let (at, mut count) = (self.number.unwrap_or_default(), 0);
        unsafe {
            let set = (sys::OGR_F_IsFieldSetAndNotNull(feature, at) != 0).then_some(feature);
            match &mut self.values {
                Values::Integers(column) => column.append_option(set.map(|it| sys::OGR_F_GetFieldAsInteger64(it, at))),
                Values::Reals(column) => column.append_option(set.map(|it| sys::OGR_F_GetFieldAsDouble(it, at))),
                Values::Texts(column) => {
                    let text =
                        set.map(|it| encoding.decode(CStr::from_ptr(sys::OGR_F_GetFieldAsString(it, at)).to_bytes()));
                    column.append_option(text.as_ref().and_then(Option::as_deref));
                    return text.map_or(Ok(0), |text| text.map(|text| text.len()).ok_or(NOT_TEXT));
                }
                Values::Bytes(column) => {
                    column.append_option(set.map(|it| lent(sys::OGR_F_GetFieldAsBinary(it, at, &mut count), count)))
                }
                Values::Moments(column) => {
                    let moment = set.map(|it| moment(it, at, &self.data_type).ok_or("is not a valid date")).transpose();
                    column.append_option(moment.unwrap_or_default().map(|(value, _)| value));
                    moment?.inspect(|(_, is_zoned)| *if *is_zoned { &mut self.zoned } else { &mut self.unzoned } += 1);
                }
                Values::IntegerLists(column) => column.append_option(set.map(|it| -> Vec<Option<i64>> {
                    if self.data_type == DataType::new_list(DataType::Int64, true) {
                        lent(sys::OGR_F_GetFieldAsInteger64List(it, at, &mut count), count)
                            .iter()
                            .map(|item| Some(*item))
                            .collect()
                    } else {
                        lent(sys::OGR_F_GetFieldAsIntegerList(it, at, &mut count), count)
                            .iter()
                            .map(|item| Some(i64::from(*item)))
                            .collect()
                    }
                })),
                Values::RealLists(column) => column.append_option(set.map(|it| {
                    lent(sys::OGR_F_GetFieldAsDoubleList(it, at, &mut count), count).iter().copied().map(Some)
                })),
                Values::TextLists(column) => column.append_option(set.map(|it| {
                    let list = sys::OGR_F_GetFieldAsStringList(it, at);
                    count = sys::CSLCount(list);
                    lent(list, count).iter().map(|item| Some(CStr::from_ptr(*item).to_string_lossy()))
                })),
            }
        }
        Ok(8 + count as usize)
    }

    pub fn finish(self, data_type: &DataType) -> Result<ArrayRef> {
        let wide: ArrayRef = match self.values {
            Values::Moments(mut days) if data_type == &DataType::Date32 => {
                arrow_cast::cast(&days.finish(), &DataType::Int32)?
            }
            Values::Integers(mut column) | Values::Moments(mut column) => Arc::new(column.finish()),
            Values::Reals(mut column) => Arc::new(column.finish()),
            Values::Texts(mut column) => Arc::new(column.finish()),
            Values::Bytes(mut column) => Arc::new(column.finish()),
            Values::IntegerLists(mut column) => Arc::new(column.finish()),
            Values::RealLists(mut column) => Arc::new(column.finish()),
            Values::TextLists(mut column) => Arc::new(column.finish()),
        };
        Ok(arrow_cast::cast_with_options(
            &wide,
            data_type,
            &arrow_cast::CastOptions { safe: false, ..Default::default() },
        )?)
    }
}

/// The value, and whether it stated a zone.
unsafe fn moment(feature: OGRFeatureH, at: c_int, data_type: &DataType) -> Option<(i64, bool)> {
    let ([mut year, mut month, mut day, mut hour, mut minute, mut zone], mut second) = ([0; 6], 0.0);
    unsafe {
        sys::OGR_F_GetFieldAsDateTimeEx(
            feature,
            at,
            &mut year,
            &mut month,
            &mut day,
            &mut hour,
            &mut minute,
            &mut second,
            &mut zone,
        );
    }
    // GDAL keeps seconds in single precision, which is good for milliseconds.
    let time = i64::from(hour * 60 + minute) * 60_000_000 + (f64::from(second) * 1e3).round() as i64 * 1000;
    if let DataType::Time64(_) = data_type {
        return Some((time, false));
    }
    let days = i64::from(NaiveDate::from_ymd_opt(year, month as u32, day as u32)?.to_epoch_days());
    // 0 is unknown, 1 is local, and from there each step from 100 is a quarter of an hour.
    let offset = if zone > 1 { i64::from(zone - 100) * 15 * 60_000_000 } else { 0 };
    Some(if data_type == &DataType::Date32 {
        (days, false)
    } else {
        (days * MICROSECONDS_A_DAY + time - offset, zone > 1)
    })
}

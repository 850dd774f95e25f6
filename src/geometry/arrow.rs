//! A column of geometries as a nested Arrow array, for scratch files. Neither way copies coordinates.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt8Type};
use arrow_array::{Array, ArrayRef, FixedSizeListArray, Float64Array, ListArray, StructArray, UInt8Array};
use arrow_buffer::{OffsetBuffer, ScalarBuffer};
use arrow_schema::Field;

use super::Geometries;

impl Geometries {
    /// `struct<tag, paths: list<struct<role, coordinates: list<struct<xy, z?, m?>>>>>`
    pub fn to_arrow(&self) -> ArrayRef {
        let floats = |values: &ScalarBuffer<f64>| Arc::new(Float64Array::new(values.clone(), None)) as ArrayRef;
        let codes = |values: &ScalarBuffer<u8>| Arc::new(UInt8Array::new(values.clone(), None)) as ArrayRef;
        let item = |values: &ArrayRef| Arc::new(Field::new_list_field(values.data_type().clone(), false));
        let record = |columns: Vec<(&str, ArrayRef)>| {
            Arc::new(StructArray::try_from(columns).expect("the buffers agree in length")) as ArrayRef
        };
        let list = |offsets: &ScalarBuffer<i32>, values: ArrayRef| {
            Arc::new(ListArray::new(item(&values), OffsetBuffer::new(offsets.clone()), values, None)) as ArrayRef
        };
        let xy = floats(&self.xy);
        let mut ordinates = vec![("xy", Arc::new(FixedSizeListArray::new(item(&xy), 2, xy, None)) as ArrayRef)];
        for (name, values) in [("z", &self.z), ("m", &self.m)] {
            ordinates.extend((!values.is_empty()).then(|| (name, floats(values))));
        }
        let coordinates = list(&self.first_coordinate, record(ordinates));
        let paths = list(&self.first_path, record(vec![("role", codes(&self.roles)), ("coordinates", coordinates)]));
        record(vec![("tag", codes(&self.tags)), ("paths", paths)])
    }

    /// The inverse of [`Self::to_arrow`].
    pub fn from_arrow(array: &dyn Array) -> Self {
        let floats = |values: &ArrayRef| values.as_primitive::<Float64Type>().values().clone();
        let codes = |values: &ArrayRef| values.as_primitive::<UInt8Type>().values().clone();
        let rows = array.as_struct();
        let paths = rows.column(1).as_list::<i32>();
        let coordinates = paths.values().as_struct().column(1).as_list::<i32>();
        let ordinates = coordinates.values().as_struct();
        let optional = |name: &str| ordinates.column_by_name(name).map_or_else(|| Vec::new().into(), floats);
        Self {
            tags: codes(rows.column(0)),
            first_path: paths.offsets().inner().clone(),
            roles: codes(paths.values().as_struct().column(0)),
            first_coordinate: coordinates.offsets().inner().clone(),
            xy: floats(ordinates.column(0).as_fixed_size_list().values()),
            z: optional("z"),
            m: optional("m"),
        }
    }
}

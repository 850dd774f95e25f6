//! GeoArrow's encodings: coordinates as a record, in as many lists as the kind needs.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};

use crate::geometry::{Dimensions, Geometries, GeometryBuilder, Kind, Role};

struct Nested<'a> {
    /// The offsets of each level of lists, outermost first.
    levels: Vec<&'a [i32]>,
    xy: [&'a [f64]; 2],
    z: Option<&'a [f64]>,
    m: Option<&'a [f64]>,
    into: GeometryBuilder,
}

/// Nothing if the column does not have the form of `kind`.
pub fn decode(column: &ArrayRef, kind: Kind) -> Option<Geometries> {
    let (mut inner, mut levels) = (column, Vec::new());
    while let Some(list) = inner.as_list_opt::<i32>() {
        levels.push(list.value_offsets());
        inner = list.values();
    }
    let ordinate = |name: &str| {
        Some(&inner.as_struct_opt()?.column_by_name(name)?.as_primitive_opt::<Float64Type>()?.values()[..])
    };
    let is_multi = kind as u8 >= Kind::MultiPoint as u8;
    let single = Kind::ALL[kind as usize - 3 * usize::from(is_multi)];
    if single as u8 > Kind::Polygon as u8 || levels.len() != single as usize - 1 + usize::from(is_multi) {
        return None;
    }
    let (xy, z, m) = ([ordinate("x")?, ordinate("y")?], ordinate("z"), ordinate("m"));
    let mut nested = Nested { levels, xy, z, m, into: GeometryBuilder::default() };
    for row in 0..column.len() {
        if column.is_null(row) {
            nested.into.push_null();
            continue;
        }
        let parts = if is_multi { nested.items(0, row) } else { row..row + 1 };
        parts.for_each(|part| nested.add(single, usize::from(is_multi), part));
        nested.into.end_geometry(kind, Dimensions { z: z.is_some(), m: m.is_some() });
    }
    Some(nested.into.finish())
}

impl Nested<'_> {
    fn items(&self, level: usize, list: usize) -> Range<usize> {
        self.levels[level][list] as usize..self.levels[level][list + 1] as usize
    }

    fn add(&mut self, kind: Kind, level: usize, part: usize) {
        match kind {
            Kind::Point => self.path(part..part + usize::from(!self.xy[0][part].is_nan()), Role::Point),
            Kind::LineString => self.path(self.items(level, part), Role::Line),
            _ if self.items(level, part).is_empty() => self.path(0..0, Role::Shell),
            _ => {
                for (nth, ring) in self.items(level, part).enumerate() {
                    self.path(self.items(level + 1, ring), if nth == 0 { Role::Shell } else { Role::Hole });
                }
            }
        }
    }

    fn path(&mut self, points: Range<usize>, role: Role) {
        self.into.extend_xy(points.clone().map(|at| self.xy.map(|ordinates| ordinates[at])));
        self.z.inspect(|z| self.into.set_z(z[points.clone()].iter().copied()));
        self.m.inspect(|m| self.into.set_m(m[points].iter().copied()));
        self.into.end_path(role);
    }
}

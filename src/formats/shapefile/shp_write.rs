//! Geometry into `.shp` and `.shx` files.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::shape_type::{FILE_CODE, HEADER_BYTES, Shape, ShapeType};
use super::write::cannot_hold;
use crate::error::Result;
use crate::formats::Target;
use crate::geometry::{self, Bounds, Geometries, Geometry, Role, signed_area};

const MISSING_MEASURE: f64 = -f64::MAX;

/// Records, ready to be appended.
pub struct Records {
    bytes: Vec<u8>,
    /// Each record's length without its header, in 16-bit words.
    lengths: Vec<u32>,
    extent: Extent,
}

/// The box of x and y, and a second that has Z for its x and M for its y.
#[derive(Clone, Copy)]
struct Extent([Bounds; 2]);

impl Extent {
    const EMPTY: Self = Self([Bounds::EMPTY; 2]);

    fn union(self, other: Self) -> Self {
        Self([0, 1].map(|at| self.0[at].union(other.0[at])))
    }
}

/// Least and greatest, or zeros if there are no values.
fn range(bounds: &Bounds, axis: usize) -> [f64; 2] {
    if bounds.min[axis] <= bounds.max[axis] { [bounds.min[axis], bounds.max[axis]] } else { [0.0; 2] }
}

fn put(out: &mut Vec<u8>, numbers: impl IntoIterator<Item = f64>) {
    numbers.into_iter().for_each(|number| out.extend_from_slice(&number.to_le_bytes()));
}

/// `earlier` records come before these in the file.
pub fn encode(geometries: &Geometries, shape_type: ShapeType, earlier: usize, target: &Target) -> Result<Records> {
    let per_record = if shape_type.shape == Shape::Point { 12 } else { 56 };
    let capacity = per_record * geometries.len() + 8 * shape_type.dimensions.count() * geometries.xy().len();
    let mut records = Records {
        bytes: Vec::with_capacity(capacity),
        lengths: Vec::with_capacity(geometries.len()),
        extent: Extent::EMPTY,
    };
    let (family, notes) = (shape_type.geometry_type().families().next(), &target.notes);
    let (mut parts, mut emptied, mut lacking_z) = (Vec::new(), 0, 0);
    for (number, geometry) in (earlier + 1..).zip(geometries.iter()) {
        let misfit = match family.is_none_or(|family| geometry.is_of(family)) {
            true if geometry.is_finite() && (family.is_some() || geometry.is_empty()) => None,
            true if !geometry.is_finite() => Some("a coordinate that is not a finite number"),
            _ => Some("a mix of points, lines or areas"),
        };
        if let Some(misfit) = misfit {
            if !target.options.truncate {
                return Err(cannot_hold(&format!("feature {number} has {misfit}")));
            }
            notes.count(&format!("a geometry with {misfit} is written as a null shape"), 1);
        }
        let start = records.bytes.len();
        records.bytes.extend_from_slice(&[0; 8]);
        if geometry.is_empty() || misfit.is_some() {
            emptied += usize::from(geometry.is_empty() && geometry.kind() != geometry::Kind::Null);
            records.bytes.extend_from_slice(&[0; 4]);
        } else {
            lacking_z += usize::from(shape_type.dimensions.z && !geometry.dimensions().z);
            records.extent = records.extent.union(encode_shape(geometry, shape_type, &mut parts, &mut records.bytes));
        }
        let words = (records.bytes.len() - start - 8) as u32 / 2;
        records.bytes[start..start + 8].copy_from_slice(&((number as u64) << 32 | u64::from(words)).to_be_bytes());
        records.lengths.push(words);
    }
    notes.count("an empty geometry is written as a null shape", emptied);
    notes.count("a missing Z is written as 0", lacking_z);
    Ok(records)
}

/// A path, and whether it is written backwards: the format wants shells clockwise and holes anticlockwise.
type Part<'a> = (geometry::Path<'a>, bool);

#[inline]
fn encode_shape<'a>(
    geometry: Geometry<'a>,
    shape_type: ShapeType,
    parts: &mut Vec<Part<'a>>,
    out: &mut Vec<u8>,
) -> Extent {
    let ShapeType { shape, dimensions } = shape_type;
    let mut extent = Extent([geometry.bounds(), Bounds::EMPTY]);
    parts.clear();
    parts.extend(geometry.paths().filter(|path| !path.xy.is_empty()).map(|path| match path.role {
        Role::Shell => (path, signed_area(path.xy) > 0.0),
        Role::Hole => (path, signed_area(path.xy) < 0.0),
        _ => (path, false),
    }));
    let integer = |out: &mut Vec<u8>, value: usize| out.extend_from_slice(&(value as u32).to_le_bytes());
    integer(out, shape_type.code() as usize);
    if shape != Shape::Point {
        put(out, extent.0[0].edges());
        if shape != Shape::MultiPoint {
            integer(out, parts.len());
        }
        integer(out, geometry.xy().len());
    }
    if matches!(shape, Shape::Line | Shape::Polygon) {
        let mut start = 0;
        for (path, _) in parts.iter() {
            integer(out, start);
            start += path.xy.len();
        }
    }
    for (path, is_reversed) in parts.iter() {
        match is_reversed {
            true => put(out, path.xy.iter().rev().flatten().copied()),
            false => out.extend(path.xy.as_flattened().iter().flat_map(|ordinate| ordinate.to_le_bytes())),
        }
    }
    for (axis, missing) in
        [(0, 0.0), (1, MISSING_MEASURE)].into_iter().filter(|(axis, _)| [dimensions.z, dimensions.m][*axis])
    {
        let of_part = |(path, is_reversed): &Part<'a>| {
            let (values, count, is_reversed) = ([path.z, path.m][axis], path.xy.len(), *is_reversed);
            (0..count).map(move |at| values.map_or(f64::NAN, |all| all[if is_reversed { count - 1 - at } else { at }]))
        };
        for value in parts.iter().flat_map(of_part) {
            extent.0[1].min[axis] = extent.0[1].min[axis].min(value);
            extent.0[1].max[axis] = extent.0[1].max[axis].max(value);
        }
        if shape != Shape::Point {
            put(out, range(&extent.0[1], axis));
        }
        put(out, parts.iter().flat_map(of_part).map(|value| if value.is_nan() { missing } else { value }));
    }
    extent
}

pub struct ShapeFiles {
    shp: File,
    shx: File,
    shp_bytes: usize,
    records: usize,
    extent: Extent,
}

impl ShapeFiles {
    pub fn create(shp: &Path, shx: &Path) -> Result<Self> {
        let [shp, shx] = [shp, shx].map(|path| {
            let mut file = File::create(path)?;
            file.write_all(&[0; HEADER_BYTES]).map(|()| file)
        });
        Ok(Self { shp: shp?, shx: shx?, shp_bytes: HEADER_BYTES, records: 0, extent: Extent::EMPTY })
    }

    pub fn append(&mut self, records: &Records) -> Result<()> {
        super::write::check_size("shp", self.shp_bytes + records.bytes.len())?;
        let mut index = Vec::with_capacity(records.lengths.len());
        for words in &records.lengths {
            index.push([((self.shp_bytes / 2) as u32).to_be_bytes(), words.to_be_bytes()]);
            self.shp_bytes += 8 + 2 * *words as usize;
        }
        self.records += index.len();
        self.extent = self.extent.union(records.extent);
        self.shx.write_all(index.as_flattened().as_flattened())?;
        Ok(self.shp.write_all(&records.bytes)?)
    }

    pub fn finish(self, shape_type: ShapeType) -> Result<()> {
        let [x, y, z, m] = [0, 1, 2, 3].map(|axis| range(&self.extent.0[axis / 2], axis % 2));
        for (file, bytes) in [(&self.shp, self.shp_bytes), (&self.shx, HEADER_BYTES + 8 * self.records)] {
            let mut header = FILE_CODE.to_vec();
            header.resize(24, 0);
            header.extend(
                [((bytes / 2) as u32).to_be_bytes(), 1000u32.to_le_bytes(), shape_type.code().to_le_bytes()].concat(),
            );
            put(&mut header, [x[0], y[0], x[1], y[1], z[0], z[1], m[0], m[1]]);
            file.write_all_at(&header, 0)?;
        }
        Ok(())
    }
}

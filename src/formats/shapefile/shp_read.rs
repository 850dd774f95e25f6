//! Geometry from a `.shp` file, record by record as its index lists them.

use std::ops::Range;

use bytes::Bytes;

use super::shape_type::{FILE_CODE, HEADER_BYTES, NO_MEASURE, Shape, ShapeType};
use crate::error::{Error, Result};
use crate::feature::Faults;
use crate::geometry::{Bounds, Dimensions, Geometries, GeometryBuilder, Kind, Role, nest_rings, signed_area};
use crate::notes::Notes;

type Number = [u8; 8];

pub struct Shapes {
    shp: Bytes,
    /// The body of the `.shx`: each record's offset and length, big-endian, in 16-bit words.
    index: Bytes,
    /// With M only if some shape has a measure.
    pub shape_type: ShapeType,
}

fn big(bytes: &[u8]) -> usize {
    u32::from_be_bytes(bytes.as_chunks().0[0]) as usize
}

fn check_header(file: &[u8], extension: &str) -> Result<()> {
    match file.get(..HEADER_BYTES) {
        Some(header) if header.starts_with(&FILE_CODE) => Ok(()),
        None if FILE_CODE.starts_with(&file[..file.len().min(4)]) => {
            Err(cut_short(extension, file.len(), HEADER_BYTES))
        }
        _ => Err(Error::failed(format!("the .{extension} file does not start as a Shapefile does"))),
    }
}

pub fn cut_short(extension: &str, length: usize, needed: usize) -> Error {
    Error::failed(format!("the .{extension} file is cut short: it has {length} bytes and needs {needed}"))
        .help("copy or download it again")
}

impl Shapes {
    pub fn new(shp: Bytes, shx: Option<Bytes>) -> Result<Self> {
        check_header(&shp, "shp")?;
        let code = u32::from_le_bytes(shp[32..].as_chunks().0[0]);
        let shape_type =
            ShapeType::from_code(code).ok_or_else(|| Error::failed(format!("{code} is not a shape type")))?;
        let index = match shx {
            None => rebuild_index(&shp)?,
            Some(shx) => {
                check_header(&shx, "shx")?;
                match (2 * big(&shx[24..])).max(HEADER_BYTES) {
                    length if length > shx.len() => return Err(cut_short("shx", shx.len(), length)),
                    length => shx.slice(HEADER_BYTES..length),
                }
            }
        };
        let mut shapes = Self { shp, index, shape_type };
        if let Some(last) = shapes.len().checked_sub(1) {
            shapes.record(last)?;
        }
        let is_measured = |record: Record<'_>| record.m.iter().any(|m| f64::from_le_bytes(*m) > NO_MEASURE);
        shapes.shape_type.dimensions.m &= (0..shapes.len()).any(|at| shapes.record(at).is_ok_and(is_measured));
        Ok(shapes)
    }

    pub fn len(&self) -> usize {
        self.index.len() / 8
    }

    /// Some programs leave the header's box at zero.
    pub fn extent(&self) -> Option<Bounds> {
        let edge = |at: usize| f64::from_le_bytes(self.shp[36..].as_chunks().0[at]);
        let extent = Bounds { min: [edge(0), edge(1)], max: [edge(2), edge(3)] };
        Some(extent).filter(|extent| !extent.is_empty() && extent.edges() != [0.0; 4])
    }

    /// A record's length by the index, which may be wrong.
    pub fn bytes_of(&self, record: usize) -> usize {
        2 * big(&self.index[8 * record + 4..])
    }

    #[inline]
    fn record(&self, number: usize) -> Result<Record<'_>> {
        let start = 2 * big(&self.index[8 * number..]);
        let damaged = || Error::failed(format!("shape {} is damaged: its parts do not fit its length", number + 1));
        if start == 0 && self.bytes_of(number) == 0 {
            return Ok(Record::NULL);
        }
        let length = self.shp.get(start..start + 8).map_or(self.bytes_of(number), |header| 2 * big(&header[4..]));
        let content = self.shp.get(start + 8..start + 8 + length);
        let content = content.ok_or_else(|| cut_short("shp", self.shp.len(), start + 8 + length))?;
        Record::parse(content).filter(|_| start >= HEADER_BYTES).ok_or_else(damaged)
    }

    pub fn decode(&self, records: &[usize], faults: &mut Faults, notes: &Notes) -> Result<Geometries> {
        let bytes: usize = records.iter().map(|record| self.bytes_of(*record)).sum();
        let mut builder = GeometryBuilder::with_capacity(records.len(), bytes.min(self.shp.len()) / 16);
        for (row, number) in records.iter().enumerate() {
            let (record, declared) = (self.record(*number)?, self.shape_type.shape);
            if record.shape != Shape::Null && record.shape != declared {
                faults.add(
                    row,
                    format!("shape {} is a {:?}, in a file of the type {declared:?}", number + 1, record.shape),
                );
            }
            record.decode(self.shape_type.dimensions, &mut builder, notes);
        }
        Ok(builder.finish())
    }
}

/// Without a `.shx`, records are taken to follow one another.
fn rebuild_index(shp: &[u8]) -> Result<Bytes> {
    let (mut index, mut start, end) = (Vec::new(), HEADER_BYTES, 2 * big(&shp[24..]));
    while start < end {
        let header = shp.get(start..start + 8).ok_or_else(|| cut_short("shp", shp.len(), end))?;
        index.extend(((start / 2) as u32).to_be_bytes().iter().chain(&header[4..]));
        start += 8 + 2 * big(&header[4..]);
    }
    Ok(index.into())
}

/// The arrays of one record, checked against its length.
struct Record<'a> {
    shape: Shape,
    starts: &'a [[u8; 4]],
    patch_types: &'a [[u8; 4]],
    xy: &'a [[Number; 2]],
    z: &'a [Number],
    m: &'a [Number],
}

impl<'a> Record<'a> {
    const NULL: Self = Self { shape: Shape::Null, starts: &[], patch_types: &[], xy: &[], z: &[], m: &[] };

    #[inline]
    fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let integer = |bytes: &mut &[u8]| Some(u32::from_le_bytes(bytes.split_off(..4)?.as_chunks().0[0]) as usize);
        let ShapeType { shape, dimensions } = ShapeType::from_code(integer(&mut bytes)? as u32)?;
        // All but points have a box before x and y, and a range before Z and before M.
        let (parts, points, range) = match shape {
            Shape::Null => return Some(Self::NULL),
            Shape::Point => (0, 1, 0),
            _ => {
                bytes.split_off(..32)?;
                (if shape == Shape::MultiPoint { 0 } else { integer(&mut bytes)? }, integer(&mut bytes)?, 16)
            }
        };
        let starts = bytes.split_off(..4 * parts)?.as_chunks().0;
        let patch_types = bytes.split_off(..if shape == Shape::MultiPatch { 4 * parts } else { 0 })?.as_chunks().0;
        let xy = bytes.split_off(..16 * points)?.as_chunks().0.as_chunks().0;
        let mut ordinates = || Some(bytes.split_off(..range + 8 * points)?[range..].as_chunks().0);
        let z = if dimensions.z { ordinates()? } else { &[] };
        let m = if dimensions.m { ordinates().unwrap_or_default() } else { &[] };
        let record = Self { shape, starts, patch_types, xy, z, m };
        let is_sound = record.parts().all(|part| part.start <= part.end);
        is_sound.then_some(record)
    }

    /// Points before the first part's start belong to it.
    fn parts(&self) -> impl Iterator<Item = Range<usize>> {
        let start = |part: usize| self.starts.get(part).map_or(self.xy.len(), |it| u32::from_le_bytes(*it) as usize);
        (0..self.starts.len().max(1)).map(move |part| if part == 0 { 0 } else { start(part) }..start(part + 1))
    }

    #[inline]
    fn add(&self, points: Range<usize>, dimensions: Dimensions, into: &mut GeometryBuilder) {
        into.extend_xy(self.xy[points.clone()].iter().map(|xy| xy.map(f64::from_le_bytes)));
        if dimensions.z {
            into.set_z(points.clone().map(|at| self.z.get(at).map_or(0.0, |z| f64::from_le_bytes(*z))));
        }
        if dimensions.m {
            let measure = |at: usize| self.m.get(at).map(|m| f64::from_le_bytes(*m)).filter(|m| *m > NO_MEASURE);
            into.set_m(points.map(|at| measure(at).unwrap_or(f64::NAN)));
        }
    }

    #[inline]
    fn decode(&self, dimensions: Dimensions, into: &mut GeometryBuilder, notes: &Notes) {
        if self.xy.is_empty() || (self.starts.is_empty() && !matches!(self.shape, Shape::Point | Shape::MultiPoint)) {
            return into.push_null();
        }
        let mut path = |points: Range<usize>, role: Role| {
            self.add(points, dimensions, into);
            into.end_path(role);
        };
        let parts = || self.parts().filter(|part| !part.is_empty());
        let kind = match self.shape {
            Shape::Null | Shape::Point => {
                path(0..1, Role::Point);
                Kind::Point
            }
            Shape::MultiPoint => {
                (0..self.xy.len()).for_each(|at| path(at..at + 1, Role::Point));
                Kind::MultiPoint
            }
            Shape::Line => {
                let lines = parts().map(|part| path(part, Role::Line)).count();
                if lines == 1 { Kind::LineString } else { Kind::MultiLineString }
            }
            Shape::Polygon if self.starts.len() <= 1 => {
                path(0..self.xy.len(), Role::Shell);
                Kind::Polygon
            }
            Shape::Polygon => {
                let (parts, mut rings) = (parts().collect::<Vec<_>>(), GeometryBuilder::default());
                for part in &parts {
                    self.add(part.clone(), dimensions, &mut rings);
                    rings.end_path(Role::Shell);
                    rings.end_geometry(Kind::Polygon, dimensions);
                }
                let rings = rings.finish();
                let nested = nest_rings(&rings);
                let is_against_winding =
                    |(ring, role): &(usize, Role)| *role == Role::Hole && signed_area(rings.get(*ring).xy()) < 0.0;
                if nested.iter().any(is_against_winding) {
                    notes.count("a ring wound like a shell lies inside another, and is read as its hole", 1);
                }
                nested.iter().for_each(|(ring, role)| path(parts[*ring].clone(), *role));
                if nested[1..].iter().all(|(_, role)| *role == Role::Hole) { Kind::Polygon } else { Kind::MultiPolygon }
            }
            Shape::MultiPatch => {
                self.add_patches(dimensions, into);
                Kind::MultiPolygon
            }
        };
        into.end_geometry(kind, dimensions);
    }

    /// Each triangle of a strip or fan becomes a polygon.
    fn add_patches(&self, dimensions: Dimensions, into: &mut GeometryBuilder) {
        const STRIP: u32 = 0;
        const FAN: u32 = 1;
        const INNER_RING: u32 = 3;
        const FIRST_RING: u32 = 4;
        const RING: u32 = 5;
        let mut opened_by = None;
        for (part, patch_type) in self.parts().zip(self.patch_types.iter().map(|it| u32::from_le_bytes(*it))) {
            if let STRIP | FAN = patch_type {
                for third in part.clone().skip(2) {
                    let first = if patch_type == FAN { part.start } else { third - 2 };
                    [first, third - 1, third, first].into_iter().for_each(|at| self.add(at..at + 1, dimensions, into));
                    into.end_path(Role::Shell);
                }
                opened_by = None;
            } else {
                let is_hole = matches!((opened_by, patch_type), (Some(_), INNER_RING) | (Some(FIRST_RING), RING));
                self.add(part, dimensions, into);
                into.end_path(if is_hole { Role::Hole } else { Role::Shell });
                opened_by = if is_hole { opened_by } else { Some(patch_type) };
            }
        }
    }
}

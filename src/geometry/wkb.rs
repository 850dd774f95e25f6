//! Well-known binary, straight to and from flat coordinates.
//!
//! Reads ISO and PostGIS (EWKB) type codes in either byte order; writes little-endian ISO.
//! Counts are checked against the bytes that are left, so damaged input cannot ask for memory.

use super::{Dimensions, Geometry, GeometryBuilder, Kind, Path, Role};
use crate::error::{Error, Result};

const DEEPEST_NESTING: usize = 32;
const EWKB_Z: u32 = 1 << 31;
const EWKB_M: u32 = 1 << 30;
const EWKB_SRID: u32 = 1 << 29;

/// Why bytes were not read.
#[derive(Debug)]
pub enum Unread {
    /// A curve or a surface mesh, which is not one of the seven kinds.
    NotPlain,
    Damaged(Error),
}

impl From<Error> for Unread {
    fn from(error: Error) -> Self {
        Self::Damaged(error)
    }
}

/// Adds one geometry to `into`, or nothing.
pub fn read(bytes: &[u8], into: &mut GeometryBuilder) -> Result<(), Unread> {
    let mut reader = Reader { bytes, big_endian: false, seen: Dimensions::XY, into };
    let (kind, dimensions) = (reader.geometry(Kind::Null, 0), reader.seen);
    kind.map(|kind| into.end_geometry(kind, dimensions)).inspect_err(|_| into.abandon_geometry())
}

struct Reader<'a> {
    bytes: &'a [u8],
    big_endian: bool,
    seen: Dimensions,
    into: &'a mut GeometryBuilder,
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..length).ok_or_else(|| Error::failed("the WKB geometry is cut short"))
    }

    fn integer(&mut self) -> Result<u32> {
        let bytes = self.take(4)?.as_chunks().0[0];
        Ok(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    fn header(&mut self) -> Result<(Kind, Dimensions), Unread> {
        let order = self.take(1)?[0];
        self.big_endian = order == 0;
        let code = self.integer()?;
        if code & EWKB_SRID != 0 {
            self.integer()?;
        }
        let iso = code & !(EWKB_Z | EWKB_M | EWKB_SRID);
        let (number, thousands) = (iso % 1000, iso / 1000);
        let dimensions =
            Dimensions { z: code & EWKB_Z != 0 || thousands & 1 != 0, m: code & EWKB_M != 0 || thousands & 2 != 0 };
        match (order, number, thousands) {
            (0..=1, 1..=7, 0..=3) => Ok((Kind::ALL[number as usize], dimensions)),
            (0..=1, 8..=17, 0..=3) => Err(Unread::NotPlain),
            _ => Err(Error::failed("the geometry is not WKB").into()),
        }
    }

    fn geometry(&mut self, parent: Kind, depth: usize) -> Result<Kind, Unread> {
        let (kind, dimensions) = self.header()?;
        if !matches!(parent, Kind::Null | Kind::GeometryCollection) && kind as u8 + 3 != parent as u8 {
            return Err(Error::failed(format!("a {parent:?} holds a {kind:?}")).into());
        }
        self.seen = self.seen.union(dimensions);
        match kind {
            Kind::Point => self.path(1, dimensions, Role::Point)?,
            Kind::LineString => self.counted_path(dimensions, Role::Line)?,
            Kind::Polygon => match self.integer()? {
                0 => self.into.end_path(Role::Shell),
                rings => {
                    self.counted_path(dimensions, Role::Shell)?;
                    (1..rings).try_for_each(|_| self.counted_path(dimensions, Role::Hole))?;
                }
            },
            _ if depth == DEEPEST_NESTING => {
                return Err(Error::failed(format!("collections are nested over {DEEPEST_NESTING} deep")).into());
            }
            _ => {
                if depth > 0 {
                    self.into.end_path(Role::Open(kind));
                }
                (0..self.integer()?).try_for_each(|_| self.geometry(kind, depth + 1).map(drop))?;
                if depth > 0 {
                    self.into.end_path(Role::Close);
                }
            }
        }
        Ok(kind)
    }

    fn counted_path(&mut self, dimensions: Dimensions, role: Role) -> Result<()> {
        let count = self.integer()?;
        self.path(count as usize, dimensions, role)
    }

    #[inline]
    fn path(&mut self, count: usize, dimensions: Dimensions, role: Role) -> Result<()> {
        let (stride, big_endian) = (dimensions.count(), self.big_endian);
        let ordinates: &[[u8; 8]] = self.take(count.saturating_mul(8 * stride))?.as_chunks().0;
        let number = |bytes: [u8; 8]| if big_endian { f64::from_be_bytes(bytes) } else { f64::from_le_bytes(bytes) };
        let is_empty_point = role == Role::Point && ordinates[..2].iter().all(|bytes| number(*bytes).is_nan());
        if dimensions == Dimensions::XY && !big_endian && !is_empty_point {
            self.into.extend_xy(ordinates.as_chunks().0.iter().map(|xy: &[_; 2]| xy.map(f64::from_le_bytes)));
        } else if !is_empty_point {
            let coordinates = ordinates.chunks_exact(stride);
            self.into.extend_xy(coordinates.clone().map(|all| [number(all[0]), number(all[1])]));
            if dimensions.z {
                self.into.set_z(coordinates.clone().map(|all| number(all[2])));
            }
            if dimensions.m {
                self.into.set_m(coordinates.map(|all| number(all[stride - 1])));
            }
        }
        self.into.end_path(role);
        Ok(())
    }
}

/// Appends a geometry that is not null.
pub fn write(geometry: Geometry<'_>, out: &mut Vec<u8>) {
    write_as(geometry, geometry.kind(), geometry.dimensions(), out);
}

/// Appends a geometry as its own `kind` or as its multi-part one, in `dimensions`; an ordinate that it lacks is NaN.
pub fn write_as(geometry: Geometry<'_>, kind: Kind, dimensions: Dimensions, out: &mut Vec<u8>) {
    let mut writer = Writer { out, dimensions };
    // An empty polygon as a multipolygon has no parts, rather than one that is empty.
    let has_parts = kind == geometry.kind() || !geometry.is_empty();
    let mut paths = geometry.paths().filter(|_| has_parts).peekable();
    if kind as u8 >= Kind::MultiPoint as u8 {
        writer.collection(kind, &mut paths);
    } else {
        writer.member(&mut paths);
    }
}

struct Writer<'a> {
    out: &'a mut Vec<u8>,
    dimensions: Dimensions,
}

impl Writer<'_> {
    fn header(&mut self, kind: Kind) {
        let code = kind as u32 + 1000 * u32::from(self.dimensions.z) + 2000 * u32::from(self.dimensions.m);
        self.out.push(1);
        self.out.extend_from_slice(&code.to_le_bytes());
    }

    /// Writes a count that is known only once `items` has written them.
    fn counted(&mut self, items: impl FnOnce(&mut Self) -> usize) {
        let at = self.out.len();
        self.out.extend_from_slice(&[0; 4]);
        let count = items(self) as u32;
        self.out[at..at + 4].copy_from_slice(&count.to_le_bytes());
    }

    fn collection<'a>(&mut self, kind: Kind, paths: &mut std::iter::Peekable<impl Iterator<Item = Path<'a>>>) {
        self.header(kind);
        self.counted(|writer| std::iter::from_fn(|| writer.member(paths)).count());
    }

    fn member<'a>(&mut self, paths: &mut std::iter::Peekable<impl Iterator<Item = Path<'a>>>) -> Option<()> {
        let path = paths.next()?;
        match path.role {
            Role::Close => return None,
            Role::Open(kind) => self.collection(kind, paths),
            Role::Point => {
                self.header(Kind::Point);
                self.coordinates(if path.xy.is_empty() {
                    Path { xy: &[[f64::NAN; 2]], z: None, m: None, ..path }
                } else {
                    path
                });
            }
            Role::Line => {
                self.header(Kind::LineString);
                self.counted(|writer| writer.coordinates(path));
            }
            Role::Shell | Role::Hole => {
                self.header(Kind::Polygon);
                let holes = std::iter::from_fn(|| paths.next_if(|path| path.role == Role::Hole));
                let rings = std::iter::once(path).chain(holes).filter(|_| !path.xy.is_empty());
                self.counted(|writer| rings.map(|ring| writer.counted(|writer| writer.coordinates(ring))).count());
            }
        }
        Some(())
    }

    #[inline]
    fn coordinates(&mut self, path: Path<'_>) -> usize {
        if self.dimensions == Dimensions::XY && cfg!(target_endian = "little") {
            self.out.extend_from_slice(bytemuck::cast_slice(path.xy));
            return path.xy.len();
        }
        for (at, xy) in path.xy.iter().enumerate() {
            let extra = |wanted: bool, values: Option<&[f64]>| wanted.then(|| values.map_or(f64::NAN, |all| all[at]));
            let ordinates = xy.iter().copied().chain(extra(self.dimensions.z, path.z));
            self.out.extend(ordinates.chain(extra(self.dimensions.m, path.m)).flat_map(f64::to_le_bytes));
        }
        path.xy.len()
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{SAMPLES, from_wkt, to_wkt};
    use super::*;
    use crate::geometry::Geometries;

    #[test]
    fn every_kind_survives_wkb_copying_and_arrow() {
        let column = from_wkt(&SAMPLES);
        let doubled = Geometries::concat(&[&column, &Geometries::from_arrow(&column.to_arrow())]);
        assert_eq!(to_wkt(&doubled), [SAMPLES, SAMPLES].concat());
        assert_eq!(to_wkt(&doubled.take(&[13, 0, 2])), [SAMPLES[4], SAMPLES[0], SAMPLES[2]]);
    }

    #[test]
    fn reads_big_endian_ewkb() {
        let mut bytes = vec![0, 0xA0, 0, 0, 1, 0, 0, 0x10, 0xE6];
        bytes.extend([1.0f64, 2.0, 3.0].into_iter().flat_map(f64::to_be_bytes));
        let mut builder = GeometryBuilder::default();
        read(&bytes, &mut builder).unwrap();
        assert_eq!(to_wkt(&builder.finish()), ["POINT Z (1 2 3)"]);
    }

    #[test]
    fn damaged_bytes_give_an_error_or_a_geometry_no_larger_than_they_are() {
        let mut random = fastrand::Rng::with_seed(1);
        let (column, mut errors) = (from_wkt(&SAMPLES), 0);
        for _ in 0..20_000 {
            let mut bytes = Vec::new();
            write(column.get(random.usize(..SAMPLES.len())), &mut bytes);
            let at = random.usize(..bytes.len());
            if random.bool() {
                bytes.truncate(at)
            } else {
                bytes[at] = random.u8(..)
            }
            let mut builder = GeometryBuilder::default();
            if read(&bytes, &mut builder).is_err() {
                errors += 1;
                continue;
            }
            let mut again = Vec::new();
            write(builder.finish().get(0), &mut again);
            assert!(again.len() <= 2 * bytes.len());
        }
        assert!(errors > 10_000);
    }
}

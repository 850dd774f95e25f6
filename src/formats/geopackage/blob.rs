//! A geometry as it is stored: a header with its system and box, and then WKB.

use crate::error::{Error, Result};
use crate::geometry::{Bounds, Dimensions, Family, Geometry, GeometryType, Kind, wkb};

const LITTLE_ENDIAN: u8 = 1;
const XY_ENVELOPE: u8 = 1 << 1;
const EMPTY: u8 = 1 << 4;
const EXTENDED: u8 = 1 << 5;

pub fn wkb_of(blob: &[u8]) -> Result<&[u8]> {
    let after_header = match blob {
        [b'G', b'P', 0, flags, ..] if flags & EXTENDED == 0 => {
            [8, 40, 56, 56, 72].get(usize::from(flags >> 1 & 7)).and_then(|header| blob.get(*header..))
        }
        _ => None,
    };
    after_header.ok_or_else(|| Error::failed("the geometry is damaged, or not in GeoPackage's standard form"))
}

/// What reading `wkb` will give, from its first bytes.
pub fn type_of(wkb: &[u8]) -> Option<GeometryType> {
    let (order, code) = (*wkb.first()?, *wkb[1..].first_chunk()?);
    let code = if order == 0 { u32::from_be_bytes(code) } else { u32::from_le_bytes(code) };
    let (number, thousands) = ((code & 0xFFFF) % 1000, (code & 0xFFFF) / 1000);
    let dimensions = Dimensions { z: thousands & 1 != 0 || code >> 31 != 0, m: (thousands & 2 | code & 1 << 30) != 0 };
    Some(match number {
        1..=7 => GeometryType::of(&[Kind::ALL[number as usize]], dimensions),
        8 | 9 | 11 => GeometryType::of_family(Family::Line, dimensions),
        _ => GeometryType::of_family(Family::Area, dimensions),
    })
}

/// Appends a geometry that is not null, as its own `kind` or its multi-part one. Gives its box.
pub fn write(geometry: Geometry<'_>, kind: Kind, srs_id: i32, out: &mut Vec<u8>) -> Bounds {
    let bounds = geometry.bounds();
    let flags = match kind {
        _ if geometry.is_empty() => EMPTY,
        Kind::Point => 0,
        _ => XY_ENVELOPE,
    };
    out.extend_from_slice(&[b'G', b'P', 0, LITTLE_ENDIAN | flags]);
    out.extend_from_slice(&srs_id.to_le_bytes());
    if flags == XY_ENVELOPE {
        let edges = [bounds.min[0], bounds.max[0], bounds.min[1], bounds.max[1]];
        out.extend_from_slice(edges.map(f64::to_le_bytes).as_flattened());
    }
    wkb::write_as(geometry, kind, geometry.dimensions(), out);
    bounds
}

//! GDAL's geometries as ours, and WKB of any type.
//!
//! SAFETY, for the whole file: handles are live for each call, and each copy is destroyed once.

use gdal_sys::{self as sys, OGRGeometryH, OGRwkbGeometryType as WkbType};

use super::errors::Watch;
use crate::error::{Error, Result};
use crate::geometry::GeometryBuilder;
use crate::geometry::wkb::{self, Unread};
use crate::notes::Notes;

/// Adds one geometry, or nothing. Curves and surface meshes, which must be ISO WKB, go through GDAL and are reported.
#[inline]
pub fn read_wkb(bytes: &[u8], into: &mut GeometryBuilder, notes: &Notes) -> Result<()> {
    match wkb::read(bytes, into) {
        Ok(()) => Ok(()),
        Err(Unread::Damaged(error)) => Err(error),
        Err(Unread::NotPlain) => {
            let _quiet = Watch::new();
            let geometry =
                gdal::vector::Geometry::from_wkb(bytes).map_err(|_| Error::failed("the WKB geometry is damaged"))?;
            unsafe { add(geometry.c_geometry(), &mut Vec::new(), into, notes) }
        }
    }
}

/// Adds one geometry, or nothing. `geometry` may be null.
pub unsafe fn add(
    geometry: OGRGeometryH,
    buffer: &mut Vec<u8>,
    into: &mut GeometryBuilder,
    notes: &Notes,
) -> Result<()> {
    if geometry.is_null() {
        into.push_null();
        return Ok(());
    }
    unsafe {
        let plain = plain_copy(geometry, notes);
        let source = plain.unwrap_or(geometry);
        buffer.resize(sys::OGR_G_WkbSizeEx(source), 0);
        sys::OGR_G_ExportToIsoWkb(source, sys::OGRwkbByteOrder::wkbNDR, buffer.as_mut_ptr());
        plain.inspect(|copy| sys::OGR_G_DestroyGeometry(*copy));
    }
    wkb::read(buffer, into).map_err(|unread| match unread {
        Unread::Damaged(error) => error,
        Unread::NotPlain => Error::failed("GDAL cannot make straight segments of the geometry"),
    })
}

/// A copy in the seven plain kinds, of a geometry that is not.
unsafe fn plain_copy(geometry: OGRGeometryH, notes: &Notes) -> Option<OGRGeometryH> {
    unsafe {
        let copy = match sys::OGR_GT_Flatten(sys::OGR_G_GetGeometryType(geometry)) {
            WkbType::wkbTIN | WkbType::wkbPolyhedralSurface | WkbType::wkbTriangle => {
                notes.count("a surface mesh is read as a multipolygon", 1);
                sys::OGR_G_ForceToMultiPolygon(sys::OGR_G_Clone(geometry))
            }
            _ if sys::OGR_G_HasCurveGeometry(geometry, 0) != 0 => {
                notes.count(
                    "curves are read as straight segments",
                    usize::from(sys::OGR_G_HasCurveGeometry(geometry, 1) != 0),
                );
                sys::OGR_G_GetLinearGeometry(geometry, 0.0, std::ptr::null_mut())
            }
            WkbType::wkbGeometryCollection => {
                let copy = sys::OGR_G_Clone(geometry);
                sys::OGR_G_Empty(copy);
                for member in
                    (0..sys::OGR_G_GetGeometryCount(geometry)).map(|at| sys::OGR_G_GetGeometryRef(geometry, at))
                {
                    sys::OGR_G_AddGeometryDirectly(
                        copy,
                        plain_copy(member, notes).unwrap_or_else(|| sys::OGR_G_Clone(member)),
                    );
                }
                copy
            }
            _ => return None,
        };
        (!copy.is_null()).then_some(copy)
    }
}

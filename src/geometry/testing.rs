//! Geometry to and from WKT for unit tests, by way of GDAL as a second opinion.

use super::{Geometries, GeometryBuilder, Kind, wkb};

pub fn from_wkt(texts: &[&str]) -> Geometries {
    let mut builder = GeometryBuilder::default();
    for text in texts {
        let geometry = gdal::vector::Geometry::from_wkt(text).unwrap();
        // SAFETY: the buffer has the size that GDAL asks for.
        let bytes = unsafe {
            let mut bytes = vec![0; gdal_sys::OGR_G_WkbSize(geometry.c_geometry()) as usize];
            gdal_sys::OGR_G_ExportToIsoWkb(geometry.c_geometry(), 1, bytes.as_mut_ptr());
            bytes
        };
        wkb::read(&bytes, &mut builder).unwrap();
    }
    builder.finish()
}

pub fn to_wkt(column: &Geometries) -> Vec<String> {
    let text = |geometry: super::Geometry| {
        if geometry.kind() == Kind::Null {
            return "NULL".to_owned();
        }
        let mut bytes = Vec::new();
        wkb::write(geometry, &mut bytes);
        let (geometry, mut text) = (gdal::vector::Geometry::from_wkb(&bytes).unwrap(), std::ptr::null_mut());
        // SAFETY: GDAL allocates the text, which is freed once copied.
        unsafe {
            gdal_sys::OGR_G_ExportToIsoWkt(geometry.c_geometry(), &mut text);
            let copy = std::ffi::CStr::from_ptr(text).to_string_lossy().into_owned();
            gdal_sys::VSIFree(text.cast());
            copy
        }
    };
    column.iter().map(text).collect()
}

/// Every kind, and each of Z and M.
pub const SAMPLES: [&str; 9] = [
    "POINT (1.5 -2)",
    "POINT Z EMPTY",
    "LINESTRING Z (1 2 3,4 5 6)",
    "POLYGON EMPTY",
    "POLYGON M ((0 0 1,9 0 2,0 9 3,0 0 1),(1 1 4,1 2 5,2 1 6,1 1 4))",
    "MULTIPOINT ZM ((1 2 3 4),(5 6 7 8))",
    "MULTIPOLYGON (((0 0,1 0,0 1,0 0)),((5 5,6 5,5 6,5 5)))",
    "MULTILINESTRING EMPTY",
    "GEOMETRYCOLLECTION (MULTIPOINT ((1 2)),GEOMETRYCOLLECTION (POINT (3 4)),LINESTRING (0 0,1 1))",
];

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

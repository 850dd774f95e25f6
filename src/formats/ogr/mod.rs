//! The formats that are left to GDAL.

mod columns;
mod errors;
mod geometry;
mod read;

use std::ffi::CString;

use gdal::spatial_ref::SpatialRef;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::geometry::read_wkb;
use super::Format;

pub(super) const MAPINFO: Format = Format {
    name: "MapInfo File",
    extensions: &["tab", "mif"],
    keys: &[],
    layers: read::layers,
    open: read::open,
    writing: None,
};

pub(super) const FORMAT: Format =
    Format { name: "GDAL", extensions: &["gdb"], keys: &[], layers: read::layers, open: read::open, writing: None };

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct OgrReadOptions {}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct OgrWriteOptions {}

/// Translates the lines of an ArcInfo `.prj` file.
pub fn wkt_from_arcinfo(text: &str) -> Option<String> {
    let lines: Vec<CString> = text.lines().map(CString::new).collect::<Result<_, _>>().ok()?;
    let mut list: Vec<_> = lines.iter().map(|line| line.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect();
    let system = SpatialRef::new().ok()?;
    let _quiet = errors::Watch::new();
    // SAFETY: the list ends in null, and GDAL only reads it.
    let status = unsafe { gdal_sys::OSRImportFromESRI(system.to_c_hsrs(), list.as_mut_ptr()) };
    system.to_wkt().ok().filter(|_| status == gdal_sys::OGRErr::OGRERR_NONE)
}

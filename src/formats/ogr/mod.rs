//! The formats that are left to GDAL. GeoJSON and FlatGeobuf are read by it, and written without it.

mod attributes;
mod charset;
mod columns;
mod dialect;
mod drivers;
mod errors;
mod fields;
mod flatgeobuf;
mod geodatabase;
mod geojson;
mod geometry;
mod layer;
mod mapinfo_crs;
mod mapinfo_read;
mod mapinfo_write;
mod read;
mod read_back;
mod values;
mod virtual_file;
mod write;
mod zipped;

use std::ffi::CString;

use gdal::spatial_ref::SpatialRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::geometry::read_wkb;
use super::{Append, Format, Writing};

pub(super) const MAPINFO: Format = Format {
    name: drivers::MAPINFO,
    extensions: &["tab", "mif"],
    keys: &["encoding", "open_options", "dataset_options", "layer_options"],
    layers: read::layers,
    open: read::open,
    writing: Some(Writing { create: write::create, append: Append::Itself, is_layered: false, keeps_styles: true }),
};

pub(super) const FORMAT: Format = Format {
    name: "GDAL",
    extensions: &["gdb", "geojson", "json", "geojsonl", "geojsons", "fgb", "kml", "kmz", "gml"],
    keys: &["open_options", "dataset_options", "layer_options"],
    layers: read::layers,
    open: read::open,
    writing: Some(Writing { create: write::create, append: Append::Itself, is_layered: false, keeps_styles: false }),
};

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct OgrReadOptions {
    /// The GDAL driver's open options, each as "NAME=VALUE".
    open_options: Option<Vec<String>>,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct OgrWriteOptions {
    /// The GDAL driver's dataset creation options, each as "NAME=VALUE".
    dataset_options: Option<Vec<String>>,
    /// The GDAL driver's layer creation options, each as "NAME=VALUE".
    layer_options: Option<Vec<String>>,
}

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

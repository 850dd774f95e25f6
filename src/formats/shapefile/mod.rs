//! Esri Shapefile, decoded and encoded a column at a time, on all threads.

mod dbf_fields;
mod dbf_header;
mod dbf_read;
mod dbf_write;
mod read;
mod shape_type;
mod shp_read;
mod shp_write;
mod write;

use super::Format;

pub(super) const FORMAT: Format = Format {
    extensions: &["shp"],
    layers: |source| Ok(vec![source.dataset.stem()]),
    open: read::open,
    create: Some(write::create),
};

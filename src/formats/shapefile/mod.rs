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
mod zipped;

use super::{Append, Format, Writing};

pub(super) const FORMAT: Format = Format {
    name: "Shapefile",
    extensions: &["shp", "dbf"],
    keys: &["encoding"],
    layers: |source| Ok(vec![source.dataset.stem()]),
    open: read::open,
    writing: Some(Writing {
        create: write::create,
        append: Append::ByRewriting(dbf_fields::short_names),
        is_layered: false,
        keeps_styles: false,
    }),
};

pub(super) const ZIPPED: Format = Format {
    name: "Zip",
    extensions: &["zip", "shz"],
    keys: &["encoding", "open_options"],
    layers: zipped::layers,
    open: zipped::open,
    writing: Some(Writing { create: zipped::create, append: Append::Itself, is_layered: false, keeps_styles: false }),
};

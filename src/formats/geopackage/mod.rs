//! GeoPackage, on the SQLite that GDAL loads. SQLite's share of the work is sequential, and the rest is on the pool.

mod append;
mod blob;
mod cells;
mod create;
mod database;
mod decode;
mod encode;
mod layer;
mod read;
mod rtree;
mod staged;
mod survey;
mod systems;
mod write;

use super::{Append, Format, Writing};

pub(super) const FORMAT: Format = Format {
    name: "GPKG",
    extensions: &["gpkg"],
    keys: &[],
    layers: read::layers,
    open: read::open,
    writing: Some(Writing { create: write::create, append: Append::Itself, is_layered: true, keeps_styles: false }),
};

//! OpenStreetMap XML and PBF: buildings and addresses, beside GDAL's layers.

mod element;
mod extract;
mod file;
mod gdal_layers;
mod layer;
mod passes;
mod pbf;
mod pbf_blobs;
mod protobuf;
mod rings;
mod shape;
mod xml;

use self::file::OsmFile;
use self::layer::Layer;
use super::{Format, Input, Source};
use crate::error::Result;

pub(super) const FORMAT: Format =
    Format { name: "OSM", extensions: &["osm", "pbf"], keys: &[], layers: |_| Ok(names()), open, writing: None };

fn names() -> Vec<String> {
    Layer::ALL.map(Layer::name).into_iter().chain(gdal_layers::NAMES).map(String::from).collect()
}

fn open(source: &Source<'_>) -> Result<Input> {
    let file = OsmFile::open(&source.dataset.path)?;
    let names = names();
    let chosen = source.dataset.choose_layer(&names)?;
    match Layer::ALL.get(chosen) {
        Some(&layer) => Ok(Input { schema: layer.schema()?, chunks: passes::read(file, layer, source.notes.clone()) }),
        None => gdal_layers::open(&file, &names[chosen], source),
    }
}

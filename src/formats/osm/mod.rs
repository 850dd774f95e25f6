//! OpenStreetMap.

use super::Format;

pub(super) const FORMAT: Format = Format {
    name: "OSM",
    extensions: &["osm", "pbf"],
    keys: &[],
    layers: |_| todo!(),
    open: |_| todo!(),
    writing: None,
};

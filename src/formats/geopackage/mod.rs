//! GeoPackage.

use super::Format;

pub(super) const FORMAT: Format =
    Format { name: "GPKG", extensions: &["gpkg"], keys: &[], layers: |_| todo!(), open: |_| todo!(), writing: None };

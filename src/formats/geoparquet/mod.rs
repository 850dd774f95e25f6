//! GeoParquet.

use super::Format;

pub(super) const FORMAT: Format = Format {
    name: "Parquet",
    extensions: &["parquet"],
    keys: &[],
    layers: |_| todo!(),
    open: |_| todo!(),
    writing: None,
};

//! GeoParquet 1.1, and plain Parquet as a table.

mod columns;
mod metadata;
mod native;
mod read;
mod write;

use super::{Append, Format, Writing, append};

crate::error::fails_the_run!(parquet::errors::ParquetError);

pub(super) const FORMAT: Format = Format {
    name: "Parquet",
    extensions: &["parquet", "geoparquet"],
    keys: &[],
    layers: |source| Ok(vec![source.dataset.stem()]),
    open: read::open,
    writing: Some(Writing {
        create: write::create,
        append: Append::ByRewriting(append::same_names),
        is_layered: false,
        keeps_styles: false,
    }),
};

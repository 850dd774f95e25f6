//! Datasets in and out. A format is one folder or file, and one entry in [`FORMATS`].

mod dataset;
mod encoding;
mod file_output;
mod input;
mod ogr;
mod output;
mod publication;
mod shapefile;

pub use dataset::{Dataset, DatasetName};
pub use input::{Input, ReadOptions, Source};
pub use output::{Existing, Features, Output, Spool, Target, WriteContext, WriteOptions};
pub use publication::Publication;

use crate::error::{Error, Result};

type Create = fn(Target) -> Result<Box<dyn Output>>;

struct Format {
    /// In lower case, without the dot.
    extensions: &'static [&'static str],
    /// The names of a dataset's layers.
    layers: fn(&Source<'_>) -> Result<Vec<String>>,
    /// Opens one layer and finds its schema. Features are read later, if at all.
    open: fn(&Source<'_>) -> Result<Input>,
    /// Checks that the target can be written, and changes nothing yet.
    create: Option<Create>,
}

const FORMATS: &[&Format] = &[&shapefile::FORMAT, &ogr::FORMAT];

fn format_of(dataset: &Dataset) -> Option<&'static Format> {
    let extension = dataset.extension();
    FORMATS.iter().copied().find(|format| format.extensions.contains(&extension.as_str()))
}

fn readable_format(source: &Source<'_>) -> Result<&'static Format> {
    source.dataset.must_exist()?;
    format_of(source.dataset).ok_or_else(|| unknown_format(source.dataset, "read", |_| true))
}

fn unknown_format(dataset: &Dataset, verb: &str, is_able: fn(&Format) -> bool) -> Error {
    let able = FORMATS.iter().filter(|format| is_able(format));
    let known: Vec<String> = able.flat_map(|format| format.extensions).map(|it| format!(".{it}")).collect();
    Error::usage(format!("cannot {verb} {dataset}: the extension gives the format"))
        .help(format!("use one of {}", known.join(", ")))
}

/// The names of the dataset's layers.
pub fn layers(source: &Source<'_>) -> Result<Vec<String>> {
    (readable_format(source)?.layers)(source).map_err(|error| error.within(source.dataset))
}

/// Opens a layer for reading.
pub fn open(source: &Source<'_>) -> Result<Input> {
    let crs = source.options.crs()?;
    let mut input = (readable_format(source)?.open)(source).map_err(|error| error.within(source.dataset))?;
    input.schema.crs = crs.or(input.schema.crs.take());
    Ok(input.tidied(source))
}

/// Prepares to write a layer.
pub fn create(target: Target) -> Result<Box<dyn Output>> {
    match format_of(&target.dataset).and_then(|format| format.create) {
        Some(create) => create(target),
        None => Err(unknown_format(&target.dataset, "write", |format| format.create.is_some())),
    }
}

/// Where the layer for one step's rejects goes, of those that share `dataset`.
pub fn layer_of(dataset: &Dataset, layer: &str) -> Dataset {
    dataset.with_stem_suffix(layer)
}

//! Datasets in and out. A format is one folder, and one entry in [`FORMATS`].

mod append;
mod dataset;
mod encoding;
mod file_output;
mod geopackage;
mod geoparquet;
mod input;
mod ogr;
mod osm;
mod output;
mod postgis;
mod publication;
mod shapefile;
mod tables;

pub use dataset::{Dataset, DatasetName};
pub use input::{Hints, Input, ReadOptions, Source};
pub use output::{Existing, Features, Output, Spool, Target, WriteContext, WriteOptions};
pub use publication::Publication;

use self::append::Append;
use crate::error::{Error, Result};
use crate::geometry::Family;
use crate::notes::Notes;

type Create = fn(Target) -> Result<Box<dyn Output>>;

struct Format {
    /// For `format = "…"`.
    name: &'static str,
    /// In lower case, without the dot.
    extensions: &'static [&'static str],
    /// The reader's and writer's keys that it heeds, beyond those of every format.
    keys: &'static [&'static str],
    /// The names of a dataset's layers.
    layers: fn(&Source<'_>) -> Result<Vec<String>>,
    /// Opens one layer and finds its schema. Features are read later, if at all.
    open: fn(&Source<'_>) -> Result<Input>,
    writing: Option<Writing>,
}

struct Writing {
    /// Checks that the target can be written, and changes nothing yet.
    create: Create,
    append: Append,
    /// Whether one dataset takes several layers.
    is_layered: bool,
    /// Whether it is given MapInfo's drawing styles, which other formats never see.
    keeps_styles: bool,
}

const FORMATS: &[&Format] = &[
    &shapefile::FORMAT,
    &shapefile::ZIPPED,
    &geopackage::FORMAT,
    &geoparquet::FORMAT,
    &postgis::FORMAT,
    &tables::CSV,
    &tables::EXCEL,
    &osm::FORMAT,
    &ogr::MAPINFO,
    &ogr::FORMAT,
];

/// By its scheme or extension.
fn format_of(dataset: &Dataset) -> Option<&'static Format> {
    let extension = dataset.extension();
    let by_extension = || FORMATS.iter().copied().find(|format| format.extensions.contains(&extension.as_str()));
    dataset.url().map(|_| &postgis::FORMAT).or_else(by_extension)
}

/// A name that is not one of ours is a GDAL driver's.
fn choose_format(dataset: &Dataset, named: Option<&str>, options: &impl serde::Serialize) -> Result<&'static Format> {
    let by_name =
        |name: &str| FORMATS.iter().copied().find(|it| it.name.eq_ignore_ascii_case(name)).unwrap_or(&ogr::FORMAT);
    let format =
        named.filter(|_| dataset.url().is_none()).map(by_name).or_else(|| format_of(dataset)).ok_or_else(|| {
            let known: Vec<&str> = FORMATS.iter().flat_map(|format| format.extensions).copied().collect();
            let unknown = Error::usage(format!("the format of {dataset} is unknown"));
            if dataset.path.is_dir() {
                unknown.help(format!("it is a folder: read its files with '{dataset}/*.shp'"))
            } else {
                unknown
            }
            .help(format!("use one of .{}, or name a GDAL driver with format = \"…\"", known.join(", .")))
        })?;
    let options = serde_json::to_value(options)?;
    let given = options.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && *value != false);
    let is_idle = |key: &&str| !format.keys.contains(key) && !["format", "crs", "truncate"].contains(key);
    match given.map(|(key, _)| key.as_str()).find(is_idle) {
        Some(key) => Err(Error::usage(format!("{dataset}: {key} does not apply to this format")).at_key(key)),
        None => Ok(format),
    }
}

fn readable_format(source: &Source<'_>) -> Result<&'static Format> {
    source.dataset.must_exist()?;
    choose_format(source.dataset, source.options.format.as_deref(), source.options)
}

/// The names of the dataset's layers.
pub fn layers(source: &Source<'_>) -> Result<Vec<String>> {
    (readable_format(source)?.layers)(source).map_err(|error| error.within(source.dataset))
}

/// Opens a layer for reading.
pub fn open(source: &Source<'_>) -> Result<Input> {
    let crs = source.options.crs()?;
    let mut input = (readable_format(source)?.open)(source).map_err(|error| error.within(source.dataset))?;
    if let Some(crs) = crs {
        input.relabel(crs, source)?;
    }
    Ok(input.tidied(source))
}

/// Prepares to write a layer.
pub fn create(mut target: Target) -> Result<Box<dyn Output>> {
    let format = choose_format(&target.dataset, target.options.format.as_deref(), &target.options)?;
    let writing = format.writing.as_ref();
    let writing =
        writing.ok_or_else(|| Error::usage(format!("{}: {} can only be read", target.dataset, format.name)))?;
    spare_other_layers(&target)?;
    let fields = &target.schema.fields;
    let kept: Vec<usize> = (0..fields.len()).filter(|at| writing.keeps_styles || !fields[*at].is_style()).collect();
    target.schema.fields = kept.iter().map(|at| fields[*at].clone()).collect();
    let output = append::create(writing, target)?;
    Ok(output::adapted(output, move |features| Box::new(features.map(move |batch| Ok(batch?.project(&kept))))))
}

/// These files can hold several layers, but are written whole, with one.
fn spare_other_layers(target: &Target) -> Result<()> {
    let (dataset, notes) = (&Dataset::file(target.dataset.path.clone()), &Notes::default());
    if !["zip", "kml", "kmz", "gml"].contains(&dataset.extension().as_str()) || !dataset.path.is_file() {
        return Ok(());
    }
    let names = layers(&Source { dataset, options: &ReadOptions::default(), hints: &Hints::default(), notes })
        .unwrap_or_default();
    let parts = Family::ALL.map(|family| dataset.with_stem_suffix(family.noun()).stem());
    if names.len() > 1 && !names.iter().all(|name| parts.contains(name)) {
        return Err(Error::failed(format!(
            "{dataset} has the layers {}, and writing it would lose them all",
            names.join(", ")
        ))
        .help("write another file, or remove this one first"));
    }
    Ok(())
}

/// Where the layer for one step's rejects goes, of those that share `dataset`.
pub fn layer_of(dataset: &Dataset, step: &str) -> Dataset {
    if !format_of(dataset).and_then(|format| format.writing.as_ref()).is_some_and(|writing| writing.is_layered) {
        return dataset.with_stem_suffix(step);
    }
    let prefix = dataset.layer.as_deref().or(dataset.url().map(|_| "rejects"));
    dataset.with_layer(prefix.map_or(step.to_owned(), |prefix| format!("{prefix}_{step}")))
}

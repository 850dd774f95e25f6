//! Which driver a dataset is for, and how GDAL is told its name and options.

use std::path::{Path, PathBuf};

use gdal::cpl::CslStringList;
use gdal::{DatasetOptions, Driver, DriverManager, GdalOpenFlags, Metadata};

use super::errors::{Warnings, Watch};
use crate::error::{Error, Result};

pub const MAPINFO: &str = "MapInfo File";
pub const GEODATABASE: &str = "OpenFileGDB";

/// The drivers that may read a file with this extension. The first writes it.
pub fn for_extension(extension: &str) -> &'static [&'static str] {
    match extension {
        "tab" | "mif" => &[MAPINFO],
        "gdb" => &[GEODATABASE],
        "geojson" | "json" => &["GeoJSON", "GeoJSONSeq", "ESRIJSON", "TopoJSON", "JSONFG"],
        "geojsonl" | "geojsons" => &["GeoJSONSeq", "GeoJSON"],
        "fgb" => &["FlatGeobuf"],
        // LIBKML writes from memory, drops dates, and takes a dozen field names for drawing instructions.
        "kml" | "kmz" => &["KML", "LIBKML"],
        "gml" => &["GML"],
        "gpkg" => &["GPKG"],
        "osm" | "pbf" => &["OSM"],
        _ => &[],
    }
}

pub fn has(driver: &Driver, item: &str) -> bool {
    driver.metadata_item(item, "").is_some_and(|value| !value.is_empty())
}

/// The driver that `format` names, unless it is absent or one of our own names.
pub fn named(format: Option<&str>) -> Result<Option<Driver>> {
    let Some(name) = format else { return Ok(None) };
    let is_for_files = |driver: &Driver| {
        let is_plain = has(driver, "DMD_EXTENSIONS") && !has(driver, "DMD_CONNECTION_PREFIX");
        has(driver, "DCAP_VECTOR") && (has(driver, "DCAP_VIRTUALIO") || is_plain)
    };
    let ours = crate::formats::FORMATS.iter().map(|format| format.name.to_owned());
    let error = match DriverManager::get_driver_by_name(name) {
        Ok(driver) if is_for_files(&driver) => return Ok(Some(driver)),
        _ if ours.clone().any(|ours| ours.eq_ignore_ascii_case(name)) => return Ok(None),
        Ok(_) => Error::usage(format!("GDAL's {name} driver is not one for vector files")),
        Err(_) => Error::usage(format!("there is no format \"{name}\""))
            .suggest(name, ours.chain(DriverManager::all().filter(is_for_files).map(|it| it.short_name()))),
    };
    Err(error.at_key("format"))
}

/// A spelling that GDAL cannot take for a connection string, or for one of its `/vsi…` file systems.
pub fn local(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let text = path.to_str().ok_or_else(|| Error::usage("GDAL needs a path that is UTF-8 text"))?;
    Ok(if text.starts_with("/vsi") { format!("/.{text}").into() } else { path })
}

/// A driver's `NAME=VALUE` options.
#[derive(Clone, Default)]
pub struct Options(Vec<(String, String)>);

impl Options {
    pub fn parse(given: &Option<Vec<String>>, key: &str) -> Result<Self> {
        let mut options: Vec<(String, String)> = Vec::new();
        for item in given.iter().flatten() {
            match (item.split_once('='), options.last_mut()) {
                (Some((name, value)), _) => options.push((name.trim().to_owned(), value.to_owned())),
                // A flag's list is cut at commas, also those of `BOUNDS=0,0,9,9`.
                (None, Some((_, value))) => *value = format!("{value},{item}"),
                (None, None) => return Err(Error::usage(format!("\"{item}\" is not NAME=VALUE")).at_key(key)),
            }
        }
        Ok(Self(options))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Sets an option that the user has not, and gives the value that holds.
    pub fn or(&mut self, name: &str, value: impl ToString) -> &str {
        if self.get(name).is_none() {
            self.0.push((name.to_owned(), value.to_string()));
        }
        self.get(name).unwrap_or_default()
    }

    pub fn to_list(&self) -> Result<CslStringList> {
        let mut list = CslStringList::new();
        self.0.iter().try_for_each(|(name, value)| list.add_string(&format!("{name}={value}")))?;
        Ok(list)
    }
}

/// Opens what `local` or `zipped` has named, with one of `drivers`.
pub fn open(path: &Path, drivers: &[&str], options: &Options, warnings: &mut Warnings) -> Result<gdal::Dataset> {
    let mut options: Vec<String> = options.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
    // Reading leaves no file behind, fetches no schema, and takes the unsorted ids that OSM editors save.
    // With `@`, a driver that lacks the option does not complain.
    let defaults = ["@WRITE_GFS=NO", "@DOWNLOAD_SCHEMA=NO", "@USE_CUSTOM_INDEXING=NO"];
    options.extend(defaults.map(String::from));
    let options: Vec<&str> = options.iter().map(String::as_str).collect();
    let watch = Watch::new();
    let dataset = gdal::Dataset::open_ex(
        path,
        DatasetOptions {
            open_flags: GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR,
            allowed_drivers: Some(drivers),
            open_options: Some(&options),
            sibling_files: None,
        },
    );
    watch.check(warnings).map_err(damaged)?;
    dataset.map_err(|_| damaged(Error::failed("GDAL cannot open it")))
}

pub fn damaged(error: Error) -> Error {
    error.help("it may be cut short or damaged, or lack one of its files")
}

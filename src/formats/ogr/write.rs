//! Chooses the way to write a target, and plans what all ways have in common.

use std::path::Path;

use gdal::{Driver, DriverManager};

use super::dialect::Dialect;
use super::drivers::{self, GEODATABASE, MAPINFO, Options};
use super::layer::Plan;
use super::mapinfo_read::is_mif;
use super::virtual_file::MemoryFolder;
use super::{fields, flatgeobuf, geodatabase, geojson, mapinfo_write, read_back};
use crate::error::{Error, Result};
use crate::feature::{Batch, Crs, DatumShift, Faults, Field, Reprojection, positioned};
use crate::formats::append::{self, same_names};
use crate::formats::dataset::{companions, folder_of};
use crate::formats::file_output::{FileJob, FileWriter, file_output};
use crate::formats::{Append, Create, Existing, Features, Output, Spool, Target, WriteContext, Writing};
use crate::geometry::{Bounds, Dimensions};

pub const WGS84_WITH_HEIGHT: u32 = 4979;
const WORLD: Bounds = Bounds { min: [-180.0, -90.0], max: [180.0, 90.0] };

fn driver(target: &Target) -> Result<Driver> {
    let extension = target.dataset.extension();
    let driver = match (drivers::named(target.options.format.as_deref())?, drivers::for_extension(&extension)) {
        (Some(driver), _) => driver,
        (None, [usual, ..]) => DriverManager::get_driver_by_name(usual)?,
        (None, []) => return Err(Error::usage("name a GDAL driver, such as \"GML\"").at_key("format")),
    };
    let name = driver.short_name();
    if !drivers::has(&driver, "DCAP_CREATE") {
        return Err(Error::usage(format!("this GDAL can only read {name}")).at_key("format"));
    }
    if [MAPINFO, GEODATABASE].contains(&name.as_str()) && drivers::for_extension(&extension) != [&name] {
        let needed = if name == MAPINFO { ".tab or .mif" } else { ".gdb" };
        return Err(Error::usage(format!("{}: the name must end in {needed}", target.dataset)));
    }
    Ok(driver)
}

fn xml_names(fields: &[Field]) -> Vec<String> {
    fields::identifiers(fields, usize::MAX, |_| Some(1))
}

pub fn create(target: Target) -> Result<Box<dyn Output>> {
    options(&target)?;
    let name = driver(&target)?.short_name();
    let names = match name.as_str() {
        GEODATABASE => return geodatabase::create(target),
        MAPINFO => mapinfo_write::names,
        "FlatGeobuf" => same_names,
        // These hold more than GDAL reads: ids, styles, folders, members of their own.
        _ if target.existing == Existing::Append && target.dataset.path.exists() => {
            return Err(Error::usage(format!(
                "{}: appending would write it anew, and could change what it holds",
                target.dataset
            ))
            .help("convert the old and the new data together into another file"));
        }
        _ => same_names,
    };
    appending_by_rewriting(target, names, |target| file_output(target, GdalFile))
}

pub fn appending_by_rewriting(
    target: Target,
    names: fn(&[Field]) -> Vec<String>,
    create: Create,
) -> Result<Box<dyn Output>> {
    append::create(
        &Writing { create, append: Append::ByRewriting(names), is_layered: false, keeps_styles: false },
        target,
    )
}

fn options(target: &Target) -> Result<(Options, Options)> {
    let given = &target.options.ogr;
    Ok((
        Options::parse(&given.dataset_options, "dataset_options")?,
        Options::parse(&given.layer_options, "layer_options")?,
    ))
}

/// The stream in the system that it will be stored in.
pub fn spool(
    target: &Target,
    needs_wgs84: bool,
    features: Features<'_>,
    context: WriteContext<'_>,
) -> Result<(Spool, Option<Crs>)> {
    let (spool, notes) = (Spool::new(features, context.scratch)?, &target.notes);
    let (crs, wgs84) = (target.schema.crs.clone(), Crs::declared("EPSG:4326"));
    if !needs_wgs84 {
        return Ok((spool, crs));
    }
    let spool = match crs {
        _ if spool.extent.is_empty() => spool,
        Some(crs) if crs.epsg() == Some(WGS84_WITH_HEIGHT) || crs.same_as(&wgs84)? => spool,
        Some(crs) => {
            notes.say(format!("the format needs WGS 84, so the data is reprojected from {crs}"));
            let help = "the format needs WGS 84: reproject first, with to_crs = \"EPSG:4326\" (flag: --to-crs)";
            let way = Reprojection::new(&crs, &wgs84, &DatumShift::default()).map_err(|error| error.help(help))?;
            let reproject = |item: Result<(usize, Batch)>| {
                let ((earlier, batch), mut faults) = (item?, Faults::default());
                let geometry = way.apply(&batch.geometry, &mut faults, notes)?;
                match (0..batch.len()).find(|row| faults.has(*row)) {
                    Some(row) => {
                        Err(Error::failed(format!("feature {} cannot be reprojected", earlier + row + 1)).help(help))
                    }
                    None => Ok(Batch { geometry, ..batch }),
                }
            };
            Spool::new(Box::new(positioned(spool.features()).map(reproject)), context.scratch)?
        }
        None if WORLD.contains(&spool.extent) => {
            notes.say("there is no coordinate system, and the format means WGS 84");
            spool
        }
        None => {
            return Err(Error::failed("the format needs WGS 84, and the data is in another, unknown system")
                .help("say which with crs = \"EPSG:…\" (flag: --crs)"));
        }
    };
    Ok((spool, Some(wgs84)))
}

/// A plan that keeps the fields as they are.
pub fn plan<'a>(target: &'a Target, dialect: Dialect, spool: &'a Spool, crs: Option<Crs>) -> Result<Plan<'a>> {
    let seen = spool.geometry.dimensions;
    for (is_dropped, ordinate) in [(seen.z && !dialect.keeps_z, 'Z'), (seen.m && !dialect.keeps_m, 'M')] {
        if is_dropped {
            target.notes.say(format!("{} has no {ordinate}, so that is dropped", dialect.noun));
        }
    }
    let (all, (dataset_options, layer_options)) = (&target.schema.fields, options(target)?);
    let sources: Vec<usize> = (0..all.len()).filter(|at| !all[*at].is_style()).collect();
    Ok(Plan {
        name: target.dataset.layer.clone().unwrap_or_else(|| target.dataset.stem()),
        fields: sources.iter().map(|at| all[*at].clone()).collect(),
        style: all.iter().position(Field::is_style),
        dimensions: Dimensions { z: seen.z && dialect.keeps_z, m: seen.m && dialect.keeps_m },
        system: None,
        promotes: false,
        is_table: false,
        charset: None,
        target,
        spool,
        dialect,
        sources,
        crs,
        dataset_options,
        layer_options,
    })
}

struct GdalFile;

impl FileWriter for GdalFile {
    /// They depend on the driver, and are claimed once it has written.
    const COMPANIONS: &'static [&'static str] = &[];

    fn write(self, job: &FileJob<'_>, features: Features<'_>) -> Result<()> {
        let (target, threads) = (job.target, job.context.threads);
        let (driver, path) = (driver(target)?, drivers::local(&job.stage(&target.dataset)?)?);
        let (name, dialect) = (driver.short_name(), Dialect::of(&driver, is_mif(&path)));
        // GeoJSON can name a system only by its code.
        let is_nameless = name == "GeoJSON" && target.schema.crs.as_ref().is_some_and(|crs| crs.epsg().is_none());
        let (spool, crs) = spool(target, dialect.needs_wgs84 || is_nameless, features, job.context)?;
        let mut plan = plan(target, dialect, &spool, crs)?;
        let is_plain = plan.dataset_options.is_empty() && plan.layer_options.is_empty();
        if is_plain && name.starts_with("GeoJSON") {
            return geojson::write(&plan, &path, name == "GeoJSONSeq", threads);
        }
        fields::store(&mut plan)?;
        match name.as_str() {
            "FlatGeobuf" if is_plain => return flatgeobuf::write(&plan, &path, threads),
            "FlatGeobuf" => _ = plan.layer_options.or("SPATIAL_INDEX", "NO"),
            MAPINFO => mapinfo_write::fit(&mut plan, is_mif(&path))?,
            "GML" => {
                plan.rename(xml_names(&plan.fields));
                plan.name = xml_names(&[Field::new(&plan.name, arrow_schema::DataType::Null)]).remove(0);
                if let Some(crs) = plan.crs.as_ref().filter(|crs| crs.epsg().is_none()) {
                    return Err(Error::failed(format!("GML names a system by its code, and {crs} has none"))
                        .help("reproject with to_crs = \"EPSG:…\" (flag: --to-crs)"));
                }
            }
            _ => {}
        }
        if name == MAPINFO && !is_mif(&path) && mapinfo_write::fits_in_memory(&plan, job.context.scratch)? {
            let folder = MemoryFolder::new();
            plan.write(plan.create_dataset(&driver, &folder.path_for(&path))?, threads)?;
            folder.save(folder_of(&path))?;
            return claim_companions(job, &path, plan.dialect.companions);
        }
        let is_zipped = name == "KML" && target.dataset.extension() == "kmz";
        let file = if is_zipped { path.with_file_name("doc.kml") } else { path.clone() };
        plan.write(plan.create_dataset(&driver, &file)?, threads)?;
        if is_zipped {
            super::zipped::pack_kml(&file, &path)?;
        }
        if !plan.dialect.is_known {
            read_back::compare(&plan, &name, &path)?;
        }
        claim_companions(job, &path, plan.dialect.companions)
    }
}

/// Old files that belong to the dataset, or that the driver has written anew, go when it is published.
fn claim_companions(job: &FileJob<'_>, staged: &Path, extensions: &[&str]) -> Result<()> {
    let mut dataset = job.target.dataset.clone();
    let mut paths = companions(&dataset.path, extensions);
    for entry in folder_of(staged).read_dir()? {
        paths.push(dataset.path.with_file_name(entry?.file_name()));
    }
    paths.into_iter().try_for_each(|path| {
        dataset.path = path;
        job.stage(&dataset).map(drop)
    })
}

//! File Geodatabases: a folder of layers, of which one is replaced in a staged copy.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_schema::DataType;
use gdal::vector::{LayerAccess, sql};
use gdal::{DatasetOptions, DriverManager, GdalOpenFlags};

use super::dialect::Dialect;
use super::drivers::{self, GEODATABASE, Options};
use super::errors::{Warnings, Watch};
use super::layer::Plan;
use super::virtual_file::VirtualFile;
use super::{fields, write};
use crate::error::{Error, Result};
use crate::feature::Field;
use crate::formats::{Existing, Features, Output, Target, WriteContext, publication};
use crate::geometry::Kind;
use crate::notes::Notes;

const NAME_LETTERS: usize = 64;
/// No field may have these names.
const RESERVED: &str = "OBJECTID ADD ALTER AND AS ASC BETWEEN BY COLUMN CREATE DATE DELETE DESC DROP EXISTS FOR FROM IN \
    INSERT INTO IS LIKE NOT NULL OR ORDER SELECT SET TABLE UPDATE VALUES WHERE";

/// An old GDAL reads a table from ArcGIS Pro 3.2 as empty or as damaged.
pub fn require_readable(dataset: &gdal::Dataset, path: &Path, layer: usize) -> Result<()> {
    let _quiet = Watch::new();
    let name = dataset.layer(layer)?.name();
    let has_wide_ids = || {
        // A table's file is named for its row in the catalogue, and starts with its version.
        let mut catalogue = dataset.layer_by_name("GDB_SystemCatalog").ok()?;
        let row =
            catalogue.features().find(|row| row.field_as_string(0).ok().flatten().as_ref() == Some(&name))?.fid()?;
        let version = VirtualFile::open(&path.join(format!("a{row:08x}.gdbtable")))?.bytes_at(0)?;
        (u32::from_le_bytes(version) == 4).then_some((10, "64-bit object ids"))
    };
    let has_new_types = || {
        let mut answer =
            dataset.execute_sql(format!("GetLayerDefinition {name}"), None, sql::Dialect::DEFAULT).ok()??;
        let xml = answer.features().next()?.field_as_string(0).ok()??;
        let is_used = |new| xml.contains(&format!("esriFieldType{new}"));
        let types = ["BigInteger", "DateOnly", "TimeOnly", "TimestampOffset"];
        types.into_iter().any(is_used).then_some((9, "field types from ArcGIS Pro 3.2"))
    };
    let version: u32 = gdal::version::VersionInfo::version_num().parse().unwrap_or(u32::MAX);
    match has_wide_ids().or_else(has_new_types).filter(|(minor, _)| version < 3_000_000 + minor * 10_000) {
        None => Ok(()),
        Some((minor, what)) => Err(Error::failed(format!("it has {what}, which need a newer GDAL"))
            .help(format!("install GDAL 3.{minor} or later; this is {}", gdal::version::VersionInfo::release_name()))),
    }
}

fn names(fields: &[Field]) -> Vec<String> {
    let escape = |field: &Field| match RESERVED.split(' ').any(|word| word.eq_ignore_ascii_case(&field.name)) {
        true => field.renamed(format!("{}_", field.name)),
        false => field.clone(),
    };
    fields::identifiers(&fields.iter().map(escape).collect::<Vec<_>>(), NAME_LETTERS, |_| Some(1))
}

fn find(dataset: &gdal::Dataset, name: &str) -> Option<usize> {
    dataset.layers().position(|layer| layer.name().to_lowercase() == name.to_lowercase())
}

fn has_layer(path: &Path, name: &str) -> Result<bool> {
    publication::recover(path)?;
    if !path.exists() {
        return Ok(false);
    }
    let mut unheard = Warnings::new(&Notes::default());
    let dataset = drivers::open(&drivers::local(path)?, &[GEODATABASE], &Options::default(), &mut unheard);
    Ok(find(&dataset.map_err(|error| error.within(path.display()))?, name).is_some())
}

pub fn create(mut target: Target) -> Result<Box<dyn Output>> {
    let asked = target.dataset.layer.clone().unwrap_or_else(|| target.dataset.stem());
    let name = names(&[Field::new(&asked, DataType::Null)]).remove(0);
    let name = if has_layer(&target.dataset.path, &asked)? { asked.clone() } else { name };
    let exists = has_layer(&target.dataset.path, &name)?;
    if name != asked {
        target.notes.say(format!("the layer \"{asked}\" is now \"{name}\""));
    }
    target.dataset.layer = Some(name);
    if !exists {
        return Ok(Box::new(Layer { target, exists: false }));
    }
    target.existing.permit(&target.dataset)?;
    if target.existing == Existing::Append {
        target.notes.say("the layer is written anew: its object ids count from 1, and it has no aliases or domains");
    }
    write::appending_by_rewriting(target, names, |target| Ok(Box::new(Layer { target, exists: true })))
}

struct Layer {
    target: Target,
    exists: bool,
}

impl Output for Layer {
    fn identity(&self) -> (PathBuf, Option<String>) {
        let dataset = &self.target.dataset;
        (publication::identity(&dataset.path), dataset.layer.as_deref().map(str::to_lowercase))
    }

    fn exists(&self) -> bool {
        self.exists
    }

    fn write(self: Box<Self>, features: Features<'_>, context: WriteContext<'_>) -> Result<()> {
        write_layer(&self.target, features, context).map_err(|error| error.within(&self.target.dataset))
    }
}

fn write_layer(target: &Target, features: Features<'_>, context: WriteContext<'_>) -> Result<()> {
    let (path, driver) = (&target.dataset.path, DriverManager::get_driver_by_name(GEODATABASE)?);
    let (spool, crs) = write::spool(target, false, features, context)?;
    let mut plan = write::plan(target, Dialect::of(&driver, false), &spool, crs)?;
    fields::store(&mut plan)?;
    plan.rename(names(&plan.fields));
    fit(&mut plan)?;

    let staging = context.publication.staging(path)?;
    let staged = drivers::local(&staging.path_for(path))?;
    if !staged.exists() && path.exists() {
        copy_folder(path, &staged)?;
        staging.replaces(vec![publication::identity(path)]);
    }
    if !staged.exists() {
        return plan.write(plan.create_dataset(&driver, &staged)?, context.threads);
    }
    let (watch, open_flags) = (Watch::new(), GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_UPDATE);
    let options = DatasetOptions { open_flags, allowed_drivers: Some(&[GEODATABASE]), ..Default::default() };
    let dataset = gdal::Dataset::open_ex(&staged, options)?;
    if let Some(old) = find(&dataset, &plan.name) {
        target.existing.permit("the layer")?;
        // SAFETY: the dataset is live, and none of its layers is in use.
        unsafe { gdal_sys::GDALDatasetDeleteLayer(dataset.c_dataset(), old as i32) };
    }
    watch.check(&mut Warnings::new(&target.notes))?;
    plan.write(dataset, context.threads)
}

/// The copy can be written to, whatever the original's permissions.
fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir(to)?;
    from.read_dir()?.try_for_each(|entry| {
        let (from, to) = entry.map(|entry| (entry.path(), to.join(entry.file_name())))?;
        if from.is_dir() {
            copy_folder(&from, &to)
        } else {
            std::io::copy(&mut File::open(from)?, &mut File::create(to)?).map(drop)
        }
    })
}

/// Settles the layer's one kind of geometry, and the finest grids that hold its ordinates.
fn fit(plan: &mut Plan<'_>) -> Result<()> {
    let (notes, seen) = (&plan.target.notes, plan.spool.geometry);
    plan.promotes = true;
    if seen.is_mixed() {
        return Err(Error::failed(
            "a File Geodatabase layer holds points, lines or areas, not a mixture or collections",
        )
        .help("write each kind to a layer of its own, or write a GeoPackage (.gpkg)"));
    }
    if plan.kind().is_none() {
        notes.say("no feature has a geometry, so the layer is a plain table");
        plan.is_table = true;
    }
    if seen.allows(Kind::Point) && seen.allows(Kind::MultiPoint) {
        notes.say("single points are written as multipoints, like the others");
    }
    if plan.fields.iter().any(|field| matches!(field.data_type, DataType::Timestamp(_, Some(_)))) {
        plan.layer_options.or("TIME_IN_UTC", "YES");
    }
    let largest = |most: f64, it: &f64| if it.is_finite() { most.max(it.abs()) } else { most };
    let (xy, mut z, mut m) = (plan.spool.extent.edges().iter().fold(0.0, largest), 0.0, 0.0);
    for batch in plan.spool.features().take_while(|_| seen.dimensions.count() > 2) {
        for geometry in batch?.geometry.iter() {
            let lacks = geometry.dimensions() != seen.dimensions && !geometry.is_empty();
            notes.count("a geometry is given the Z or M that the others have", usize::from(lacks));
            for path in geometry.paths() {
                z = path.z.unwrap_or_default().iter().fold(z, largest);
                m = path.m.unwrap_or_default().iter().fold(m, largest);
            }
        }
    }
    let grids = [
        ("XY", "coordinates", xy, !seen.is_none()),
        ("Z", "Z values", z, seen.dimensions.z),
        ("M", "M values", m, seen.dimensions.m),
    ];
    for (axes, noun, most, _) in grids.into_iter().filter(|grid| grid.3) {
        // Ordinates are whole steps from an origin, and at most 2^53 of them.
        let power = (most.max(400.0) * 1.01).log10().ceil() as i32;
        axes.chars().for_each(|axis| _ = plan.layer_options.or(&format!("{axis}ORIGIN"), -10f64.powi(power)));
        let scale = plan.layer_options.or(&format!("{axes}SCALE"), 10f64.powi(15 - power)).parse().unwrap_or(f64::NAN);
        notes.say(format!("{noun} are rounded to steps of {}", 1.0 / scale));
    }
    Ok(())
}

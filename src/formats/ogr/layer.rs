//! The plan for a layer, and its writing by a GDAL driver.
//!
//! SAFETY, for the whole file: handles are live for each call, and field numbers come from the layer's
//! definition, which the pool only reads. Features are made on the pool and belong to one thread at a time.

use std::ffi::c_int;
use std::io::ErrorKind;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use gdal::spatial_ref::{AxisMappingStrategy, SpatialRef};
use gdal::{DatasetCapability, Driver, Metadata};
use gdal_sys::{self as sys, OGRErr::OGRERR_NONE};

use super::attributes::{c_text, create_field, set_field, terminated};
use super::charset::Charset;
use super::dialect::Dialect;
use super::drivers::Options;
use super::errors::{Warnings, Watch};
use super::read::OwnedFeature;
use super::values::{LABEL, Values};
use crate::error::{Error, Result};
use crate::feature::{Batch, Crs, Field, Schema, positioned};
use crate::formats::encoding::Encoding;
use crate::formats::{Spool, Target};
use crate::geometry::{Dimensions, Family, Geometry, Kind, wkb};
use crate::threads::Threads;

/// How a stream will be stored.
pub struct Plan<'a> {
    pub target: &'a Target,
    pub spool: &'a Spool,
    pub dialect: Dialect,
    pub name: String,
    pub fields: Vec<Field>,
    /// The column that each field comes from.
    pub sources: Vec<usize>,
    pub style: Option<usize>,
    pub crs: Option<Crs>,
    /// `crs` as GDAL is given it, where that is known already.
    pub system: Option<String>,
    pub dimensions: Dimensions,
    /// Whether single parts are written as multi-parts.
    pub promotes: bool,
    /// Whether it has no geometry, whatever the stream declares.
    pub is_table: bool,
    /// For MapInfo only.
    pub charset: Option<Charset>,
    pub dataset_options: Options,
    pub layer_options: Options,
}

/// A code where there is one, since that is all that some formats can store.
pub fn definition(crs: &Crs) -> Result<String> {
    let wkt = crs.to_wkt()?;
    Ok(crs.epsg().filter(|_| !wkt.starts_with("COMPOUND")).map_or(wkt, |code| format!("EPSG:{code}")))
}

pub fn spatial_ref(definition: &str) -> Result<SpatialRef> {
    let mut system = SpatialRef::from_definition(definition)?;
    system.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    Ok(system)
}

/// Several drivers do not look at what their writes return, but the system's last error stays behind.
fn check_disk() -> Result<()> {
    let error = std::io::Error::last_os_error();
    let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
    if is_full { Err(error.into()) } else { Ok(()) }
}

struct Definition(sys::OGRFeatureDefnH);

unsafe impl Sync for Definition {}

impl Plan<'_> {
    pub fn rename(&mut self, names: Vec<String>) {
        self.fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
    }

    /// The one kind that the layer's geometries are written as, if there is one.
    pub fn kind(&self) -> Option<Kind> {
        let seen = if self.spool.geometry.is_none() { self.target.schema.geometry } else { self.spool.geometry };
        let kinds: Vec<Kind> = Kind::ALL[1..].iter().copied().filter(|kind| seen.allows(*kind)).collect();
        let is_moot = self.promotes || self.spool.geometry.is_none();
        match kinds[..] {
            [] => Some(Kind::Null),
            _ if self.is_table => Some(Kind::Null),
            [only] => Some(only),
            [_, multi] if is_moot && !seen.is_mixed() => Some(multi),
            _ => None,
        }
    }

    pub fn create_dataset(&self, driver: &Driver, path: &Path) -> Result<gdal::Dataset> {
        let (watch, name, options) = (Watch::new(), c_text(&path.to_string_lossy())?, self.dataset_options.to_list()?);
        let no_raster = sys::GDALDataType::GDT_Unknown;
        let handle = unsafe { sys::GDALCreate(driver.c_driver(), name.as_ptr(), 0, 0, 0, no_raster, options.as_ptr()) };
        let dataset = (!handle.is_null()).then(|| unsafe { gdal::Dataset::from_c_dataset(handle) });
        watch.check(&mut Warnings::new(&self.target.notes))?;
        dataset.ok_or_else(|| Error::failed("GDAL cannot create it"))
    }

    /// Adds the layer, and closes the dataset.
    pub fn write(&mut self, dataset: gdal::Dataset, threads: &Threads) -> Result<()> {
        // GML and KML print coordinates as WKT does, by default in 15 digits.
        gdal::config::set_config_option("OGR_WKT_PRECISION", "17")?;
        gdal::config::set_config_option("OGR_WKT_ROUND", "NO")?;
        let (watch, mut warnings) = (Watch::new(), Warnings::new(&self.target.notes));
        // Rebound, so that an early return closes it while the watch is still there.
        let dataset = dataset;
        let layer = self.create_layer(&dataset, &watch, &mut warnings)?;
        let (definition, numbers) = (Definition(unsafe { sys::OGR_L_GetLayerDefn(layer) }), self.create_fields(layer)?);
        let has_transaction = dataset.has_capability(DatasetCapability::TRANSACTIONS)
            && unsafe { sys::GDALDatasetStartTransaction(dataset.c_dataset(), 0) } == OGRERR_NONE;
        let mut written = 0;
        threads.map_in_order(
            positioned(self.spool.features()),
            |(earlier, batch)| self.features(&batch, earlier, &definition, &numbers),
            |features| {
                for feature in features {
                    written += 1;
                    let is_refused = unsafe { sys::OGR_L_CreateFeature(layer, feature.0) } != OGRERR_NONE;
                    check_disk()?;
                    let refusal = if is_refused { Err(Error::failed("GDAL refuses it")) } else { Ok(()) };
                    watch.check(&mut warnings).and(refusal).map_err(|it| it.within(format!("feature {written}")))?;
                }
                Ok(())
            },
        )?;
        if has_transaction {
            unsafe { sys::GDALDatasetCommitTransaction(dataset.c_dataset()) };
        }
        let closed = dataset.close();
        check_disk().and(watch.check(&mut warnings)).and(closed.map_err(Error::from))
    }

    fn create_layer(
        &mut self,
        dataset: &gdal::Dataset,
        watch: &Watch,
        warnings: &mut Warnings,
    ) -> Result<sys::OGRLayerH> {
        // A driver takes an attribute with the name of its own id or geometry column for that column.
        let offered = dataset.driver().metadata_item("DS_LAYER_CREATIONOPTIONLIST", "").unwrap_or_default();
        let schema = Schema { fields: self.fields.clone(), ..Schema::default() };
        for (option, usual) in
            [("FID", ["OBJECTID", "fid", "ogc_fid"]), ("GEOMETRY_NAME", ["SHAPE", "geom", "geometry"])]
        {
            let taken = usual.into_iter().find(|name| schema.position(name).is_some());
            if let Some(name) = taken.filter(|_| offered.replace('"', "'").contains(&format!("name='{option}'"))) {
                self.layer_options.or(option, schema.free_name(name));
            }
        }
        let wkt = self.system.clone().map(Ok).or_else(|| self.crs.as_ref().map(definition)).transpose()?;
        let system = wkt.as_deref().map(spatial_ref).transpose()?;
        let (name, options) = (c_text(&self.name)?, self.layer_options.to_list()?);
        let layer = unsafe {
            let Dimensions { z, m } = self.dimensions;
            let kind = match self.kind() {
                Some(Kind::Null) => sys::OGRwkbGeometryType::wkbNone,
                kind => sys::OGR_GT_SetModifier(kind.map_or(0, |kind| kind as u32), z.into(), m.into()),
            };
            let system = system.as_ref().map_or(std::ptr::null_mut(), SpatialRef::to_c_hsrs);
            sys::GDALDatasetCreateLayer(dataset.c_dataset(), name.as_ptr(), system, kind, options.as_ptr())
        };
        watch.check(warnings)?;
        if layer.is_null() { Err(Error::failed("GDAL cannot create the layer")) } else { Ok(layer) }
    }

    /// Each field's number in the layer. The fields take the names that the driver gave them.
    fn create_fields(&mut self, layer: sys::OGRLayerH) -> Result<Vec<Option<c_int>>> {
        let definition = unsafe { sys::OGR_L_GetLayerDefn(layer) };
        let (notes, mut numbers) = (&self.target.notes, Vec::new());
        if self.fields.is_empty() && self.charset.is_some() {
            notes.say("a MapInfo table needs a field, so \"FID\" numbers the features");
            unsafe { create_field(layer, &Field::new("FID", DataType::Int32)) }?;
        }
        for (field, source) in self.fields.iter_mut().zip(&self.sources) {
            let (was, before) =
                (&self.target.schema.fields[*source].name, unsafe { sys::OGR_FD_GetFieldCount(definition) });
            unsafe { create_field(layer, field) }?;
            let added = (unsafe { sys::OGR_FD_GetFieldCount(definition) } > before).then_some(before);
            // Some drivers have fields of their own, and no others.
            let own = unsafe { sys::OGR_FD_GetFieldIndex(definition, c_text(&field.name)?.as_ptr()) };
            let number = added.or(Some(own).filter(|own| *own >= 0 && !numbers.contains(&Some(*own))));
            match number {
                Some(number) => {
                    let made = unsafe { sys::OGR_FD_GetFieldDefn(definition, number) };
                    // MapInfo's driver may show a name in the table's charset.
                    if self.charset.is_none() || field.name.is_ascii() {
                        field.name = unsafe { super::columns::describe(made, Encoding::UTF_8) }.name;
                    }
                    if field.name != *was {
                        notes.say(format!("\"{was}\" is now \"{}\"", field.name));
                    }
                }
                None if self.target.options.truncate => notes.say(format!("\"{was}\" is left out")),
                None => return Err(self.dialect.cannot_hold(&format!("there is a field \"{was}\""))),
            }
            numbers.push(number);
        }
        // What the driver said about names has been said better.
        drop(Watch::new());
        Ok(numbers)
    }

    fn features(
        &self,
        batch: &Batch,
        earlier: usize,
        definition: &Definition,
        numbers: &[Option<c_int>],
    ) -> Result<Vec<OwnedFeature>> {
        let (_quiet, mut buffer) = (Watch::new(), Vec::new());
        let features: Vec<_> =
            (0..batch.len()).map(|_| OwnedFeature(unsafe { sys::OGR_F_Create(definition.0) })).collect();
        for (column, number) in self.columns(batch, earlier)?.iter().zip(numbers) {
            number.map_or(Ok(()), |number| unsafe { set_field(&features, number, column) })?;
        }
        if self.fields.is_empty() && self.charset.is_some() {
            (earlier as i64 + 1..)
                .zip(&features)
                .for_each(|(id, it)| unsafe { sys::OGR_F_SetFieldInteger64(it.0, 0, id) });
        }
        if let Some(at) = self.style {
            let styles = Values { plan: self, name: LABEL, earlier }.texts(batch.columns[at].as_string())?;
            for (feature, style) in features.iter().zip(&styles).filter_map(|(it, style)| Some((it, style?))) {
                unsafe { sys::OGR_F_SetStyleString(feature.0, terminated(style, &mut buffer)) };
            }
        }
        let (notes, kind) = (&self.target.notes, self.kind().filter(|_| self.promotes));
        for (row, (feature, geometry)) in features.iter().zip(batch.geometry.iter()).enumerate() {
            if !self.keeps(geometry, earlier + row)? {
                continue;
            }
            if self.charset.is_some() && is_split(geometry) {
                notes.count("a multipoint or collection is written as one feature for each part", 1);
            }
            let own = geometry.dimensions();
            let dimensions = Dimensions { z: own.z && self.dimensions.z, m: own.m && self.dimensions.m };
            buffer.clear();
            wkb::write_as(geometry, kind.unwrap_or(geometry.kind()), dimensions, &mut buffer);
            let (mut handle, no_system) = (std::ptr::null_mut(), std::ptr::null_mut());
            unsafe {
                if sys::OGR_G_CreateFromWkbEx(buffer.as_ptr().cast(), no_system, &mut handle, buffer.len())
                    != OGRERR_NONE
                {
                    return Err(Error::failed(format!(
                        "GDAL cannot take the geometry of feature {}",
                        earlier + row + 1
                    )));
                }
                sys::OGR_F_SetGeometryDirectly(feature.0, handle);
            }
        }
        Ok(features)
    }

    /// Whether the geometry is written, and not null in its place.
    pub fn keeps(&self, geometry: Geometry<'_>, position: usize) -> Result<bool> {
        let notes = &self.target.notes;
        if geometry.is_empty() {
            notes.count("an empty geometry is written as null", usize::from(geometry.kind() != Kind::Null));
            return Ok(false);
        }
        if !geometry.is_finite() {
            if !self.target.options.truncate {
                return Err(self
                    .dialect
                    .cannot_hold(&format!("feature {} has a coordinate that is not finite", position + 1)));
            }
            notes.count("a geometry with a coordinate that is not finite is now null", 1);
        }
        Ok(geometry.is_finite())
    }
}

/// GDAL's MapInfo driver writes neither of these whole.
fn is_split(geometry: Geometry<'_>) -> bool {
    [Family::Point.multi(), Kind::GeometryCollection].contains(&geometry.kind()) && geometry.paths().len() > 1
}

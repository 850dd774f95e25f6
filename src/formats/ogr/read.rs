//! Reads a layer through GDAL.
//!
//! SAFETY, for the whole file: handles come from the layer that `Cursor` owns, and are used on one
//! thread at a time. Each feature and each converted geometry is destroyed once, by its owner.

use std::path::PathBuf;

use arrow_schema::{DataType, TimeUnit};
use gdal::vector::{LayerAccess, LayerCaps, OwnedLayer, sql};
use gdal_sys::{self as sys, OGRFeatureH, OGRwkbGeometryType as WkbType};

use super::columns::{self, Column};
use super::drivers::{self, GEODATABASE, MAPINFO, Options, damaged};
use super::errors::{Warnings, Watch};
use super::mapinfo_read::{self, Drawing, Styles};
use super::{geodatabase, zipped};
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Batch, Crs, Faults, Field, Schema, UTC};
use crate::formats::encoding::Encoding;
use crate::formats::input::{Chunk, Input, Source};
use crate::geometry::{Bounds, Dimensions, Family, GeometryBuilder, GeometryType, Kind};
use crate::notes::{Notes, counted};

/// One of the datasets that a name stands for: a zip may hold several.
struct Member {
    path: PathBuf,
    dataset: gdal::Dataset,
    /// Where it is read from, if not from its own place.
    copy: Option<tempfile::TempDir>,
}

fn open_member(path: PathBuf, source: &Source<'_>, warnings: &mut Warnings) -> Result<Member> {
    let named = drivers::named(source.options.format.as_deref())?.map(|driver| driver.short_name());
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let usual = match drivers::for_extension(&extension) {
        // A view can point anywhere, so none is looked for in a zip or behind another extension.
        [] if extension == "vrt" => &["OGR_VRT"],
        // A geodatabase's folder in a zip may have any name.
        [] => &[GEODATABASE],
        usual => usual,
    };
    // Only LIBKML reads a KML file's attributes.
    let named = named.map(|name| if name == "KML" { vec![name, "LIBKML".into()] } else { vec![name] });
    let allowed = named.as_ref().map_or(usual.to_vec(), |names| names.iter().map(String::as_str).collect());
    let (copy, path) = match extension.as_str() {
        "zip" => zipped::as_geodatabase(&path).map(|(folder, path)| (Some(folder), path))?,
        "kmz" => (None, zipped::only_kml(&path).unwrap_or(path)),
        _ => (None, path),
    };
    let options = Options::parse(&source.options.ogr.open_options, "open_options")?;
    let explain = |error| (allowed == [MAPINFO]).then(|| mapinfo_read::too_new(&path)).flatten().unwrap_or(error);
    Ok(Member { dataset: drivers::open(&path, &allowed, &options, warnings).map_err(explain)?, path, copy })
}

fn members(source: &Source<'_>, warnings: &mut Warnings) -> Result<Vec<Member>> {
    let path = drivers::local(&source.dataset.path)?;
    let paths = if source.dataset.extension() == "zip" { zipped::datasets(&path)? } else { vec![path] };
    paths.into_iter().map(|path| open_member(path, source, warnings)).collect()
}

/// Each layer's name, numbered where an earlier one has it, with its member and its place there.
fn catalogue(members: &[Member]) -> (Vec<String>, Vec<(usize, usize)>) {
    let (_quiet, mut names, mut places) = (Watch::new(), Vec::new(), Vec::new());
    for (at, member) in members.iter().enumerate() {
        for (number, name) in member.dataset.layers().map(|layer| layer.name()).enumerate() {
            let mut choices = std::iter::once(name.clone()).chain((2..).map(|count| format!("{name}_{count}")));
            names.extend(choices.find(|choice| !names.contains(choice)));
            places.push((at, number));
        }
    }
    (names, places)
}

pub fn layers(source: &Source<'_>) -> Result<Vec<String>> {
    Ok(catalogue(&members(source, &mut Warnings::new(source.notes))?).0)
}

pub fn open(source: &Source<'_>) -> Result<Input> {
    let mut warnings = Warnings::new(source.notes);
    let mut members = members(source, &mut warnings)?;
    let (names, places) = catalogue(&members);
    let (at, number) = places[source.dataset.choose_layer(&names)?];
    let Member { path, mut dataset, mut copy } = members.swap_remove(at);
    let (driver, encoding) = (dataset.driver().short_name(), source.options.encoding()?);
    let mut drawing = None;
    match driver.as_str() {
        MAPINFO => {
            drawing = Some(mapinfo_read::inspect(&path, source.notes)?);
            if encoding.is_some() && dataset.layer(number)?.has_capability(LayerCaps::OLCStringsAsUTF8) {
                let (folder, neutral) = mapinfo_read::without_charset(&path)?;
                (dataset, copy) = (open_member(neutral, source, &mut warnings)?.dataset, Some(folder));
            }
        }
        GEODATABASE => geodatabase::require_readable(&dataset, &path, number)?,
        // Features of the other layers would pile up until GDAL gives in.
        "OSM" => {
            let statement = format!("SET interest_layers = {}", dataset.layer(number)?.name());
            dataset.execute_sql(statement, None, sql::Dialect::DEFAULT)?;
        }
        "KML" => source.notes.say("this GDAL lacks LIBKML, so only names and descriptions are read"),
        _ => {}
    }

    let (watch, encoding) = (Watch::new(), encoding.unwrap_or(Encoding::UTF_8));
    let mut layer = dataset.into_layer(number)?;
    let definition = unsafe { layer.defn().c_defn() };
    let describe = |at| unsafe { columns::describe(sys::OGR_FD_GetFieldDefn(definition, at), encoding) };
    let mut fields: Vec<Field> = (0..unsafe { sys::OGR_FD_GetFieldCount(definition) }).map(describe).collect();
    let id_column = (driver.starts_with("GeoJSON") && has_own_ids(&mut layer, &fields)).then_some(fields.len());
    fields.extend(id_column.map(|_| Field::new("id", DataType::Int64)));
    let geometry = geometry_type(layer.defn().geometry_type(), driver == MAPINFO);
    if unsafe { sys::OGR_FD_GetGeomFieldCount(definition) } > 1 {
        source.notes.say("it has several geometry columns, and only the first is read");
    }
    let system = layer.spatial_ref().map(|it| if driver == MAPINFO { super::mapinfo_crs::corrected(it) } else { it });
    let crs = system.and_then(|system| system.to_wkt().or_else(|_| system.to_projjson()).ok());
    let extent =
        layer.try_get_extent().ok().flatten().map(|it| Bounds { min: [it.MinX, it.MinY], max: [it.MaxX, it.MaxY] });
    let rows = layer.try_feature_count().map(|count| count as usize);
    watch.check(&mut warnings).map_err(damaged)?;
    drop(watch);

    // Other drivers count deleted rows too, or guess.
    let stated = rows.filter(|_| [GEODATABASE, "FlatGeobuf"].contains(&driver.as_str()));
    let least = drawing.as_ref().map(|it| it.mid_rows).or(stated).unwrap_or(0);
    let notes = source.notes.clone();
    let mut cursor = Cursor {
        layer,
        fields,
        id_column,
        encoding,
        drawing,
        least,
        read: 0,
        is_done: false,
        notes,
        warnings,
        _copy: copy,
    };
    let has_timestamps = cursor.fields.iter().any(|field| matches!(field.data_type, DataType::Timestamp(..)));
    let first = has_timestamps.then(|| cursor.next_batch()).transpose()?;
    let mut schema =
        Schema { fields: cursor.fields.clone(), geometry, crs: crs.as_deref().map(Crs::declared), extent, rows };
    cursor.drawing.iter().for_each(|drawing| drawing.add_fields(&mut schema, source.notes));
    let rest = std::iter::from_fn(move || (!cursor.is_done).then(|| cursor.next_batch()));
    let chunks = first.map(Ok).into_iter().chain(rest).map(|decoded| decoded.map(|it| Box::new(|| Ok(it)) as Chunk));
    Ok(Input { schema, chunks: Box::new(chunks) })
}

/// GDAL makes no field of a GeoJSON feature's whole-number `id`, and numbers features without one from 0.
fn has_own_ids(layer: &mut OwnedLayer, fields: &[Field]) -> bool {
    let is_own = |(position, feature): (u64, gdal::vector::Feature<'_>)| feature.fid() != Some(position);
    let found = fields.iter().all(|field| field.name != "id") && (0..100).zip(layer.features()).any(is_own);
    layer.reset_feature_reading();
    found
}

/// Drivers do not keep to the single or multi-part kind that they declare.
fn geometry_type(declared: WkbType::Type, is_flat: bool) -> GeometryType {
    let (linear, z, m) = unsafe {
        (sys::OGR_GT_Flatten(sys::OGR_GT_GetLinear(declared)), sys::OGR_GT_HasZ(declared), sys::OGR_GT_HasM(declared))
    };
    let dimensions = Dimensions { z: z != 0, m: m != 0 };
    match linear {
        WkbType::wkbNone => GeometryType::NONE,
        WkbType::wkbPoint if !is_flat => GeometryType::of(&[Kind::Point], dimensions),
        WkbType::wkbPoint | WkbType::wkbMultiPoint => GeometryType::of_family(Family::Point, dimensions),
        WkbType::wkbLineString | WkbType::wkbMultiLineString => GeometryType::of_family(Family::Line, dimensions),
        WkbType::wkbPolygon | WkbType::wkbMultiPolygon => GeometryType::of_family(Family::Area, dimensions),
        _ => GeometryType::any(if is_flat { Dimensions::XY } else { Dimensions::XYZM }),
    }
}

struct Cursor {
    layer: OwnedLayer,
    fields: Vec<Field>,
    /// The field that is filled with the features' ids.
    id_column: Option<usize>,
    encoding: Encoding,
    drawing: Option<Drawing>,
    /// Fewer features than this mean that the dataset is cut short.
    least: usize,
    read: usize,
    is_done: bool,
    notes: Notes,
    warnings: Warnings,
    /// Where the layer is read from, if not from the dataset itself.
    _copy: Option<tempfile::TempDir>,
}

// SAFETY: a GDAL dataset may move between threads, and the layer moves with its dataset.
unsafe impl Send for Cursor {}

pub struct OwnedFeature(pub OGRFeatureH);

// SAFETY: a feature belongs to no thread, and counts its hold on its definition atomically.
unsafe impl Send for OwnedFeature {}

impl Drop for OwnedFeature {
    fn drop(&mut self) {
        unsafe { sys::OGR_F_Destroy(self.0) };
    }
}

impl Cursor {
    /// The first batch settles which timestamp fields have a zone.
    fn next_batch(&mut self) -> Result<(Batch, Faults)> {
        let (watch, is_first) = (Watch::new(), self.read == 0);
        let mut columns: Vec<Column> = self
            .fields
            .iter()
            .enumerate()
            .map(|(at, field)| Column::new(Some(at).filter(|_| self.id_column != Some(at)), field))
            .collect();
        let (mut geometry, mut faults, mut buffer, mut bytes) =
            (GeometryBuilder::default(), Faults::default(), Vec::new(), 0);
        let mut styles = self.drawing.as_ref().map(Styles::new);
        while geometry.len() < BATCH_ROWS && bytes + 16 * geometry.coordinates() < BATCH_BYTES {
            let feature = unsafe { sys::OGR_L_GetNextFeature(self.layer.c_layer()) };
            if feature.is_null() {
                self.is_done = true;
                break;
            }
            let feature = OwnedFeature(feature);
            self.read += 1;
            for (column, field) in columns.iter_mut().zip(&self.fields) {
                match unsafe { column.push(feature.0, self.encoding) } {
                    Ok(size) => bytes += size,
                    Err(why) => {
                        faults.add(geometry.len(), format!("\"{}\" of feature {} {why}", field.name, self.read))
                    }
                }
            }
            if let Some(Err(why)) = styles.as_mut().map(|styles| unsafe { styles.push(feature.0, self.encoding) }) {
                faults.add(geometry.len(), format!("the label of feature {} {why}", self.read));
            }
            let added = unsafe {
                super::geometry::add(sys::OGR_F_GetGeometryRef(feature.0), &mut buffer, &mut geometry, &self.notes)
            };
            added.map_err(|error| error.within(format!("feature {}", self.read)))?;
        }
        watch.check(&mut self.warnings).map_err(damaged)?;
        if self.is_done && self.read < self.least {
            let (read, least) = (counted(self.read as u64, "feature"), counted(self.least as u64, "row"));
            let whose = if self.drawing.is_some() { "its .mid file has" } else { "it declares" };
            return Err(damaged(Error::failed(format!("it ends after {read}, but {whose} {least}"))));
        }
        for (column, field) in columns.iter().zip(&mut self.fields) {
            if is_first && column.zoned > 0 {
                field.data_type = DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()));
            }
            if let DataType::Timestamp(_, zone) = &field.data_type {
                let (what, odd) = if zone.is_some() {
                    ("has no zone and is taken as", column.unzoned)
                } else {
                    ("was moved to", column.zoned)
                };
                self.notes.count(&format!("\"{}\" {what} UTC", field.name), odd);
            }
        }
        let columns = columns.into_iter().zip(&self.fields).map(|(column, field)| column.finish(&field.data_type));
        let columns = columns.chain(styles.into_iter().flat_map(Styles::finish).map(Ok));
        Ok((Batch { columns: columns.collect::<Result<_>>()?, geometry: geometry.finish() }, faults))
    }
}

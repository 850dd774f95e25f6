//! Reads a layer through GDAL.
//!
//! SAFETY, for the whole file: handles come from the layer that `Cursor` owns, and are used on one
//! thread at a time. Each feature and each converted geometry is destroyed once, by its owner.

use std::path::Path;

use arrow_schema::{DataType, TimeUnit};
use gdal::vector::{LayerAccess, OwnedLayer};
use gdal::{DatasetOptions, GdalOpenFlags};
use gdal_sys::{self as sys, OGRFeatureH, OGRwkbGeometryType as WkbType};

use super::columns::{self, Column};
use super::errors::Watch;
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Batch, Crs, Faults, Field, Schema, UTC};
use crate::formats::input::{Chunk, Input, Source};
use crate::geometry::{Bounds, Dimensions, Family, GeometryBuilder, GeometryType, Kind};
use crate::notes::Notes;

fn open_dataset(path: &Path, notes: &Notes) -> Result<gdal::Dataset> {
    let watch = Watch::new();
    let open_flags = GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR;
    // An absolute path cannot be taken for a connection string.
    let dataset =
        gdal::Dataset::open_ex(std::path::absolute(path)?, DatasetOptions { open_flags, ..Default::default() });
    watch.check(notes).map_err(damaged)?;
    Ok(dataset?)
}

fn damaged(error: Error) -> Error {
    error.help("it may be cut short or damaged, or lack one of its files")
}

fn layer_names(dataset: &gdal::Dataset) -> Vec<String> {
    dataset.layers().map(|layer| layer.name()).collect()
}

pub fn layers(source: &Source<'_>) -> Result<Vec<String>> {
    Ok(layer_names(&open_dataset(&source.dataset.path, source.notes)?))
}

pub fn open(source: &Source<'_>) -> Result<Input> {
    let dataset = open_dataset(&source.dataset.path, source.notes)?;
    let watch = Watch::new();
    let is_flat = dataset.driver().short_name() == "MapInfo File";
    let number = source.dataset.choose_layer(&layer_names(&dataset))?;
    let layer = dataset.into_layer(number)?;
    let definition = unsafe { layer.defn().c_defn() };
    let count = unsafe { sys::OGR_FD_GetFieldCount(definition) };
    let fields = (0..count).map(|at| unsafe { columns::describe(sys::OGR_FD_GetFieldDefn(definition, at)) }).collect();
    let geometry = geometry_type(layer.defn().geometry_type(), is_flat);
    let crs = layer.spatial_ref().and_then(|system| system.to_wkt().or_else(|_| system.to_projjson()).ok());
    let extent =
        layer.try_get_extent().ok().flatten().map(|it| Bounds { min: [it.MinX, it.MinY], max: [it.MaxX, it.MaxY] });
    let rows = layer.try_feature_count().map(|count| count as usize);
    watch.check(source.notes).map_err(damaged)?;
    drop(watch);

    let mut cursor = Cursor { layer, fields, read: 0, is_done: false, notes: source.notes.clone() };
    let has_timestamps = cursor.fields.iter().any(|field| matches!(field.data_type, DataType::Timestamp(..)));
    let first = has_timestamps.then(|| cursor.next_batch()).transpose()?;
    let schema =
        Schema { fields: cursor.fields.clone(), geometry, crs: crs.as_deref().map(Crs::declared), extent, rows };
    let rest = std::iter::from_fn(move || (!cursor.is_done).then(|| cursor.next_batch()));
    let chunks = first.map(Ok).into_iter().chain(rest).map(|decoded| decoded.map(|it| Box::new(|| Ok(it)) as Chunk));
    Ok(Input { schema, chunks: Box::new(chunks) })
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
    read: usize,
    is_done: bool,
    notes: Notes,
}

// SAFETY: a GDAL dataset may move between threads, and the layer moves with its dataset.
unsafe impl Send for Cursor {}

struct OwnedFeature(OGRFeatureH);

impl Drop for OwnedFeature {
    fn drop(&mut self) {
        unsafe { sys::OGR_F_Destroy(self.0) };
    }
}

impl Cursor {
    /// The first batch settles which timestamp fields have a zone.
    fn next_batch(&mut self) -> Result<(Batch, Faults)> {
        let (watch, is_first) = (Watch::new(), self.read == 0);
        let mut columns: Vec<Column> =
            self.fields.iter().enumerate().map(|(at, field)| Column::new(at, field)).collect();
        let (mut geometry, mut faults, mut buffer, mut bytes) =
            (GeometryBuilder::default(), Faults::default(), Vec::new(), 0);
        while geometry.len() < BATCH_ROWS && bytes + 16 * geometry.coordinates() < BATCH_BYTES {
            let feature = unsafe { sys::OGR_L_GetNextFeature(self.layer.c_layer()) };
            if feature.is_null() {
                self.is_done = true;
                break;
            }
            let feature = OwnedFeature(feature);
            self.read += 1;
            for (column, field) in columns.iter_mut().zip(&self.fields) {
                match unsafe { column.push(feature.0) } {
                    Ok(size) => bytes += size,
                    Err(why) => {
                        faults.add(geometry.len(), format!("\"{}\" of feature {} {why}", field.name, self.read))
                    }
                }
            }
            let added = unsafe {
                super::geometry::add(sys::OGR_F_GetGeometryRef(feature.0), &mut buffer, &mut geometry, &self.notes)
            };
            added.map_err(|error| error.within(format!("feature {}", self.read)))?;
        }
        watch.check(&self.notes).map_err(damaged)?;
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
        Ok((Batch { columns: columns.collect::<Result<_>>()?, geometry: geometry.finish() }, faults))
    }
}

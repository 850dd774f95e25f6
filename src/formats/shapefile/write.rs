//! Writes a stream as one Shapefile, or as one for each of points, lines and areas.

use std::path::{Path, PathBuf};

use super::dbf_header::{Descriptor, Header};
use super::dbf_write::{RowEncoder, RowFile};
use super::shape_type::{Shape, ShapeType};
use super::shp_write::{self, ShapeFiles};
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, Batch};
use crate::formats::file_output::{FileJob, FileWriter, file_output};
use crate::formats::output::Spool;
use crate::formats::{Dataset, Features, Output, Target};
use crate::geometry::{Family, Geometry, GeometryType, Kind};

pub struct ShapefileWriter {
    fields: Vec<Descriptor>,
    prj: Option<String>,
}

pub fn create(target: Target) -> Result<Box<dyn Output>> {
    if target.dataset.extension() != "shp" {
        return Err(Error::usage(format!("{}: a Shapefile's name ends in .shp", target.dataset)));
    }
    let writer = ShapefileWriter::new(&target)?;
    file_output(target, writer)
}

pub fn cannot_hold(what: &str) -> Error {
    Error::failed(format!("{what}, which a Shapefile cannot hold"))
        .help("write another format, or accept the loss with truncate = true (flag: --truncate)")
}

/// Offsets past 2 GB are negative to most programs.
pub fn check_size(extension: &str, bytes: usize) -> Result<()> {
    if bytes > i32::MAX as usize {
        return Err(Error::failed(format!("the .{extension} file would pass 2 GB, the format's limit"))
            .help("write a GeoPackage (.gpkg) or GeoParquet (.parquet)"));
    }
    Ok(())
}

impl FileWriter for ShapefileWriter {
    const COMPANIONS: &'static [&'static str] =
        &["shp", "shx", "dbf", "prj", "cpg", "qpj", "qix", "sbn", "sbx", "fbn", "fbx", "ain", "aih", "idm", "shp.xml"];

    fn write(self, job: &FileJob<'_>, features: Features<'_>) -> Result<()> {
        let (dataset, notes) = (&job.target.dataset, &job.target.notes);
        let written = self.write_layers(job, dataset, features, |part| job.stage(part))?;
        let parts = Family::ALL.map(|family| dataset.with_stem_suffix(family.noun()));
        let is_left = |earlier: &&Dataset| earlier.path.exists() && !written.contains(&earlier.path);
        parts
            .iter()
            .filter(is_left)
            .for_each(|part| notes.say(format!("{part} is not from this run, and is left as it was")));
        if is_left(&dataset) {
            notes.say(format!("the earlier {dataset} is removed"));
        }
        Ok(())
    }
}

impl ShapefileWriter {
    pub fn new(target: &Target) -> Result<Self> {
        let prj = target.schema.crs.as_ref().map(|crs| crs.to_prj()).transpose()?;
        Ok(Self { fields: super::dbf_fields::describe(target)?, prj })
    }

    /// Writes `dataset` or its parts, each at the path that `place` gives. Returns their own paths.
    pub fn write_layers(
        &self,
        job: &FileJob<'_>,
        dataset: &Dataset,
        features: Features<'_>,
        place: impl Fn(&Dataset) -> Result<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let declared = job.target.schema.geometry;
        let write = |part: &Dataset, geometry: GeometryType, features: Features<'_>| {
            self.write_layer(job, &place(part)?, geometry, features).map(|()| vec![part.path.clone()])
        };
        let depends_on_data =
            declared.is_mixed() || (declared.allows(Kind::Point) && declared.allows(Kind::MultiPoint));
        if !depends_on_data {
            return write(dataset, declared, features);
        }
        let spool = Spool::new(features, job.context.scratch)?;
        let layers = layers(&spool)?;
        if layers.len() <= 1 {
            let geometry = layers.first().map_or(GeometryType::NONE, |(_, geometry)| *geometry);
            return write(dataset, geometry, spool.features());
        }
        let mut written = Vec::new();
        for (family, geometry) in &layers {
            let part = dataset.with_stem_suffix(family.noun());
            job.target.notes.say(format!("a Shapefile holds one kind of geometry: {}s are in {part}", family.noun()));
            // Features without geometry go with the first kind.
            let belongs = |geometry: Geometry<'_>| family_of(geometry).unwrap_or(layers[0].0) == *family;
            let select = |batch: Batch| {
                let rows: Vec<u32> =
                    (0..).zip(batch.geometry.iter()).filter(|(_, it)| belongs(*it)).map(|it| it.0).collect();
                batch.take(&rows)
            };
            written.extend(write(&part, *geometry, Box::new(spool.features().map(|batch| select(batch?))))?);
        }
        Ok(written)
    }

    fn write_layer(
        &self,
        job: &FileJob<'_>,
        path: &Path,
        geometry: GeometryType,
        features: Features<'_>,
    ) -> Result<()> {
        let notes = &job.target.notes;
        let shape = match geometry.families().next() {
            None => Shape::Null,
            Some(Family::Point) if geometry.allows(Kind::MultiPoint) => Shape::MultiPoint,
            Some(Family::Point) => Shape::Point,
            Some(Family::Line) => Shape::Line,
            Some(Family::Area) => Shape::Polygon,
        };
        if shape == Shape::MultiPoint && geometry.allows(Kind::Point) {
            notes.say("single points are written as multipoints, like the others");
        }
        let shape_type = ShapeType { shape, dimensions: geometry.dimensions };
        let is_upper_case = path.extension().is_some_and(|extension| extension == "SHP");
        let beside = |it: &str| path.with_extension(if is_upper_case { it.to_uppercase() } else { it.to_owned() });

        let mut shapes = ShapeFiles::create(path, &beside("shx"))?;
        let mut rows = RowFile::create(&beside("dbf"), &self.fields)?;
        let encoder = RowEncoder::new(&self.fields, job.target);
        // Padding can make a batch far larger in the file than in memory.
        let most_rows = (4 * BATCH_BYTES / Header::new(self.fields.clone(), 0).row_bytes).max(1);
        job.context.threads.map_in_order(
            crate::feature::positioned(features.flat_map(|batch| Batch::split(batch, most_rows))),
            |(earlier, batch)| {
                Ok((
                    shp_write::encode(&batch.geometry, shape_type, earlier, job.target)?,
                    encoder.encode(&batch, earlier)?,
                ))
            },
            |(records, attributes)| shapes.append(&records).and_then(|()| rows.append(attributes)),
        )?;
        shapes.finish(shape_type)?;
        rows.finish()?;
        self.prj.iter().try_for_each(|prj| std::fs::write(beside("prj"), prj))?;
        Ok(std::fs::write(beside("cpg"), "UTF-8")?)
    }
}

fn family_of(geometry: Geometry<'_>) -> Option<Family> {
    Family::ALL.into_iter().find(|family| !geometry.is_empty() && geometry.is_of(*family))
}

/// The families that occur, each with its own kinds and dimensions.
fn layers(spool: &Spool) -> Result<Vec<(Family, GeometryType)>> {
    let mut layers = Family::ALL.map(|family| (family, GeometryType::NONE));
    for batch in spool.features() {
        for geometry in batch?.geometry.iter() {
            if let Some((family, seen)) = family_of(geometry).map(|family| &mut layers[family as usize]) {
                let kind = if geometry.kind() == family.single() { family.single() } else { family.multi() };
                *seen = seen.union(GeometryType::of(&[kind], geometry.dimensions()));
            }
        }
    }
    Ok(layers.into_iter().filter(|(_, seen)| !seen.is_none()).collect())
}

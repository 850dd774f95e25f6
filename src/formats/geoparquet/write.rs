//! Row groups are cut where the data alone says, and each is encoded whole on the pool.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::feature::{Batch, Field};
use crate::formats::file_output::{FileJob, FileWriter, file_output};
use crate::formats::{Features, Output, Target};
use crate::geometry::{Bounds, Dimensions, Kind, wkb};

const GROUP_ROWS: usize = 1 << 15;
const GROUP_COORDINATES: usize = 1 << 20;

struct ParquetWriter {
    /// The attributes, then the geometry if there is any.
    schema: SchemaRef,
    geometry_name: Option<String>,
    crs: Value,
}

pub fn create(target: Target) -> Result<Box<dyn Output>> {
    let geometry_name = (!target.schema.geometry.is_none()).then(|| target.schema.free_name("geometry"));
    let geometry = geometry_name.as_ref().map(|name| Field::new(name, DataType::Binary));
    let fields: Vec<_> = target.schema.fields.iter().chain(&geometry).map(Field::to_arrow).collect();
    if fields.is_empty() {
        return Err(Error::usage(format!("{}: Parquet needs an attribute or geometry", target.dataset)));
    }
    let crs = target.schema.crs.as_ref().map_or(Ok(Value::Null), |crs| crs.to_projjson())?;
    file_output(target, ParquetWriter { schema: Arc::new(arrow_schema::Schema::new(fields)), geometry_name, crs })
}

/// The rows of one row group.
type Group = Vec<(Batch, Range<usize>)>;

struct Encoded {
    chunks: Vec<ArrowColumnChunk>,
    types: Vec<(Kind, Dimensions)>,
    extent: Bounds,
}

impl FileWriter for ParquetWriter {
    const COMPANIONS: &'static [&'static str] = &[];

    fn write(self, job: &FileJob<'_>, features: Features<'_>) -> Result<()> {
        let options = ArrowWriterOptions::new().with_properties(self.properties()).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(
            File::create(job.stage(&job.target.dataset)?)?,
            self.schema.clone(),
            options,
        )?;
        let ((mut file, factory), mut types, mut extent) =
            (writer.into_serialized_writer()?, Vec::new(), Bounds::EMPTY);
        job.context.threads.map_in_order(
            groups(features),
            |group| self.encode(&group, &factory),
            |encoded| {
                encoded.types.into_iter().for_each(|seen| add_new(&mut types, seen));
                extent = extent.union(encoded.extent);
                let mut group = file.next_row_group()?;
                encoded.chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
                Ok(group.close().map(drop)?)
            },
        )?;
        if types.iter().any(|(_, dimensions)| dimensions.m) {
            job.target.notes.say("M is kept, though GeoParquet 1.1 does not define it and some programs drop it");
        }
        if let Some(name) = &self.geometry_name {
            file.append_key_value_metadata(super::metadata::describe(name, &types, extent, &self.crs));
        }
        Ok(file.close().map(drop)?)
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, item: T) {
    if !known.contains(&item) {
        known.push(item);
    }
}

fn groups(mut features: Features<'_>) -> impl Iterator<Item = Result<Group>> {
    let mut unfinished: Option<(Batch, usize)> = None;
    std::iter::from_fn(move || {
        let (mut group, mut rows, mut coordinates) = (Group::new(), 0, 0);
        while rows < GROUP_ROWS && coordinates < GROUP_COORDINATES {
            let (batch, start) =
                match unfinished.take().map(Ok).or_else(|| Some(features.next()?.map(|batch| (batch, 0)))) {
                    None => break,
                    Some(Err(error)) => return Some(Err(error)),
                    Some(Ok(next)) => next,
                };
            let mut end = start;
            while end < batch.len() && rows < GROUP_ROWS && coordinates < GROUP_COORDINATES {
                (end, rows, coordinates) = (end + 1, rows + 1, coordinates + batch.geometry.get(end).xy().len());
            }
            unfinished = (end < batch.len()).then(|| (batch.clone(), end));
            group.push((batch, start..end));
        }
        (rows > 0).then_some(Ok(group))
    })
}

impl ParquetWriter {
    /// Dictionaries pay for text that repeats, which shows within a few kilobytes.
    fn properties(&self) -> WriterProperties {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_enabled(false)
            .set_dictionary_page_size_limit(1 << 15);
        for field in self.schema.fields() {
            let path = ColumnPath::new(vec![field.name().clone()]);
            properties = match field.data_type() {
                DataType::Utf8 => properties.set_column_dictionary_enabled(path, true),
                DataType::Binary => properties.set_column_statistics_enabled(path, EnabledStatistics::None),
                _ => properties,
            };
        }
        properties.build()
    }

    fn encode(&self, group: &Group, factory: &ArrowRowGroupWriterFactory) -> Result<Encoded> {
        let mut encoded = Encoded { chunks: Vec::new(), types: Vec::new(), extent: Bounds::EMPTY };
        // The group's number matters only to encrypted files.
        let mut writers = factory.create_column_writers(0)?.into_iter();
        for (at, field) in self.schema.fields().iter().enumerate() {
            let column = if at < group[0].0.columns.len() {
                let slices: Vec<ArrayRef> =
                    group.iter().map(|(batch, rows)| batch.columns[at].slice(rows.start, rows.len())).collect();
                arrow_select::concat::concat(&slices.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?
            } else {
                encoded.wkb(group)?
            };
            for (leaf, mut writer) in compute_leaves(field, &column)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
                encoded.chunks.push(writer.close()?);
            }
        }
        Ok(encoded)
    }
}

impl Encoded {
    fn wkb(&mut self, group: &Group) -> Result<ArrayRef> {
        let geometries = group.iter().flat_map(|(batch, rows)| rows.clone().map(|row| batch.geometry.get(row)));
        let mut bytes = Vec::with_capacity(geometries.clone().map(|geometry| 16 * geometry.xy().len() + 13).sum());
        let mut ends = vec![0];
        for geometry in geometries {
            if geometry.kind() != Kind::Null {
                wkb::write(geometry, &mut bytes);
                add_new(&mut self.types, (geometry.kind(), geometry.dimensions()));
                self.extent = self.extent.union(geometry.bounds());
            }
            ends.push(i32::try_from(bytes.len()).map_err(|_| Error::failed("a geometry is past Parquet's 2 GB"))?);
        }
        let nulls: NullBuffer = ends.windows(2).map(|pair| pair[0] != pair[1]).collect();
        Ok(Arc::new(BinaryArray::new(
            OffsetBuffer::new(ends.into()),
            bytes.into(),
            Some(nulls).filter(|it| it.null_count() > 0),
        )))
    }
}

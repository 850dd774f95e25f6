//! Pages are unpacked in order, and geometry is decoded on the pool.

use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::columns::{plain, plain_type};
use super::metadata::GeometryColumn;
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Batch, Faults, Field, Schema};
use crate::formats::input::Chunk;
use crate::formats::{Input, Source, ogr};
use crate::geometry::{Geometries, GeometryBuilder, GeometryType, Kind};
use crate::notes::Notes;
use crate::threads::without_panic;

struct Decoder {
    attributes: Vec<usize>,
    /// The column's position, and its kind if it is not WKB.
    geometry: Option<(usize, Option<Kind>)>,
    declared: GeometryType,
    notes: Notes,
}

fn damaged(error: impl Into<Error>) -> Error {
    error.into().help("it may be cut short or damaged")
}

pub fn open(source: &Source<'_>) -> Result<Input> {
    source.dataset.choose_layer(&[source.dataset.stem()])?;
    // Without a writer's Arrow hints, text and lists each have one type.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(&source.dataset.path)?, options)
        .map_err(damaged)?;
    let (stored, metadata) = (builder.schema().clone(), builder.metadata().clone());
    let column = GeometryColumn::of(metadata.file_metadata())?;
    let position = |column: &GeometryColumn| {
        let missing = |_| Error::failed(format!("its geometry column \"{}\" is missing", column.name));
        Ok::<_, Error>((stored.index_of(&column.name).map_err(missing)?, column.native))
    };
    let is_attribute =
        |name: &String| column.as_ref().is_none_or(|it| *name != it.name && Some(name) != it.covering.as_ref());
    let attributes: Vec<usize> =
        (0..stored.fields().len()).filter(|at| is_attribute(stored.field(*at).name())).collect();
    let rows =
        metadata.row_groups().iter().map(|group| group.num_rows().max(0) as usize).fold(0, usize::saturating_add);
    let schema = Schema {
        fields: attributes
            .iter()
            .map(|at| stored.field(*at))
            .map(|it| Field::new(it.name(), plain_type(it.data_type())))
            .collect(),
        geometry: column.as_ref().map(|column| column.geometry).unwrap_or_default(),
        crs: column.as_ref().and_then(|column| column.crs.clone()),
        extent: column.as_ref().and_then(|column| column.extent),
        rows: Some(rows),
    };
    if column.as_ref().is_some_and(|column| column.is_spherical) {
        source.notes.say("its edges are declared as great circles, and are read as straight lines");
    }
    let geometry = column.as_ref().map(position).transpose()?;
    let decoder = Arc::new(Decoder { attributes, geometry, declared: schema.geometry, notes: source.notes.clone() });
    let row_bytes = metadata.row_groups().iter().map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
    let batch_rows = (BATCH_BYTES / row_bytes.unwrap_or(0).max(1) as usize).clamp(1, BATCH_ROWS);
    let (mut records, mut read) = (builder.with_batch_size(batch_rows).build()?, 0);
    let chunks = std::iter::from_fn(move || match without_panic(|| Ok(records.next().transpose()?)).map_err(damaged) {
        Ok(None) if read == rows => None,
        Ok(None) => Some(Err(damaged(Error::failed(format!("it ends after {read} of its {rows} rows"))))),
        Ok(Some(record)) => {
            let (decoder, earlier) = (decoder.clone(), read);
            read += record.num_rows();
            Some(Ok(Box::new(move || decoder.decode(&record, earlier)) as Chunk))
        }
        Err(error) => Some(Err(error)),
    });
    Ok(Input { schema, chunks: Box::new(chunks) })
}

impl Decoder {
    fn decode(&self, record: &RecordBatch, earlier: usize) -> Result<(Batch, Faults)> {
        let (mut faults, misencoded) =
            (Faults::default(), || Error::failed("its geometry column is not encoded as it declares"));
        let geometry = match self.geometry {
            None => Geometries::nulls(record.num_rows()),
            Some((at, Some(kind))) => super::native::decode(record.column(at), kind).ok_or_else(misencoded)?,
            Some((at, None)) => self.decode_wkb(record.column(at), earlier, &mut faults).ok_or_else(misencoded)?,
        };
        // Writers go by the declared type, and would drop a Z that it leaves out.
        for (row, found) in geometry.iter().enumerate().filter(|(_, found)| !found.is_empty()) {
            if self.declared.union(GeometryType::of(&[found.kind()], found.dimensions())) != self.declared {
                let found = GeometryType::of(&[found.kind()], found.dimensions());
                faults.add(
                    row,
                    format!("row {} has {found}, of a type that the file does not declare", earlier + row + 1),
                );
            }
        }
        let column = |at: &usize| plain(record.column(*at), record.schema_ref().field(*at).name(), &self.notes);
        Ok((Batch { columns: self.attributes.iter().map(column).collect::<Result<_>>()?, geometry }, faults))
    }

    fn decode_wkb(&self, column: &ArrayRef, earlier: usize, faults: &mut Faults) -> Option<Geometries> {
        let column = column.as_binary_opt::<i32>()?;
        let mut builder = GeometryBuilder::with_capacity(column.offsets().len(), column.value_data().len() / 16);
        for (row, bytes) in column.iter().enumerate() {
            match bytes.map(|bytes| ogr::read_wkb(bytes, &mut builder, &self.notes)) {
                Some(Ok(())) => continue,
                Some(Err(error)) => faults.add(row, format!("row {}: {error}", earlier + row + 1)),
                None => {}
            }
            builder.push_null();
        }
        Some(builder.finish())
    }
}

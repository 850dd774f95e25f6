//! Batches in Arrow IPC files: the one format of spills, and of what workers get and give.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileDecoder, FileReader, read_footer_length};
use arrow_ipc::writer::FileWriter;

use crate::error::{Error, Result};
use crate::feature::Batch;
use crate::geometry::Geometries;

fn to_record(batch: Batch) -> Result<RecordBatch> {
    let columns = batch.columns.into_iter().chain([batch.geometry.to_arrow()]).enumerate();
    let named = |(at, column): (usize, ArrayRef)| (at.to_string(), column, true);
    Ok(RecordBatch::try_from_iter_with_nullable(columns.map(named))?)
}

fn from_record(record: Option<RecordBatch>) -> Result<Batch> {
    let (geometry, columns) = record.as_ref().and_then(|record| record.columns().split_last()).ok_or_else(damaged)?;
    Ok(Batch { columns: columns.to_vec(), geometry: Geometries::from_arrow(geometry) })
}

fn damaged() -> Error {
    Error::failed("the scratch file is damaged")
}

/// Writes one batch or more, alike in their types and dimensions.
pub fn write(path: &Path, batches: impl IntoIterator<Item = Batch>) -> Result<()> {
    let mut records = batches.into_iter().map(to_record);
    let first = records.next().expect("there is a batch")?;
    let mut writer = FileWriter::try_new(BufWriter::with_capacity(1 << 18, File::create(path)?), &first.schema())?;
    writer.write(&first)?;
    records.try_for_each(|record| Ok::<_, Error>(writer.write(&record?)?))?;
    Ok(writer.finish()?)
}

/// Reads one batch of a file into memory.
pub fn read(path: &Path, number: usize) -> Result<Batch> {
    let mut reader = FileReader::try_new(File::open(path)?, None)?;
    reader.set_index(number)?;
    from_record(reader.next().transpose()?)
}

/// The first batch of a file, in pages that the kernel may drop and read again. It outlives the file's name.
pub fn map(path: &Path) -> Result<Batch> {
    // SAFETY: the file is in the run's private folder, and nothing writes to it again.
    let bytes = Buffer::from(bytes::Bytes::from_owner(unsafe { memmap2::Mmap::map(&File::open(path)?) }?));
    let (body, trailer) = bytes.split_last_chunk().ok_or_else(damaged)?;
    let footer = &body[body.len().saturating_sub(read_footer_length(*trailer)?)..];
    let footer = arrow_ipc::root_as_footer(footer).map_err(|_| damaged())?;
    let schema = arrow_ipc::convert::try_fb_to_schema(footer.schema().ok_or_else(damaged)?)?;
    let block = footer.recordBatches().and_then(|blocks| blocks.iter().next()).ok_or_else(damaged)?;
    let message = bytes.slice(block.offset() as usize);
    from_record(FileDecoder::new(Arc::new(schema), footer.version()).read_record_batch(block, &message)?)
}

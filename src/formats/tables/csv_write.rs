//! Writes CSV, each batch formatted on the pool.

use std::fs::File;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;

use super::csv_read::Dialect;
use super::layout::{self, Layout};
use super::sidecars;
use crate::error::{Error, Result};
use crate::feature::{as_text, positioned};
use crate::formats::encoding::Encoding;
use crate::formats::file_output::{FileJob, FileWriter, file_output};
use crate::formats::{Existing, Features, Output, Target, publication};
use crate::geometry::wkt;

pub fn create(target: Target) -> Result<Box<dyn Output>> {
    publication::recover(&target.dataset.path)?;
    if target.existing == Existing::Append && target.dataset.path.metadata().is_ok_and(|it| it.len() > 0) {
        return super::csv_append::create(target);
    }
    let options = &target.options.table;
    super::pair(&options.x, &options.y)?;
    let mark = super::decimal(&options.decimal)?.unwrap_or(b'.');
    let usual = match target.dataset.extension().as_str() {
        "tsv" => b'\t',
        _ if mark == b',' => b';',
        _ => b',',
    };
    let delimiter = super::delimiter(&options.delimiter)?.unwrap_or(usual);
    let dialect = Dialect { encoding: Encoding::UTF_8, delimiter, line_end: b"\n", is_ended: true };
    file_output(target, CsvWriter { dialect, mark })
}

pub struct CsvWriter {
    pub dialect: Dialect,
    /// The decimal mark.
    pub mark: u8,
}

impl FileWriter for CsvWriter {
    /// Which are ours depends on what else is in the folder, so [`sidecars`] claims them.
    const COMPANIONS: &'static [&'static str] = &[];

    fn write(self, job: &FileJob<'_>, features: Features<'_>) -> Result<()> {
        layout::with_carriers(job, features, |carriers, features| {
            let layout = Layout::new(job.target, carriers)?;
            sidecars::write_prj(job, &layout)?;
            sidecars::write_csvt(job, &layout)?;
            let mut file = File::create(job.stage(&job.target.dataset)?)?;
            if job.target.options.table.byte_order_mark {
                file.write_all("\u{feff}".as_bytes())?;
            }
            let mut header = self.writer(0);
            header.write_record(layout.columns.iter().map(|(name, _)| name))?;
            file.write_all(&self.finish(header)?)?;
            self.write_rows(job, &layout, features, file)
        })
    }
}

impl CsvWriter {
    pub fn write_rows(&self, job: &FileJob<'_>, layout: &Layout, features: Features<'_>, mut file: File) -> Result<()> {
        let target = job.target;
        job.context.threads.map_in_order(
            positioned(features),
            |(earlier, batch)| {
                let values = layout.values(&batch, earlier, target)?;
                let columns = values.iter().map(|it| self.cells(it)).collect::<Result<Vec<_>>>()?;
                let cell = |at: usize, row| if columns[at].is_valid(row) { columns[at].value(row) } else { &[] };
                let bytes = columns.iter().map(|it| it.values().len() + 3 * batch.len()).sum();
                let (mut writer, mut formulas) = (self.writer(bytes), 0);
                for row in 0..batch.len() {
                    let is_text = |at: &usize| values[*at].data_type() == &DataType::Utf8;
                    formulas += usize::from((0..columns.len()).filter(is_text).any(|at| is_formula(cell(at, row))));
                    writer.write_record((0..columns.len()).map(|at| cell(at, row)))?;
                }
                target.notes.count("text that a spreadsheet would run as a formula (.xlsx keeps it text)", formulas);
                self.finish(writer)
            },
            |bytes| Ok(file.write_all(&bytes)?),
        )
    }

    fn writer(&self, bytes: usize) -> csv::Writer<Vec<u8>> {
        let end = if let [end] = self.dialect.line_end { csv::Terminator::Any(*end) } else { csv::Terminator::CRLF };
        csv::WriterBuilder::new()
            .delimiter(self.dialect.delimiter)
            .terminator(end)
            .from_writer(Vec::with_capacity(bytes))
    }

    fn finish(&self, writer: csv::Writer<Vec<u8>>) -> Result<Vec<u8>> {
        self.encoded(writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }

    /// UTF-8 in the file's encoding.
    pub fn encoded(&self, text: Vec<u8>) -> Result<Vec<u8>> {
        let encoding = match self.dialect.encoding {
            Encoding::Web(encoding) if encoding != encoding_rs::UTF_8 => encoding,
            _ => return Ok(text),
        };
        let text = std::str::from_utf8(&text)?;
        if encoding.output_encoding() != encoding {
            let bytes = if encoding == encoding_rs::UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(bytes).collect());
        }
        match text.lines().find(|line| encoding.encode(line).2) {
            Some(line) => Err(Error::failed(format!("it is in {}, which cannot hold: {line}", encoding.name()))
                .help("convert it and the new data together to a new file, which is UTF-8")),
            None => Ok(encoding.encode(text).0.into_owned()),
        }
    }

    fn cells(&self, values: &ArrayRef) -> Result<BinaryArray> {
        let cells: BinaryArray = match values.as_primitive_opt::<Float64Type>() {
            None => as_text(values)?.into(),
            Some(reals) => {
                let mut text = Vec::new();
                let lengths = reals.values().iter().map(|real| {
                    let start = text.len();
                    wkt::write_number(*real, &mut text);
                    text.len() - start
                });
                BinaryArray::new(OffsetBuffer::from_lengths(lengths), text.into(), reals.nulls().cloned())
            }
        };
        if self.mark == b'.' || !values.data_type().is_numeric() {
            return Ok(cells);
        }
        let (offsets, text, nulls) = cells.into_parts();
        Ok(BinaryArray::new(offsets, text.iter().map(|it| if *it == b'.' { self.mark } else { *it }).collect(), nulls))
    }
}

fn is_formula(text: &[u8]) -> bool {
    match text {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', rest @ ..] => rest.iter().any(|it| !it.is_ascii_digit() && !b".,".contains(it)),
        _ => false,
    }
}

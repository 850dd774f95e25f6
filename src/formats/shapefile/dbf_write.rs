//! Rows into a `.dbf` file.
//!
//! A field is as wide as it was declared, or wide enough for its widest value. That is known only at the end, so
//! each batch is laid out at the widths known so far, and the file is rewritten if they grew later.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use arrow_array::BinaryArray;

use super::dbf_fields::{Column, WIDEST};
use super::dbf_header::{Descriptor, Header};
use super::write::check_size;
use crate::error::{Error, Result};
use crate::feature::Batch;
use crate::formats::Target;

const END_OF_FILE: u8 = 0x1A;

/// Lays out batches, on any thread.
pub struct RowEncoder<'a> {
    fields: &'a [Descriptor],
    target: &'a Target,
    widths: Mutex<Vec<usize>>,
}

/// Rows, ready to be appended.
pub struct Rows {
    bytes: Vec<u8>,
    widths: Vec<usize>,
}

fn row_bytes(widths: &[usize]) -> usize {
    1 + widths.iter().sum::<usize>()
}

impl<'a> RowEncoder<'a> {
    pub fn new(fields: &'a [Descriptor], target: &'a Target) -> Self {
        Self { fields, target, widths: Mutex::new(fields.iter().map(|field| field.width).collect()) }
    }

    /// `earlier` features come before these in the file.
    pub fn encode(&self, batch: &Batch, earlier: usize) -> Result<Rows> {
        let named = self.fields.iter().zip(self.target.schema.names());
        let columns = named.map(|(field, name)| Column { field, name, earlier, target: self.target });
        let cells = columns.zip(&batch.columns).map(|(column, values)| column.cells(values));
        let cells: Vec<BinaryArray> = cells.collect::<Result<_>>()?;
        let needed = |(field, column): (&Descriptor, &BinaryArray)| match column.offsets().lengths().max() {
            // Text grows in steps, so that the file is seldom rewritten.
            Some(bytes) if bytes > field.width && field.letter == b'C' => bytes.next_power_of_two().min(WIDEST),
            bytes => bytes.unwrap_or(0),
        };
        let needed: Vec<usize> = self.fields.iter().zip(&cells).map(needed).collect();
        let widths = {
            let mut widths = self.widths.lock().unwrap();
            widths.iter_mut().zip(needed).for_each(|(width, needed)| *width = needed.max(*width));
            widths.clone()
        };
        let bytes = lay_out(batch.len(), self.fields, &widths, |row, field| cells[field].value(row))?;
        Ok(Rows { bytes, widths })
    }
}

/// Numbers stand at the right of their field, all else at the left. A null is blank.
#[inline]
fn lay_out<'a>(
    rows: usize,
    fields: &[Descriptor],
    widths: &[usize],
    cell: impl Fn(usize, usize) -> &'a [u8],
) -> Result<Vec<u8>> {
    let length = row_bytes(widths);
    if length > usize::from(u16::MAX) {
        return Err(Error::failed(format!("a row takes {length} bytes, and a Shapefile holds {}", u16::MAX)));
    }
    let mut bytes = Vec::with_capacity(rows * length);
    for row in 0..rows {
        let mut start = bytes.len() + 1;
        bytes.resize(bytes.len() + length, b' ');
        for (at, (field, width)) in fields.iter().zip(widths).enumerate() {
            let cell = match cell(row, at) {
                // GDAL would take a blank for false, and warns of a blank date.
                [] if field.letter == b'L' => b"?",
                [] if field.letter == b'D' => &b"00000000"[..],
                cell => cell,
            };
            let indent = if field.letter == b'N' { width - cell.len() } else { 0 };
            bytes[start + indent..][..cell.len()].copy_from_slice(cell);
            start += width;
        }
    }
    Ok(bytes)
}

pub struct RowFile {
    path: PathBuf,
    file: File,
    header: Header,
    /// The number of rows and the widths of each batch.
    layouts: Vec<(usize, Vec<usize>)>,
}

impl RowFile {
    pub fn create(path: &Path, fields: &[Descriptor]) -> Result<Self> {
        let header = Header::new(fields.to_vec(), 0);
        let mut file = File::options().read(true).write(true).create_new(true).open(path)?;
        file.write_all(&header.to_bytes())?;
        Ok(Self { path: path.to_owned(), file, header, layouts: Vec::new() })
    }

    pub fn append(&mut self, rows: Rows) -> Result<()> {
        let (count, mut fields) = (rows.bytes.len() / row_bytes(&rows.widths), std::mem::take(&mut self.header.fields));
        fields.iter_mut().zip(&rows.widths).for_each(|(field, width)| field.width = field.width.max(*width));
        self.header = Header::new(fields, self.header.rows + count);
        check_size("dbf", self.header.header_bytes + self.header.rows * self.header.row_bytes)?;
        self.layouts.push((count, rows.widths));
        Ok(self.file.write_all(&rows.bytes)?)
    }

    pub fn finish(mut self) -> Result<()> {
        let widths: Vec<usize> = self.header.fields.iter().map(|field| field.width).collect();
        if self.layouts.iter().any(|(_, used)| *used != widths) {
            std::fs::remove_file(&self.path)?;
            self.file = self.rewrite(&widths)?;
        }
        self.file.write_all(&[END_OF_FILE])?;
        Ok(self.file.write_all_at(&self.header.to_bytes(), 0)?)
    }

    fn rewrite(&self, widths: &[usize]) -> Result<File> {
        let (mut file, mut offset) = (File::create(&self.path)?, self.header.header_bytes);
        file.write_all(&self.header.to_bytes())?;
        for (rows, used) in &self.layouts {
            let length = row_bytes(used);
            let mut bytes = vec![0; rows * length];
            self.file.read_exact_at(&mut bytes, offset as u64)?;
            offset += bytes.len();
            if used != widths {
                let starts: Vec<usize> = (0..used.len()).map(|field| row_bytes(&used[..field])).collect();
                let cell = |row: usize, field: usize| &bytes[row * length + starts[field]..][..used[field]];
                bytes = lay_out(*rows, &self.header.fields, widths, cell)?;
            }
            file.write_all(&bytes)?;
        }
        Ok(file)
    }
}

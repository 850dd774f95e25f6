//! The unit that moves between steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray, UInt32Array};

use crate::error::Result;
use crate::geometry::Geometries;

/// Sources stop a batch at this many rows, which keeps its columns in the processor's cache…
pub const BATCH_ROWS: usize = 8192;
/// …or at about this many bytes of input.
pub const BATCH_BYTES: usize = 4 << 20;

/// Consecutive features: a column for each field of the stream's schema, and one of geometry.
///
/// A feature's row id is its position in its stream, so batches carry none.
#[derive(Clone, Debug)]
pub struct Batch {
    pub columns: Vec<ArrayRef>,
    pub geometry: Geometries,
}

/// Why rows cannot go on, by row. A row keeps its first reason.
#[derive(Default)]
pub struct Faults(BTreeMap<u32, String>);

impl Faults {
    pub fn add(&mut self, row: usize, reason: impl Into<String>) {
        self.0.entry(row as u32).or_insert_with(|| reason.into());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Each row with its reason.
    pub fn into_rows(self) -> impl Iterator<Item = (usize, String)> {
        self.0.into_iter().map(|(row, reason)| (row as usize, reason))
    }

    pub fn has(&self, row: usize) -> bool {
        self.0.contains_key(&(row as u32))
    }

    /// Puts the dataset's name in front of each reason.
    pub fn within(self, subject: &str) -> Self {
        Self(self.0.into_iter().map(|(row, reason)| (row, format!("{subject}: {reason}"))).collect())
    }

    /// The faults of these rows, numbered by their place among them.
    pub fn among(mut self, rows: &[u32]) -> Self {
        Self((0..).zip(rows).filter_map(|(place, row)| Some((place, self.0.remove(row)?))).collect())
    }

    pub fn without_faulty(&self, geometries: Geometries) -> Geometries {
        if self.is_empty() { geometries } else { geometries.take(&self.sound_rows(geometries.len())) }
    }

    fn sound_rows(&self, rows: usize) -> Vec<u32> {
        (0..rows as u32).filter(|row| !self.0.contains_key(row)).collect()
    }
}

/// A batch with its faulty rows set apart.
pub struct Screened {
    pub sound: Batch,
    /// In the form of `Schema::rejected`.
    pub rejected: Option<Batch>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.geometry.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that it keeps alive, roughly.
    pub fn bytes(&self) -> usize {
        self.geometry.bytes() + self.columns.iter().map(|column| column.get_buffer_memory_size()).sum::<usize>()
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        if rows.iter().copied().eq(0..self.len() as u32) {
            return Ok(self.clone());
        }
        let indices = UInt32Array::from(rows.to_vec());
        let columns = arrow_select::take::take_arrays(&self.columns, &indices, None)?;
        Ok(Self { columns, geometry: self.geometry.take(rows) })
    }

    /// Cuts an item of a stream into pieces of at most `most_rows`.
    pub fn split(batch: Result<Self>, most_rows: usize) -> Vec<Result<Self>> {
        match batch {
            Ok(batch) if batch.len() > most_rows => {
                (0..batch.len() as u32).collect::<Vec<_>>().chunks(most_rows).map(|rows| batch.take(rows)).collect()
            }
            whole => vec![whole],
        }
    }

    /// These attributes, in this order.
    pub fn project(&self, attributes: &[usize]) -> Self {
        let columns = attributes.iter().map(|at| self.columns[*at].clone()).collect();
        Self { columns, geometry: self.geometry.clone() }
    }

    pub fn screen(self, faults: &Faults) -> Result<Screened> {
        if faults.is_empty() {
            return Ok(Screened { sound: self, rejected: None });
        }
        let mut rejected = self.take(&faults.0.keys().copied().collect::<Vec<_>>())?;
        rejected.columns.push(Arc::new(StringArray::from_iter_values(faults.0.values())));
        Ok(Screened { sound: self.take(&faults.sound_rows(self.len()))?, rejected: Some(rejected) })
    }
}

/// Pairs each batch of a stream with the position of its first row.
pub fn positioned(batches: impl Iterator<Item = Result<Batch>>) -> impl Iterator<Item = Result<(usize, Batch)>> {
    let mut next = 0;
    batches.map(move |batch| {
        let batch = batch?;
        next += batch.len();
        Ok((next - batch.len(), batch))
    })
}

//! A whole stream, with its features reachable by row id.

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::DataType;

use super::Batch;
use crate::error::{Error, Result};
use crate::geometry::Geometry;

/// Batches stay as they came, in memory or mapped from scratch files; nothing is joined up.
#[derive(Default)]
pub struct Table {
    batches: Vec<Batch>,
    /// The id of each batch's first row.
    starts: Vec<u32>,
    rows: usize,
}

impl Table {
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        // Row ids and counts are 32 bits wide.
        if self.rows + batch.len() > i32::MAX as usize {
            return Err(Error::failed(format!("a step can hold up to {} features of an input", i32::MAX)));
        }
        if !batch.is_empty() {
            self.starts.push(self.rows as u32);
            self.rows += batch.len();
            self.batches.push(batch);
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    /// Each batch with the id of its first row.
    pub fn batches(&self) -> impl Iterator<Item = (u32, &Batch)> + Clone {
        self.starts.iter().copied().zip(&self.batches)
    }

    #[inline]
    fn place(&self, id: u32) -> (usize, usize) {
        let batch = self.starts.partition_point(|start| *start <= id) - 1;
        (batch, (id - self.starts[batch]) as usize)
    }

    #[inline]
    pub fn geometry(&self, id: u32) -> Geometry<'_> {
        let (batch, row) = self.place(id);
        self.batches[batch].geometry.get(row)
    }

    /// Gathers attributes, given by position and type, for these row ids. No id gives nulls.
    pub fn gather(
        &self,
        attributes: &[(usize, DataType)],
        ids: impl Iterator<Item = Option<u32>>,
    ) -> Result<Vec<ArrayRef>> {
        let null_place = (self.batches.len(), 0);
        let places: Vec<(usize, usize)> = ids.map(|id| id.map_or(null_place, |id| self.place(id))).collect();
        // Without a null among its sources, `interleave` skips validity altogether.
        let needs_null = places.is_empty() || places.contains(&null_place);
        let column = |(at, data_type): &(usize, DataType)| {
            let null = new_null_array(data_type, 1);
            let sources = self.batches.iter().map(|batch| &batch.columns[*at]).chain(needs_null.then_some(&null));
            let sources: Vec<&dyn Array> = sources.map(AsRef::as_ref).collect();
            Ok(arrow_select::interleave::interleave(&sources, &places)?)
        };
        attributes.iter().map(column).collect()
    }
}

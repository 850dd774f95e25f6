//! Which features of a join match which.

use super::Index;
use crate::geometry::Geometries;

/// For each feature of a batch, the row ids of its matches, in input order.
pub struct Matches {
    /// One more than there are features.
    starts: Vec<usize>,
    ids: Vec<u32>,
}

impl Matches {
    pub fn find(index: &dyn Index, probes: &Geometries) -> Self {
        let (mut starts, mut ids) = (Vec::with_capacity(probes.len() + 1), Vec::with_capacity(probes.len()));
        let mut found = Vec::new();
        starts.push(0);
        for probe in probes.iter() {
            index.find(probe, &mut found);
            if found.len() > 1 {
                found.sort_unstable();
                found.dedup();
            }
            ids.append(&mut found);
            starts.push(ids.len());
        }
        Self { starts, ids }
    }

    /// From pairs of a feature's row and a match's id. Each feature's matches keep their order.
    pub fn from_pairs(features: usize, pairs: impl Iterator<Item = (usize, u32)> + Clone) -> Self {
        let mut starts = vec![0; features + 2];
        pairs.clone().for_each(|(row, _)| starts[row + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut ids = vec![0; starts[features + 1]];
        pairs.for_each(|(row, id)| {
            ids[starts[row + 1]] = id;
            starts[row + 1] += 1;
        });
        starts.pop();
        Self { starts, ids }
    }

    /// For a stream joined with itself. `first_id` is the row id of the first feature.
    pub fn without_self(&self, first_id: u32) -> Self {
        Self::from_pairs(self.starts.len() - 1, self.pairs().filter(|(row, id)| first_id + *row as u32 != *id))
    }

    /// The matches of these features alone.
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        let (first, end) = (self.starts[rows.start], self.starts[rows.end]);
        let starts = self.starts[rows.start..=rows.end].iter().map(|start| start - first).collect();
        Self { starts, ids: self.ids[first..end].to_vec() }
    }

    #[inline]
    pub fn of(&self, row: usize) -> &[u32] {
        &self.ids[self.starts[row]..self.starts[row + 1]]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        (0..self.starts.len() - 1).map(|row| self.of(row))
    }

    pub fn pairs(&self) -> impl Iterator<Item = (usize, u32)> + Clone {
        self.iter().enumerate().flat_map(|(row, ids)| ids.iter().map(move |id| (row, *id)))
    }
}

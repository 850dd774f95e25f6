//! Which features of a join match which.

use super::Index;
use crate::geometry::Geometries;

/// For each feature of a batch, the row ids of its matches, in input order unless [`Index::rank`] gave another.
pub struct Matches {
    /// One more than there are features.
    starts: Vec<usize>,
    ids: Vec<u32>,
    /// Equally many for each id.
    measures: Vec<f64>,
}

impl Matches {
    pub fn find(index: &dyn Index, probes: &Geometries) -> Self {
        let (mut starts, mut ids) = (Vec::with_capacity(probes.len() + 1), Vec::with_capacity(probes.len()));
        let (mut found, mut measured, mut measures) = (Vec::new(), Vec::new(), Vec::new());
        starts.push(0);
        for probe in probes.iter() {
            if index.rank(probe, &mut found, &mut measured) {
                measures.append(&mut measured);
            } else {
                index.find(probe, &mut found);
                found.sort_unstable();
                found.dedup();
            }
            ids.append(&mut found);
            starts.push(ids.len());
        }
        Self { starts, ids, measures }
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
        Self { starts, ids, measures: Vec::new() }
    }

    /// From each feature's ids and measures.
    pub fn from_rows<'a>(rows: impl Iterator<Item = (&'a [u32], &'a [f64])>) -> Self {
        let mut all = Self { starts: vec![0], ids: Vec::new(), measures: Vec::new() };
        for (ids, measures) in rows {
            all.ids.extend_from_slice(ids);
            all.measures.extend_from_slice(measures);
            all.starts.push(all.ids.len());
        }
        all
    }

    /// For a stream joined with itself. `first_id` is the row id of the first feature. Each keeps up to `most` others.
    pub fn without_self(&self, first_id: u32, most: usize) -> Self {
        let (mut kept, width) = (Self::from_rows(std::iter::empty()), self.width());
        for (own, ends) in (first_id..).zip(self.starts.windows(2)) {
            for at in (ends[0]..ends[1]).filter(|at| self.ids[*at] != own).take(most) {
                kept.ids.push(self.ids[at]);
                kept.measures.extend_from_slice(&self.measures[at * width..][..width]);
            }
            kept.starts.push(kept.ids.len());
        }
        kept
    }

    /// Leaves out the features that have no match.
    pub fn without_unmatched(mut self) -> Self {
        self.starts.dedup();
        self
    }

    /// The matches of these features alone.
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        Self::from_rows(rows.map(|row| (self.of(row), self.measures_of(row))))
    }

    /// Those of all matches, in the order of [`Self::pairs`].
    pub fn measures(&self) -> &[f64] {
        &self.measures
    }

    #[inline]
    pub fn measures_of(&self, row: usize) -> &[f64] {
        &self.measures[self.starts[row] * self.width()..self.starts[row + 1] * self.width()]
    }

    /// The number of measures that a match has.
    #[inline]
    fn width(&self) -> usize {
        self.measures.len() / self.ids.len().max(1)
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

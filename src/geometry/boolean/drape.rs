//! Gives the pieces of an area its Z and M.
//!
//! A vertex on the area's boundary has the values there. Between two such, values change evenly along
//! the ring. A ring that is wholly interior is level, at the values of the boundary nearest to its start.

use super::part::{between, share_along, zm_at};
use crate::geometry::{Bounds, EdgeTree, Geometry, Xy};

pub struct Drape<'a> {
    xy: &'a [Xy],
    zm: Vec<[f64; 2]>,
    edges: EdgeTree,
    tolerance: f64,
}

fn distance(a: Xy, b: Xy) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

impl<'a> Drape<'a> {
    /// A vertex within `tolerance` of the boundary is on it.
    pub fn new(area: Geometry<'a>, tolerance: f64) -> Self {
        let zm = area.paths().flat_map(|path| (0..path.xy.len()).map(move |at| zm_at(&path, at))).collect();
        Self { xy: area.xy(), zm, edges: EdgeTree::new(area), tolerance }
    }

    /// The values for each vertex of a closed ring.
    pub fn over(&self, ring: &[Xy]) -> Vec<[f64; 2]> {
        let count = ring.len() - 1;
        let known: Vec<(usize, [f64; 2])> =
            (0..count).filter_map(|at| Some((at, self.nearest(ring[at], self.tolerance)?))).collect();
        let Some(&(first, first_zm)) = known.first() else {
            let reaches = std::iter::successors(Some(self.tolerance), |reach| reach.is_finite().then_some(reach * 4.0));
            let level = reaches.filter_map(|reach| self.nearest(ring[0], reach)).next();
            return vec![level.unwrap_or([f64::NAN; 2]); ring.len()];
        };
        let mut values = vec![first_zm; ring.len()];
        let step = |at: usize| distance(ring[at % count], ring[at % count + 1]);
        for (&(from, from_zm), &(to, to_zm)) in known.iter().zip(known[1..].iter().chain([&(first + count, first_zm)]))
        {
            let (length, mut walked) = ((from..to).map(step).sum::<f64>(), 0.0);
            for at in from..to {
                values[at % count] = between(from_zm, to_zm, walked / length);
                walked += step(at);
            }
        }
        values[count] = values[0];
        values
    }

    fn nearest(&self, point: Xy, reach: f64) -> Option<[f64; 2]> {
        let (mut best, mut values) = ((reach, usize::MAX), None);
        self.edges.search(&Bounds::at(point).grown([reach; 2]), |from, to| {
            let share = share_along([self.xy[from], self.xy[to]], point);
            let rank = (distance(between(self.xy[from], self.xy[to], share), point), from);
            if rank < best {
                (best, values) = (rank, Some(between(self.zm[from], self.zm[to], share)));
            }
        });
        values
    }
}

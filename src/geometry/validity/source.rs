//! Gives Z and M back to rings that were rebuilt on x and y.

use crate::geometry::{Bounds, EdgeTree, Geometries, GeometryBuilder, Xy};

/// The rings before the repair, as one geometry.
pub struct Source {
    rings: Geometries,
    edges: EdgeTree,
    /// The rounding error of a coordinate, roughly. Never zero.
    margin: f64,
}

impl Source {
    pub fn new(rings: Geometries) -> Self {
        let largest = rings.bounds().edges().into_iter().map(f64::abs).fold(1e-300, f64::max);
        Self { edges: EdgeTree::new(rings.get(0)), rings, margin: largest * f64::EPSILON }
    }

    /// The ends of the edge that a point lies on, but for rounding, and how far along it.
    fn edge_at(&self, point: Xy) -> (usize, usize, f64) {
        let (xy, mut margin) = (self.rings.xy(), self.margin);
        let mut best = (f64::INFINITY, (0, 0, 0.0));
        while best.0 > margin && margin.is_finite() {
            margin *= 16.0;
            self.edges.search(&Bounds::at(point).grown([margin; 2]), |from, to| {
                let [edge, offset] = [xy[to], point].map(|it| [it[0] - xy[from][0], it[1] - xy[from][1]]);
                let along = |it: Xy| it[0] * edge[0] + it[1] * edge[1];
                let share = (along(offset) / along(edge)).clamp(0.0, 1.0);
                let miss = (offset[0] - share * edge[0]).hypot(offset[1] - share * edge[1]);
                // A vertex keeps its own values, even where another edge runs through it.
                let miss = if xy[from] == point { -1.0 } else { miss };
                if miss < best.0 {
                    best = (miss, (from, to, share));
                }
            });
        }
        best.1
    }

    /// For the ring last added.
    pub fn set_z_and_m(&self, ring: &[Xy], into: &mut GeometryBuilder) {
        let places: Vec<_> = ring.iter().map(|point| self.edge_at(*point)).collect();
        let [z, m] = [&self.rings.z, &self.rings.m].map(|all| {
            let value = |&(from, to, share): &(usize, usize, f64)| match share > 0.0 {
                true => all[from] + share * (all[to] - all[from]),
                false => all[from],
            };
            (!all.is_empty()).then(|| places.iter().map(value).collect::<Vec<_>>())
        });
        z.into_iter().for_each(|z| into.set_z(z.into_iter()));
        m.into_iter().for_each(|m| into.set_m(m.into_iter()));
    }
}

//! The edges of a geometry: listed, indexed, and tested against each other exactly.
//!
//! An edge is a pair of positions in `Geometry::xy`. A ring that is not closed has one more edge,
//! which closes it. A point, or a line of one coordinate, is an edge of no length.

use super::{Bounds, BoxTree, Geometry, Role, Xy};

/// Edges under one box of the tree.
const RUN: usize = 8;

/// Positive if `point` is left of the line from `from` to `to`, and zero if on it. The sign is exact.
#[inline]
pub fn orientation(from: Xy, to: Xy, point: Xy) -> f64 {
    let coordinate = |[x, y]: Xy| robust::Coord { x, y };
    robust::orient2d(coordinate(from), coordinate(to), coordinate(point))
}

/// Whether two edges have any point in common, ends included. Exact.
#[inline]
pub fn edges_meet([a, b]: [Xy; 2], [c, d]: [Xy; 2]) -> bool {
    let is_apart = |first: f64, second: f64| (first > 0.0 && second > 0.0) || (first < 0.0 && second < 0.0);
    Bounds::of(&[a, b]).intersects(&Bounds::of(&[c, d]))
        && !is_apart(orientation(a, b, c), orientation(a, b, d))
        && !is_apart(orientation(c, d, a), orientation(c, d, b))
}

/// Consecutive edges from `first` to `last`, or else the one edge between them.
#[derive(Clone, Copy)]
struct Run {
    first: u32,
    last: u32,
}

impl Run {
    #[inline]
    fn edges(self) -> impl Iterator<Item = (usize, usize)> {
        let (first, last) = (self.first as usize, self.last as usize);
        (first..last.max(first + 1)).map(move |from| (from, last.min(from + 1)))
    }
}

fn runs(geometry: Geometry<'_>, longest: usize) -> impl Iterator<Item = Run> {
    let mut next = 0;
    geometry.paths().filter(|path| !path.xy.is_empty()).flat_map(move |path| {
        let (start, end) = (next, next + path.xy.len() - 1);
        next = end + 1;
        let is_open = matches!(path.role, Role::Shell | Role::Hole) && path.xy[0] != path.xy[end - start];
        let stretches =
            (start..end.max(start + 1)).step_by(longest).map(move |first| (first, end.min(first + longest)));
        stretches
            .chain(is_open.then_some((end, start)))
            .map(|(first, last)| Run { first: first as u32, last: last as u32 })
    })
}

pub fn edges(geometry: Geometry<'_>) -> impl Iterator<Item = (usize, usize)> {
    runs(geometry, u32::MAX as usize).flat_map(Run::edges)
}

/// Finds a large geometry's edges near a box.
pub struct EdgeTree {
    runs: Vec<Run>,
    tree: BoxTree,
}

impl EdgeTree {
    pub fn new(geometry: Geometry<'_>) -> Self {
        let (xy, runs) = (geometry.xy(), runs(geometry, RUN).collect::<Vec<_>>());
        let bounds = |run: &Run| run.edges().map(|(from, to)| Bounds::of(&[xy[from], xy[to]])).collect();
        Self { tree: BoxTree::new(&runs.iter().map(bounds).collect::<Vec<Bounds>>()), runs }
    }

    /// Calls `found` once for each edge whose box meets `query`, and for some of their neighbours.
    #[inline]
    pub fn search(&self, query: &Bounds, mut found: impl FnMut(usize, usize)) {
        self.any(query, |from, to| {
            found(from, to);
            false
        });
    }

    /// As `search`, but it stops at the first edge for which `test` holds.
    #[inline]
    pub fn any(&self, query: &Bounds, mut test: impl FnMut(usize, usize) -> bool) -> bool {
        self.tree.any(query, |run| self.runs[run as usize].edges().any(|(from, to)| test(from, to)))
    }

    /// As [`BoxTree::nearest_first`], for edges and some of their neighbours.
    #[inline]
    pub fn nearest_first(&self, gap: impl Fn(&Bounds) -> f64, limit: f64, mut visit: impl FnMut(usize, usize) -> f64) {
        self.tree.nearest_first(gap, limit, |run| {
            self.runs[run as usize].edges().fold(limit, |_, (from, to)| visit(from, to))
        });
    }
}

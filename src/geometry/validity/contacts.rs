//! Where the edges of some paths meet. What kind of meeting it is, is exact.

use super::vertices::{distinct, is_finite};
use crate::geometry::{
    Bounds, Dimensions, EdgeTree, Geometries, GeometryBuilder, Kind, Role, Xy, edges_meet, orientation,
};

/// With more coordinates than this, a tree is quicker than trying every pair of edges.
const SCANNED_COORDINATES: usize = 48;

/// Settles the common case without allocating. False also means "cannot tell".
pub fn is_small_and_simple(ring: &[Xy]) -> bool {
    if !(4..=SCANNED_COORDINATES).contains(&ring.len()) {
        return false;
    }
    let edges = ring.len() - 1;
    (0..edges).all(|edge| {
        let [a, b, c] = [ring[edge], ring[edge + 1], ring[if edge + 1 == edges { 1 } else { edge + 2 }]];
        let goes_on = orientation(a, b, c) != 0.0 || (a < b && b < c) || (a > b && b > c);
        let mut others = edge + 2..edges - usize::from(edge == 0);
        goes_on && !others.any(|other| edges_meet([a, b], [ring[other], ring[other + 1]]))
    })
}

#[derive(Clone, Copy)]
pub struct Edge<'a> {
    pub path: usize,
    /// All of the path.
    pub xy: &'a [Xy],
    pub from: usize,
}

pub struct Contact<'a> {
    /// In the order in which they were given.
    pub edges: [Edge<'a>; 2],
    pub place: Xy,
    /// They have one point in common, which is an end of either. Else they cross, or share a stretch.
    pub is_touch: bool,
}

/// Paths without repeated points. Each needs at least one edge.
pub struct Linework {
    lines: Geometries,
    /// Of each path, and the end of the last.
    starts: Vec<usize>,
}

impl Linework {
    pub fn new<'a>(paths: impl Iterator<Item = &'a [Xy]>) -> Self {
        let (mut lines, mut starts) = (GeometryBuilder::default(), vec![0]);
        for path in paths {
            lines.extend_xy(distinct(path));
            lines.end_path(Role::Line);
            starts.push(lines.coordinates());
        }
        lines.end_geometry(Kind::MultiLineString, Dimensions::XY);
        Self { lines: lines.finish(), starts }
    }

    pub fn path(&self, path: usize) -> &[Xy] {
        &self.lines.xy()[self.starts[path]..self.starts[path + 1]]
    }

    fn edge(&self, from: usize) -> Edge<'_> {
        let path = self.starts.partition_point(|start| *start <= from) - 1;
        Edge { path, xy: self.path(path), from: from - self.starts[path] }
    }

    /// Visits each contact, but those of an edge with the next at their corner, until `is_enough`.
    pub fn contacts(&self, mut is_enough: impl FnMut(Contact<'_>) -> bool) {
        let xy = self.lines.xy();
        let mut test = |first: usize, second: usize| {
            meeting([xy[first], xy[first + 1]], [xy[second], xy[second + 1]]).is_some_and(|(place, is_touch)| {
                let is_corner = is_touch && second == first + 1;
                !is_corner && is_enough(Contact { edges: [first, second].map(|from| self.edge(from)), place, is_touch })
            })
        };
        let edges = || self.starts.windows(2).flat_map(|path| path[0]..path[1] - 1);
        let tree = (xy.len() > SCANNED_COORDINATES).then(|| EdgeTree::new(self.lines.get(0)));
        edges().any(|first| match &tree {
            Some(tree) => {
                tree.any(&Bounds::of(&xy[first..first + 2]), |second, _| second > first && test(first, second))
            }
            None => edges().any(|second| second > first && test(first, second)),
        });
    }
}

/// A place that two edges share, and whether they only touch.
#[inline]
fn meeting([a, b]: [Xy; 2], [c, d]: [Xy; 2]) -> Option<(Xy, bool)> {
    if !edges_meet([a, b], [c, d]) {
        return None;
    }
    let sides = [orientation(c, d, a), orientation(c, d, b), orientation(a, b, c), orientation(a, b, d)];
    if sides == [0.0; 4] {
        // Points in line are in the same order along it as by x and then y.
        let sorted = |p: Xy, q: Xy| if p < q { [p, q] } else { [q, p] };
        let ([low, high], [other_low, other_high]) = (sorted(a, b), sorted(c, d));
        let (start, end) = (sorted(low, other_low)[1], sorted(high, other_high)[0]);
        return Some((start, start == end));
    }
    if let Some(end) = sides.iter().position(|side| *side == 0.0) {
        return Some(([a, b, c, d][end], true));
    }
    let share = sides[0] / (sides[0] - sides[1]);
    let crossing = [0, 1].map(|axis| a[axis] + share * (b[axis] - a[axis]));
    Some((if is_finite(&crossing) { crossing } else { a }, false))
}

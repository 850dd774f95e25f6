//! Vertices that remember their edge, so that a cut never depends on earlier cuts.

use crate::geometry::{Path, Xy, orientation};

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub xy: Xy,
    pub zm: [f64; 2],
}

impl Point {
    /// An M that is not a number is the same as another.
    pub fn is(&self, other: &Self) -> bool {
        self.xy == other.xy && self.zm.map(f64::to_bits) == other.zm.map(f64::to_bits)
    }

    /// The point at `xy`, with the Z and M that lie `share` of the way to `other`.
    pub fn towards(self, other: Self, share: f64, xy: Xy) -> Self {
        Self { xy, zm: [0, 1].map(|at| self.zm[at] + (other.zm[at] - self.zm[at]) * share) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Vertex {
    pub point: Point,
    /// The whole edge that the way to the next vertex is part of.
    pub edge: usize,
}

/// A line, or a ring whose last vertex leads back to its first.
pub(super) type Chain = Vec<Vertex>;

/// Edge `n` runs from point `n` to point `n + 1`.
#[derive(Default)]
pub(super) struct Edges(Vec<Point>);

impl Edges {
    pub fn add_path(&mut self, path: Path<'_>) -> Chain {
        let start = self.0.len();
        let point = |at: usize| Point { xy: path.xy[at], zm: [path.z, path.m].map(|it| it.map_or(0.0, |it| it[at])) };
        self.0.extend((0..path.xy.len()).chain([0]).map(point));
        (start..start + path.xy.len()).map(|edge| Vertex { point: self.0[edge], edge }).collect()
    }

    pub fn ends(&self, edge: usize) -> [Xy; 2] {
        [self.0[edge].xy, self.0[edge + 1].xy]
    }

    /// The start of a new edge.
    pub fn add(&mut self, from: Point, to: Point) -> Vertex {
        self.0.extend([from, to]);
        Vertex { point: from, edge: self.0.len() - 2 }
    }

    /// Where an edge crosses the seam on which ordinate `axis` is `at`. Its direction makes no difference.
    pub fn cut(&self, edge: usize, axis: usize, at: f64) -> Vertex {
        let mut ends = [self.0[edge], self.0[edge + 1]];
        if ends[0].xy[axis] > ends[1].xy[axis] {
            ends.reverse();
        }
        let [from, to] = ends.map(|end| [end.xy[axis], end.xy[1 - axis]]);
        let share = (at - from[0]) / (to[0] - from[0]);
        let mut xy = [height(from, to, at, share); 2];
        xy[axis] = at;
        Vertex { point: ends[0].towards(ends[1], share, xy), edge }
    }
}

/// The exact y of an eastward edge at `x`, rounded down. So cuts keep their order along a seam, an edge through a
/// tile's corner is cut at that corner, and edges on one line are cut at one place.
fn height(from: Xy, to: Xy, x: f64, share: f64) -> f64 {
    if from[1] == to[1] {
        return from[1];
    }
    let guess = from[1] + (to[1] - from[1]) * share;
    let error = 4.0 * f64::EPSILON * (guess.abs() + (to[1] - from[1]).abs());
    let (mut below, mut above) = (guess - error, guess + error);
    loop {
        // Halving would take a thousand steps to arrive at zero.
        let middle = if below < 0.0 && above > 0.0 { 0.0 } else { below.midpoint(above) };
        if !(below < middle && middle < above) {
            return below;
        }
        match orientation(from, to, [x, middle]) {
            0.0 => return middle,
            ..0.0 => below = middle,
            _ => above = middle,
        }
    }
}

//! What it takes to measure on a surface, and the plane as one.

use crate::geometry::{Bounds, Xy, edges_meet};

pub trait Surface {
    /// Never more than the distance between anything in one box and anything in the other, rounding included.
    fn gap(&self, a: &Bounds, b: &Bounds) -> f64;

    fn between_points(&self, a: Xy, b: Xy) -> f64;

    /// Where the distance is over `limit`, any value that is.
    fn between_edges(&self, a: [Xy; 2], b: [Xy; 2], limit: f64) -> f64;
}

pub struct Plane;

impl Surface for Plane {
    #[inline]
    fn gap(&self, a: &Bounds, b: &Bounds) -> f64 {
        let [x, y] = [0, 1].map(|axis| (a.min[axis] - b.max[axis]).max(b.min[axis] - a.max[axis]).max(0.0));
        (x * x + y * y).sqrt()
    }

    #[inline]
    fn between_points(&self, a: Xy, b: Xy) -> f64 {
        let (x, y) = (a[0] - b[0], a[1] - b[1]);
        (x * x + y * y).sqrt()
    }

    #[inline]
    fn between_edges(&self, a: [Xy; 2], b: [Xy; 2], limit: f64) -> f64 {
        let gap = self.gap(&Bounds::of(&a), &Bounds::of(&b));
        if gap > limit {
            return gap;
        }
        if gap == 0.0 && edges_meet(a, b) {
            return 0.0;
        }
        let from_ends = |ends: [Xy; 2], edge| to_edge(ends[0], edge).min(to_edge(ends[1], edge));
        // Rounding must not bring edges that are apart to 0, or under the gap that searches go by.
        from_ends(a, b).min(from_ends(b, a)).max(gap).max(f64::MIN_POSITIVE)
    }
}

#[inline]
fn to_edge(point: Xy, [from, to]: [Xy; 2]) -> f64 {
    match nearest_fraction(point, [from, to]) {
        0.0 => Plane.between_points(point, from),
        1.0 => Plane.between_points(point, to),
        _ => {
            let twice_area = (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0]);
            twice_area.abs() / Plane.between_points(from, to)
        }
    }
}

/// How far along a straight edge, from 0 to 1, its place nearest to `point` is.
#[inline]
pub fn nearest_fraction<const N: usize>(point: [f64; N], [from, to]: [[f64; N]; 2]) -> f64 {
    let dot = |other: [f64; N]| (0..N).map(|axis| (other[axis] - from[axis]) * (to[axis] - from[axis])).sum::<f64>();
    let fraction = dot(point) / dot(to);
    if fraction > 0.0 { fraction.min(1.0) } else { 0.0 }
}

/// The place at a fraction of an edge. The ends come back bit for bit.
#[inline]
pub fn along([from, to]: [Xy; 2], fraction: f64) -> Xy {
    match fraction {
        0.0 => from,
        1.0 => to,
        _ => [0, 1].map(|axis| from[axis] + fraction * (to[axis] - from[axis])),
    }
}

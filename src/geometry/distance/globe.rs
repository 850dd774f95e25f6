//! Metres on WGS 84 between things given in longitude and latitude, across 180° and the poles.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::sync::LazyLock;

use geographiclib_rs::{Geodesic, InverseGeodesic};

use super::{Surface, along, nearest_fraction};
use crate::geometry::{Bounds, Xy, edges_meet};

static EARTH: LazyLock<Geodesic> = LazyLock::new(Geodesic::wgs84);

/// Just under the least radius of curvature, so no way on the Earth is shorter than on a sphere of this size.
const LEAST_RADIUS: f64 = 6_335_000.0;
const MEAN_RADIUS: f64 = 6_371_000.0;
/// Up to here, an arc over the chord is within a millimetre of the geodesic, and far quicker.
const SHORT_CHORD: f64 = 40_000.0;
/// In radians. Along an edge of this size, the distance from a point has one minimum that matters.
const SIMPLE_EDGE: f64 = 0.02;
/// In radians. An edge of this size is within a millimetre of its chord.
const STRAIGHT_EDGE: f64 = 1e-5;

#[derive(Clone, Copy)]
pub struct Globe {
    pub radians_a_unit: f64,
}

impl Globe {
    /// 360°.
    pub fn turn(&self) -> f64 {
        TAU / self.radians_a_unit
    }

    /// Longitudes may run past 180°, as they do in data of the Pacific.
    pub fn holds(&self, [x, y]: Xy) -> bool {
        x.abs() <= 2.0 * self.turn() && y.abs() * self.radians_a_unit <= FRAC_PI_2 + 1e-6
    }

    /// The same place, with the longitude that is nearest to that of `other`.
    pub fn beside(&self, [x, y]: Xy, other: Xy) -> Xy {
        let turns = ((other[0] - x) / self.turn()).round();
        [if turns == 0.0 { x } else { x + turns * self.turn() }, y]
    }

    /// A box between 180° west and east around all that is within `reach` of this one.
    pub fn grown(&self, bounds: &Bounds, reach: f64) -> Bounds {
        if bounds.is_empty() {
            return *bounds;
        }
        let (angle, latitude, half) = (reach / LEAST_RADIUS, self.top_latitude(bounds), self.turn() / 2.0);
        let across = if latitude + angle < FRAC_PI_2 { (angle.sin() / latitude.cos()).min(1.0).asin() } else { TAU };
        let mut grown = bounds.grown([across, angle].map(|it| (it + 1e-12) / self.radians_a_unit));
        let shift = (grown.centre()[0] / self.turn()).round() * self.turn();
        let (west, east) = (grown.min[0] - shift, grown.max[0] - shift);
        (grown.min[0], grown.max[0]) = if -half < west && east < half { (west, east) } else { (-half, half) };
        grown
    }

    /// How far along an edge, from 0 to 1, its place nearest to `point` is.
    pub fn nearest_fraction(&self, point: Xy, edge: [Xy; 2]) -> f64 {
        let pieces = (self.span(edge) / SIMPLE_EDGE).ceil().max(1.0);
        let in_piece = |piece: u32| {
            let fraction = self.close_in(point, edge, [piece, piece + 1].map(|end| f64::from(end) / pieces));
            (self.between_points(point, along(edge, fraction)), fraction)
        };
        (0..pieces as u32).map(in_piece).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, fraction)| fraction)
    }

    /// Takes the nearest place on the chord of a stretch of the edge, then on that of a shorter stretch around it.
    fn close_in(&self, point: Xy, edge: [Xy; 2], [mut start, mut end]: [f64; 2]) -> f64 {
        let point = self.in_space(point);
        loop {
            let part = nearest_fraction(point, [start, end].map(|at| self.in_space(along(edge, at))));
            let (fraction, width) = (start * (1.0 - part) + end * part, end - start);
            if width * self.span(edge) <= STRAIGHT_EDGE {
                return fraction;
            }
            (start, end) = (start.max(fraction - width / 32.0), end.min(fraction + width / 32.0));
        }
    }

    fn span(&self, [from, to]: [Xy; 2]) -> f64 {
        (to[0] - from[0]).abs().max((to[1] - from[1]).abs()) * self.radians_a_unit
    }

    #[inline]
    fn top_latitude(&self, bounds: &Bounds) -> f64 {
        (bounds.max[1].max(-bounds.min[1]) * self.radians_a_unit).min(FRAC_PI_2)
    }

    fn in_space(&self, place: Xy) -> [f64; 3] {
        let [(east, ahead), (sin, cos)] = place.map(|it| (it * self.radians_a_unit).sin_cos());
        let squashed = (1.0 - EARTH.flattening()).powi(2);
        let normal = EARTH.equatorial_radius() / (cos * cos + squashed * sin * sin).sqrt();
        [normal * cos * ahead, normal * cos * east, normal * squashed * sin]
    }
}

/// Just under the sine, from 0 to 90°.
#[inline]
fn low_sine(angle: f64) -> f64 {
    let square = angle * angle;
    angle * (1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0 - square * (1.0 / 5040.0))))
}

impl Surface for Globe {
    /// The haversine formula, with the least that each of its terms can be.
    #[inline]
    fn gap(&self, a: &Bounds, b: &Bounds) -> f64 {
        let apart = |axis: usize| (a.min[axis] - b.max[axis]).max(b.min[axis] - a.max[axis]).max(0.0);
        let one_way = if apart(0) < self.turn() { apart(0) } else { apart(0) % self.turn() };
        let across = one_way.min(self.turn() - one_way - a.size()[0] - b.size()[0]).max(0.0);
        let [x, y] = [across, apart(1)].map(|it| low_sine(it * self.radians_a_unit / 2.0));
        let cosines = low_sine(FRAC_PI_2 - self.top_latitude(a)) * low_sine(FRAC_PI_2 - self.top_latitude(b));
        let sine = (y * y + cosines * x * x).sqrt();
        (2.0 * LEAST_RADIUS * if sine < 0.1 { sine } else { sine.min(1.0).asin() } - 1e-6).max(0.0)
    }

    fn between_points(&self, a: Xy, b: Xy) -> f64 {
        let (here, there) = (self.in_space(a), self.in_space(self.beside(b, a)));
        let chord = (0..3).map(|axis| (here[axis] - there[axis]).powi(2)).sum::<f64>().sqrt();
        if chord < SHORT_CHORD {
            return chord * (1.0 + (chord / MEAN_RADIUS).powi(2) / 24.0);
        }
        let [a, b] = [a, b].map(|place| place.map(|it| it * self.radians_a_unit.to_degrees()));
        EARTH.inverse(a[1].clamp(-90.0, 90.0), a[0], b[1].clamp(-90.0, 90.0), b[0])
    }

    fn between_edges(&self, a: [Xy; 2], b: [Xy; 2], limit: f64) -> f64 {
        let gap = self.gap(&Bounds::of(&a), &Bounds::of(&b));
        if gap > limit {
            return gap;
        }
        let shift = self.beside(b[0], a[0])[0] - b[0][0];
        if gap == 0.0 && (edges_meet(a, b) || edges_meet(a, b.map(|[x, y]| [x + shift, y]))) {
            return 0.0;
        }
        let (long, short) = if self.span(a) < self.span(b) { (b, a) } else { (a, b) };
        if self.span(long) > SIMPLE_EDGE {
            let middle = along(long, 0.5);
            let mut halves = [[long[0], middle], [middle, long[1]]];
            let gap = |half: &[Xy; 2]| self.gap(&Bounds::of(half), &Bounds::of(&short));
            halves.sort_by(|a, b| gap(a).total_cmp(&gap(b)));
            let first = self.between_edges(halves[0], short, limit);
            return first.min(self.between_edges(halves[1], short, limit.min(first)));
        }
        let to_edge = |end, edge| self.between_points(end, along(edge, self.close_in(end, edge, [0.0, 1.0])));
        match short[0] == short[1] {
            true => to_edge(short[0], long),
            false => to_edge(a[0], b).min(to_edge(a[1], b)).min(to_edge(b[0], a)).min(to_edge(b[1], a)),
        }
    }
}

//! Raw offset curves, with the vertices that GEOS gives them.
//!
//! A curve runs to the right of its path. It may cross itself, and winds anticlockwise round just those places
//! that an edge, a corner or a cap covers. Paths have no repeated points.

use std::f64::consts::{FRAC_PI_2, PI};

use super::{Cap, Join, Style};
use crate::geometry::Xy;

/// The sine of a turn so slight that one vertex does for it.
const SLIGHT: f64 = 1e-3;

#[derive(Clone, Copy)]
struct Edge {
    /// Of length one.
    along: Xy,
    length: f64,
}

impl Edge {
    #[inline]
    fn new(from: Xy, to: Xy) -> Self {
        let [x, y] = [to[0] - from[0], to[1] - from[1]];
        let length = (x * x + y * y).sqrt().max(f64::MIN_POSITIVE);
        Self { along: [x / length, y / length], length }
    }

    fn right(self) -> Xy {
        [self.along[1], -self.along[0]]
    }
}

#[inline]
fn moved(point: Xy, direction: Xy, by: f64) -> Xy {
    [point[0] + direction[0] * by, point[1] + direction[1] * by]
}

pub struct Curve<'a> {
    style: &'a Style,
    radius: f64,
    points: Vec<Xy>,
}

impl<'a> Curve<'a> {
    pub fn new(style: &'a Style, radius: f64, vertices: usize) -> Self {
        Self { style, radius, points: Vec::with_capacity(3 * vertices + 4 * style.segments as usize + 4) }
    }

    /// Nothing for a flat cap.
    pub fn around_point(mut self, point: Xy, cap: Cap) -> Vec<Xy> {
        match cap {
            Cap::Round => {
                for direction in [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]] {
                    self.push(point, direction);
                    self.arc(point, direction, FRAC_PI_2);
                }
            }
            Cap::Square => {
                [[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]].into_iter().for_each(|to| self.push(point, to))
            }
            Cap::Flat => {}
        }
        self.closed()
    }

    /// `caps` are those of the start and the end, and `left` joins the left side.
    pub fn around_line(mut self, line: &[Xy], caps: [Cap; 2], left: Join) -> Vec<Xy> {
        self.side(line.iter().copied(), self.style.join, caps[1]);
        self.side(line.iter().rev().copied(), left, caps[0]);
        self.closed()
    }

    /// `ring` is closed. Inside a ring, the curve comes out clockwise.
    pub fn beside_ring(mut self, ring: &[Xy], is_inside: bool) -> Vec<Xy> {
        let mut before = Edge::new(ring[ring.len() - 2], ring[0]);
        for ends in ring.windows(2) {
            let after = Edge::new(ends[0], ends[1]);
            // Were every corner cut by more than half an edge, the ring could turn inside out unnoticed.
            self.corner(ends[0], before, after, self.style.join, if is_inside { 0.5 } else { 1.0 });
            before = after;
        }
        self.closed()
    }

    fn closed(mut self) -> Vec<Xy> {
        self.points.extend(self.points.first().copied());
        self.points.dedup();
        self.points
    }

    #[inline]
    fn push(&mut self, centre: Xy, direction: Xy) {
        self.points.push(moved(centre, direction, self.radius));
    }

    fn side(&mut self, mut line: impl Iterator<Item = Xy>, join: Join, cap: Cap) {
        let (Some(start), Some(mut at)) = (line.next(), line.next()) else { return };
        let mut before = Edge::new(start, at);
        for next in line {
            let after = Edge::new(at, next);
            self.corner(at, before, after, join, 1.0);
            (at, before) = (next, after);
        }
        let end = if cap == Cap::Square { moved(at, before.along, self.radius) } else { at };
        self.push(end, before.right());
        if cap == Cap::Round {
            self.arc(end, before.right(), PI);
        }
        self.push(end, before.right().map(|it| -it));
    }

    /// An inner corner may cut off up to `share` of each edge.
    #[inline]
    fn corner(&mut self, at: Xy, before: Edge, after: Edge, join: Join, share: f64) {
        let ([ax, ay], [bx, by], from, to) = (before.along, after.along, before.right(), after.right());
        let (sin, cos) = (ax * by - ay * bx, ax * bx + ay * by);
        let mitre = || [0, 1].map(|axis| (from[axis] + to[axis]) / (1.0 + cos));
        if cos > 0.0 && sin.abs() < SLIGHT {
            return self.push(at, mitre());
        }
        if sin < 0.0 {
            // What a cut leaves out must lie beside both edges. By way of the vertex, the winding is always right.
            let room = before.length.min(after.length) / self.radius;
            if -sin <= room && -sin < share * room * (1.0 + cos) && cos > SLIGHT - 1.0 {
                return self.push(at, mitre());
            }
            return [from, [0.0; 2], to].into_iter().for_each(|direction| self.push(at, direction));
        }
        let (limit, bevel) = (self.style.mitre_limit, || ((1.0 + cos).max(0.0) / 2.0).sqrt());
        match join {
            Join::Mitre if limit * bevel() >= 1.0 => self.push(at, mitre()),
            Join::Mitre => {
                let beyond = (limit - bevel()) / ((1.0 - cos) / 2.0).sqrt();
                self.push(at, moved(from, before.along, beyond));
                self.push(at, moved(to, after.along, -beyond));
            }
            Join::Round | Join::Bevel => {
                self.push(at, from);
                if join == Join::Round {
                    self.arc(at, from, sin.abs().atan2(cos));
                }
                self.push(at, to);
            }
        }
    }

    /// Anticlockwise, without its ends.
    #[inline]
    fn arc(&mut self, centre: Xy, [mut x, mut y]: Xy, angle: f64) {
        let steps = (angle * f64::from(self.style.segments) / FRAC_PI_2 + 0.5) as u32;
        if steps > 1 {
            let ((sin, cos), radius) = ((angle / f64::from(steps)).sin_cos(), self.radius);
            self.points.extend((1..steps).map(|_| {
                (x, y) = (x * cos - y * sin, x * sin + y * cos);
                moved(centre, [x, y], radius)
            }));
        }
    }
}

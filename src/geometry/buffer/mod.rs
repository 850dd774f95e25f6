//! Buffers in the plane, on x and y.
//!
//! The result is valid for any input whose coordinates and reach are finite. A polygon covers what the even-odd rule
//! gives it, and parts may overlap. A distance of zero or less leaves nothing of points and lines. A closed line has
//! no caps. Arcs have GEOS's vertices. Paths that are dense for the distance are first thinned, by a quarter of what
//! the chords of an arc miss.

mod curve;
pub mod region;
mod untangle;

use std::f64::consts::FRAC_PI_4;

use curve::Curve;
use geo::Simplify;
use region::{Region, enclosed, filled, union, without};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::boolean::Fill;
use super::{Bounds, Geometry, Role, Xy, signed_area};

/// The most that the edges of one curve may weigh: those shorter than the distance can all cross each other.
const CURVE_WEIGHT: usize = 512;
const SHORT_EDGE_WEIGHT: usize = 12;
/// Points thinned at once, since that is quadratic at worst.
const THINNED_RUN: usize = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cap {
    #[default]
    Round,
    Square,
    Flat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Join {
    #[default]
    Round,
    Bevel,
    Mitre,
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub cap: Cap,
    pub join: Join,
    /// In distances from the corner; at least one.
    pub mitre_limit: f64,
    /// In a quarter circle; at least one.
    pub segments: u32,
}

impl Style {
    /// How far a buffer can extend, in distances.
    pub fn reach(&self) -> f64 {
        let corner = if self.join == Join::Mitre { self.mitre_limit.hypot(1.0) } else { 1.0 };
        corner.max(if self.cap == Cap::Square { std::f64::consts::SQRT_2 } else { 1.0 })
    }
}

/// A point, a line, or the closed rings of a polygon, without repeated points.
pub struct Part {
    pub paths: Vec<Vec<Xy>>,
    pub is_area: bool,
}

/// Those that are not empty.
pub fn parts(geometry: Geometry<'_>) -> Vec<Part> {
    let mut parts = Vec::<Part>::new();
    for path in geometry.paths().filter(|path| !path.xy.is_empty()) {
        let is_area = matches!(path.role, Role::Shell | Role::Hole);
        let mut xy = [path.xy, &path.xy[..usize::from(is_area)]].concat();
        xy.dedup();
        match parts.last_mut() {
            Some(part) if path.role == Role::Hole => part.paths.push(xy),
            _ => parts.push(Part { paths: vec![xy], is_area }),
        }
    }
    parts
}

pub fn buffer(mut parts: Vec<Part>, distance: f64, style: &Style) -> Region {
    if distance > 0.0 {
        return union(parts.iter_mut().map(|part| grown(part, distance, style)).collect());
    }
    parts.retain(|part| part.is_area && Bounds::of(&part.paths[0]).size().iter().all(|side| *side > -2.0 * distance));
    if let [part] = &mut parts[..]
        && distance < 0.0
        && let Some(shell) = plain_shell(part, -distance)
    {
        shell.reverse();
        let mut curve = Curve::new(style, -distance, shell.len()).beside_ring(shell, true);
        curve.reverse();
        return enclosed(curve);
    }
    let area = union(parts.iter().map(|part| filled(&part.paths, Fill::EvenOdd)).collect());
    if distance == 0.0 {
        return area;
    }
    let reversed = area.iter().flatten().map(|ring| ring.iter().rev().copied().collect::<Vec<_>>());
    without(&area, union(reversed.flat_map(|ring| ring_strips(&ring, -distance, style, Join::Round)).collect()))
}

fn grown(part: &mut Part, radius: f64, style: &Style) -> Region {
    if !part.is_area {
        return stroke(&part.paths[0], [style.cap; 2], radius, style);
    }
    if let Some(shell) = plain_shell(part, radius) {
        return enclosed(Curve::new(style, radius, shell.len()).beside_ring(shell, false));
    }
    let mut regions = Vec::new();
    for (at, ring) in part.paths.iter_mut().enumerate() {
        if (signed_area(ring) > 0.0) != (at == 0) {
            ring.reverse();
        }
        regions.extend(ring_strips(ring, radius, style, Join::Round));
    }
    union(vec![filled(&part.paths, Fill::EvenOdd), union(regions)])
}

/// The polygon's only ring, turned anticlockwise, if it is simple and one curve will do for it.
fn plain_shell(part: &mut Part, radius: f64) -> Option<&mut Vec<Xy>> {
    let [shell] = &mut part.paths[..] else { return None };
    if signed_area(shell) < 0.0 {
        shell.reverse();
    }
    (curve_end(shell, radius) == shell.len() && untangle::is_simple_shell(shell)).then_some(shell)
}

/// The buffer of a point or a line without repeated points, with these caps at its start and end.
pub fn stroke(line: &[Xy], caps: [Cap; 2], radius: f64, style: &Style) -> Region {
    match line {
        [point] => enclosed(Curve::new(style, radius, 0).around_point(*point, caps[0])),
        [first, _, _, .., last] if first == last => union(ring_strips(line, radius, style, style.join)),
        _ => union(strips(line, caps, radius, style, style.join)),
    }
}

fn ring_strips(ring: &[Xy], radius: f64, style: &Style, left: Join) -> Vec<Region> {
    if ring.len() < 4 {
        return vec![stroke(ring, [style.cap; 2], radius, style)];
    }
    strips(&[ring, &ring[1..2]].concat(), [Cap::Flat; 2], radius, style, left)
}

/// The buffers of stretches of a line. Each shares an edge with the next, and so they add up to that of the whole.
fn strips(line: &[Xy], [mut first_cap, last_cap]: [Cap; 2], radius: f64, style: &Style, left: Join) -> Vec<Region> {
    let is_dense = style.join == Join::Round && curve_end(line, radius) < line.len();
    let thin =
        is_dense.then(|| thinned(line, radius * (1.0 - (FRAC_PI_4 / f64::from(style.segments.max(8))).cos()) / 4.0));
    let (mut rest, mut regions) = (thin.as_deref().unwrap_or(line), Vec::new());
    loop {
        let end = curve_end(rest, radius);
        let caps = [first_cap, if end == rest.len() { last_cap } else { Cap::Flat }];
        regions.push(enclosed(Curve::new(style, radius, 2 * end).around_line(&rest[..end], caps, left)));
        if end == rest.len() {
            return regions;
        }
        (rest, first_cap) = (&rest[end - 2..], Cap::Flat);
    }
}

/// How many of the first points go into one curve.
fn curve_end(line: &[Xy], radius: f64) -> usize {
    let mut weight = 0;
    let fits = |edge: &&[Xy]| {
        let is_short = (0..2).all(|axis| (edge[1][axis] - edge[0][axis]).abs() < radius);
        weight += if is_short { SHORT_EDGE_WEIGHT } else { 1 };
        weight <= CURVE_WEIGHT
    };
    line.windows(2).take_while(fits).count() + 1
}

/// The first and last edges stay, since they aim the caps.
fn thinned(line: &[Xy], tolerance: f64) -> Vec<Xy> {
    let mut kept = vec![line[0]];
    for run in line[1..line.len() - 1].chunks(THINNED_RUN) {
        kept.extend(geo::LineString::from(run.to_vec()).simplify(tolerance).into_iter().map(Xy::from));
    }
    kept.extend(line.last());
    kept.dedup();
    kept
}

#[cfg(test)]
mod tests;

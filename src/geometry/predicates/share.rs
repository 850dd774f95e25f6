//! How much of one geometry another shares, measured in the plane of their coordinates.

use super::shape::Edge;
use super::{Predicate, Shape, relate};
use crate::geometry::boolean::{self, Fill, Polygon};
use crate::geometry::{Bounds, Family, Geometries, GeometryBuilder, Location, edges_meet, orientation, signed_area};

/// Sizes this close, as a part of either, differ only by rounding.
const TIE: f64 = 1e-9;

/// Which of `others` shares most with `own`, and what part of `own` that is. Of equals, the first.
///
/// Any area counts for more than any length, and any length for more than points. What has a lower
/// dimension than `own` is no part of it.
pub fn largest_share<'a>(own: Shape<'_>, others: impl Iterator<Item = Shape<'a>>) -> Option<(usize, f64)> {
    let Some(main) = own.parts().next() else { return others.map(|_| (0, 0.0)).next() };
    let (dimension, mut whole) = (Some(main.family() as u8), None);
    let mut fraction = |part: Shape<'_>, other: Shape<'_>| {
        let matrix = relate(part, other);
        let shared = matrix.shared_dimension();
        if part.family() == main.family() && Predicate::CoveredBy.holds_in(&matrix) {
            return (shared, 1.0);
        }
        let size = match shared {
            Some(2) => shared_area(part, other),
            Some(1) if part.family() == Family::Area => shared_length(other, part),
            Some(1) => shared_length(part, other),
            Some(_) if part.family() == Family::Point => shared_points(part, other),
            _ => return (shared, 0.0),
        };
        let whole = *whole.get_or_insert_with(|| size_of(main));
        (shared, if whole > 0.0 { size / whole } else { 0.0 })
    };
    let mut best: Option<(usize, (Option<u8>, f64))> = None;
    for (number, other) in others.enumerate() {
        for (part, other) in own.parts().flat_map(|part| other.parts().map(move |other| (part, other))) {
            let share = fraction(part, other);
            if best.is_none_or(|(_, (shared, size))| share > (shared, size * (1.0 + TIE))) {
                best = Some((number, share));
            }
        }
    }
    best.map(|(number, (shared, size))| (number, if shared == dimension { size.min(1.0) } else { 0.0 }))
}

fn size_of(part: Shape<'_>) -> f64 {
    match part.family() {
        Family::Point => part.geometry.xy().len() as f64,
        Family::Line => {
            part.geometry.paths().flat_map(|path| path.xy.windows(2)).map(|it| length([it[0], it[1]])).sum()
        }
        Family::Area => area(&filled(part)),
    }
}

fn length([from, to]: Edge) -> f64 {
    (to[0] - from[0]).hypot(to[1] - from[1])
}

fn area(polygons: &[Polygon]) -> f64 {
    polygons.iter().flatten().map(|ring| signed_area(ring)).sum()
}

fn column(polygons: &[Polygon]) -> Geometries {
    let mut builder = GeometryBuilder::default();
    boolean::push_polygons(polygons, &mut builder);
    builder.finish()
}

fn filled(area: Shape<'_>) -> Vec<Polygon> {
    boolean::resolve(&area.geometry.paths().map(|ring| ring.xy).collect::<Vec<_>>(), Fill::EvenOdd)
}

fn shared_area(a: Shape<'_>, b: Shape<'_>) -> f64 {
    let (small, large) = if a.geometry.xy().len() <= b.geometry.xy().len() { (a, b) } else { (b, a) };
    let mut near = Vec::new();
    large.outline().near(small.bounds(), &mut near);
    let near = boolean::resolve(&near.iter().map(Vec::as_slice).collect::<Vec<_>>(), Fill::Positive);
    area(&boolean::intersection(column(&filled(small)).get(0), column(&near).get(0)))
}

/// Of the edges of `line`.
fn shared_length(line: Shape<'_>, other: Shape<'_>) -> f64 {
    // Places along one edge, from 0 to 1, each with the change in the number of edges that run along it.
    let (mut total, mut cuts) = (0.0, Vec::new());
    line.each_edge(other.bounds(), |edge @ [from, to]| {
        let axis = usize::from((to[1] - from[1]).abs() > (to[0] - from[0]).abs());
        cuts.clear();
        cuts.extend([(0.0, 0), (1.0, 0)]);
        other.each_edge(&Bounds::of(&edge), |cutter| {
            if from == to || !edges_meet(edge, cutter) {
                return;
            }
            let [before, after] = edge.map(|end| orientation(cutter[0], cutter[1], end));
            if before != after {
                return cuts.push((before / (before - after), 0));
            }
            let [start, end] = cutter.map(|end| ((end[axis] - from[axis]) / (to[axis] - from[axis])).clamp(0.0, 1.0));
            cuts.extend([(start.min(end), 1), (start.max(end), -1)]);
        });
        cuts.sort_unstable_by(|a, b| f64::total_cmp(&a.0, &b.0));
        let mut alongside = 0;
        for (&(start, change), &(end, _)) in cuts.iter().zip(&cuts[1..]) {
            alongside += change;
            let middle = [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * (start + end) / 2.0);
            if alongside > 0 || (other.family() == Family::Area && other.locate_in_area(middle) == Location::Inside) {
                total += (end - start) * length(edge);
            }
        }
    });
    total
}

fn shared_points(points: Shape<'_>, other: Shape<'_>) -> f64 {
    let mut count = 0.0;
    points.each_edge(other.bounds(), |point| {
        let is_shared = match other.family() {
            Family::Area => other.locate_in_area(point[0]) != Location::Outside,
            _ => other.any_edge(&Bounds::at(point[0]), |edge| edges_meet(edge, point)),
        };
        count += f64::from(is_shared);
    });
    count
}

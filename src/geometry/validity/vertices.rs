//! The checks that look along one path.

use super::{Issue, Problem, Rules, is_ring};
use crate::geometry::{Geometry, Path, Role, Xy, orientation};

pub fn is_finite([x, y]: &Xy) -> bool {
    x.is_finite() && y.is_finite()
}

/// Without consecutive repeats.
pub fn distinct(xy: &[Xy]) -> impl Iterator<Item = Xy> + Clone {
    xy.chunk_by(|a, b| a == b).map(|run| run[0])
}

/// The place is the last finite vertex before, or else the first of all.
pub fn check_finite(geometry: Geometry<'_>, found: &mut Vec<Issue>) {
    let mut place = geometry.xy().iter().copied().find(is_finite);
    for point in geometry.xy() {
        match is_finite(point) {
            true => place = Some(*point),
            false => found.push(Issue { problem: Problem::NotFinite, place }),
        }
    }
}

pub fn is_too_short(path: Path<'_>) -> bool {
    let least = match path.role {
        Role::Shell | Role::Hole => 4,
        Role::Line => 2,
        _ => 1,
    };
    distinct(path.xy).take(least).count() < least
}

pub fn check_size(path: Path<'_>, found: &mut Vec<Issue>) {
    let Some(first) = path.xy.first() else { return };
    if is_ring(path) && path.xy.last() != Some(first) {
        found.push(Problem::OpenRing.at(*first));
    } else if is_too_short(path) {
        found.push(Problem::TooFewPoints.at(*first));
    }
}

/// A vertical step is no repeat.
pub fn is_repeat(path: Path<'_>, a: usize, b: usize) -> bool {
    path.xy[a] == path.xy[b] && path.z.is_none_or(|z| z[a] == z[b] || z[a].is_nan() || z[b].is_nan())
}

pub fn check_repeats(path: Path<'_>, found: &mut Vec<Issue>) {
    let repeats = (1..path.xy.len()).filter(|at| is_repeat(path, at - 1, *at));
    found.extend(repeats.map(|at| Problem::RepeatedPoint.at(path.xy[at])));
}

/// A line without length, or a ring whose points are all in line.
pub fn is_collapsed(path: Path<'_>) -> bool {
    let mut points = distinct(path.xy);
    match (points.next(), points.next()) {
        (Some(a), Some(b)) => is_ring(path) && points.all(|point| orientation(a, b, point) == 0.0),
        _ => path.role != Role::Point,
    }
}

pub fn check_collapse(path: Path<'_>, found: &mut Vec<Issue>) {
    found.extend(path.xy.first().filter(|_| is_collapsed(path)).map(|first| Problem::Degenerate.at(*first)));
}

pub fn is_spike([before, tip, after]: [Xy; 3], rules: &Rules<'_>) -> bool {
    let [a, b] = [before, after].map(|end| [(end[0] - tip[0]) * rules.aspect, end[1] - tip[1]]);
    let along = a[0] * b[0] + a[1] * b[1];
    along > 0.0 && (a[0] * b[1] - a[1] * b[0]).abs().atan2(along).to_degrees() < rules.spike_angle
}

pub fn check_spikes(path: Path<'_>, rules: &Rules<'_>, found: &mut Vec<Issue>) {
    // A ring has a corner where it closes, too.
    let again = distinct(path.xy).skip(usize::from(path.xy.first() == path.xy.last()));
    let mut points = distinct(path.xy).chain(again.take(if is_ring(path) { 2 } else { 0 }));
    let (Some(mut before), Some(mut tip)) = (points.next(), points.next()) else { return };
    for after in points {
        found.extend(is_spike([before, tip, after], rules).then(|| Problem::Spike.at(tip)));
        (before, tip) = (tip, after);
    }
}

//! Makes a geometry valid, keeping the ground that it was meant to cover.
//!
//! A ring covers whatever it winds round, so both halves of a bow-tie stay. Holes are cut from their own shell, a hole
//! outside it becomes a part, and parts that overlap are merged: this is `ST_MakeValid` with `method=structure`.
//! But where a polygon's rings do not cross and are only nested wrongly, they alternate between area and hole, as with
//! its default method: that keeps an island in a hole, and mends a shell that was swapped with its hole.
//! Z and M are kept, and interpolated at new vertices.

use super::source::Source;
use super::tidy::tidied;
use super::{MOST_CROSSINGS, Problem, Rules, areas, each_member, is_ring, is_valid, issues};
use crate::geometry::boolean::{Fill, Polygon, intersection, resolve};
use crate::geometry::{
    AreaLocator, Bounds, Dimensions, Geometries, Geometry, GeometryBuilder, Kind, Location, Path, Role, Xy, signed_area,
};

/// Resolving crossings can leave new spikes, and removing those new crossings.
const ROUNDS: usize = 3;

/// One geometry that is valid and meets the rules. Nothing if there is none, or if nothing of it would be left.
/// A polygon may become a multipolygon; other kinds stay.
pub fn repaired(geometry: Geometry<'_>, rules: &Rules<'_>) -> Option<Geometries> {
    let mut result = tidied(geometry, rules);
    for _ in 0..ROUNDS {
        if !is_valid(result.get(0)) {
            result = rebuilt(result.get(0));
        }
        if is_valid(result.get(0)) && issues(result.get(0), rules).is_empty() {
            return (!result.get(0).is_empty()).then_some(result);
        }
        result = tidied(result.get(0), rules);
    }
    None
}

/// As GIS programs measure it, valid or not: shells less holes.
pub fn area(geometry: Geometry<'_>) -> f64 {
    let of_ring = |ring: Path<'_>| signed_area(ring.xy).abs() * if ring.role == Role::Hole { -1.0 } else { 1.0 };
    geometry.paths().filter(|path| is_ring(*path)).map(of_ring).fold(0.0, |sum, area| sum + area)
}

fn problems(rings: &[Path<'_>], most_crossings: usize) -> Vec<Problem> {
    let mut found = Vec::new();
    areas::check(rings, most_crossings, &mut found);
    found.iter().map(|issue| issue.problem).collect()
}

/// With its invalid areas resolved. Rings must be as `tidied` leaves them.
pub(super) fn rebuilt(geometry: Geometry<'_>) -> Geometries {
    let (mut into, mut kind) = (GeometryBuilder::default(), geometry.kind());
    each_member(geometry, |member| {
        if !is_ring(member[0]) || problems(member, 1).is_empty() {
            return member.iter().for_each(|path| into.push_path(*path));
        }
        let parts: Vec<&[Path<'_>]> = member.chunk_by(|_, ring| ring.role == Role::Hole).collect();
        let polygons = match parts[..] {
            [only] => covered(only),
            _ => filled(&parts.into_iter().flat_map(covered).flat_map(wound).collect::<Vec<_>>()),
        };
        if kind == Kind::Polygon && polygons.len() > 1 {
            kind = Kind::MultiPolygon;
        }
        let dimensions = geometry.dimensions();
        let source = (dimensions != Dimensions::XY).then(|| Source::new(column(member.iter().copied(), dimensions)));
        for ring in polygons.iter().flat_map(paths) {
            into.extend_xy(ring.xy.iter().copied());
            source.iter().for_each(|source| source.set_z_and_m(ring.xy, &mut into));
            into.end_path(ring.role);
        }
    });
    into.end_geometry(kind, geometry.dimensions());
    into.finish()
}

/// The ground of one polygon.
fn covered(rings: &[Path<'_>]) -> Vec<Polygon> {
    let (problems, xy) = (problems(rings, MOST_CROSSINGS), rings.iter().map(|ring| ring.xy).collect::<Vec<_>>());
    if problems.is_empty() {
        return vec![xy.into_iter().map(<[Xy]>::to_vec).collect()];
    }
    if problems.iter().all(|it| matches!(it, Problem::HoleOutside | Problem::NestedHoles)) {
        return resolve(&xy, Fill::EvenOdd);
    }
    let shell = resolve(&xy[..1], Fill::NonZero);
    if rings.len() == 1 {
        return shell;
    }
    let (shell_area, locator) = (column(shell.iter().flat_map(paths), Dimensions::XY), AreaLocator::default());
    let shell_area = shell_area.get(0);
    let (bounds, mut wound_rings) = (shell_area.bounds(), shell.into_iter().flat_map(wound).collect::<Vec<_>>());
    for hole in &xy[1..] {
        let pieces = resolve(&[hole], Fill::NonZero);
        let overlaps = || {
            let hole = column(pieces.iter().flat_map(paths), Dimensions::XY);
            !intersection(shell_area, hole.get(0)).is_empty()
        };
        let cuts = bounds.intersects(&Bounds::of(hole))
            && (hole.iter().any(|point| locator.locate(shell_area, *point) == Location::Inside) || overlaps());
        for mut ring in pieces.into_iter().flat_map(wound) {
            if cuts {
                ring.reverse();
            }
            wound_rings.push(ring);
        }
    }
    filled(&wound_rings)
}

/// The shell anticlockwise and the holes clockwise, so that the polygon counts once.
fn wound(mut polygon: Polygon) -> Polygon {
    for (number, ring) in polygon.iter_mut().enumerate() {
        if (signed_area(ring) > 0.0) != (number == 0) {
            ring.reverse();
        }
    }
    polygon
}

fn filled(wound_rings: &[Vec<Xy>]) -> Vec<Polygon> {
    resolve(&wound_rings.iter().map(Vec::as_slice).collect::<Vec<_>>(), Fill::Positive)
}

fn paths(polygon: &Polygon) -> impl Iterator<Item = Path<'_>> {
    let role = |number: usize| if number == 0 { Role::Shell } else { Role::Hole };
    polygon.iter().enumerate().map(move |(number, xy)| Path { role: role(number), xy, z: None, m: None })
}

fn column<'a>(rings: impl Iterator<Item = Path<'a>>, dimensions: Dimensions) -> Geometries {
    let mut builder = GeometryBuilder::default();
    rings.for_each(|ring| builder.push_path(ring));
    builder.end_geometry(Kind::MultiPolygon, dimensions);
    builder.finish()
}

//! The pieces that a cut makes.

use crate::geometry::{Geometry, GeometryBuilder, Kind, Path, Role, Xy};

/// A point, a line or a ring. Z and M are NaN where its source has none.
#[derive(Clone, Debug)]
pub struct Part {
    pub role: Role,
    pub xy: Vec<Xy>,
    pub zm: Vec<[f64; 2]>,
}

pub(super) fn zm_at(path: &Path<'_>, vertex: usize) -> [f64; 2] {
    [path.z, path.m].map(|ordinates| ordinates.map_or(f64::NAN, |all| all[vertex]))
}

/// Exact at both ends.
pub(super) fn between(from: [f64; 2], to: [f64; 2], share: f64) -> [f64; 2] {
    match share {
        ..=0.0 => from,
        1.0.. => to,
        _ => [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * share),
    }
}

/// How far along an edge a point is nearest to it, from 0 to 1.
pub(super) fn share_along([from, to]: [Xy; 2], point: Xy) -> f64 {
    let along = |end: Xy| (0..2).map(|axis| (end[axis] - from[axis]) * (to[axis] - from[axis])).sum::<f64>();
    let share = along(point) / along(to);
    if share > 0.0 { share.min(1.0) } else { 0.0 }
}

/// Adds one geometry, of the source's kind and dimensions, or of its multi-part kind if it must be.
pub fn push_parts(parts: &[Part], source: Geometry<'_>, into: &mut GeometryBuilder) {
    let dimensions = source.dimensions();
    for part in parts {
        into.extend_xy(part.xy.iter().copied());
        if dimensions.z {
            into.set_z(part.zm.iter().map(|[z, _]| *z));
        }
        if dimensions.m {
            into.set_m(part.zm.iter().map(|[_, m]| *m));
        }
        into.end_path(part.role);
    }
    let kind = match (source.kind(), parts.iter().filter(|part| part.role != Role::Hole).count()) {
        (Kind::LineString, 2..) => Kind::MultiLineString,
        (Kind::Polygon, 2..) => Kind::MultiPolygon,
        (kind, _) => kind,
    };
    into.end_geometry(kind, dimensions);
}

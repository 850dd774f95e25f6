//! Distances between features in one coordinate system, by the rules of a [`Ruler`].
//!
//! On the ground they are geodesic. Where a projection gives the same to 0.5%, it is taken at its word.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use crate::feature::{NEGLIGIBLE_DISTORTION, Ruler};
use crate::geometry::distance::{Globe, Plane, STRAY, Shape, Surface, along, nearest_fraction, unproject};
use crate::geometry::{Bounds, Geometries, Geometry, GeometryBuilder, Xy};

#[derive(Clone)]
pub struct Gauge(pub Ruler);

/// A geometry, and its outline in longitude and latitude if it is projected and measured on the ground.
pub type Measured<'a> = (Shape<'a>, Option<Shape<'a>>);

/// How far a projection's word may be from the ground's.
fn leeway(distance: f64) -> f64 {
    distance * NEGLIGIBLE_DISTORTION + 3.0 * STRAY
}

impl Gauge {
    #[inline]
    fn globe(&self) -> Option<Globe> {
        match self.0 {
            Ruler::Plain => None,
            Ruler::Angular(radians_a_unit) | Ruler::Projected { radians_a_unit, .. } => Some(Globe { radians_a_unit }),
        }
    }

    pub fn is_in_metres(&self) -> bool {
        self.globe().is_some()
    }

    pub fn can_measure(&self, geometry: Geometry<'_>) -> bool {
        match &self.0 {
            Ruler::Plain => true,
            &Ruler::Angular(radians_a_unit) => geometry.xy().iter().all(|it| Globe { radians_a_unit }.holds(*it)),
            Ruler::Projected { to_angles, .. } => geometry.xy().iter().all(|it| to_angles.point(*it).is_some()),
        }
    }

    /// The second halves of [`Measured`].
    #[inline]
    pub fn outlines<'a>(&self, geometries: impl IntoIterator<Item = Geometry<'a>>) -> Option<Geometries> {
        let Ruler::Projected { metres_a_unit, to_angles, .. } = &self.0 else { return None };
        let (globe, mut outlines) = (self.globe()?, GeometryBuilder::default());
        for geometry in geometries {
            unproject(geometry, &|place| to_angles.point(place), *metres_a_unit, globe, &mut outlines);
        }
        Some(outlines.finish())
    }

    /// The box that searches know a feature by: on the ground, one of longitude and latitude.
    #[inline]
    pub fn bounds(&self, geometry: Geometry<'_>, outline: Option<Geometry<'_>>) -> Bounds {
        let mut bounds = outline.unwrap_or(geometry).bounds();
        let Some(globe) = self.globe() else { return bounds };
        // An outline that goes round a pole may have it inside.
        if outline.is_some() && bounds.size()[0] * globe.radians_a_unit >= PI {
            [bounds.min[1], bounds.max[1]] = [-PI, PI].map(|angle| angle / 2.0 / globe.radians_a_unit);
        }
        globe.grown(&bounds, 0.0)
    }

    /// A box that meets that of every feature within `reach` of one with this box.
    #[inline]
    pub fn grown(&self, bounds: &Bounds, reach: f64) -> Bounds {
        match self.globe() {
            _ if bounds.is_empty() => *bounds,
            None => bounds.grown([reach * (1.0 + 1e-12); 2]),
            Some(globe) => globe.grown(bounds, self.on_ground(reach)),
        }
    }

    /// The most that the ground between two features can measure, if their distance is this.
    #[inline]
    pub fn on_ground(&self, distance: f64) -> f64 {
        if matches!(self.0, Ruler::Projected { .. }) { distance + 2.0 * leeway(distance) } else { distance }
    }

    /// Never more than [`Self::on_ground`] of the distance between features with these boxes.
    #[inline]
    pub fn gap(&self, a: &Bounds, b: &Bounds) -> f64 {
        self.globe().map_or_else(|| Plane.gap(a, b), |globe| globe.gap(a, b))
    }

    /// As [`Shape::distance`].
    #[inline]
    pub fn distance(&self, a: &Measured<'_>, b: &Measured<'_>, wanted: RangeInclusive<f64>) -> f64 {
        match (&self.0, self.globe(), &a.1, &b.1) {
            (Ruler::Projected { .. }, ..) if a.0.nests(&b.0) => 0.0,
            (Ruler::Projected { metres_a_unit, .. }, Some(globe), Some(ours), Some(theirs)) => {
                let limit = self.on_ground(*wanted.end());
                let ground = ours.between_outlines(theirs, &globe, 0.0..=limit);
                if ground > limit {
                    return ground;
                }
                let most = self.on_ground(ground) / metres_a_unit;
                let map = a.0.between_outlines(&b.0, &Plane, 0.0..=most) * metres_a_unit;
                if (map - ground).abs() <= leeway(ground) { map } else { ground }
            }
            // One input may count longitude from 0°, and the other from -180°.
            (_, Some(globe), ..) if [-1.0, 1.0].iter().any(|turns| a.0.nests_shifted(&b.0, turns * globe.turn())) => {
                0.0
            }
            (_, Some(globe), ..) => a.0.distance(&b.0, &globe, wanted),
            (_, None, ..) => a.0.distance(&b.0, &Plane, wanted),
        }
    }

    /// The place on an edge that is nearest to a point close by.
    pub fn nearest_on(&self, edge: [Xy; 2], point: Xy) -> Xy {
        if edge[0] == edge[1] {
            return edge[0];
        }
        let fraction = match self.0 {
            Ruler::Angular(radians_a_unit) => Globe { radians_a_unit }.nearest_fraction(point, edge),
            _ => self.0.frame_at(point).map_or(0.0, |frame| {
                nearest_fraction([0.0; 2], edge.map(|[x, y]| frame.apply([x - point[0], y - point[1]])))
            }),
        };
        along(edge, fraction)
    }

    /// `place` as a vertex can move to it without drawing its edges across the whole map. `reach` is over their distance.
    pub fn on_same_side(&self, place: Xy, vertex: Xy, reach: f64) -> Option<Xy> {
        match self.0 {
            Ruler::Plain => Some(place),
            Ruler::Angular(radians_a_unit) => Some(Globe { radians_a_unit }.beside(place, vertex)),
            Ruler::Projected { .. } => {
                let [x, y] = self.0.frame_at(vertex)?.apply([place[0] - vertex[0], place[1] - vertex[1]]);
                (x.hypot(y) <= 2.0 * self.on_ground(reach)).then_some(place)
            }
        }
    }
}

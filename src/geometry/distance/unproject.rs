//! The outline of a projected geometry in longitude and latitude, for measuring on the ground.

use super::{Globe, Plane, Surface, along};
use crate::geometry::{Dimensions, Family, Geometry, GeometryBuilder, Kind, Role, Xy};

/// In metres: how far an outline may stray from the edges that it follows.
pub const STRAY: f64 = 0.001;
/// In metres and in radians of longitude. An edge under both cannot stray that far.
const STRAIGHT: (f64, f64) = (50.0, 1e-4);
/// In metres. A longer edge may bend both ways, and so be true at its middle.
const SINGLE_BEND: f64 = 50_000.0;
const MOST_HALVINGS: u32 = 16;

/// Adds one geometry of lines, in which a point is a line of one coordinate, and longitudes run on past 180°.
/// Long edges get more vertices. Places that `to_angles` cannot give are left out.
pub fn unproject(
    geometry: Geometry<'_>,
    to_angles: &dyn Fn(Xy) -> Option<Xy>,
    metres_a_unit: f64,
    globe: Globe,
    into: &mut GeometryBuilder,
) {
    for path in geometry.paths() {
        let closing =
            path.xy.first().filter(|it| path.role.family() == Some(Family::Area) && path.xy.last() != Some(it));
        let mut pen = Pen { to_angles, metres_a_unit, globe, last: None, into };
        for place in path.xy.iter().chain(closing) {
            to_angles(*place).into_iter().for_each(|angles| pen.draw_to(*place, angles, 0));
        }
        into.end_path(Role::Line);
    }
    into.end_geometry(Kind::MultiLineString, Dimensions::XY);
}

struct Pen<'a> {
    to_angles: &'a dyn Fn(Xy) -> Option<Xy>,
    metres_a_unit: f64,
    globe: Globe,
    /// On the map, and in angles.
    last: Option<(Xy, Xy)>,
    into: &'a mut GeometryBuilder,
}

impl Pen<'_> {
    fn draw_to(&mut self, place: Xy, angles: Xy, halvings: u32) {
        let beside = self.last.map_or(angles, |(_, last)| self.globe.beside(angles, last));
        if halvings < MOST_HALVINGS
            && let Some((middle, its_angles)) = self.stray_middle(place, beside)
        {
            self.draw_to(middle, its_angles, halvings + 1);
            return self.draw_to(place, angles, halvings + 1);
        }
        self.into.extend_xy([beside]);
        self.last = Some((place, beside));
    }

    fn stray_middle(&self, place: Xy, angles: Xy) -> Option<(Xy, Xy)> {
        let (last_place, last_angles) = self.last?;
        let length = Plane.between_points(last_place, place) * self.metres_a_unit;
        if length < STRAIGHT.0 && (angles[0] - last_angles[0]).abs() * self.globe.radians_a_unit < STRAIGHT.1 {
            return None;
        }
        let middle = along([last_place, place], 0.5);
        let truth = (self.to_angles)(middle)?;
        (length > SINGLE_BEND || self.globe.between_points(truth, along([last_angles, angles], 0.5)) > STRAY)
            .then_some((middle, truth))
    }
}

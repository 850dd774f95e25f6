//! Geometry as `geo` has it, on x and y, for the tests that take it as their oracle.

use geo::{Coord, GeometryCollection, LineString, MultiLineString, MultiPoint, MultiPolygon, Polygon};

use super::{Geometry, Kind, Role};

impl Geometry<'_> {
    /// Empty parts are left out, rings are closed, and nested collections are flattened. Null is an empty collection.
    pub fn to_geo(self) -> geo::Geometry {
        let (mut points, mut lines, mut polygons) = (Vec::new(), Vec::new(), Vec::<Polygon>::new());
        for path in self.paths().filter(|path| !path.xy.is_empty()) {
            let line = || LineString(path.xy.iter().copied().map(Coord::from).collect());
            match (path.role, polygons.last_mut()) {
                (Role::Point, _) => points.push(path.xy[0].into()),
                (Role::Line, _) => lines.push(line()),
                (Role::Hole, Some(polygon)) => polygon.interiors_push(line()),
                _ => polygons.push(Polygon::new(line(), Vec::new())),
            }
        }
        match (self.kind(), self.is_empty()) {
            (Kind::Point, false) => geo::Geometry::Point(points[0]),
            (Kind::LineString, false) => lines.swap_remove(0).into(),
            (Kind::Polygon, false) => polygons.swap_remove(0).into(),
            (Kind::Point | Kind::MultiPoint, _) => MultiPoint(points).into(),
            (Kind::LineString | Kind::MultiLineString, _) => MultiLineString(lines).into(),
            (Kind::Polygon | Kind::MultiPolygon, _) => MultiPolygon(polygons).into(),
            (Kind::Null | Kind::GeometryCollection, _) => {
                let members = points.into_iter().map(geo::Geometry::Point).chain(lines.into_iter().map(Into::into));
                geo::Geometry::GeometryCollection(GeometryCollection(
                    members.chain(polygons.into_iter().map(Into::into)).collect(),
                ))
            }
        }
    }
}

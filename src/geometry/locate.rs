//! Whether a point is inside an area, on its boundary or outside.
//!
//! The answer is exact for finite coordinates: no tolerance, and an exact orientation test. It
//! follows the even-odd rule over all rings, so invalid polygons have an answer too. A ring that
//! is not closed is taken as closed. The polygons of a collection may overlap, and are tested one by one.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::lazy::once;
use super::{Bounds, EdgeTree, Geometry, Kind, Role, Xy, orientation};

/// Areas with more coordinates than this are indexed when first asked.
pub(super) const SCANNED_COORDINATES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Outside,
    Boundary,
    Inside,
}

/// Locates points in one area. It keeps no reference, so each call is given that same area.
#[derive(Default)]
pub struct AreaLocator(OnceLock<Box<EdgeIndex>>);

impl AreaLocator {
    /// The area's edges, if it is large enough to have an index.
    #[inline]
    pub fn edges(&self, area: Geometry<'_>) -> Option<&EdgeTree> {
        self.index(area).map(|index| &index.edges)
    }

    #[inline]
    fn index(&self, area: Geometry<'_>) -> Option<&EdgeIndex> {
        let is_large = self.0.get().is_some() || area.xy().len() > SCANNED_COORDINATES;
        is_large.then(|| once(&self.0, area, || EdgeIndex::new(area)))
    }

    #[inline]
    pub fn locate(&self, area: Geometry<'_>, point: Xy) -> Location {
        if let Some(index) = self.index(area) {
            return index.locate(area, point);
        }
        let mut best = Location::Outside;
        let mut ray = Ray::from(point);
        for ring in area.paths() {
            if ring.role == Role::Shell && area.kind() == Kind::GeometryCollection {
                best = best.max(std::mem::replace(&mut ray, Ray::from(point)).location());
            }
            ray.cross_ring(ring.xy);
        }
        best.max(ray.location())
    }

    /// Whether the area, which is not a collection, holds the place next to `point` that is a hair north of due east.
    /// That place is on no edge, even if `point` is.
    pub fn is_inside_beside(&self, area: Geometry<'_>, point: Xy) -> bool {
        if let Some(index) = self.index(area) {
            return index.cast(area.xy(), point).odd;
        }
        let mut ray = Ray::from(point);
        area.paths().for_each(|ring| ray.cross_ring(ring.xy));
        ray.odd
    }
}

fn eastward(point: Xy) -> Bounds {
    Bounds { min: point, max: [f64::INFINITY, point[1]] }
}

/// Counts the edges that a ray from a point crosses on its way east.
struct Ray {
    point: Xy,
    odd: bool,
    touched: bool,
}

impl Ray {
    fn from(point: Xy) -> Self {
        Self { point, odd: false, touched: false }
    }

    #[inline]
    fn cross_ring(&mut self, ring: &[Xy]) {
        self.cross_path(ring);
        if let [first, .., last] = ring
            && first != last
        {
            self.cross(*last, *first);
        }
    }

    #[inline]
    fn cross_path(&mut self, path: &[Xy]) {
        path.windows(2).for_each(|edge| self.cross(edge[0], edge[1]));
    }

    #[inline]
    fn cross(&mut self, from: Xy, to: Xy) {
        let [x, y] = self.point;
        if ((from[1] < y) & (to[1] < y)) | ((from[1] > y) & (to[1] > y)) {
            return;
        }
        let side = orientation(from, to, self.point);
        if side == 0.0 {
            self.touched |= from[0].min(to[0]) <= x && x <= from[0].max(to[0]);
        } else {
            // An edge owns its lower end only, so a ray through a vertex counts once.
            self.odd ^= ((from[1] > y) != (to[1] > y)) & ((side > 0.0) == (to[1] > from[1]));
        }
    }

    fn location(&self) -> Location {
        match (self.touched, self.odd) {
            (true, _) => Location::Boundary,
            (false, true) => Location::Inside,
            (false, false) => Location::Outside,
        }
    }
}

/// A tree of a large area's edges, under a raster that settles the points away from any edge.
struct EdgeIndex {
    edges: EdgeTree,
    /// For a collection, the first coordinate of each polygon, since each has its own even-odd count.
    members: Vec<usize>,
    bounds: Bounds,
    side: usize,
    cells_per_unit: Xy,
    /// `Boundary` means that an edge is near, and the tree must be asked.
    cells: Vec<Location>,
}

impl EdgeIndex {
    fn new(area: Geometry<'_>) -> Self {
        let (xy, bounds) = (area.xy(), area.bounds());
        let (mut members, mut start) = (Vec::new(), 0);
        for ring in area.paths() {
            members.extend((ring.role == Role::Shell && area.kind() == Kind::GeometryCollection).then_some(start));
            start += ring.xy.len();
        }
        let side = (xy.len().isqrt() * 2).min(256);
        let cells_per_unit = bounds.size().map(|length| side as f64 / length);
        let cells = vec![Location::Outside; side * side];
        let mut index = Self { edges: EdgeTree::new(area), members, bounds, side, cells_per_unit, cells };
        for ring in area.paths() {
            let ends = ring.xy.iter().zip(ring.xy.iter().cycle().skip(1));
            ends.for_each(|(from, to)| index.mark(&Bounds::of(&[*from, *to])));
        }
        (0..side).for_each(|row| index.settle_row(xy, row));
        index
    }

    /// Monotone in each ordinate, so the cells between those of a box's corners hold all of the box.
    #[inline]
    fn cell(&self, point: Xy) -> [usize; 2] {
        let along = |axis: usize| ((point[axis] - self.bounds.min[axis]) * self.cells_per_unit[axis]) as u32;
        [0, 1].map(|axis| (along(axis) as usize).min(self.side - 1))
    }

    fn mark(&mut self, edge: &Bounds) {
        let ([west, south], [east, north]) = (self.cell(edge.min), self.cell(edge.max));
        for row in (south..=north).filter(|_| west <= east) {
            self.cells[row * self.side..][west..=east].fill(Location::Boundary);
        }
    }

    /// No edge runs between neighbouring unmarked cells, so one point answers for a stretch of them.
    fn settle_row(&mut self, xy: &[Xy], row: usize) {
        let mut stretch = None;
        for column in 0..self.side {
            let (cell, at) = ([column, row], row * self.side + column);
            if self.cells[at] == Location::Boundary {
                stretch = None;
                continue;
            }
            if stretch.is_none() {
                let centre =
                    [0, 1].map(|axis| self.bounds.min[axis] + (cell[axis] as f64 + 0.5) / self.cells_per_unit[axis]);
                stretch = (self.cell(centre) == cell).then(|| self.ask_tree(xy, centre));
            }
            self.cells[at] = stretch.unwrap_or(Location::Boundary);
        }
    }

    #[inline]
    fn locate(&self, area: Geometry<'_>, point: Xy) -> Location {
        if !self.bounds.contains(&Bounds::at(point)) {
            return Location::Outside;
        }
        let [column, row] = self.cell(point);
        match self.cells[row * self.side + column] {
            Location::Boundary => self.ask_tree(area.xy(), point),
            settled => settled,
        }
    }

    fn cast(&self, xy: &[Xy], point: Xy) -> Ray {
        let mut ray = Ray::from(point);
        self.edges.search(&eastward(point), |from, to| ray.cross(xy[from], xy[to]));
        ray
    }

    fn ask_tree(&self, xy: &[Xy], point: Xy) -> Location {
        if self.members.is_empty() {
            return self.cast(xy, point).location();
        }
        let mut rays = BTreeMap::new();
        self.edges.search(&eastward(point), |from, to| {
            let member = self.members.partition_point(|start| *start <= from);
            rays.entry(member).or_insert_with(|| Ray::from(point)).cross(xy[from], xy[to]);
        });
        rays.values().map(Ray::location).max().unwrap_or(Location::Outside)
    }
}

#[cfg(test)]
mod tests {
    use geo::coordinate_position::{CoordPos, coord_pos_relative_to_ring};

    use super::super::testing::from_wkt;
    use super::*;
    use crate::geometry::{Dimensions, GeometryBuilder, Path};

    fn locate(wkt: &str, point: Xy) -> Location {
        AreaLocator::default().locate(from_wkt(&[wkt]).get(0), point)
    }

    #[test]
    fn boundary_is_exact_to_the_last_bit() {
        let triangle = "POLYGON ((0.5 0.5,24 24,24 0.5,0.5 0.5))";
        assert_eq!(locate(triangle, [12.1, 12.1]), Location::Boundary);
        assert_eq!(locate(triangle, [12.1, 12.1f64.next_up()]), Location::Outside);
        assert_eq!(locate(triangle, [12.1, 12.1f64.next_down()]), Location::Inside);
    }

    #[test]
    fn overlapping_parts_cancel_in_a_multipolygon_and_not_in_a_collection() {
        let (a, b) = ("((0 0,4 0,4 4,0 4,0 0))", "((2 2,6 2,6 6,2 6,2 2))");
        assert_eq!(locate(&format!("MULTIPOLYGON ({a},{b})"), [3.0, 3.0]), Location::Outside);
        assert_eq!(locate(&format!("GEOMETRYCOLLECTION (POLYGON {a},POLYGON {b})"), [3.0, 3.0]), Location::Inside);
    }

    /// Random walks on a lattice cross themselves, double back, stay open and run through the probes.
    #[test]
    fn scan_and_index_agree_with_geo_ring_by_ring() {
        let mut random = fastrand::Rng::with_seed(3);
        for round in 0..120 {
            let kind = [Kind::MultiPolygon, Kind::GeometryCollection][round % 2];
            let mut walk = || {
                let mut at = [random.i32(0..30), random.i32(0..30)];
                let step = |_| {
                    at = at.map(|ordinate| (ordinate + random.i32(-2..=2)).clamp(0, 30));
                    at.map(f64::from)
                };
                (0..3 + round).map(step).collect::<Vec<Xy>>()
            };
            let rings = [walk(), walk()];
            let mut builder = GeometryBuilder::default();
            rings.iter().for_each(|xy| builder.push_path(Path { role: Role::Shell, xy, z: None, m: None }));
            builder.end_geometry(kind, Dimensions::XY);
            let (column, locator) = (builder.finish(), AreaLocator::default());
            for point in (0..400).map(|_| [0, 1].map(|_| f64::from(random.i32(-1..62)) / 2.0)) {
                // geo counts windings, so the parity comes from one triangle an edge, fanned from a far, odd point.
                let in_ring = |ring: &Vec<Xy>| {
                    let edges = ring.iter().zip(ring.iter().cycle().skip(1));
                    let fan =
                        edges.map(|(a, b)| geo::LineString::from(vec![[-997.31, -613.77], *a, *b, [-997.31, -613.77]]));
                    let places: Vec<CoordPos> =
                        fan.map(|ring| coord_pos_relative_to_ring(point.into(), &ring)).collect();
                    match places.iter().filter(|place| **place == CoordPos::Inside).count() % 2 {
                        _ if places.contains(&CoordPos::OnBoundary) => Location::Boundary,
                        1 => Location::Inside,
                        _ => Location::Outside,
                    }
                };
                let expected = match (kind, in_ring(&rings[0]), in_ring(&rings[1])) {
                    (Kind::GeometryCollection, a, b) => a.max(b),
                    (_, Location::Boundary, _) | (_, _, Location::Boundary) => Location::Boundary,
                    (_, a, b) if a != b => Location::Inside,
                    _ => Location::Outside,
                };
                assert_eq!(locator.locate(column.get(0), point), expected, "round {round} at {point:?}");
            }
        }
    }
}

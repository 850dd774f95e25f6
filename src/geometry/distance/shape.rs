//! A geometry that is ready to be measured against many others.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use super::Surface;
use crate::geometry::lazy::once;
use crate::geometry::{
    AreaLocator, Bounds, Dimensions, EdgeTree, Family, Geometries, Geometry, GeometryBuilder, Kind, Location, Xy, edges,
};

/// Geometries with more coordinates than this are indexed when first asked.
const SCANNED_COORDINATES: usize = 32;

/// What is worth keeping about one large geometry or collection. It holds no reference, so it must stay with that geometry.
#[derive(Default)]
pub struct ShapeIndex(OnceLock<Box<Parts>>);

struct Parts {
    edges: EdgeTree,
    /// The first coordinate of each path.
    starts: Vec<usize>,
    /// A collection's polygons, without its points and lines.
    areas: Option<Geometries>,
    locator: AreaLocator,
}

impl Parts {
    fn new(geometry: Geometry<'_>) -> Self {
        let starts = geometry.paths().scan(0, |next, path| Some(std::mem::replace(next, *next + path.xy.len())));
        let areas = (geometry.kind() == Kind::GeometryCollection).then(|| {
            let mut areas = GeometryBuilder::default();
            geometry.paths().filter(|it| it.role.family() == Some(Family::Area)).for_each(|it| areas.push_path(it));
            areas.end_geometry(Kind::GeometryCollection, Dimensions::XY);
            areas.finish()
        });
        Self { edges: EdgeTree::new(geometry), starts: starts.collect(), areas, locator: AreaLocator::default() }
    }
}

pub struct Shape<'a> {
    pub geometry: Geometry<'a>,
    pub bounds: Bounds,
    pub index: &'a ShapeIndex,
}

impl<'a> Shape<'a> {
    #[inline]
    pub fn new(geometry: Geometry<'a>, index: &'a ShapeIndex) -> Self {
        Self { geometry, bounds: geometry.bounds(), index }
    }

    /// Exact within `wanted`. For a distance on either side of that, any value on the same side, the start included.
    #[inline]
    pub fn distance(&self, other: &Shape<'_>, surface: &impl Surface, wanted: RangeInclusive<f64>) -> f64 {
        if self.nests(other) { 0.0 } else { self.between_outlines(other, surface, wanted) }
    }

    /// Whether a part of either starts in an area of the other. If not, the two meet only where their outlines do.
    #[inline]
    pub fn nests(&self, other: &Shape<'_>) -> bool {
        self.nests_shifted(other, 0.0)
    }

    /// As `nests`, with the other moved this far east.
    #[inline]
    pub fn nests_shifted(&self, other: &Shape<'_>, east: f64) -> bool {
        self.bounds.intersects(&shifted(&other.bounds, east))
            && (self.holds_start_of(other, east) || other.holds_start_of(self, -east))
    }

    /// As `distance`, with areas taken as their rings.
    pub fn between_outlines(&self, other: &Shape<'_>, surface: &impl Surface, wanted: RangeInclusive<f64>) -> f64 {
        let (ours, theirs) = (self.geometry.xy(), other.geometry.xy());
        match (ours, theirs) {
            ([a], [b]) => return surface.between_points(*a, *b),
            _ if ours.len() > theirs.len() => return other.between_outlines(self, surface, wanted),
            _ => {}
        }
        let ((enough, limit), mut least) = (wanted.into_inner(), f64::INFINITY);
        for edge in edges(self.geometry).map(|(from, to)| [ours[from], ours[to]]) {
            let (bounds, reach) = (Bounds::of(&edge), limit.min(least));
            let mut measure = |from: usize, to: usize| {
                least = least.min(surface.between_edges(edge, [theirs[from], theirs[to]], limit.min(least)));
                if least <= enough { f64::NEG_INFINITY } else { limit.min(least) }
            };
            match other.parts() {
                _ if surface.gap(&bounds, &other.bounds) > reach => {}
                Some(parts) => parts.edges.nearest_first(|it| surface.gap(&bounds, it), reach, measure),
                None => edges(other.geometry).for_each(|(from, to)| _ = measure(from, to)),
            }
            if least <= enough {
                break;
            }
        }
        least
    }

    #[inline]
    fn parts(&self) -> Option<&Parts> {
        (self.geometry.xy().len() > SCANNED_COORDINATES || self.geometry.kind() == Kind::GeometryCollection)
            .then(|| once(&self.index.0, self.geometry, || Parts::new(self.geometry)))
    }

    fn holds_start_of(&self, other: &Shape<'_>, east: f64) -> bool {
        if !matches!(self.geometry.kind(), Kind::Polygon | Kind::MultiPolygon | Kind::GeometryCollection) {
            return false;
        }
        let holds = |[x, y]: Xy| {
            self.bounds.contains(&Bounds::at([x + east, y])) && self.locate([x + east, y]) != Location::Outside
        };
        if other.geometry.paths().len() <= SCANNED_COORDINATES {
            return other.geometry.paths().filter_map(|path| path.xy.first()).any(|start| holds(*start));
        }
        match other.parts() {
            Some(Parts { edges, starts, .. }) => edges.any(&shifted(&self.bounds, -east), |from, _| {
                starts.binary_search(&from).is_ok() && holds(other.geometry.xy()[from])
            }),
            None => other.geometry.xy().iter().any(|point| holds(*point)),
        }
    }

    fn locate(&self, point: Xy) -> Location {
        match self.parts() {
            Some(parts) => parts.locator.locate(parts.areas.as_ref().map_or(self.geometry, |it| it.get(0)), point),
            None => AreaLocator::default().locate(self.geometry, point),
        }
    }
}

fn shifted(bounds: &Bounds, east: f64) -> Bounds {
    Bounds { min: [bounds.min[0] + east, bounds.min[1]], max: [bounds.max[0] + east, bounds.max[1]] }
}

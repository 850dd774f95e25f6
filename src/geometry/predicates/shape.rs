//! A geometry with what speeds up tests on it, each thing made when first needed.

use std::sync::OnceLock;

use crate::geometry::boolean::{self, Fill, Outline};
use crate::geometry::lazy::once;
use crate::geometry::locate::SCANNED_COORDINATES;
use crate::geometry::{
    AreaLocator, Bounds, BoxTree, Dimensions, EdgeTree, Family, Geometries, Geometry, GeometryBuilder, Kind, Location,
    Role, Xy, edges,
};

/// With more paths than this, their ends are indexed.
const SCANNED_PATHS: usize = 16;

pub(super) type Edge = [Xy; 2];

/// It keeps no reference, so [`Prepared::of`] is given the same geometry again.
pub struct Prepared {
    bounds: Bounds,
    locator: AreaLocator,
    /// For points and lines; an area's are in its locator.
    edges: OnceLock<Box<EdgeTree>>,
    seeds: OnceLock<Box<(Vec<Xy>, BoxTree)>>,
    line: OnceLock<Box<Line>>,
    outline: OnceLock<Box<Outline>>,
    /// For a collection: its area, its lines and its points.
    members: OnceLock<Box<(Geometries, Vec<Prepared>)>>,
}

impl Prepared {
    #[inline]
    pub fn new(geometry: Geometry<'_>) -> Self {
        let (edges, seeds, line, outline, members) = Default::default();
        Self { bounds: geometry.bounds(), locator: AreaLocator::default(), edges, seeds, line, outline, members }
    }

    #[inline]
    pub fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    #[inline]
    pub fn of<'a>(&'a self, geometry: Geometry<'a>) -> Shape<'a> {
        Shape { geometry, prepared: self }
    }
}

#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub(super) geometry: Geometry<'a>,
    prepared: &'a Prepared,
}

pub(super) struct Line {
    /// In order.
    boundary: Vec<Xy>,
    pub boundary_bounds: Bounds,
    /// Of the parts that have any length.
    pub length_bounds: Bounds,
}

impl<'a> Shape<'a> {
    #[inline]
    pub(super) fn bounds(self) -> &'a Bounds {
        &self.prepared.bounds
    }

    /// Shapes of one family each, none of them empty, the highest dimension first.
    #[inline]
    pub(super) fn parts(self) -> impl Iterator<Item = Shape<'a>> + Clone {
        let is_collection = self.geometry.kind() == Kind::GeometryCollection;
        let members = is_collection.then(|| once(&self.prepared.members, self.geometry, || members(self.geometry)));
        let count = members.map_or(usize::from(!self.bounds().is_empty()), |(column, _)| column.len());
        (0..count).map(move |row| members.map_or(self, |(column, prepared)| prepared[row].of(column.get(row))))
    }
}

/// What can be asked of one of [`Shape::parts`].
impl<'a> Shape<'a> {
    #[inline]
    pub(super) fn family(self) -> Family {
        match self.geometry.kind() {
            Kind::Polygon | Kind::MultiPolygon => Family::Area,
            Kind::LineString | Kind::MultiLineString => Family::Line,
            _ => Family::Point,
        }
    }

    #[inline]
    pub(super) fn locate_in_area(self, point: Xy) -> Location {
        self.prepared.locator.locate(self.geometry, point)
    }

    pub(super) fn is_inside_beside(self, point: Xy) -> bool {
        self.prepared.locator.is_inside_beside(self.geometry, point)
    }

    /// Whether `test` holds for any edge whose box meets `window`.
    #[inline]
    pub(super) fn any_edge(self, window: &Bounds, mut test: impl FnMut(Edge) -> bool) -> bool {
        let (geometry, xy) = (self.geometry, self.geometry.xy());
        let mut test = |from: usize, to: usize| {
            let edge = [xy[from], xy[to]];
            Bounds::of(&edge).intersects(window) && test(edge)
        };
        let tree = match self.family() {
            Family::Area => self.prepared.locator.edges(geometry),
            _ if xy.len() <= SCANNED_COORDINATES => None,
            _ => Some(once(&self.prepared.edges, geometry, || EdgeTree::new(geometry))),
        };
        match tree {
            Some(tree) => tree.any(window, test),
            None => edges(geometry).any(|(from, to)| test(from, to)),
        }
    }

    pub(super) fn each_edge(self, window: &Bounds, mut visit: impl FnMut(Edge)) {
        self.any_edge(window, |edge| {
            visit(edge);
            false
        });
    }

    /// Whether `test` holds for any pair of an edge of each whose boxes meet.
    #[inline]
    pub(super) fn any_edge_pair(self, other: Self, mut test: impl FnMut(Edge, Edge) -> bool) -> bool {
        let is_smaller = self.geometry.xy().len() <= other.geometry.xy().len();
        let (small, large) = if is_smaller { (self, other) } else { (other, self) };
        large.any_edge(small.bounds(), |_| true)
            && small.any_edge(large.bounds(), |one| {
                large.any_edge(&Bounds::of(&one), |two| if is_smaller { test(one, two) } else { test(two, one) })
            })
    }

    /// Whether `test` holds for any seed in `window`: a point, an end of a line, or the start of a ring.
    #[inline]
    pub(super) fn any_seed(self, window: &Bounds, mut test: impl FnMut(Xy) -> bool) -> bool {
        let mut test = |seed: Xy| window.contains(&Bounds::at(seed)) && test(seed);
        if self.geometry.paths().len() <= SCANNED_PATHS {
            return seeds(self.geometry).any(test);
        }
        let (seeds, tree) = once(&self.prepared.seeds, self.geometry, || {
            let seeds: Vec<Xy> = seeds(self.geometry).collect();
            let tree = BoxTree::new(&seeds.iter().copied().map(Bounds::at).collect::<Vec<_>>());
            (seeds, tree)
        });
        tree.any(window, |seed| test(seeds[seed as usize]))
    }

    pub(super) fn outline(self) -> &'a Outline {
        once(&self.prepared.outline, self.geometry, || Outline::new(self.geometry))
    }

    pub(super) fn line(self) -> &'a Line {
        self.prepared.line.get_or_init(|| {
            let mut ends: Vec<Xy> = seeds(self.geometry).collect();
            ends.sort_unstable_by(by_place);
            let boundary: Vec<Xy> =
                ends.chunk_by(|a, b| a == b).filter(|same| same.len() % 2 == 1).map(|same| same[0]).collect();
            let boxes = self.geometry.paths().map(|path| Bounds::of(path.xy));
            let length_bounds = boxes.filter(|bounds| bounds.min != bounds.max).collect();
            Box::new(Line { boundary_bounds: Bounds::of(&boundary), boundary, length_bounds })
        })
    }
}

impl Line {
    pub fn ends_at(&self, point: Xy) -> bool {
        self.boundary.binary_search_by(|end| by_place(end, &point)).is_ok()
    }
}

/// Adding zero turns -0 into 0.
pub(super) fn by_place(a: &Xy, b: &Xy) -> std::cmp::Ordering {
    let along = |axis: usize| (a[axis] + 0.0).total_cmp(&(b[axis] + 0.0));
    along(0).then_with(|| along(1))
}

#[inline]
fn seeds(geometry: Geometry<'_>) -> impl Iterator<Item = Xy> {
    let ends = geometry.paths().map(|path| [path.xy.first(), path.xy.last().filter(|_| path.role == Role::Line)]);
    ends.flatten().flatten().copied()
}

fn members(collection: Geometry<'_>) -> (Geometries, Vec<Prepared>) {
    let mut builder = GeometryBuilder::default();
    for family in [Family::Area, Family::Line, Family::Point] {
        let paths: Vec<_> =
            collection.paths().filter(|path| path.role.family() == Some(family) && !path.xy.is_empty()).collect();
        if paths.iter().filter(|path| path.role == Role::Shell).count() > 1 {
            let polygons = paths.chunk_by(|_, next| next.role == Role::Hole).flat_map(|rings| {
                boolean::resolve(&rings.iter().map(|ring| ring.xy).collect::<Vec<_>>(), Fill::EvenOdd)
            });
            let rings: Vec<Vec<Xy>> = polygons.flatten().collect();
            let union = boolean::resolve(&rings.iter().map(Vec::as_slice).collect::<Vec<_>>(), Fill::NonZero);
            if !union.is_empty() {
                boolean::push_polygons(&union, &mut builder);
            }
        } else if !paths.is_empty() {
            paths.into_iter().for_each(|path| builder.push_path(path));
            builder.end_geometry(family.multi(), Dimensions::XY);
        }
    }
    let column = builder.finish();
    let prepared = column.iter().map(Prepared::new).collect();
    (column, prepared)
}

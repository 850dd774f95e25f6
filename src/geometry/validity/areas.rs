//! How the rings of a polygon or multipolygon lie to each other. They must be finite, closed and long enough.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::contacts::{Edge, Linework};
use super::vertices::distinct;
use super::{Issue, Problem};
use crate::geometry::{
    AreaLocator, Bounds, BoxTree, Dimensions, GeometryBuilder, Kind, Location, Path, Role, Xy, orientation,
};

struct Ring<'a> {
    xy: &'a [Xy],
    /// The number of its polygon's shell, which for a shell is its own.
    shell: usize,
}

/// Where rings touch without crossing.
#[derive(Default)]
struct Touches {
    /// Whether the second ring is on the left of the first.
    is_left: HashMap<[usize; 2], bool>,
    /// Each place where a ring touches another of its polygon.
    in_polygon: BTreeSet<(usize, [u64; 2])>,
}

pub fn check(paths: &[Path<'_>], most_crossings: usize, found: &mut Vec<Issue>) {
    let (earlier, mut rings, mut shell) = (found.len(), Vec::new(), None);
    for path in paths {
        if path.role == Role::Shell {
            shell = (!path.xy.is_empty()).then_some(rings.len());
        }
        match (path.xy.first(), shell) {
            (None, _) => {}
            (Some(first), None) => found.push(Problem::HoleOutside.at(*first)),
            (Some(_), Some(shell)) => rings.push(Ring { xy: path.xy, shell }),
        }
    }
    let boxes: Vec<Bounds> = rings.iter().map(|ring| Bounds::of(ring.xy)).collect();
    let copies = copies(&rings, &boxes);
    found.extend(copies.iter().map(|ring| Problem::DuplicateRing.at(rings[*ring].xy[0])));
    // A copy would meet its original at every edge.
    let rings: Vec<Ring<'_>> = (0..).zip(rings).filter(|(at, _)| !copies.contains(at)).map(|it| it.1).collect();
    let linework = Linework::new(rings.iter().map(|ring| ring.xy));
    let touches = check_crossings(&rings, &linework, found.len() + most_crossings, found);
    if found.len() == earlier && rings.len() > 1 {
        check_nesting(&rings, &boxes, &linework, &touches, found);
        check_connection(&rings, &touches, found);
    }
}

/// The same for 0 and -0.
fn key(point: Xy) -> [u64; 2] {
    point.map(|ordinate| (ordinate + 0.0).to_bits())
}

/// The rings that have the same edges as an earlier one.
fn copies(rings: &[Ring<'_>], boxes: &[Bounds]) -> BTreeSet<usize> {
    let mut by_box: Vec<_> = boxes.iter().map(|bounds| [bounds.min, bounds.max].map(key)).zip(0..).collect();
    by_box.sort_unstable();
    let sorted_edges = |ring: usize| {
        let points = distinct(rings[ring].xy).map(key);
        let mut edges: Vec<_> = points.clone().zip(points.skip(1)).map(|(a, b)| [a.min(b), a.max(b)]).collect();
        edges.sort_unstable();
        edges
    };
    let mut seen = HashSet::new();
    let alike = by_box.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1).flatten();
    alike.map(|(_, ring)| *ring).filter(|ring| !seen.insert(sorted_edges(*ring))).collect()
}

/// The ring's way through a place on an edge, short of the edge's end.
fn corner(Edge { xy, from, .. }: Edge<'_>, place: Xy) -> [Xy; 3] {
    let before = if xy[from] != place { from } else { from.checked_sub(1).unwrap_or(xy.len() - 2) };
    [xy[before], place, xy[from + 1]]
}

fn is_left([before, at, after]: [Xy; 3], point: Xy) -> bool {
    let (of_first, of_second) = (orientation(before, at, point) > 0.0, orientation(at, after, point) > 0.0);
    if orientation(before, at, after) > 0.0 { of_first && of_second } else { of_first || of_second }
}

fn check_crossings(rings: &[Ring<'_>], linework: &Linework, most: usize, found: &mut Vec<Issue>) -> Touches {
    let mut touches = Touches::default();
    linework.contacts(|contact| {
        let (place, [a, b]) = (contact.place, contact.edges.map(|edge| edge.path));
        if !contact.is_touch {
            found.push(Problem::SelfIntersection.at(place));
        } else if contact.edges.iter().all(|edge| edge.xy[edge.from + 1] != place) {
            // A touch at an edge's end is seen again at the start of the next.
            let [first, second] = contact.edges.map(|edge| corner(edge, place));
            if is_left(first, second[0]) != is_left(first, second[2]) {
                found.push(Problem::SelfIntersection.at(place));
            } else if a == b {
                found.push(Problem::SelfTouch.at(place));
            } else {
                touches.is_left.extend([([a, b], is_left(first, second[2])), ([b, a], is_left(second, first[2]))]);
                if rings[a].shell == rings[b].shell {
                    touches.in_polygon.extend([(a, key(place)), (b, key(place))]);
                }
            }
        }
        found.len() >= most
    });
    touches
}

/// Exact, for a simple ring without repeats: it is convex at its least point.
fn is_anticlockwise(ring: &[Xy]) -> bool {
    let least = (1..ring.len() - 1).fold(0, |least, at| if ring[at] < ring[least] { at } else { least });
    let [before, at, after] = corner(Edge { path: 0, xy: ring, from: least }, ring[least]);
    orientation(before, at, after) > 0.0
}

/// No rings cross, so each is wholly inside or outside any other.
fn check_nesting(rings: &[Ring<'_>], boxes: &[Bounds], linework: &Linework, touches: &Touches, found: &mut Vec<Issue>) {
    let mut areas = GeometryBuilder::default();
    for ring in rings {
        areas.push_path(Path { role: Role::Shell, xy: ring.xy, z: None, m: None });
        areas.end_geometry(Kind::Polygon, Dimensions::XY);
    }
    let (areas, tree) = (areas.finish(), BoxTree::new(boxes));
    let locators: Vec<AreaLocator> = rings.iter().map(|_| AreaLocator::default()).collect();
    let has_inside_on_left: Vec<bool> = (0..rings.len()).map(|ring| is_anticlockwise(linework.path(ring))).collect();
    let mut around = Vec::new();
    for (number, &Ring { xy, shell }) in rings.iter().enumerate() {
        let holds = |outer: usize| match touches.is_left.get(&[outer, number]) {
            Some(is_left) => *is_left == has_inside_on_left[outer],
            None => locators[outer].locate(areas.get(outer), xy[0]) == Location::Inside,
        };
        around.clear();
        tree.search(&Bounds::at(xy[0]), |outer| {
            let outer = outer as usize;
            let matters = outer != number && (rings[outer].shell == shell) == (number != shell);
            around.extend((matters && boxes[outer].contains(&boxes[number]) && holds(outer)).then_some(outer));
        });
        around.sort_unstable();
        let problem = if number == shell {
            let mut polygons = around.chunk_by(|a, b| rings[*a].shell == rings[*b].shell);
            polygons.any(|of_one| of_one == [rings[of_one[0]].shell]).then_some(Problem::NestedShells)
        } else if around.first() != Some(&shell) {
            Some(Problem::HoleOutside)
        } else {
            (around.len() > 1).then_some(Problem::NestedHoles)
        };
        found.extend(problem.map(|problem| problem.at(xy[0])));
    }
}

/// The interior falls apart where rings, and the places at which they touch, form a cycle.
fn check_connection(rings: &[Ring<'_>], touches: &Touches, found: &mut Vec<Issue>) {
    let (mut parents, mut first_at): (Vec<usize>, _) = ((0..rings.len()).collect(), BTreeMap::new());
    for &(ring, place) in &touches.in_polygon {
        let first = *first_at.entry((rings[ring].shell, place)).or_insert(ring);
        let [a, b] = [first, ring].map(|mut at| {
            while parents[at] != at {
                parents[at] = parents[parents[at]];
                at = parents[at];
            }
            at
        });
        found.extend((first != ring && a == b).then(|| Problem::DisconnectedInterior.at(place.map(f64::from_bits))));
        parents[b] = a;
    }
}

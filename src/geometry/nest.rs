//! Sorts a heap of rings into shells and their holes.
//!
//! Rings nest by containment, whichever way they are wound: an island in a hole is a shell again.
//! Where rings cross, one that runs anticlockwise, as a Shapefile's holes do, is a hole if it is
//! mostly inside; any other stays a shell. So do walls, and floors at another height.
//! No ring is dropped or changed. Shells keep their order, and so do the holes of each.

use super::{AreaLocator, Bounds, BoxTree, Geometries, Geometry, Location, Role, Xy};

/// Positive for a ring that runs anticlockwise.
pub fn signed_area(ring: &[Xy]) -> f64 {
    let Some([x, y]) = ring.first() else { return 0.0 };
    let twice = |edge: &[Xy]| (edge[0][0] - x) * (edge[1][1] - y) - (edge[1][0] - x) * (edge[0][1] - y);
    ring.windows(2).map(twice).sum::<f64>() / 2.0
}

/// Takes one ring a row, each as a polygon, and gives the rows in nested order with their roles.
pub fn nest_rings(rings: &Geometries) -> Vec<(usize, Role)> {
    let boxes: Vec<Bounds> = rings.iter().map(Geometry::bounds).collect();
    let signed: Vec<f64> = rings.iter().map(|ring| signed_area(ring.xy())).collect();
    let areas: Vec<f64> = signed.iter().map(|area| area.abs()).collect();
    let locators: Vec<AreaLocator> = rings.iter().map(|_| AreaLocator::default()).collect();
    let tree = BoxTree::new(&boxes);
    let mut largest_first: Vec<usize> = (0..rings.len()).collect();
    largest_first.sort_by(|a, b| areas[*b].total_cmp(&areas[*a]));

    let mut shell_of: Vec<usize> = (0..rings.len()).collect();
    let mut around = Vec::new();
    for ring in largest_first {
        let is_wound_as_hole = signed[ring] > 0.0;
        around.clear();
        tree.search(&Bounds::at(boxes[ring].centre()), |other| around.push(other as usize));
        around
            .retain(|other| areas[*other] > areas[ring] && (is_wound_as_hole || boxes[*other].contains(&boxes[ring])));
        around.sort_by(|a, b| areas[*a].total_cmp(&areas[*b]).then(a.cmp(b)));
        let holds = |other: &usize| {
            let (outer, inner) = (rings.get(*other), rings.get(ring));
            let [inside, outside] = places(|point| locators[*other].locate(outer, point), inner.xy());
            if is_wound_as_hole { inside >= outside } else { outside == 0 && is_level(outer, inner, areas[ring]) }
        };
        if let Some(parent) = around.iter().copied().find(holds).filter(|parent| shell_of[*parent] == *parent) {
            shell_of[ring] = parent;
        }
    }
    let mut order: Vec<usize> = (0..rings.len()).collect();
    order.sort_by_key(|ring| (shell_of[*ring], shell_of[*ring] != *ring));
    order.into_iter().map(|ring| (ring, if shell_of[ring] == ring { Role::Shell } else { Role::Hole })).collect()
}

/// How many of a ring's points are inside and outside. Rings may touch, so if all are on the boundary, edges decide.
fn places(locate: impl Fn(Xy) -> Location, ring: &[Xy]) -> [usize; 2] {
    let tally = |[inside, outside]: [usize; 2], point: Xy| match locate(point) {
        Location::Inside => [inside + 1, outside],
        Location::Outside => [inside, outside + 1],
        Location::Boundary => [inside, outside],
    };
    match ring.iter().copied().fold([0, 0], tally) {
        [0, 0] => ring.windows(2).map(|edge| Bounds::of(edge).centre()).fold([0, 0], tally),
        counts => counts,
    }
}

fn is_level(outer: Geometry<'_>, inner: Geometry<'_>, inner_area: f64) -> bool {
    let heights = |ring: Geometry<'_>| {
        ring.paths().flat_map(|path| path.z).flatten().map(|z| Bounds::at([*z; 2])).collect::<Bounds>()
    };
    !inner.dimensions().z || (inner_area > 0.0 && heights(outer).intersects(&heights(inner)))
}

#[cfg(test)]
mod tests {
    use super::super::testing::from_wkt;
    use super::*;

    #[test]
    fn an_island_in_a_hole_is_a_shell_in_any_order_and_winding() {
        let rings = from_wkt(&[
            "POLYGON ((4 4,6 4,6 6,4 6,4 4))",
            "POLYGON ((0 0,8 2,8 8,2 8,0 0))",
            "POLYGON ((20 0,21 0,21 1,20 0))",
            "POLYGON ((0 0,10 0,10 10,0 10,0 0))",
        ]);
        assert_eq!(nest_rings(&rings), [(0, Role::Shell), (2, Role::Shell), (3, Role::Shell), (1, Role::Hole)]);
    }

    #[test]
    fn a_shell_that_pokes_out_or_lies_at_another_height_stays_a_shell() {
        let nested = |outer, inner| nest_rings(&from_wkt(&[outer, inner]))[1].1;
        let bay = "POLYGON ((0 0,0 9,9 9,9 8,1 8,1 1,9 1,9 0,0 0))";
        assert_eq!(nested(bay, "POLYGON ((0.9 2,2 3,3 2,0.9 2))"), Role::Shell);
        assert_eq!(nested(bay, "POLYGON ((0.1 2,1.1 3,0.1 4,0.1 2))"), Role::Hole);
        let floor = "POLYGON Z ((0 0 0,0 9 0,9 9 0,0 0 0))";
        assert_eq!(nested(floor, "POLYGON Z ((1 5 3,1 6 3,2 6 3,1 5 3))"), Role::Shell);
        assert_eq!(nested(floor, "POLYGON Z ((1 5 0,1 6 0,2 6 0,1 5 0))"), Role::Hole);
    }
}

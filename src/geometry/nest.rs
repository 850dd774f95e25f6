//! Sorts a heap of rings into shells and their holes.
//!
//! Rings nest by containment, whichever way they are wound: an island in a hole is a shell again.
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
    let areas: Vec<f64> = rings.iter().map(|ring| signed_area(ring.xy()).abs()).collect();
    let locators: Vec<AreaLocator> = rings.iter().map(|_| AreaLocator::default()).collect();
    let tree = BoxTree::new(&boxes);
    let mut largest_first: Vec<usize> = (0..rings.len()).collect();
    largest_first.sort_by(|a, b| areas[*b].total_cmp(&areas[*a]));

    let mut shell_of: Vec<usize> = (0..rings.len()).collect();
    let mut around = Vec::new();
    for ring in largest_first {
        around.clear();
        tree.search(&Bounds::at(boxes[ring].min), |other| around.push(other as usize));
        around.retain(|other| areas[*other] > areas[ring] && boxes[*other].contains(&boxes[ring]));
        around.sort_by(|a, b| areas[*a].total_cmp(&areas[*b]).then(a.cmp(b)));
        let holds =
            |other: &usize| encloses(|point| locators[*other].locate(rings.get(*other), point), rings.get(ring));
        if let Some(parent) = around.iter().copied().find(holds).filter(|parent| shell_of[*parent] == *parent) {
            shell_of[ring] = parent;
        }
    }
    let mut order: Vec<usize> = (0..rings.len()).collect();
    order.sort_by_key(|ring| (shell_of[*ring], shell_of[*ring] != *ring));
    order.into_iter().map(|ring| (ring, if shell_of[ring] == ring { Role::Shell } else { Role::Hole })).collect()
}

/// Rings may touch, so the first point of `ring` that is off the other's boundary decides.
fn encloses(locate: impl Fn(Xy) -> Location, ring: Geometry<'_>) -> bool {
    let middles = ring.xy().windows(2).map(|edge| Bounds::of(edge).centre());
    let decisive = ring.xy().iter().copied().chain(middles).map(locate).find(|place| *place != Location::Boundary);
    decisive != Some(Location::Outside)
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
}

//! Which areas connect, directly or through others.
//!
//! Two areas connect if they have any point in common. The test is exact, and takes invalid polygons
//! by the even-odd rule. Coordinates must be finite.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Mask, map_all};
use crate::geometry::{AreaLocator, Bounds, BoxTree, Geometry, edges_meet};

/// For each area, the number of the first in its cluster.
pub fn clusters(areas: &[Geometry<'_>]) -> Vec<u32> {
    let boxes = map_all(areas, |area| area.bounds());
    let locators: Vec<AreaLocator> = areas.iter().map(|_| AreaLocator::default()).collect();
    let (tree, numbers) = (BoxTree::new(&boxes), (0..areas.len() as u32).collect::<Vec<_>>());
    let forest = Forest(numbers.iter().copied().map(AtomicU32::new).collect());
    let mask = |number: u32| {
        let at = number as usize;
        Mask { area: areas[at], bounds: boxes[at], locator: &locators[at] }
    };
    map_all(&numbers, |&number| {
        tree.search(&boxes[number as usize], |other| {
            if other < number && forest.root(other) != forest.root(number) && meet(mask(number), mask(other)) {
                forest.join(number, other);
            }
        });
    });
    numbers.iter().map(|number| forest.root(*number)).collect()
}

/// Costs the vertices of the smaller, and only those of the larger that are near it.
fn meet(a: Mask<'_>, b: Mask<'_>) -> bool {
    let (small, large) = if a.area.xy().len() <= b.area.xy().len() { (a, b) } else { (b, a) };
    let touches_small =
        |edge: [_; 2]| small.covers(edge[0]) || small.any_edge(&Bounds::of(&edge), |other| edges_meet(edge, other));
    small.area.paths().filter_map(|ring| ring.xy.first()).any(|point| large.covers(*point))
        || large.any_edge(&small.bounds, touches_small)
}

/// Union-find. A parent is always a lower number, so the roots do not depend on which thread joined what first.
struct Forest(Vec<AtomicU32>);

impl Forest {
    fn root(&self, mut number: u32) -> u32 {
        loop {
            let parent = self.0[number as usize].load(Relaxed);
            let grandparent = self.0[parent as usize].load(Relaxed);
            if parent == grandparent {
                return parent;
            }
            self.0[number as usize].store(grandparent, Relaxed);
            number = grandparent;
        }
    }

    fn join(&self, a: u32, b: u32) {
        loop {
            let (a, b) = (self.root(a), self.root(b));
            let (low, high) = (a.min(b), a.max(b));
            if self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok() {
                return;
            }
        }
    }
}

//! Whether two geometries have a point in common, stopping at the first one found.

use super::Shape;
use crate::geometry::{Family, Location, edges_meet};

#[inline]
pub fn intersects(a: Shape<'_>, b: Shape<'_>) -> bool {
    a.bounds().intersects(b.bounds()) && a.parts().any(|a| b.parts().any(|b| parts_meet(a, b)))
}

/// A path that meets no ring is wholly inside an area or wholly outside, so its seed answers for it.
#[inline]
fn parts_meet(a: Shape<'_>, b: Shape<'_>) -> bool {
    let holds_seed = |area: Shape<'_>, other: Shape<'_>| {
        area.family() == Family::Area
            && other.any_seed(area.bounds(), |seed| area.locate_in_area(seed) != Location::Outside)
    };
    let seeds_settle_it =
        matches!((a.family(), b.family()), (Family::Point, Family::Area) | (Family::Area, Family::Point));
    holds_seed(b, a) || holds_seed(a, b) || (!seeds_settle_it && a.any_edge_pair(b, edges_meet))
}

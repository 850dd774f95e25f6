//! Valid sets of polygons, and sums and differences of them.

use super::untangle::{is_simple_shell, untangled};
use crate::geometry::boolean::{Fill, Polygon, resolve};
use crate::geometry::{Bounds, Xy, packing_order};

/// Polygons that make a valid multipolygon, with shells anticlockwise and holes clockwise.
pub type Region = Vec<Polygon>;

/// Regions in one overlay. With more at once, the crossings that end up hidden grow quadratically.
const FAN_OUT: usize = 6;

/// What closed rings cover by this rule.
pub fn filled<'a>(rings: impl IntoIterator<Item = &'a Vec<Xy>>, fill: Fill) -> Region {
    resolve(&rings.into_iter().map(Vec::as_slice).collect::<Vec<_>>(), fill)
}

/// What a closed curve winds anticlockwise about.
pub fn enclosed(curve: Vec<Xy>) -> Region {
    if is_simple_shell(&curve) {
        return vec![vec![curve]];
    }
    untangled(&curve).map_or_else(|| filled([&curve], Fill::Positive), |ring| vec![vec![ring]])
}

/// Neighbours are merged first.
pub fn union(mut regions: Vec<Region>) -> Region {
    if regions.len() > FAN_OUT {
        let order = packing_order(&regions.iter().map(bounds).collect::<Vec<_>>(), FAN_OUT);
        regions = order.into_iter().map(|at| std::mem::take(&mut regions[at as usize])).collect();
    }
    while regions.len() > 1 {
        regions = regions.chunks_mut(FAN_OUT).map(merged).collect();
    }
    regions.pop().unwrap_or_default()
}

fn merged(regions: &mut [Region]) -> Region {
    let boxes: Vec<Bounds> = regions.iter().map(bounds).collect();
    if (0..boxes.len()).any(|at| boxes[..at].iter().any(|other| other.intersects(&boxes[at]))) {
        return filled(regions.iter().flatten().flatten(), Fill::Positive);
    }
    regions.iter_mut().flat_map(std::mem::take).collect()
}

pub fn without(region: &Region, mut taken: Region) -> Region {
    taken.iter_mut().flatten().for_each(|ring| ring.reverse());
    filled(region.iter().chain(&taken).flatten(), Fill::Positive)
}

pub fn bounds(region: &Region) -> Bounds {
    region.iter().map(|polygon| Bounds::of(&polygon[0])).collect()
}

/// For a region whose vertices have been rounded.
pub fn revalidated(region: Region) -> Region {
    match &region[..] {
        [polygon] if polygon.len() == 1 && is_simple_shell(&polygon[0]) => region,
        _ => filled(region.iter().flatten(), Fill::Positive),
    }
}

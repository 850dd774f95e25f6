//! What two geometries look like from one point: the edges that leave it, and the sectors between them.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::shape::Edge;
use super::{Matrix, Shape};
use crate::geometry::Location::{Boundary, Inside, Outside};
use crate::geometry::{Bounds, Family, Xy, orientation};

/// An edge, or half of one, that leaves the centre. Spokes go anticlockwise, and one that points east is last.
struct Spoke {
    edge: Edge,
    side: usize,
    is_ring: bool,
}

impl Ord for Spoke {
    fn cmp(&self, other: &Self) -> Ordering {
        let is_late = |[from, to]: Edge| (to[1], from[0]) < (from[1], to[0]);
        is_late(self.edge).cmp(&is_late(other.edge)).then_with(|| {
            0.0.partial_cmp(&orientation(self.edge[0], self.edge[1], other.edge[1])).unwrap_or(Ordering::Equal)
        })
    }
}

impl PartialOrd for Spoke {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Spoke {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Spoke {}

/// Records the places of `centre`, of each spoke, and of each sector.
pub(super) fn record_star(shapes: [Shape<'_>; 2], centre: Xy, matrix: &mut Matrix) {
    // Unlike `sort`, a heap does not panic where huge coordinates overflow and spoil the order.
    let mut spokes = BinaryHeap::new();
    let (mut places, mut sector) = ([Outside; 2], [Outside; 2]);
    for (side, part) in (0..2).flat_map(|side| shapes[side].parts().map(move |part| (side, part))) {
        let is_ring = part.family() == Family::Area;
        let mut place = if is_ring { part.locate_in_area(centre) } else { Outside };
        if !is_ring || place == Boundary {
            part.each_edge(&Bounds::at(centre), |[from, to]| {
                if orientation(from, to, centre) == 0.0 {
                    place = Boundary;
                    let ends = [from, to].into_iter().filter(|end| *end != centre);
                    ends.for_each(|end| spokes.push(Spoke { edge: [centre, end], side, is_ring }));
                }
            });
        }
        match (part.family(), place) {
            (Family::Area, Inside) => sector[side] = Inside,
            (Family::Area, Boundary) if part.is_inside_beside(centre) => sector[side] = Inside,
            (Family::Line, Boundary) if !part.line().ends_at(centre) => place = Inside,
            (Family::Point, Boundary) => place = Inside,
            _ => {}
        }
        if places[side] == Outside {
            places[side] = place;
        }
    }
    matrix.raise(places, 0);
    matrix.raise(sector, 2);
    for bundle in spokes.into_sorted_vec().chunk_by(Spoke::eq) {
        let mut along = sector;
        for Spoke { side, is_ring, .. } in bundle {
            if *is_ring {
                along[*side] = Boundary;
                sector[*side] = if sector[*side] == Inside { Outside } else { Inside };
            } else if along[*side] == Outside {
                along[*side] = Inside;
            }
        }
        matrix.raise(along, 1);
        matrix.raise(sector, 2);
    }
}

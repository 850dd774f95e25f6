//! Works out the DE-9IM matrix from the few places where anything changes.
//!
//! Along a path, its place in the other geometry changes only where the two meet: at a vertex of
//! either, or where two edges cross. A path that meets nothing is judged at its seed, and whatever
//! lies beyond the other's box is outside. Every face borders on a path, so that is all there is to see.

use super::shape::{Edge, by_place};
use super::star::record_star;
use super::{Matrix, Shape};
use crate::geometry::Location::{self, Boundary, Inside, Outside};
use crate::geometry::{Bounds, Family, Xy, edges_meet, orientation};

pub fn relate(a: Shape<'_>, b: Shape<'_>) -> Matrix {
    let (shapes, mut matrix, mut nodes) = ([a, b], Matrix::EMPTY, Vec::new());
    for side in 0..2 {
        let window = shapes[1 - side].bounds();
        for part in shapes[side].parts() {
            record_beyond(part, window, |place, dimension| matrix.raise_for(side, place, Outside, dimension));
            part.any_seed(window, |seed| {
                nodes.push(seed);
                false
            });
        }
    }
    let has_edges = |part: &Shape<'_>| part.family() != Family::Point;
    for (one, two) in a.parts().filter(has_edges).flat_map(|one| b.parts().filter(has_edges).map(move |two| (one, two)))
    {
        let mut has_seen_plain_crossing = false;
        one.any_edge_pair(two, |first, second| {
            if edges_meet(first, second) {
                let before = nodes.len();
                nodes.extend(ends_on(first, second).chain(ends_on(second, first)));
                if nodes.len() == before && !has_seen_plain_crossing {
                    has_seen_plain_crossing = record_crossing(shapes, [first, second], &mut matrix);
                }
            }
            false
        });
    }
    nodes.sort_unstable_by(by_place);
    nodes.dedup();
    nodes.into_iter().for_each(|node| record_star(shapes, node, &mut matrix));
    matrix
}

fn record_beyond(part: Shape<'_>, window: &Bounds, mut record: impl FnMut(Location, u8)) {
    if window.contains(part.bounds()) {
        return;
    }
    match part.family() {
        Family::Point => record(Inside, 0),
        Family::Line => {
            record(Inside, u8::from(!window.contains(&part.line().length_bounds)));
            if !window.contains(&part.line().boundary_bounds) {
                record(Boundary, 0);
            }
        }
        Family::Area => {
            record(Inside, 2);
            record(Boundary, 1);
        }
    }
}

/// The ends of `edge` that are on `other`.
fn ends_on(edge: Edge, other: Edge) -> impl Iterator<Item = Xy> {
    edge.into_iter().filter(move |end| Bounds::of(&other).contains(&Bounds::at(*end)) && is_in_line(other, *end))
}

fn is_in_line([from, to]: Edge, point: Xy) -> bool {
    orientation(from, to, point) == 0.0
}

/// How many edges of one geometry run through a crossing in one direction.
#[derive(Clone, Copy, Default)]
struct Strands {
    rings: usize,
    lines: usize,
}

/// For an edge of each geometry that cross between their ends, at a point that no pair of floats need name.
/// Tells whether nothing else had a say, for all such crossings give the same facts.
fn record_crossing(shapes: [Shape<'_>; 2], edges: [Edge; 2], matrix: &mut Matrix) -> bool {
    let [first, second] = edges.map(|edge| Bounds::of(&edge));
    let window = Bounds {
        min: [0, 1].map(|axis| first.min[axis].max(second.min[axis])),
        max: [0, 1].map(|axis| first.max[axis].min(second.max[axis])),
    };
    // By geometry, then by the edge that they run along.
    let mut strands = [[Strands::default(); 2]; 2];
    let (near, mut has_third_ring) = (near_crossing(edges), false);
    for (side, part) in (0..2).flat_map(|side| shapes[side].parts().map(move |part| (side, part))) {
        let is_at_vertex = part.any_edge(&window, |edge| {
            let in_line = edges.map(|along| edge.map(|end| is_in_line(along, end)));
            for along in (0..2).filter(|along| in_line[*along] == [true; 2] && edges_meet(edge, edges[1 - along])) {
                let Strands { rings, lines } = &mut strands[side][along];
                *(if part.family() == Family::Area { rings } else { lines }) += 1;
            }
            has_third_ring |= part.family() == Family::Area && !in_line.contains(&[true; 2]) && is_in_line(edge, near);
            (0..2).any(|end| in_line[0][end] && in_line[1][end])
        });
        // That vertex is a node, and its star says it all.
        if is_at_vertex {
            return false;
        }
    }
    // An invalid polygon may cross itself just here.
    if has_third_ring && edges.iter().all(|edge| is_in_line(*edge, near)) {
        record_star(shapes, near, matrix);
        return false;
    }
    let place = |rings: usize| if rings > 0 { Boundary } else { Inside };
    matrix.raise(strands.map(|[first, second]| place(first.rings + second.rings)), 0);
    let mut is_plain = true;
    for (side, other) in [(0, 1), (1, 0)] {
        let (own, across, shared) = (strands[side][side], strands[other][other], strands[other][side]);
        is_plain &= own.rings + own.lines == 1 && shared.rings + shared.lines == 0 && shapes[side].parts().count() == 1;
        // A stretch that both share is seen from the nodes at its ends.
        if shared.rings + shared.lines > 0 {
            continue;
        }
        let is_in_area = |part: Shape<'_>| part.family() == Family::Area && part.is_inside_beside(near);
        let halves: &[_] = match across.rings % 2 {
            1 => &[Inside, Outside],
            _ if shapes[other].parts().any(is_in_area) => &[Inside],
            _ => &[Outside],
        };
        for half in halves {
            matrix.raise_for(side, place(own.rings), *half, 1);
            if own.rings % 2 == 1 {
                [Inside, Outside].into_iter().for_each(|flank| matrix.raise_for(side, flank, *half, 2));
            }
        }
    }
    is_plain
}

fn near_crossing([[from, to], [start, end]]: [Edge; 2]) -> Xy {
    let [before, after] = [from, to].map(|point| orientation(start, end, point));
    [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * (before / (before - after)))
}

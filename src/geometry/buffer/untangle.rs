//! The outline of a short closed curve, without a general overlay.
//!
//! Crossings are found with exact tests. Wherever the curve touches itself, or its outline is more than
//! one ring, there is no answer.

use crate::geometry::{Bounds, Xy, edges_meet, orientation, signed_area};

/// The search for crossings is quadratic at worst.
const MOST_POINTS: usize = 1024;

/// Whether a closed ring is known to run anticlockwise and never meet itself.
pub fn is_simple_shell(ring: &[Xy]) -> bool {
    ring.len() > 3 && (is_star(ring) || (signed_area(ring) > 0.0 && crossings(ring).is_some_and(|all| all.is_empty())))
}

/// Whether it goes once round its middle and never turns back.
fn is_star(ring: &[Xy]) -> bool {
    let (centre, mut rounds) = (Bounds::of(ring).centre(), 0);
    let advances = |edge: &[Xy]| {
        rounds += u32::from(edge[0][1] < centre[1] && edge[1][1] >= centre[1]);
        orientation(edge[0], edge[1], centre) > 0.0
    };
    ring.windows(2).all(advances) && rounds == 1
}

/// The one ring round all that `curve` winds anticlockwise about.
pub fn untangled(curve: &[Xy]) -> Option<Vec<Xy>> {
    struct Pass {
        edge: usize,
        fraction: f64,
        crossing: usize,
        place: Xy,
        /// The change of winding on the curve's right.
        step: i32,
    }
    let mut passes = Vec::new();
    for (crossing, [first, second]) in crossings(curve)?.into_iter().enumerate() {
        let sides = |edge: usize, other: usize| {
            let [from, to] = [edge, edge + 1].map(|at| orientation(curve[other], curve[other + 1], curve[at]));
            (from / (from - to), if to > 0.0 { 1 } else { -1 })
        };
        let ((fraction, step), (a, b)) = (sides(first, second), (curve[first], curve[first + 1]));
        let place = [0, 1].map(|axis| a[axis] + (b[axis] - a[axis]) * fraction);
        passes.push(Pass { edge: first, fraction, crossing, place, step });
        passes.push(Pass { edge: second, fraction: sides(second, first).0, crossing, place, step: -step });
    }
    let edges = curve.len() - 1;
    let start = (0..edges).reduce(|best, at| if curve[at] < curve[best] { at } else { best })?;
    // From the westernmost vertex, which has nothing on its right if the curve turns left there.
    if orientation(curve[(start + edges - 1) % edges], curve[start], curve[start + 1]) <= 0.0 {
        return None;
    }
    passes.iter_mut().for_each(|pass| pass.edge += if pass.edge < start { edges } else { 0 });
    passes.sort_unstable_by(|a, b| a.edge.cmp(&b.edge).then(a.fraction.total_cmp(&b.fraction)));

    let mut ring = Vec::with_capacity(curve.len());
    let (mut winding, mut next, mut entered) = (0, start, 0);
    let vertex = |at: usize| curve[if at > edges { at - edges } else { at }];
    for pass in passes {
        if winding == 0 {
            ring.extend((next..=pass.edge).map(vertex));
            ring.push(pass.place);
            entered = pass.crossing;
        }
        (winding, next) = (winding + pass.step, pass.edge + 1);
        // Coming out elsewhere than it went in, the curve goes on to a hole.
        if winding < 0 || (winding == 0 && pass.crossing != entered) {
            return None;
        }
    }
    ring.extend((next..=start + edges).map(vertex));
    // Crossings were rounded.
    is_simple_shell(&ring).then_some(ring)
}

/// The pairs of edges that cross, if no others meet.
fn crossings(ring: &[Xy]) -> Option<Vec<[usize; 2]>> {
    if !(4..=MOST_POINTS).contains(&ring.len()) {
        return None;
    }
    // A chain keeps to one quadrant, so that its ends give its box and it cannot meet itself.
    let edges = ring.len() - 1;
    let quadrant = |edge: usize| [0, 1].map(|axis| ring[edge + 1][axis] >= ring[edge][axis]);
    let (mut chains, mut found, mut first) = (Vec::with_capacity(16), Vec::new(), 0);
    for end in 1..=edges {
        if end == edges || quadrant(end) != quadrant(first) {
            let chain = [first, end];
            chains.iter().try_for_each(|earlier| cross(ring, *earlier, chain, &mut found))?;
            chains.push(chain);
            first = end;
        }
    }
    Some(found)
}

#[inline]
fn cross(ring: &[Xy], first: [usize; 2], second: [usize; 2], found: &mut Vec<[usize; 2]>) -> Option<()> {
    let bounds = |[from, to]: [usize; 2]| Bounds::at(ring[from]).union(Bounds::at(ring[to]));
    if bounds(first).intersects(&bounds(second)) { cross_near(ring, first, second, found) } else { Some(()) }
}

fn cross_near(ring: &[Xy], [a, b]: [usize; 2], [c, d]: [usize; 2], found: &mut Vec<[usize; 2]>) -> Option<()> {
    if b - a > 1 && b - a >= d - c {
        cross(ring, [a, a.midpoint(b)], [c, d], found)?;
        return cross(ring, [a.midpoint(b), b], [c, d], found);
    }
    if d - c > 1 {
        cross(ring, [a, b], [c, c.midpoint(d)], found)?;
        return cross(ring, [a, b], [c.midpoint(d), d], found);
    }
    let side = |from: usize, to: usize, at: usize| orientation(ring[from], ring[to], ring[at]);
    if b == c || (a == 0 && d == ring.len() - 1) {
        let [from, at, to] = if b == c { [a, b, d] } else { [c, a, b] };
        let goes_on = side(from, at, to) != 0.0 || (ring[from] < ring[at]) == (ring[at] < ring[to]);
        return goes_on.then_some(());
    }
    if edges_meet([ring[a], ring[b]], [ring[c], ring[d]]) {
        if [side(a, b, c), side(a, b, d), side(c, d, a), side(c, d, b)].contains(&0.0) {
            return None;
        }
        found.push([a, c]);
    }
    Some(())
}

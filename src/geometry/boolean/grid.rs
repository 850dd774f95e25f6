//! Between real coordinates and the integers that the overlay works on.
//!
//! On each axis the step is that of `f64` at the largest ordinate, so every place on the grid is a
//! real coordinate exactly, and what is valid there stays valid. Most data lies on the grid already.

use i_overlay::i_float::int::point::IntPoint;

use super::Polygon;
use crate::geometry::validity::is_valid;
use crate::geometry::{Bounds, BoxTree, GeometryBuilder, Xy, edges_meet, orientation};

pub type Node = IntPoint<i64>;
/// A ring on the grid, not closed.
pub type Contour = Vec<Node>;

pub struct Grid<'a> {
    rings: Vec<&'a [Xy]>,
    /// Powers of two.
    steps: Xy,
    scales: Xy,
}

fn is_finite(ring: &[Xy]) -> bool {
    ring.as_flattened().iter().fold(true, |all, ordinate| all & ordinate.is_finite())
}

impl<'a> Grid<'a> {
    /// Takes all the rings of an operation.
    pub fn new(rings: impl Iterator<Item = &'a [Xy]>) -> Self {
        let rings: Vec<&[Xy]> = rings.filter(|ring| is_finite(ring)).collect();
        let bounds = rings.iter().map(|ring| Bounds::of(ring)).fold(Bounds::at([1e-280; 2]), Bounds::union);
        let step = |axis: usize| {
            let largest = bounds.max[axis].max(-bounds.min[axis]);
            f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits()) * f64::EPSILON
        };
        let steps = [0, 1].map(step);
        Self { rings, steps, scales: steps.map(f64::recip) }
    }

    #[inline]
    fn node(&self, [x, y]: Xy) -> Node {
        Node::new((x * self.scales[0]) as i64, (y * self.scales[1]) as i64)
    }

    #[inline]
    fn place(&self, node: Node) -> Xy {
        [node.x as f64 * self.steps[0], node.y as f64 * self.steps[1]]
    }

    /// A distance that no rounding moves an edge by.
    pub fn tolerance(&self) -> f64 {
        64.0 * self.steps[0].max(self.steps[1])
    }

    pub fn contour(&self, ring: &[Xy]) -> Contour {
        let open = ring.strip_suffix(&ring[..ring.len().min(1)]).unwrap_or(ring);
        if is_finite(ring) { open.iter().map(|point| self.node(*point)).collect() } else { Vec::new() }
    }

    pub fn polygons(&self, shapes: &[Vec<Contour>]) -> Vec<Polygon> {
        let ring = |nodes: &Contour| nodes.iter().chain(nodes.first()).map(|node| self.place(*node)).collect();
        let mut polygons: Vec<Polygon> = shapes.iter().map(|shape| shape.iter().map(ring).collect()).collect();
        let is_on_grid = |point: &Xy| self.place(self.node(*point)).map(f64::to_bits) == point.map(f64::to_bits);
        if !shapes.is_empty() && !self.rings.iter().copied().flatten().all(is_on_grid) {
            let mut restored = polygons.clone();
            self.give_back(&mut restored);
            // A sliver can turn inside out without any edges crossing.
            let mut builder = GeometryBuilder::default();
            super::push_polygons(&restored, &mut builder);
            if is_valid(builder.finish().get(0)) {
                polygons = restored;
            }
        }
        polygons
    }

    /// Returns vertices to where they were before rounding, except those whose edges would then cross others.
    fn give_back(&self, polygons: &mut [Polygon]) {
        let mut vertices: Vec<(Node, Xy)> =
            self.rings.iter().copied().flatten().map(|point| (self.node(*point), *point)).collect();
        vertices.sort_by_key(|(node, _)| *node);
        vertices.dedup_by_key(|(node, _)| *node);
        let mut by_y: Vec<(i64, f64)> = vertices.iter().map(|(node, point)| (node.y, point[1])).collect();
        by_y.sort_by_key(|(y, _)| *y);
        // A crossing takes any input's ordinate that it shares, which keeps upright and level edges so.
        let original = |rounded: Xy| {
            let node = self.node(rounded);
            vertices.binary_search_by_key(&node, |it| it.0).map_or_else(
                |_| {
                    let x = vertices.binary_search_by_key(&node.x, |it| it.0.x).map(|at| vertices[at].1[0]);
                    let y = by_y.binary_search_by_key(&node.y, |it| it.0).map(|at| by_y[at].1);
                    [x.unwrap_or(rounded[0]), y.unwrap_or(rounded[1])]
                },
                |at| vertices[at].1,
            )
        };
        polygons.iter_mut().flatten().flatten().for_each(|point| *point = original(*point));
        loop {
            let rounded = |point: Xy| self.place(self.node(point));
            let mut culprits = crossing_ends(polygons, |point| rounded(point) != point);
            if culprits.is_empty() {
                return;
            }
            let order = |a: &Xy, b: &Xy| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1]));
            culprits.sort_unstable_by(order);
            for point in polygons.iter_mut().flatten().flatten() {
                if culprits.binary_search_by(|culprit| order(culprit, point)).is_ok() {
                    *point = rounded(*point);
                }
            }
        }
    }
}

/// The suspect ends of edges that meet another anywhere but at an end of both.
fn crossing_ends(polygons: &[Polygon], is_suspect: impl Fn(Xy) -> bool) -> Vec<Xy> {
    let edges: Vec<[Xy; 2]> =
        polygons.iter().flatten().flat_map(|ring| ring.windows(2)).map(|edge| [edge[0], edge[1]]).collect();
    let boxes: Vec<Bounds> = edges.iter().map(|edge| Bounds::of(edge)).collect();
    let (tree, mut ends) = (BoxTree::new(&boxes), Vec::new());
    for (number, edge) in edges.iter().enumerate().filter(|(_, edge)| edge.iter().any(|end| is_suspect(*end))) {
        if tree.any(&boxes[number], |other| other as usize != number && clash(*edge, edges[other as usize])) {
            ends.extend(edge.iter().filter(|end| is_suspect(**end)));
        }
    }
    ends
}

/// Whether two edges have more in common than an end of both.
fn clash([a, b]: [Xy; 2], [c, d]: [Xy; 2]) -> bool {
    let (shared, ours, theirs) = match () {
        () if a == c => (a, b, d),
        () if a == d => (a, b, c),
        () if b == c => (b, a, d),
        () if b == d => (b, a, c),
        () => return edges_meet([a, b], [c, d]),
    };
    !Bounds::of(&[ours, theirs]).contains(&Bounds::at(shared)) && orientation(shared, ours, theirs) == 0.0
        || ours == theirs
}

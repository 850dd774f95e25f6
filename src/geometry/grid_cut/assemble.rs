//! Makes valid polygons of the rings that are left in a tile.

use std::collections::HashMap;

use super::vertex::{Chain, Edges, Point};
use crate::geometry::boolean::{Fill, resolve};
use crate::geometry::{
    Bounds, BoxTree, Dimensions, GeometryBuilder, Kind, Role, Xy, edges_meet, nest_rings, orientation, signed_area,
};

/// Up to this many edges are compared pair by pair.
const FEW_EDGES: usize = 24;

/// What `rings` enclose by the even-odd rule, as closed rings: each shell, and then its holes, wound the other way.
pub(super) fn polygons(mut chains: Vec<Chain>, edges: &Edges, is_clockwise: bool) -> Vec<(Role, Vec<Point>)> {
    for ring in &mut chains {
        ring.extend((ring[0].point.xy != ring[ring.len() - 1].point.xy).then_some(ring[0]));
    }
    let rings: Vec<Vec<Point>> = chains.iter().map(|ring| ring.iter().map(|vertex| vertex.point).collect()).collect();
    let outlines: Vec<Vec<Xy>> = rings.iter().map(|ring| outline(ring)).collect();
    let mut nested = if are_apart(&outlines) { nest(rings, &outlines) } else { mend(&pinned(&chains, edges)) };
    for (role, ring) in &mut nested {
        if (signed_area(&outline(ring)) < 0.0) != (is_clockwise == (*role == Role::Shell)) {
            ring.reverse();
        }
    }
    nested
}

fn outline(ring: &[Point]) -> Vec<Xy> {
    let mut xy: Vec<Xy> = ring.iter().map(|point| point.xy).collect();
    xy.dedup();
    xy
}

/// Whether no ring meets itself or another.
fn are_apart(rings: &[Vec<Xy>]) -> bool {
    let (mut edges, mut next) = (Vec::new(), Vec::new());
    for ring in rings {
        if ring.len() < 4 || (ring.len() == 4 && orientation(ring[0], ring[1], ring[2]) == 0.0) {
            return false;
        }
        next.extend((edges.len() + 1..edges.len() + ring.len() - 1).chain([edges.len()]));
        edges.extend(ring.windows(2).map(|edge| [edge[0], edge[1]]));
    }
    // Neighbours need no test: an edge that doubles back also meets the next but one.
    let meet = |a: usize, b: usize| a < b && next[a] != b && next[b] != a && edges_meet(edges[a], edges[b]);
    if edges.len() <= FEW_EDGES {
        return !(0..edges.len()).any(|b| (0..b).any(|a| meet(a, b)));
    }
    let boxes: Vec<Bounds> = edges.iter().map(|edge| Bounds::of(edge)).collect();
    let tree = BoxTree::new(&boxes);
    !(0..edges.len()).any(|a| tree.any(&boxes[a], |b| meet(a, b as usize)))
}

fn nest(mut rings: Vec<Vec<Point>>, outlines: &[Vec<Xy>]) -> Vec<(Role, Vec<Point>)> {
    if rings.len() == 1 {
        return vec![(Role::Shell, rings.remove(0))];
    }
    let mut column = GeometryBuilder::default();
    for outline in outlines {
        column.extend_xy(outline.iter().copied());
        column.end_path(Role::Shell);
        column.end_geometry(Kind::Polygon, Dimensions::XY);
    }
    nest_rings(&column.finish()).into_iter().map(|(ring, role)| (role, std::mem::take(&mut rings[ring]))).collect()
}

/// Rounding a cut turns its edge a little. A vertex that touched the edge is put into it, so that it does not cross.
fn pinned(rings: &[Chain], edges: &Edges) -> Vec<Vec<Point>> {
    let places: Vec<Bounds> = rings.iter().flatten().map(|vertex| Bounds::at(vertex.point.xy)).collect();
    let tree = BoxTree::new(&places);
    let pin = |ring: &Chain| {
        let mut points = Vec::new();
        for pair in ring.windows(2) {
            let ([from, to], whole) = ([pair[0].point, pair[1].point], edges.ends(pair[0].edge));
            points.push(from);
            if whole.contains(&from.xy) && whole.contains(&to.xy) {
                continue;
            }
            let (start, reach) = (points.len(), |xy: Xy| (xy[0] - from.xy[0]).hypot(xy[1] - from.xy[1]));
            tree.search(&Bounds::of(&[from.xy, to.xy]), |vertex| {
                let xy = places[vertex as usize].min;
                if xy != from.xy && xy != to.xy && orientation(whole[0], whole[1], xy) == 0.0 {
                    points.push(from.towards(to, reach(xy) / reach(to.xy), xy));
                }
            });
            points[start..].sort_by(|a, b| reach(a.xy).total_cmp(&reach(b.xy)));
        }
        points.push(ring[ring.len() - 1].point);
        points
    };
    rings.iter().map(pin).collect()
}

/// For rings that touch or cross. A new vertex has the Z and M of the nearest edge.
fn mend(rings: &[Vec<Point>]) -> Vec<(Role, Vec<Point>)> {
    let outlines: Vec<Vec<Xy>> = rings.iter().map(|ring| outline(ring)).collect();
    let key = |xy: Xy| xy.map(|ordinate| (ordinate + 0.0).to_bits());
    let known: HashMap<_, Point> = rings.iter().flatten().map(|point| (key(point.xy), *point)).collect();
    let edges: Vec<&[Point]> = rings.iter().flat_map(|ring| ring.windows(2)).collect();
    let boxes: Vec<Bounds> = edges.iter().map(|edge| Bounds::of(&[edge[0].xy, edge[1].xy])).collect();
    let (tree, bounds) = (BoxTree::new(&boxes), boxes.iter().copied().collect::<Bounds>());
    let margin = 1e-9 * bounds.edges().into_iter().map(f64::abs).fold(0.0, f64::max);
    let interpolate = |xy: Xy| {
        let xy = [0, 1].map(|axis| xy[axis].clamp(bounds.min[axis], bounds.max[axis]));
        let mut nearest = (f64::INFINITY, Point { xy, ..rings[0][0] });
        tree.search(&Bounds::at(xy).grown([margin; 2]), |edge| {
            let (from, to) = (edges[edge as usize][0], edges[edge as usize][1]);
            let [[dx, dy], [x, y]] = [to.xy, xy].map(|end| [end[0] - from.xy[0], end[1] - from.xy[1]]);
            let share = ((x * dx + y * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
            let distance = (x - share * dx).hypot(y - share * dy);
            if distance < nearest.0 {
                nearest = (distance, from.towards(to, share, xy));
            }
        });
        nearest.1
    };
    let point = |xy: Xy| known.get(&key(xy)).copied().unwrap_or_else(|| interpolate(xy));
    let polygons = resolve(&outlines.iter().map(Vec::as_slice).collect::<Vec<_>>(), Fill::EvenOdd);
    let rings = polygons.into_iter().flat_map(|polygon| polygon.into_iter().enumerate());
    rings
        .map(|(at, ring)| (if at == 0 { Role::Shell } else { Role::Hole }, ring.into_iter().map(point).collect()))
        .collect()
}

//! Parts lines, or the rings of an area, at one seam.

use std::cmp::Ordering;

use super::vertex::{Chain, Edges, Point, Vertex};

/// What is before the seam, and what is after it.
pub(super) type Halves = [Vec<Chain>; 2];

#[derive(Clone, Copy)]
pub(super) struct Seam {
    pub axis: usize,
    pub at: f64,
    /// The half that takes lines along it.
    pub owner: usize,
}

impl Seam {
    /// Nothing for a vertex on the seam.
    fn half(self, vertex: &Vertex) -> Option<usize> {
        let at = vertex.point.xy[self.axis];
        (at != self.at).then_some(usize::from(at > self.at))
    }

    fn order(self, a: &Point, b: &Point) -> Ordering {
        (a.xy[1 - self.axis] + 0.0).total_cmp(&(b.xy[1 - self.axis] + 0.0))
    }

    /// Calls `step` for each stretch between vertices, with a cut put in wherever the seam is crossed.
    fn walk<'a>(self, mut path: impl Iterator<Item = &'a Vertex>, edges: &Edges, mut step: impl FnMut(Vertex, Vertex)) {
        let Some(mut from) = path.next().copied() else { return };
        for to in path {
            if self.half(&from).zip(self.half(to)).is_some_and(|(ours, theirs)| ours != theirs) {
                let cut = edges.cut(from.edge, self.axis, self.at);
                step(std::mem::replace(&mut from, cut), cut);
            }
            step(std::mem::replace(&mut from, *to), *to);
        }
    }

    pub fn split_lines(self, lines: Vec<Chain>, edges: &mut Edges) -> Halves {
        let mut halves = Halves::default();
        for line in lines {
            let (mut run, mut current) = (vec![line[0]], None);
            self.walk(line.iter(), edges, |from, to| {
                if from.point.xy != to.point.xy {
                    let half = self.half(&from).or(self.half(&to)).unwrap_or(self.owner);
                    if let Some(left) = current.replace(half).filter(|left| *left != half) {
                        halves[left].push(std::mem::replace(&mut run, vec![from]));
                    }
                }
                run.push(to);
            });
            if let Some(half) = current {
                halves[half].push(run);
            }
        }
        halves
    }

    /// Each half's rings enclose, by the even-odd rule, what `rings` enclosed on that side. They may touch.
    pub fn split_rings(self, rings: Vec<Chain>, edges: &mut Edges) -> Halves {
        let (mut halves, mut arcs, mut stops) = (Halves::default(), Halves::default(), Vec::new());
        for ring in rings {
            let first = self.half(&ring[0]);
            if let Some(half) = first.filter(|_| ring.iter().all(|vertex| self.half(vertex) == first)) {
                halves[half].push(ring);
                continue;
            }
            // A closing vertex would be a repeated one in the middle of an arc.
            let is_closed = ring.len() > 1 && ring[0].point.is(&ring[ring.len() - 1].point);
            let ring = &ring[..ring.len() - usize::from(is_closed)];
            // What comes before the seam is first met is the end of the last arc.
            let (mut arc, mut lead) = (Vec::new(), None);
            self.walk(ring.iter().chain(&ring[..1]), edges, |from, to| {
                arc.push(from);
                if self.half(&to).is_none() {
                    stops.push(to.point);
                    match self.half(&from) {
                        Some(half) => {
                            arc.push(to);
                            let arc = std::mem::take(&mut arc);
                            if self.half(&arc[0]).is_some() { lead = Some(arc) } else { arcs[half].push(arc) }
                        }
                        None => arc.clear(),
                    }
                }
            });
            if let Some((half, lead)) = first.zip(lead) {
                arc.extend(lead);
                arcs[half].push(arc);
            }
        }
        stops.sort_by(|a, b| self.order(a, b));
        stops.dedup_by_key(|stop| stop.xy);
        for (arcs, rings) in arcs.iter().zip(&mut halves) {
            self.close(arcs, &stops, edges, rings);
        }
        halves
    }

    /// Joins arcs into rings. Along the seam, the area lies between their first and second ends, their third and
    /// fourth, and so on. The joins take in the `stops` that they pass, so both halves have the same vertices.
    fn close(self, arcs: &[Chain], stops: &[Point], edges: &mut Edges, rings: &mut Vec<Chain>) {
        // Arc `n` has the ends `2n` and `2n + 1`.
        let point = |end: usize| arcs[end / 2][(end % 2) * (arcs[end / 2].len() - 1)].point;
        let mut ends: Vec<usize> = (0..2 * arcs.len()).collect();
        ends.sort_by(|a, b| self.order(&point(*a), &point(*b)));
        let mut partners = vec![0; ends.len()];
        for [a, b] in ends.as_chunks().0 {
            (partners[*a], partners[*b]) = (*b, *a);
        }
        let mut is_used = vec![false; arcs.len()];
        for first in 0..arcs.len() {
            let (mut ring, mut entry) = (Chain::new(), 2 * first);
            while !std::mem::replace(&mut is_used[entry / 2], true) {
                let arc = &arcs[entry / 2];
                if entry % 2 == 0 {
                    ring.extend(&arc[..arc.len() - 1]);
                } else {
                    ring.extend(arc.windows(2).rev().map(|pair| Vertex { point: pair[1].point, edge: pair[0].edge }));
                }
                let mut from = point(entry ^ 1);
                entry = partners[entry ^ 1];
                let [mut at, last] =
                    [from, point(entry)].map(|end| stops.partition_point(|stop| self.order(stop, &end).is_lt()));
                while at != last {
                    at = if at < last { at + 1 } else { at - 1 };
                    ring.push(edges.add(std::mem::replace(&mut from, stops[at]), stops[at]));
                }
            }
            rings.extend((!ring.is_empty()).then_some(ring));
        }
    }
}

//! Joins ways end to end into rings.

use std::collections::HashMap;

use super::element::Vertex;

/// What makes two vertices one: the same node, or where the file gives no ids, the same position.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Joint {
    Node(i64),
    Place(Option<[u64; 2]>),
}

fn joint(vertex: &Vertex) -> Joint {
    vertex.id.map_or(Joint::Place(vertex.place.map(|place| place.map(f64::to_bits))), Joint::Node)
}

pub fn is_closed(line: &[Vertex]) -> bool {
    line.first().map(joint) == line.last().map(joint)
}

/// The rings, or a vertex from which no way goes on. No way may be empty.
///
/// Rings that touch where their ways end stay separate rings.
pub fn join(ways: &[Vec<Vertex>]) -> Result<Vec<Vec<Vertex>>, Vertex> {
    let mut ending_at: HashMap<Joint, Vec<usize>> = HashMap::new();
    for (at, way) in ways.iter().enumerate().rev().filter(|(_, way)| !is_closed(way)) {
        [&way[0], &way[way.len() - 1]].into_iter().for_each(|end| ending_at.entry(joint(end)).or_default().push(at));
    }
    let (mut rings, mut is_used) = (Vec::new(), vec![false; ways.len()]);
    for first in 0..ways.len() {
        if std::mem::replace(&mut is_used[first], true) {
            continue;
        }
        let mut path = ways[first].clone();
        let mut passed = HashMap::from([(joint(&path[0]), 0)]);
        loop {
            let (last, end) = (path.len() - 1, path[path.len() - 1]);
            if let Some(&start) = passed.get(&joint(&end)) {
                let ring = path[start..].to_vec();
                path.truncate(start + 1);
                passed.retain(|_, at| *at <= start);
                rings.push(ring);
                if start == 0 {
                    break;
                }
            } else {
                passed.insert(joint(&end), last);
            }
            let candidates = ending_at.entry(joint(&end)).or_default();
            let next = std::iter::from_fn(|| candidates.pop()).find(|at| !is_used[*at]).ok_or(end)?;
            is_used[next] = true;
            if joint(&ways[next][0]) == joint(&end) {
                path.extend(&ways[next][1..]);
            } else {
                path.extend(ways[next].iter().rev().skip(1));
            }
        }
    }
    Ok(rings)
}

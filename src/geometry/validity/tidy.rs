//! The repairs that only leave vertices out, or close a ring.

use std::collections::VecDeque;

use super::vertices::{check_spikes, is_collapsed, is_finite, is_repeat, is_spike};
use super::{Check, Rules, is_ring};
use crate::geometry::{Geometries, Geometry, GeometryBuilder, Path, Role, Xy};

/// Without non-finite vertices and collapsed parts, nor the repeats and spikes that the rules forbid.
pub fn tidied(geometry: Geometry<'_>, rules: &Rules<'_>) -> Geometries {
    let (mut into, mut has_shell) = (GeometryBuilder::default(), false);
    for path in geometry.paths() {
        has_shell &= path.role == Role::Hole;
        let kept = kept_vertices(path, rules);
        let xy: Vec<Xy> = kept.iter().map(|at| path.xy[*at]).collect();
        if path.role.family().is_some() && (xy.is_empty() || is_collapsed(Path { xy: &xy, ..path })) {
            continue;
        }
        let [z, m] = [path.z, path.m].map(|all| all.map(|all| kept.iter().map(|at| all[*at]).collect::<Vec<_>>()));
        // A hole that outlives its shell is outside it, and so an area of its own.
        let role = if is_ring(path) && !has_shell { Role::Shell } else { path.role };
        has_shell = is_ring(path);
        into.push_path(Path { role, xy: &xy, z: z.as_deref(), m: m.as_deref() });
    }
    into.end_geometry(geometry.kind(), geometry.dimensions());
    into.finish()
}

fn kept_vertices(path: Path<'_>, rules: &Rules<'_>) -> Vec<usize> {
    let mut kept: Vec<usize> = (0..path.xy.len()).filter(|at| is_finite(&path.xy[*at])).collect();
    if let [first, .., last] = kept[..]
        && is_ring(path)
        && path.xy[first] != path.xy[last]
    {
        kept.push(first);
    }
    if rules.has(Check::RepeatedPoints) {
        kept.dedup_by(|a, b| is_repeat(path, *a, *b));
    }
    let mut spikes = Vec::new();
    if rules.has(Check::Spikes) {
        check_spikes(path, rules, &mut spikes);
    }
    if spikes.is_empty() { kept } else { without_spikes(path, &kept, rules) }
}

/// Leaving out a tip may make a spike of its neighbour, which then goes too.
fn without_spikes(path: Path<'_>, vertices: &[usize], rules: &Rules<'_>) -> Vec<usize> {
    let is_sharp = |corner: [usize; 3]| is_spike(corner.map(|at| path.xy[at]), rules);
    let push = |kept: &mut VecDeque<usize>, at: usize| {
        while kept.len() >= 2 && is_sharp([kept[kept.len() - 2], kept[kept.len() - 1], at]) {
            kept.pop_back();
        }
        if kept.back().is_none_or(|last| path.xy[*last] != path.xy[at]) {
            kept.push_back(at);
        }
    };
    let mut kept = VecDeque::new();
    vertices.iter().for_each(|at| push(&mut kept, *at));
    while is_ring(path) && kept.len() >= 4 && is_sharp([kept[kept.len() - 2], kept[0], kept[1]]) {
        kept.pop_front();
        kept.pop_back();
        let start = kept[0];
        push(&mut kept, start);
    }
    kept.into()
}

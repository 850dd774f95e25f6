//! Cuts lines where they enter and leave areas.
//!
//! A stretch along a boundary is inside, and a line that only touches one is not cut there. Pieces keep
//! their line's order, direction and vertices, and gain only their ends, where Z and M are interpolated.

use super::mask::Masks;
use super::part::{between, share_along, zm_at};
use super::{Mask, Part};
use crate::geometry::{Bounds, Geometry, Path, Role, Xy, edges_meet, orientation};

/// The pieces of a geometry's lines inside the union of `masks`, and those outside.
pub fn split_line(lines: Geometry<'_>, masks: &[Mask<'_>]) -> [Vec<Part>; 2] {
    let (masks, mut sides, mut cuts) = (Masks::new(masks), [Vec::new(), Vec::new()], Vec::new());
    for line in lines.paths().filter(|path| path.role == Role::Line && !path.xy.is_empty()) {
        split_path(&line, &masks, &mut cuts, &mut sides);
    }
    sides
}

/// A place on an edge of the line where it meets a boundary.
#[derive(Clone, Copy)]
struct Cut {
    share: f64,
    at: Xy,
    /// 1 where a stretch along the boundary starts, and −1 where it ends.
    along: i32,
}

fn split_path(line: &Path<'_>, masks: &Masks<'_>, cuts: &mut Vec<Cut>, sides: &mut [Vec<Part>; 2]) {
    let start = |at, zm| Part { role: Role::Line, xy: vec![at], zm: vec![zm] };
    let (mut piece, mut is_inside) = (start(line.xy[0], zm_at(line, 0)), None);
    // Whether the line has met no boundary since its side was last found.
    let mut is_settled = false;
    for (vertex, ends) in line.xy.windows(2).enumerate() {
        let (edge, zm) = ([ends[0], ends[1]], [zm_at(line, vertex), zm_at(line, vertex + 1)]);
        if edge[0] != edge[1] {
            cuts.clear();
            masks.search(&Bounds::of(&edge), |boundary| add_cuts(edge, boundary, cuts));
            let is_clear = cuts.is_empty();
            cuts.sort_by(|a, b| a.share.total_cmp(&b.share));
            cuts.push(Cut { share: 1.0, at: edge[1], along: 0 });
            let (mut from, mut along) = (Cut { share: 0.0, at: edge[0], along: 0 }, 0);
            for to in cuts.iter().filter(|_| !(is_clear && is_settled)) {
                if to.share > from.share && to.at != from.at && from.at != edge[1] {
                    let probe = if is_clear { from.at } else { between(from.at, to.at, 0.5) };
                    let here = along > 0 || masks.covers(probe);
                    if is_inside.replace(here) == Some(!here) {
                        let cut_zm = between(zm[0], zm[1], from.share);
                        if from.share > 0.0 {
                            piece.xy.push(from.at);
                            piece.zm.push(cut_zm);
                        }
                        sides[usize::from(here)].push(std::mem::replace(&mut piece, start(from.at, cut_zm)));
                    }
                    from = *to;
                }
                along += to.along;
            }
            is_settled = is_clear;
        }
        piece.xy.push(edge[1]);
        piece.zm.push(zm[1]);
    }
    sides[usize::from(!is_inside.unwrap_or_else(|| masks.covers(line.xy[0])))].push(piece);
}

fn add_cuts(edge: [Xy; 2], [c, d]: [Xy; 2], cuts: &mut Vec<Cut>) {
    if !edges_meet(edge, [c, d]) {
        return;
    }
    // Neighbours run their shared edge in opposite directions, and must find the same crossing.
    let (c, d) = if c <= d { (c, d) } else { (d, c) };
    let cut = |at: Xy, along| match share_along(edge, at) {
        0.0 => Cut { share: 0.0, at: edge[0], along },
        1.0 => Cut { share: 1.0, at: edge[1], along },
        share => Cut { share, at, along },
    };
    match [c, d].map(|end| orientation(edge[0], edge[1], end) == 0.0) {
        [true, true] => {
            let way = if edge[0] < edge[1] { 1 } else { -1 };
            cuts.extend([cut(c, way), cut(d, -way)]);
        }
        [true, false] => cuts.push(cut(c, 0)),
        [false, true] => cuts.push(cut(d, 0)),
        [false, false] => {
            let [before, after] = edge.map(|end| orientation(c, d, end).abs());
            let at = between(edge[0], edge[1], before / (before + after));
            // Rounding must not take a crossing off an upright or level boundary.
            cuts.push(cut([0, 1].map(|axis| if c[axis] == d[axis] { c[axis] } else { at[axis] }), 0));
        }
    }
}

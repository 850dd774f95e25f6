//! A large area as seen from a small box: in full detail there, and in a few strokes elsewhere.
//!
//! A stretch of ring whose own box misses the window is replaced by its chord. That changes
//! nothing outside the stretch's box, so the rings wind round each place in the window as before.

use super::{Fill, resolve};
use crate::geometry::{Bounds, BoxTree, Geometry, Kind, Role, Xy};

/// Edges under a box of the lowest level, and boxes under one of the next.
const RUN: usize = 16;
const FAN_OUT: usize = 4;

/// Rings that wind positively round what the even-odd rule covers.
pub struct Outline {
    rings: Vec<Ring>,
    tree: BoxTree,
}

struct Ring {
    xy: Vec<Xy>,
    /// From the boxes of runs up to the one of the whole ring.
    levels: Vec<Vec<Bounds>>,
}

impl Outline {
    pub fn new(area: Geometry<'_>) -> Self {
        let paths: Vec<_> = area.paths().collect();
        let members = paths.chunk_by(|_, next| next.role != Role::Shell || area.kind() != Kind::GeometryCollection);
        let polygons =
            members.flat_map(|member| resolve(&member.iter().map(|path| path.xy).collect::<Vec<_>>(), Fill::EvenOdd));
        let rings: Vec<Ring> = polygons.flatten().map(Ring::new).collect();
        let boxes: Vec<Bounds> = rings.iter().map(|ring| ring.levels[ring.levels.len() - 1][0]).collect();
        Self { tree: BoxTree::new(&boxes), rings }
    }

    /// Adds closed rings that cover the same part of `window`.
    pub fn near(&self, window: &Bounds, into: &mut Vec<Vec<Xy>>) {
        self.tree.search(window, |number| {
            let (ring, mut xy) = (&self.rings[number as usize], Vec::new());
            ring.trace(ring.levels.len() - 1, 0, window, &mut xy);
            xy.push(ring.xy[0]);
            into.push(xy);
        });
    }
}

impl Ring {
    fn new(xy: Vec<Xy>) -> Self {
        let run = |first: usize| Bounds::of(&xy[first..xy.len().min(first + RUN + 1)]);
        let mut levels: Vec<Vec<Bounds>> = vec![(0..xy.len() - 1).step_by(RUN).map(run).collect()];
        while let Some(below) = levels.last().filter(|level| level.len() > 1) {
            levels.push(below.chunks(FAN_OUT).map(|boxes| boxes.iter().copied().collect()).collect());
        }
        Self { xy, levels }
    }

    /// Adds a stretch without its last vertex.
    fn trace(&self, level: usize, stretch: usize, window: &Bounds, into: &mut Vec<Xy>) {
        let first = stretch * RUN * FAN_OUT.pow(level as u32);
        match self.levels[level].get(stretch) {
            None => {}
            Some(bounds) if !bounds.intersects(window) => into.push(self.xy[first]),
            Some(_) if level == 0 => into.extend(&self.xy[first..(first + RUN).min(self.xy.len() - 1)]),
            Some(_) => (0..FAN_OUT).for_each(|child| self.trace(level - 1, stretch * FAN_OUT + child, window, into)),
        }
    }
}

//! A reprojected copy that covers the same ground as the original, for a join to test.
//!
//! An edge is straight in its own system and curved in another: moving only its ends would put
//! Colorado's northern border 7 km into Wyoming. So edges are halved until the pieces follow the curve.

use super::{Faults, Reprojection};
use crate::error::Result;
use crate::geometry::{AreaLocator, Bounds, Dimensions, Family, Geometries, Geometry, GeometryBuilder, Location, Xy};
use crate::notes::Notes;

/// In metres: how far the copy of an edge may stray, and a length that cannot stray so far.
const TOLERANCE: f64 = 0.01;
const SHORT: f64 = 100.0;
/// In metres. A longer edge may bend both ways and have its middle on the chord.
const LONG: f64 = 100_000.0;
const MOST_HALVINGS: u32 = 18;
const SAMPLES_A_SIDE: usize = 7;
const UNFAITHFUL: &str =
    "it reaches past what the other input's system can show: reproject both to one that suits them";

/// A place, and where it goes.
type Pair = (Xy, Xy);

impl Reprojection {
    /// As [`Self::apply`], with vertices added to long edges, and without Z and M.
    pub fn apply_to_edges(&self, geometries: &Geometries, faults: &mut Faults, notes: &Notes) -> Result<Geometries> {
        let moved = self.apply(geometries, faults, notes)?;
        let mut copies = GeometryBuilder::default();
        let is_small = |(original, copy): (Geometry<'_>, Geometry<'_>)| {
            self.metres_across(&original.bounds()) <= SHORT
                && copy.bounds().size().iter().all(|it| it * self.metres_a_unit[1] < LONG)
        };
        if geometries.iter().zip(moved.iter()).all(is_small) {
            return Ok(moved);
        }
        for (row, (original, copy)) in geometries.iter().zip(moved.iter()).enumerate() {
            for (path, moved) in original.paths().zip(copy.paths()) {
                let places = || path.xy.iter().copied().zip(moved.xy.iter().copied());
                copies.extend_xy(moved.xy.first().copied());
                for (from, to) in places().zip(places().skip(1)) {
                    if !faults.has(row) && self.follow(from, to, 0, &mut copies).is_none() {
                        faults.add(row, UNFAITHFUL);
                    }
                    copies.extend_xy([to.1]);
                }
                copies.end_path(path.role);
            }
            copies.end_geometry(original.kind(), Dimensions::XY);
        }
        let copies = copies.finish();
        for (row, (original, copy)) in geometries.iter().zip(copies.iter()).enumerate() {
            if !faults.has(row) && !self.keeps_its_inside(original, copy) {
                faults.add(row, UNFAITHFUL);
            }
        }
        Ok(copies)
    }

    fn metres_across(&self, bounds: &Bounds) -> f64 {
        bounds.size()[0].max(bounds.size()[1]) * self.metres_a_unit[0]
    }

    /// Adds the places between two. Nothing if the edge leaves the target's map, or jumps across it.
    fn follow(&self, from: Pair, to: Pair, halvings: u32, into: &mut GeometryBuilder) -> Option<()> {
        let (source, chord) = (Bounds::of(&[from.0, to.0]), [to.1[0] - from.1[0], to.1[1] - from.1[1]]);
        let (length, span) = (self.metres_across(&source), chord[0].hypot(chord[1]));
        if length <= SHORT || halvings == MOST_HALVINGS {
            return (span * self.metres_a_unit[1] < 100.0 * LONG).then_some(());
        }
        let middle = (source.centre(), self.point(source.centre())?);
        let offset = [middle.1[0] - from.1[0], middle.1[1] - from.1[1]];
        let along =
            ((offset[0] * chord[0] + offset[1] * chord[1]) / (span * span).max(f64::MIN_POSITIVE)).clamp(0.25, 0.75);
        let stray = (offset[0] - along * chord[0]).hypot(offset[1] - along * chord[1]);
        if length > LONG || stray * self.metres_a_unit[1] > TOLERANCE {
            self.follow(from, middle, halvings + 1, into)?;
            into.extend_xy([middle.1]);
            self.follow(middle, to, halvings + 1, into)?;
        }
        Some(())
    }

    /// A ring round a projection's blind spot, such as a box round the world, collapses or turns inside out.
    fn keeps_its_inside(&self, original: Geometry<'_>, copy: Geometry<'_>) -> bool {
        let bounds = original.bounds();
        if self.metres_across(&bounds) <= LONG || !original.is_of(Family::Area) {
            return true;
        }
        let (before, after) = (AreaLocator::default(), AreaLocator::default());
        let sample = |number: usize| {
            let cell = [number % SAMPLES_A_SIDE, number / SAMPLES_A_SIDE];
            [0, 1].map(|axis| {
                bounds.min[axis] + bounds.size()[axis] * (cell[axis] as f64 + 0.4142) / SAMPLES_A_SIDE as f64
            })
        };
        let inside =
            (0..SAMPLES_A_SIDE.pow(2)).map(sample).filter(|it| before.locate(original, *it) == Location::Inside);
        let (kept, lost): (Vec<Xy>, Vec<Xy>) =
            inside.partition(|it| self.point(*it).is_some_and(|moved| after.locate(copy, moved) != Location::Outside));
        // One sample may lie within the tolerance of an edge.
        lost.len() <= usize::from(kept.len() > 1)
    }
}

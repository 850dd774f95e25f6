//! Axis-aligned boxes.

use super::Xy;

/// A closed box. [`Bounds::EMPTY`] meets nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: Xy,
    pub max: Xy,
}

impl Bounds {
    pub const EMPTY: Self = Self { min: [f64::INFINITY; 2], max: [f64::NEG_INFINITY; 2] };

    pub fn at(point: Xy) -> Self {
        Self { min: point, max: point }
    }

    /// NaN ordinates are left out.
    pub fn of(points: &[Xy]) -> Self {
        points.iter().fold(Self::EMPTY, |bounds, point| bounds.union(Self::at(*point)))
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        // Comparisons compile to one instruction, where `f64::min` also handles a NaN on the left.
        let least = |ours: f64, theirs: f64| if theirs < ours { theirs } else { ours };
        let most = |ours: f64, theirs: f64| if theirs > ours { theirs } else { ours };
        Self {
            min: [least(self.min[0], other.min[0]), least(self.min[1], other.min[1])],
            max: [most(self.max[0], other.max[0]), most(self.max[1], other.max[1])],
        }
    }

    pub fn is_empty(&self) -> bool {
        !(self.min[0] <= self.max[0] && self.min[1] <= self.max[1])
    }

    pub fn intersects(&self, other: &Self) -> bool {
        (0..2).all(|axis| self.min[axis] <= other.max[axis] && other.min[axis] <= self.max[axis])
    }

    pub fn contains(&self, other: &Self) -> bool {
        (0..2).all(|axis| self.min[axis] <= other.min[axis] && other.max[axis] <= self.max[axis])
    }

    pub fn grown(&self, margin: Xy) -> Self {
        Self {
            min: [0, 1].map(|axis| self.min[axis] - margin[axis]),
            max: [0, 1].map(|axis| self.max[axis] + margin[axis]),
        }
    }

    pub fn centre(&self) -> Xy {
        [0, 1].map(|axis| self.min[axis] / 2.0 + self.max[axis] / 2.0)
    }

    pub fn size(&self) -> Xy {
        [0, 1].map(|axis| self.max[axis] - self.min[axis])
    }

    /// West, south, east, north.
    pub fn edges(&self) -> [f64; 4] {
        [self.min[0], self.min[1], self.max[0], self.max[1]]
    }
}

impl FromIterator<Bounds> for Bounds {
    fn from_iter<I: IntoIterator<Item = Bounds>>(boxes: I) -> Self {
        boxes.into_iter().fold(Self::EMPTY, Self::union)
    }
}

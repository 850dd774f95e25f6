//! Where the seams are, and which tile holds a place.

use crate::geometry::{Bounds, Xy};

/// Column and row.
pub type Tile = [i32; 2];

/// The seams across x or y. Tile `n` runs from seam `n`, which it owns, to seam `n + 1`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    origin: f64,
    /// The length of `count` tiles. As a fraction, the third seam of 0.1 is 0.3 and not 0.30000000000000004.
    span: f64,
    count: f64,
    /// The far edge of an extent, which the tile before it owns.
    end: Option<(i32, f64)>,
}

impl Axis {
    fn of_size(origin: f64, size: f64) -> Self {
        let mut powers = std::iter::successors(Some(1.0), |power| Some(power * 10.0)).take(10);
        let count = powers.find(|power: &f64| (size * power).round() / power == size);
        Self { origin, span: count.map_or(size, |it| (size * it).round()), count: count.unwrap_or(1.0), end: None }
    }

    fn over(min: f64, max: f64, count: i32) -> Self {
        let axis = Self { origin: min, span: max - min, count: count.into(), end: Some((count, max)) };
        // An extent without width is all in its first tile.
        if axis.can_resolve(max) { axis } else { Self::of_size(min, min.abs().max(1.0)) }
    }

    pub fn size(&self) -> f64 {
        self.span / self.count
    }

    /// Whether seams around `at` are distinct numbers.
    fn can_resolve(&self, at: f64) -> bool {
        self.size() > 8.0 * f64::EPSILON * at.abs().max(self.origin.abs())
    }

    fn reaches(&self, at: f64) -> bool {
        self.span.is_finite() && self.can_resolve(at) && (at - self.origin).abs() < self.size() * 2e9
    }

    #[inline]
    pub fn seam(&self, number: i32) -> f64 {
        match self.end {
            Some((last, at)) if last == number => at,
            _ => self.origin + f64::from(number) * self.span / self.count,
        }
    }

    pub fn is_end(&self, seam: i32) -> bool {
        self.end.is_some_and(|(last, _)| last == seam)
    }

    #[inline]
    fn tile(&self, at: f64) -> i32 {
        let mut tile = ((at - self.origin) / self.size()) as i32;
        while self.seam(tile) > at {
            tile -= 1;
        }
        while self.seam(tile + 1) <= at {
            tile += 1;
        }
        tile - i32::from(self.end == Some((tile, at)))
    }

    /// The first and last tile of a stretch.
    #[inline]
    pub fn tiles(&self, min: f64, max: f64) -> [i32; 2] {
        let first = self.tile(min);
        [first, if max < self.seam(first + 1) { first } else { self.tile(max) }]
    }
}

/// Tiles without end in all directions.
#[derive(Clone, Copy, Debug)]
pub struct Grid(pub(super) [Axis; 2]);

impl Grid {
    pub fn of_size(origin: Xy, size: Xy) -> Self {
        Self([0, 1].map(|axis| Axis::of_size(origin[axis], size[axis])))
    }

    /// So many columns and rows fill `extent`, its top and right edges included.
    pub fn over(extent: Bounds, counts: [i32; 2]) -> Self {
        Self([0, 1].map(|axis| Axis::over(extent.min[axis], extent.max[axis], counts[axis])))
    }

    /// Roughly how many tiles a box meets.
    pub fn tiles_in(&self, bounds: &Bounds) -> f64 {
        (0..2).map(|axis| (bounds.size()[axis] / self.0[axis].size()).max(0.0) + 1.0).product()
    }

    /// Whether the tiles in a box can be numbered. The other methods take only such places.
    pub(super) fn reaches(&self, bounds: &Bounds) -> bool {
        (0..2).all(|axis| self.0[axis].reaches(bounds.min[axis]) && self.0[axis].reaches(bounds.max[axis]))
    }

    pub(super) fn tile(&self, point: Xy) -> Tile {
        [0, 1].map(|axis| self.0[axis].tile(point[axis]))
    }

    pub(super) fn bounds(&self, tile: Tile) -> Bounds {
        let corner = |step: i32| [0, 1].map(|axis| self.0[axis].seam(tile[axis] + step));
        Bounds { min: corner(0), max: corner(1) }
    }
}

//! The DE-9IM matrix, and masks for it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::geometry::Location;

/// The dimension of what the interior, boundary and exterior of one geometry share with those of another, row by row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix([Option<u8>; 9]);

fn cell(places: [Location; 2]) -> usize {
    let [row, column] = places.map(|place| Location::Inside as usize - place as usize);
    3 * row + column
}

impl Matrix {
    /// Two exteriors always share an area.
    pub(super) const EMPTY: Self = Self([None, None, None, None, None, None, None, None, Some(2)]);

    /// Records that the two places share something of at least this dimension.
    pub(super) fn raise(&mut self, places: [Location; 2], dimension: u8) {
        self.0[cell(places)] = self.0[cell(places)].max(Some(dimension));
    }

    /// As `raise`, where `own` is a place in geometry number `side`.
    pub(super) fn raise_for(&mut self, side: usize, own: Location, other: Location, dimension: u8) {
        self.raise(if side == 0 { [own, other] } else { [other, own] }, dimension);
    }

    /// Of the two geometries; nothing for an empty one.
    pub(super) fn dimensions(&self) -> [Option<u8>; 2] {
        [[0, 1, 2], [0, 3, 6]].map(|cells| cells.into_iter().filter_map(|at| self.0[at]).max())
    }

    pub(super) fn shared_dimension(&self) -> Option<u8> {
        MEETING.iter().filter_map(|at| self.0[*at]).max()
    }

    pub(super) fn meets(&self) -> bool {
        self.shared_dimension().is_some()
    }

    pub(super) fn fits(&self, mask: &[u8; 9]) -> bool {
        self.0.iter().zip(mask).all(|(dimension, wanted)| match wanted {
            b'*' => true,
            b'T' => dimension.is_some(),
            _ => symbol(*dimension) == *wanted,
        })
    }
}

/// The cells that involve no exterior.
const MEETING: [usize; 4] = [0, 1, 3, 4];

fn symbol(dimension: Option<u8>) -> u8 {
    dimension.map_or(b'F', |dimension| b'0' + dimension)
}

impl fmt::Display for Matrix {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|dimension| fmt::Write::write_char(out, symbol(*dimension).into()))
    }
}

/// Nine of `T`, `F`, `*`, `0`, `1` and `2`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Mask(pub(super) [u8; 9]);

impl Mask {
    /// In any letter case.
    pub fn parse(text: &str) -> Option<Self> {
        let symbols: [u8; 9] = text.to_ascii_uppercase().into_bytes().try_into().ok()?;
        symbols.iter().all(|symbol| b"TF*012".contains(symbol)).then_some(Self(symbols))
    }

    /// Whether only geometries with a point in common can fit it.
    pub fn needs_contact(&self) -> bool {
        MEETING.iter().any(|at| !b"F*".contains(&self.0[*at]))
    }
}

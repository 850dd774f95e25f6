//! The named predicates, as OGC defines them.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::{Mask, Matrix, Shape, intersects, relate};

/// A statement about a first geometry and a second: `Within` holds if the first is within the second.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Predicate {
    Intersects,
    Contains,
    Within,
    Covers,
    CoveredBy,
    Touches,
    Crosses,
    Overlaps,
    Equals,
    Fits(Mask),
}

impl Predicate {
    pub const NAMED: [(&str, Self); 9] = [
        ("intersects", Self::Intersects),
        ("contains", Self::Contains),
        ("within", Self::Within),
        ("covers", Self::Covers),
        ("covered_by", Self::CoveredBy),
        ("touches", Self::Touches),
        ("crosses", Self::Crosses),
        ("overlaps", Self::Overlaps),
        ("equals", Self::Equals),
    ];

    /// A name or a mask, in any letter case.
    pub fn parse(text: &str) -> Option<Self> {
        let named = Self::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        named.map(|(_, predicate)| *predicate).or_else(|| Mask::parse(text).map(Self::Fits))
    }

    /// Whether boxes and kinds leave it open.
    fn is_possible(self, a: Shape<'_>, b: Shape<'_>) -> bool {
        match self {
            Self::Contains | Self::Covers => a.bounds().contains(b.bounds()),
            Self::Within | Self::CoveredBy => b.bounds().contains(a.bounds()),
            // A line of no length is still no point.
            Self::Equals => {
                a.bounds() == b.bounds() && a.parts().next().map(Shape::family) == b.parts().next().map(Shape::family)
            }
            _ => true,
        }
    }

    pub fn holds_in(self, matrix: &Matrix) -> bool {
        let [first, second] = matrix.dimensions();
        let are_lines = first == Some(1) && second == Some(1);
        match (self, first.cmp(&second)) {
            (Self::Intersects, _) => matrix.meets(),
            (Self::Contains, _) => matrix.fits(b"T*****FF*"),
            (Self::Within, _) => matrix.fits(b"T*F**F***"),
            (Self::Covers, _) => matrix.meets() && matrix.fits(b"******FF*"),
            (Self::CoveredBy, _) => matrix.meets() && matrix.fits(b"**F**F***"),
            (Self::Touches, _) => matrix.meets() && matrix.fits(b"F********"),
            (Self::Crosses, Ordering::Less) => matrix.fits(b"T*T******"),
            (Self::Crosses, Ordering::Greater) => matrix.fits(b"T*****T**"),
            (Self::Crosses, Ordering::Equal) => are_lines && matrix.fits(b"0********"),
            (Self::Overlaps, Ordering::Equal) => matrix.fits(if are_lines { b"1*T***T**" } else { b"T*T***T**" }),
            (Self::Overlaps, _) => false,
            (Self::Equals, _) => matrix.meets() && matrix.fits(b"**F**FFF*"),
            (Self::Fits(mask), _) => matrix.fits(&mask.0),
        }
    }
}

/// The matrix is worked out once at most, and only if it is needed.
#[inline]
pub fn any_holds(predicates: &[Predicate], a: Shape<'_>, b: Shape<'_>) -> bool {
    let mut matrix = None;
    predicates.iter().any(|predicate| match predicate {
        Predicate::Intersects => intersects(a, b),
        _ => predicate.is_possible(a, b) && predicate.holds_in(matrix.get_or_insert_with(|| relate(a, b))),
    })
}

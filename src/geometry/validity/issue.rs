//! A problem at a place.

use crate::geometry::Xy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    NotFinite,
    OpenRing,
    TooFewPoints,
    DuplicateRing,
    /// Rings cross, or share a stretch.
    SelfIntersection,
    SelfTouch,
    HoleOutside,
    NestedHoles,
    NestedShells,
    DisconnectedInterior,
    NotSimple,
    RepeatedPoint,
    Degenerate,
    Spike,
}

impl Problem {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotFinite => "non-finite coordinate",
            Self::OpenRing => "ring not closed",
            Self::TooFewPoints => "too few points",
            Self::DuplicateRing => "duplicate ring",
            Self::SelfIntersection => "self-intersection",
            Self::SelfTouch => "ring touches itself",
            Self::HoleOutside => "hole outside shell",
            Self::NestedHoles => "nested holes",
            Self::NestedShells => "nested shells",
            Self::DisconnectedInterior => "disconnected interior",
            Self::NotSimple => "not simple",
            Self::RepeatedPoint => "repeated point",
            Self::Degenerate => "degenerate part",
            Self::Spike => "spike",
        }
    }

    pub(super) fn at(self, place: Xy) -> Issue {
        Issue { problem: self, place: Some(place) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Issue {
    pub problem: Problem,
    /// Always finite. Nothing only if no vertex of the geometry is.
    pub place: Option<Xy>,
}

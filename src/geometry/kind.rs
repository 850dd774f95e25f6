//! What a geometry is, and what a column of them may hold.

use std::fmt;

/// The OGC type of one geometry, numbered as in WKB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Point,
    LineString,
    Polygon,
    MultiPoint,
    MultiLineString,
    MultiPolygon,
    GeometryCollection,
}

impl Kind {
    /// Indexed by number.
    pub const ALL: [Kind; 8] = [
        Kind::Null,
        Kind::Point,
        Kind::LineString,
        Kind::Polygon,
        Kind::MultiPoint,
        Kind::MultiLineString,
        Kind::MultiPolygon,
        Kind::GeometryCollection,
    ];
}

/// Points, lines or areas, single or multi-part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Point,
    Line,
    Area,
}

impl Family {
    pub const ALL: [Family; 3] = [Family::Point, Family::Line, Family::Area];

    pub fn single(self) -> Kind {
        Kind::ALL[self as usize + 1]
    }

    pub fn multi(self) -> Kind {
        Kind::ALL[self as usize + 4]
    }

    pub fn noun(self) -> &'static str {
        ["point", "line", "area"][self as usize]
    }
}

/// The ordinates beyond x and y.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dimensions {
    pub z: bool,
    pub m: bool,
}

impl Dimensions {
    pub const XY: Self = Self { z: false, m: false };
    pub const XYZM: Self = Self { z: true, m: true };

    pub fn union(self, other: Self) -> Self {
        Self { z: self.z || other.z, m: self.m || other.m }
    }

    /// Ordinates in a coordinate, x and y included.
    pub fn count(self) -> usize {
        2 + usize::from(self.z) + usize::from(self.m)
    }
}

/// The kinds and dimensions that a stream's geometries may have. Null is always allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GeometryType {
    kinds: u8,
    pub dimensions: Dimensions,
}

impl GeometryType {
    /// A table without geometry.
    pub const NONE: Self = Self { kinds: 0, dimensions: Dimensions::XY };

    pub fn of(kinds: &[Kind], dimensions: Dimensions) -> Self {
        Self { kinds: kinds.iter().fold(0, |all, kind| all | 1 << *kind as u8) & !1, dimensions }
    }

    /// For a source that does not declare its type.
    pub fn any(dimensions: Dimensions) -> Self {
        Self::of(&Kind::ALL, dimensions)
    }

    /// Single or multi-part.
    pub fn of_family(family: Family, dimensions: Dimensions) -> Self {
        Self::of(&[family.single(), family.multi()], dimensions)
    }

    pub fn union(self, other: Self) -> Self {
        Self { kinds: self.kinds | other.kinds, dimensions: self.dimensions.union(other.dimensions) }
    }

    pub fn is_none(self) -> bool {
        self.kinds == 0
    }

    pub fn allows(self, kind: Kind) -> bool {
        self.kinds & 1 << kind as u8 != 0
    }

    /// The families that may occur. A collection may hold any.
    pub fn families(self) -> impl Iterator<Item = Family> {
        let occurs = move |family: &Family| {
            [family.single(), family.multi(), Kind::GeometryCollection].into_iter().any(|kind| self.allows(kind))
        };
        Family::ALL.into_iter().filter(occurs)
    }

    /// Whether only the data can tell if it holds points, lines or areas.
    pub fn is_mixed(self) -> bool {
        self.families().count() > 1
    }
}

impl fmt::Display for GeometryType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nouns: Vec<String> = self.families().map(|family| format!("{}s", family.noun())).collect();
        match nouns.len() {
            0 => return out.write_str("no geometry"),
            3 => return out.write_str("any geometry"),
            _ => out.write_str(&nouns.join(" and "))?,
        }
        out.write_str(match (self.dimensions.z, self.dimensions.m) {
            (false, false) => "",
            (true, false) => " with Z",
            (false, true) => " with M",
            (true, true) => " with Z and M",
        })
    }
}

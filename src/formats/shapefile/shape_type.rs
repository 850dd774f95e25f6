//! The numbers by which a `.shp` file says what it holds.

use crate::geometry::{Dimensions, Family, GeometryType, Kind};

pub const HEADER_BYTES: usize = 100;
pub const FILE_CODE: [u8; 4] = 9994u32.to_be_bytes();
/// A measure of this or less means "no data".
pub const NO_MEASURE: f64 = -1e38;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Null = 0,
    Point = 1,
    Line = 3,
    Polygon = 5,
    MultiPoint = 8,
    MultiPatch = 31,
}

/// Where it has Z, each record may or may not have M.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShapeType {
    pub shape: Shape,
    pub dimensions: Dimensions,
}

impl ShapeType {
    pub fn from_code(code: u32) -> Option<Self> {
        let shape = match code {
            0 => Shape::Null,
            1 | 11 | 21 => Shape::Point,
            3 | 13 | 23 => Shape::Line,
            5 | 15 | 25 => Shape::Polygon,
            8 | 18 | 28 => Shape::MultiPoint,
            31 => Shape::MultiPatch,
            _ => return None,
        };
        Some(Self { shape, dimensions: Dimensions { z: matches!(code, 11..=18 | 31), m: code > 10 } })
    }

    pub fn code(self) -> u32 {
        match (self.shape, self.dimensions) {
            (Shape::Null | Shape::MultiPatch, _) | (_, Dimensions::XY) => self.shape as u32,
            (_, Dimensions { z: true, .. }) => self.shape as u32 + 10,
            _ => self.shape as u32 + 20,
        }
    }

    pub fn geometry_type(self) -> GeometryType {
        match self.shape {
            Shape::Null => GeometryType::NONE,
            Shape::Point => GeometryType::of(&[Kind::Point], self.dimensions),
            Shape::MultiPoint => GeometryType::of(&[Kind::MultiPoint], self.dimensions),
            Shape::Line => GeometryType::of_family(Family::Line, self.dimensions),
            Shape::Polygon | Shape::MultiPatch => GeometryType::of_family(Family::Area, self.dimensions),
        }
    }
}

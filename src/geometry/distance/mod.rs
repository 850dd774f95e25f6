//! The least distance between two geometries, on the plane or on the Earth.
//!
//! It is 0 if they meet, which is decided exactly, with areas filled by the even-odd rule. It is
//! infinite if either is empty. Z and M play no part. An edge is straight in its own coordinates.
//! The value depends on the pair alone, and not on the limit or the index that led to it.

mod globe;
mod shape;
mod surface;
#[cfg(test)]
mod tests;
mod unproject;

pub use globe::Globe;
pub use shape::{Shape, ShapeIndex};
pub use surface::{Plane, Surface, along, nearest_fraction};
pub use unproject::{STRAY, unproject};

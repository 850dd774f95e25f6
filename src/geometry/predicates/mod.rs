//! How two geometries lie to each other: the DE-9IM matrix, and the named predicates.
//!
//! Answers are exact for finite coordinates, on x and y. Areas follow the even-odd rule, and every
//! ring is boundary. A line's boundary is the points where an odd number of its parts end. A
//! collection is the union of its members. Only the points where an area crosses itself, or another
//! in its collection, are rounded.
//! The work on a pair grows with the edges in the box that they share, and not with their sizes.

mod intersects;
mod matrix;
mod predicate;
mod relate;
mod shape;
mod share;
mod star;
#[cfg(test)]
mod tests;

pub use intersects::intersects;
pub use matrix::{Mask, Matrix};
pub use predicate::{Predicate, any_holds};
pub use relate::relate;
pub use shape::{Prepared, Shape};
pub use share::largest_share;

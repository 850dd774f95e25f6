//! Flat coordinates, and the kernels that work on them.

mod arrow;
mod bounds;
mod box_tree;
mod builder;
mod column;
mod kind;
mod locate;
mod nest;
pub mod wkb;
pub mod wkt;

pub use bounds::Bounds;
pub use box_tree::{BoxTree, packing_order};
pub use builder::GeometryBuilder;
pub use column::{Geometries, Geometry, Path, Role, Xy};
pub use kind::{Dimensions, Family, GeometryType, Kind};
pub use locate::{AreaLocator, Location};
pub use nest::{nest_rings, signed_area};

#[cfg(test)]
pub mod testing;

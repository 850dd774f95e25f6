//! Flat coordinates, and the kernels that work on them.

mod arrow;
pub mod boolean;
mod bounds;
mod box_tree;
pub mod buffer;
mod builder;
mod column;
pub mod distance;
mod edges;
pub mod grid_cut;
mod kind;
mod lazy;
mod locate;
mod nest;
pub mod predicates;
#[cfg(test)]
mod to_geo;
pub mod validity;
pub mod wkb;
pub mod wkt;

pub use bounds::Bounds;
pub use box_tree::{BoxTree, packing_order};
pub use builder::GeometryBuilder;
pub use column::{Geometries, Geometry, Path, Role, Xy};
pub use edges::{EdgeTree, edges, edges_meet, orientation};
pub use kind::{Dimensions, Family, GeometryType, Kind};
pub use locate::{AreaLocator, Location};
pub use nest::{nest_rings, signed_area};

#[cfg(test)]
pub mod jts;
#[cfg(test)]
pub mod testing;

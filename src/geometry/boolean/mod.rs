//! Union, intersection and difference, on x and y.
//!
//! Areas that come out are OGC-valid, with anticlockwise shells. Their input vertices are given back
//! bit for bit, and crossings are rounded to the precision of the largest ordinate on each axis.
//! Only a vertex that is within that precision of another edge may be rounded too.
//!
//! Input may be wound either way, and invalid: a polygon covers whatever its rings wind round, with
//! holes counting against the shell, and the polygons of one geometry are united. Points, lines
//! and rings with a coordinate that is not finite cover nothing.

mod clip;
mod clusters;
mod drape;
mod grid;
mod mask;
mod outline;
mod overlay;
mod part;
mod split_line;
mod union;

pub use clip::{Clipped, Stencil, clip};
pub use clusters::clusters;
pub use mask::Mask;
pub use outline::Outline;
pub use overlay::{Fill, intersection, resolve};
pub use part::{Part, push_parts};
pub use split_line::split_line;
pub use union::union;

use rayon::prelude::*;

use super::{Dimensions, GeometryBuilder, Kind, Path, Role, Xy};

/// Closed rings, the shell first.
pub type Polygon = Vec<Vec<Xy>>;

/// Adds one geometry: a multipolygon if there are several, and an empty polygon if there are none.
pub fn push_polygons(polygons: &[Polygon], into: &mut GeometryBuilder) {
    for (role, xy) in rings_of(polygons) {
        into.push_path(Path { role, xy, z: None, m: None });
    }
    if polygons.is_empty() {
        into.end_path(Role::Shell);
    }
    into.end_geometry(if polygons.len() > 1 { Kind::MultiPolygon } else { Kind::Polygon }, Dimensions::XY);
}

fn rings_of(polygons: &[Polygon]) -> impl Iterator<Item = (Role, &[Xy])> {
    let roles = || std::iter::once(Role::Shell).chain(std::iter::repeat(Role::Hole));
    polygons.iter().flat_map(move |polygon| roles().zip(polygon.iter().map(Vec::as_slice)))
}

/// On the pool's threads, if the caller is on one.
fn map_all<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    match rayon::current_thread_index() {
        Some(_) => items.par_iter().map(work).collect(),
        None => items.iter().map(work).collect(),
    }
}

#[cfg(test)]
mod tests;

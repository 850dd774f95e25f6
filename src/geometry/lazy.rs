//! Indexes that are made when first asked for.

use std::panic::resume_unwind;
use std::sync::OnceLock;

use super::Geometry;

/// No kernel shares out the work on fewer coordinates than this.
const SERIAL_COORDINATES: usize = 4096;

/// Fills `cell` with something made from `geometry`, once.
///
/// A pool thread that waits for part of its work takes up other work, which may wait for this same
/// cell, for ever. So anything large is made on a thread outside the pool.
#[inline]
pub(super) fn once<'a, T: Send>(
    cell: &'a OnceLock<Box<T>>,
    geometry: Geometry<'_>,
    make: impl FnOnce() -> T + Send,
) -> &'a T {
    cell.get_or_init(|| {
        Box::new(match geometry.xy().len() {
            ..SERIAL_COORDINATES => make(),
            _ => std::thread::scope(|scope| scope.spawn(make).join()).unwrap_or_else(|panic| resume_unwind(panic)),
        })
    })
}

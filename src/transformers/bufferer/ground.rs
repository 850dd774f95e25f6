//! Buffers by metres on the ground.
//!
//! Where the map's scale is even over a buffer, it is drawn on the map. Otherwise each stretch of each path is
//! buffered on a chart of its own, and the outlines are carried back and merged.

use super::globe::{Globe, Outcome};
use crate::error::Result;
use crate::feature::{Crs, Frame, Ruler};
use crate::geometry::buffer::region::{Region, revalidated};
use crate::geometry::buffer::{Style, buffer, parts};
use crate::geometry::{Bounds, Geometry};

/// The most that the scale may vary over a buffer drawn on the map.
const UNEVENNESS: f64 = 0.003;
/// No projection in use is uneven within this many metres.
const NEARBY: f64 = 500.0;
/// Squares of coordinates must not overflow.
const LARGEST: f64 = 1e100;

pub struct Ground {
    ruler: Ruler,
    /// Nothing where distances are in the system's own unit.
    globe: Option<Globe>,
}

impl Ground {
    pub fn new(crs: Option<&Crs>, has_unit: bool) -> Result<Self> {
        let ruler = Ruler::new(crs, has_unit)?;
        Ok(Self { globe: crs.map(|crs| Globe::new(crs, &ruler)).transpose()?.flatten(), ruler })
    }

    pub fn buffer(&self, geometry: Geometry<'_>, distance: f64, style: &Style) -> Outcome<Region> {
        let reach = distance.abs() * style.reach();
        if !geometry.xy().as_flattened().iter().all(|ordinate| ordinate.abs() < LARGEST) {
            return Err("a coordinate is not finite, or is too large");
        }
        if reach >= LARGEST {
            return Err("the distance is too large");
        }
        let mut parts = parts(geometry);
        let Some(globe) = self.globe.as_ref().filter(|_| distance != 0.0 && !parts.is_empty()) else {
            return Ok(buffer(parts, distance, style));
        };
        let bounds = geometry.bounds();
        let Some(frame) = self.even_frame(globe, bounds, reach) else {
            return globe.buffer(parts, bounds, distance, style);
        };
        if let Some(scale) = frame.as_scale() {
            return Ok(buffer(parts, distance / scale, style));
        }
        let ([x, y], back) = (bounds.centre(), frame.inverse());
        for point in parts.iter_mut().flat_map(|part| &mut part.paths).flatten() {
            *point = frame.apply([point[0] - x, point[1] - y]);
        }
        parts.iter_mut().flat_map(|part| &mut part.paths).for_each(Vec::dedup);
        let mut region = buffer(parts, distance, style);
        for point in region.iter_mut().flatten().flatten() {
            let [east, north] = back.apply(*point);
            *point = [x + east, y + north];
        }
        Ok(revalidated(region))
    }

    /// The one frame that holds over `bounds` and `reach` metres round them, if that is all on the map.
    fn even_frame(&self, globe: &Globe, bounds: Bounds, reach: f64) -> Option<Frame> {
        let frame = self.ruler.frame_at(bounds.centre())?;
        let back = frame.inverse();
        let around = bounds.grown(back.0.map(|[a, b]| reach * a.hypot(b)));
        let [west, south, east, north] = around.edges();
        let is_alike = |corner| {
            let Some(there) = self.ruler.frame_at(corner) else { return false };
            [[1.0, 0.0], [0.0, 1.0]].into_iter().all(|unit| {
                let [x, y] = there.apply(back.apply(unit));
                (x - unit[0]).hypot(y - unit[1]) < UNEVENNESS
            })
        };
        let is_small = matches!(self.ruler, Ruler::Projected { .. })
            && frame.apply(around.size()).iter().all(|metres| metres.abs() < 2.0 * NEARBY);
        let is_even =
            is_small || [[west, south], [west, north], [east, south], [east, north]].into_iter().all(is_alike);
        (is_even && globe.is_clear_of_seam(around)).then_some(frame)
    }
}

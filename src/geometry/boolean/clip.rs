//! Divides any geometry between the inside and the outside of a union of areas.
//!
//! The boundary belongs to the inside. The areas are taken by the even-odd rule, and cost only
//! their edges near the geometry. Coordinates must be finite.

use std::sync::OnceLock;

use i_overlay::core::fill_rule::FillRule;
use i_overlay::core::overlay_rule::OverlayRule;

use super::drape::Drape;
use super::grid::Grid;
use super::mask::Masks;
use super::outline::Outline;
use super::overlay::{contours, engine, rings};
use super::part::zm_at;
use super::{Mask, Part, rings_of, split_line};
use crate::geometry::lazy::once;
use crate::geometry::{AreaLocator, Bounds, Dimensions, Geometry, Role, Xy};

/// What is worked out once about an area that clips. It keeps no reference, so each call is given that same area.
pub struct Stencil {
    bounds: Bounds,
    locator: AreaLocator,
    outline: OnceLock<Box<Outline>>,
}

impl Stencil {
    pub fn new(area: Geometry<'_>) -> Self {
        Self { bounds: area.bounds(), locator: AreaLocator::default(), outline: OnceLock::new() }
    }

    fn outline(&self, area: Geometry<'_>) -> &Outline {
        once(&self.outline, area, || Outline::new(area))
    }
}

pub enum Clipped {
    Inside,
    /// Also for a geometry without coordinates.
    Outside,
    /// The parts inside and those outside, with some of each.
    Cut([Vec<Part>; 2]),
}

pub fn clip(geometry: Geometry<'_>, clippers: &[(Geometry<'_>, &Stencil)]) -> Clipped {
    let (Some(first), window) = (geometry.xy().first(), geometry.bounds()) else { return Clipped::Outside };
    let (mut masks, mut cutters) = (Vec::new(), Vec::new());
    for &(area, stencil) in clippers {
        let mask = Mask { area, bounds: stencil.bounds, locator: &stencil.locator };
        if mask.any_edge(&window, |_| true) {
            masks.push(mask);
            cutters.push((area, stencil));
        } else if mask.covers(*first) {
            return Clipped::Inside;
        }
    }
    if masks.is_empty() {
        return Clipped::Outside;
    }
    let (mut sides, union) = (split_line(geometry, &masks), Masks::new(&masks));
    for point in geometry.paths().filter(|path| path.role == Role::Point && !path.xy.is_empty()) {
        let part = Part { role: Role::Point, xy: point.xy.to_vec(), zm: vec![zm_at(&point, 0)] };
        sides[usize::from(!union.covers(point.xy[0]))].push(part);
    }
    if rings(geometry).next().is_some() {
        let mut near = Vec::new();
        cutters.iter().for_each(|(area, stencil)| stencil.outline(*area).near(&window, &mut near));
        split_area(geometry, &near, &mut sides);
    }
    match sides.each_ref().map(Vec::is_empty) {
        [false, false] => Clipped::Cut(sides),
        [false, true] => Clipped::Inside,
        // Areas that have collapsed leave no parts.
        [true, true] if geometry.xy().iter().all(|point| union.covers(*point)) => Clipped::Inside,
        [true, _] => Clipped::Outside,
    }
}

fn split_area(area: Geometry<'_>, clipper: &[Vec<Xy>], sides: &mut [Vec<Part>; 2]) {
    let grid = Grid::new(rings(area).chain(clipper.iter().map(Vec::as_slice)));
    let mut engine = engine(&contours(area, &grid), &clipper.iter().map(|ring| grid.contour(ring)).collect::<Vec<_>>());
    let Some(graph) = engine.build_graph_view(FillRule::Positive) else { return };
    let drape = (area.dimensions() != Dimensions::XY).then(|| Drape::new(area, grid.tolerance()));
    for (side, rule) in sides.iter_mut().zip([OverlayRule::Intersect, OverlayRule::Difference]) {
        let polygons = grid.polygons(&graph.extract_shapes(rule, &mut Default::default()));
        side.extend(rings_of(&polygons).map(|(role, ring)| {
            let zm = drape.as_ref().map_or_else(|| vec![[f64::NAN; 2]; ring.len()], |drape| drape.over(ring));
            Part { role, xy: ring.to_vec(), zm }
        }));
    }
}

//! The union of many areas: neighbours first, then those unions, in a tree that only the data decides.

use super::grid::{Contour, Grid};
use super::overlay::{contours, filled, rings};
use super::{Fill, Polygon, map_all};
use crate::geometry::{Bounds, Geometry, packing_order};

const FAN_OUT: usize = 16;

pub fn union(areas: &[Geometry<'_>]) -> Vec<Polygon> {
    let grid = Grid::new(areas.iter().copied().flat_map(rings));
    if areas.len() <= FAN_OUT {
        return grid.polygons(&unite(areas, &grid));
    }
    let boxes: Vec<Bounds> = areas.iter().map(|area| area.bounds()).collect();
    let packed: Vec<Geometry<'_>> = packing_order(&boxes, FAN_OUT).iter().map(|at| areas[*at as usize]).collect();
    grid.polygons(&unite(&packed, &grid))
}

fn unite(areas: &[Geometry<'_>], grid: &Grid<'_>) -> Vec<Vec<Contour>> {
    let heap: Vec<Contour> = if areas.len() <= FAN_OUT {
        areas.iter().flat_map(|area| contours(*area, grid)).collect()
    } else {
        let branches: Vec<_> = areas.chunks(FAN_OUT.pow((areas.len() - 1).ilog(FAN_OUT))).collect();
        map_all(&branches, |branch| unite(branch, grid)).into_iter().flatten().flatten().collect()
    };
    filled(&heap, Fill::Positive)
}

//! The operations on areas, by i_overlay's 64-bit engine.

use i_overlay::core::fill_rule::FillRule;
use i_overlay::core::overlay::{IntOverlayOptions, Overlay, ShapeType};
use i_overlay::core::overlay_rule::OverlayRule;
use i_overlay::core::solver::Solver;

use super::Polygon;
use super::grid::{Contour, Grid, Node};
use crate::geometry::{Family, Geometry, Role, Xy};

/// Which places a heap of rings covers, by how often they wind round it. Anticlockwise is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    EvenOdd,
    NonZero,
    Positive,
}

/// The area that rings cover, however they cross. They need not be closed.
pub fn resolve(rings: &[&[Xy]], fill: Fill) -> Vec<Polygon> {
    let grid = Grid::new(rings.iter().copied());
    let contours: Vec<Contour> = rings.iter().map(|ring| grid.contour(ring)).collect();
    grid.polygons(&filled(&contours, fill))
}

pub fn intersection(a: Geometry<'_>, b: Geometry<'_>) -> Vec<Polygon> {
    let grid = Grid::new(rings(a).chain(rings(b)));
    grid.polygons(&engine(&contours(a, &grid), &contours(b, &grid)).overlay(OverlayRule::Intersect, FillRule::Positive))
}

pub(super) fn rings(area: Geometry<'_>) -> impl Iterator<Item = &[Xy]> {
    area.paths().filter(|path| path.role.family() == Some(Family::Area)).map(|path| path.xy)
}

pub(super) fn engine(subject: &[Contour], clip: &[Contour]) -> Overlay<i64> {
    let options = IntOverlayOptions { ogc: true, ..IntOverlayOptions::keep_all_points() };
    let mut engine = Overlay::new_custom(subject.iter().chain(clip).map(Vec::len).sum(), options, Solver::AUTO);
    subject.iter().for_each(|contour| engine.add_contour(contour, ShapeType::Subject));
    clip.iter().for_each(|contour| engine.add_contour(contour, ShapeType::Clip));
    engine
}

pub(super) fn filled(contours: &[Contour], fill: Fill) -> Vec<Vec<Contour>> {
    let rule = match fill {
        Fill::EvenOdd => FillRule::EvenOdd,
        Fill::NonZero => FillRule::NonZero,
        Fill::Positive => FillRule::Positive,
    };
    engine(contours, &[]).overlay(OverlayRule::Subject, rule)
}

/// Contours that wind positively round all of an area and round nothing else, so that those of several can be heaped.
pub(super) fn contours(area: Geometry<'_>, grid: &Grid<'_>) -> Vec<Contour> {
    let (mut all, mut polygon) = (Vec::new(), Vec::new());
    let mut paths = area.paths().filter(|path| path.role.family() == Some(Family::Area)).peekable();
    while let Some(path) = paths.next() {
        let mut contour = grid.contour(path.xy);
        if (fan(&contour).fold(0, i128::wrapping_add) < 0) == (path.role == Role::Shell) {
            contour.reverse();
        }
        polygon.push(contour);
        if paths.peek().is_none_or(|next| next.role == Role::Shell) {
            match &polygon[..] {
                [shell] if fan(shell).all(|triangle| triangle >= 0) => all.append(&mut polygon),
                _ => all.extend(filled(&std::mem::take(&mut polygon), Fill::NonZero).into_iter().flatten()),
            }
        }
    }
    all
}

/// Twice the signed area of each triangle between the first node and an edge.
fn fan(contour: &[Node]) -> impl Iterator<Item = i128> {
    let from_first = |node: Node| [node.x - contour[0].x, node.y - contour[0].y].map(i128::from);
    contour.windows(2).map(move |edge| {
        let (a, b) = (from_first(edge[0]), from_first(edge[1]));
        a[0] * b[1] - a[1] * b[0]
    })
}

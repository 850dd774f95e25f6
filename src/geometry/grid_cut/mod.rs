//! Cuts geometry along a grid.
//!
//! A tile owns its west and south seams, so a point or a line on a seam is in one tile. Pieces without area or length
//! are left out, but a geometry that has no others stays whole, in the tile of its box's lower left corner.
//! A cut vertex lies exactly on its seam and depends only on its edge, in either direction, so
//! neighbouring tiles and features meet exactly. Z and M are interpolated. Areas are taken by the even-odd rule, and
//! their pieces are valid, and wound as their first shell. The members of a collection are cut one by one.
//!
//! The range of columns is halved until one is left, and then its range of rows: n log n.

mod assemble;
mod grid;
mod split;
#[cfg(test)]
mod tests;
mod vertex;

pub use grid::{Grid, Tile};
use split::Seam;
use vertex::{Chain, Edges, Point};

use super::{Bounds, Family, Geometry, GeometryBuilder, Kind, Path, Role, signed_area};

/// The most tiles for one geometry.
pub const MOST_TILES: usize = 1_000_000;

#[derive(Debug, PartialEq)]
pub enum Refusal {
    NotFinite,
    /// Its tiles are too far from the origin to be numbered.
    OutOfReach,
    TooManyTiles,
}

pub enum Cut {
    /// The geometry lies in this tile as it is.
    Whole(Tile),
    Pieces(Pieces),
}

struct Part {
    tile: Tile,
    role: Role,
    points: Vec<Point>,
}

/// A geometry's parts, by row and then by column.
pub struct Pieces(Vec<Part>);

impl Pieces {
    fn by_tile(&self) -> impl Iterator<Item = &[Part]> {
        self.0.chunk_by(|a, b| a.tile == b.tile)
    }

    pub fn tiles(&self) -> impl Iterator<Item = Tile> {
        self.by_tile().map(|parts| parts[0].tile)
    }

    /// Adds a geometry for each tile, of the kind of `source`, or multi-part where it has to be.
    pub fn push(&self, source: Geometry<'_>, into: &mut GeometryBuilder) {
        let dimensions = source.dimensions();
        for parts in self.by_tile() {
            for Part { role, points, .. } in parts {
                into.extend_xy(points.iter().map(|point| point.xy));
                if dimensions.z {
                    into.set_z(points.iter().map(|point| point.zm[0]));
                }
                if dimensions.m {
                    into.set_m(points.iter().map(|point| point.zm[1]));
                }
                into.end_path(*role);
            }
            let is_several = parts[1..].iter().any(|part| part.role != Role::Hole);
            let family = Family::ALL.into_iter().find(|family| is_several && family.single() == source.kind());
            into.end_geometry(family.map_or(source.kind(), Family::multi), dimensions);
        }
    }
}

/// Takes a geometry that is not empty.
pub fn cut(geometry: Geometry<'_>, grid: &Grid) -> Result<Cut, Refusal> {
    let bounds = geometry.bounds();
    if !geometry.is_finite() {
        return Err(Refusal::NotFinite);
    }
    if !grid.reaches(&bounds) {
        return Err(Refusal::OutOfReach);
    }
    let first = grid.tile(bounds.min);
    let home = grid.bounds(first);
    if (0..2).all(|axis| bounds.max[axis] < home.max[axis]) {
        return Ok(Cut::Whole(first));
    }
    if least_tiles(geometry, grid) > MOST_TILES as f64 {
        return Err(Refusal::TooManyTiles);
    }
    let mut cutter = Cutter { grid, edges: Edges::default(), parts: Vec::new(), tiles: 0, is_clockwise: false };
    cutter.cut(geometry)?;
    cutter.parts.sort_by_key(|part| [part.tile[1], part.tile[0]]);
    let pieces = Pieces(cutter.parts);
    if pieces.tiles().count() > MOST_TILES {
        return Err(Refusal::TooManyTiles);
    }
    if pieces.tiles().next().is_none() {
        return Ok(Cut::Whole(first));
    }
    // What only touches the seams is not cut.
    let only = pieces.tiles().next().unwrap_or(first);
    let is_whole = pieces.tiles().all(|tile| tile == only) && grid.bounds(only).contains(&bounds);
    Ok(if is_whole { Cut::Whole(only) } else { Cut::Pieces(pieces) })
}

/// What its area and the reach of its paths show without cutting.
fn least_tiles(geometry: Geometry<'_>, grid: &Grid) -> f64 {
    let [width, height] = grid.0.map(|axis| axis.size());
    let (mut area, mut reach) = (0.0, 0.0f64);
    for path in geometry.paths() {
        let [across, up] = Bounds::of(path.xy).size();
        reach = reach.max(across / width).max(up / height);
        match path.role {
            Role::Shell => area += signed_area(path.xy).abs(),
            Role::Hole => area -= signed_area(path.xy).abs(),
            _ => {}
        }
    }
    reach.max(area / width / height)
}

struct Cutter<'a> {
    grid: &'a Grid,
    edges: Edges,
    parts: Vec<Part>,
    /// How many the lines or the area at hand have reached.
    tiles: usize,
    is_clockwise: bool,
}

impl Cutter<'_> {
    fn cut(&mut self, geometry: Geometry<'_>) -> Result<(), Refusal> {
        let (mut lines, mut areas) = (Vec::new(), Vec::<Vec<Path<'_>>>::new());
        for path in geometry.paths().filter(|path| !path.xy.is_empty()) {
            let is_member = path.role == Role::Shell && geometry.kind() == Kind::GeometryCollection;
            match (path.role, areas.last_mut()) {
                (Role::Point, _) => {
                    let points = vec![self.edges.add_path(path)[0].point];
                    self.parts.push(Part { tile: self.grid.tile(path.xy[0]), role: Role::Point, points });
                }
                (Role::Line, _) => lines.push(path),
                (_, Some(rings)) if !is_member => rings.push(path),
                _ => areas.push(vec![path]),
            }
        }
        for paths in std::iter::once(lines).chain(areas).filter(|paths| !paths.is_empty()) {
            let is_area = paths[0].role != Role::Line;
            (self.tiles, self.is_clockwise) = (0, is_area && signed_area(paths[0].xy) < 0.0);
            let chains = paths.into_iter().map(|path| self.edges.add_path(path)).collect();
            self.halve(chains, is_area, 0, [0; 2], [i32::MIN, i32::MAX])?;
        }
        Ok(())
    }

    /// Cuts chains that are within the tiles `range` of `axis`. For rows, `tile` has their column.
    fn halve(
        &mut self,
        chains: Vec<Chain>,
        is_area: bool,
        axis: usize,
        mut tile: Tile,
        range: [i32; 2],
    ) -> Result<(), Refusal> {
        let bounds: Bounds = chains.iter().flatten().map(|vertex| Bounds::at(vertex.point.xy)).collect();
        if bounds.is_empty() {
            return Ok(());
        }
        let seams = &self.grid.0[axis];
        let [first, last] = seams.tiles(bounds.min[axis], bounds.max[axis]).map(|it| it.clamp(range[0], range[1]));
        if first < last {
            let middle = first + (first.abs_diff(last) / 2) as i32 + 1;
            let seam = Seam { axis, at: seams.seam(middle), owner: usize::from(!seams.is_end(middle)) };
            let split = if is_area { Seam::split_rings } else { Seam::split_lines };
            let [before, after] = split(seam, chains, &mut self.edges);
            self.halve(before, is_area, axis, tile, [first, middle - 1])?;
            return self.halve(after, is_area, axis, tile, [middle, last]);
        }
        tile[axis] = first;
        if axis == 0 {
            return self.halve(chains, is_area, 1, tile, [i32::MIN, i32::MAX]);
        }
        let part = |(role, points)| Part { tile, role, points };
        if is_area {
            self.parts.extend(assemble::polygons(chains, &self.edges, self.is_clockwise).into_iter().map(part));
        } else {
            let paths = chains.into_iter().map(|chain| chain.iter().map(|vertex| vertex.point).collect::<Vec<_>>());
            let lines = paths.filter(|line| line.iter().any(|point| point.xy != line[0].xy));
            self.parts.extend(lines.map(|line| part((Role::Line, line))));
        }
        self.tiles += 1;
        if self.tiles > MOST_TILES { Err(Refusal::TooManyTiles) } else { Ok(()) }
    }
}

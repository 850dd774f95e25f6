use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Int32Array, UInt32Array};
use arrow_schema::DataType;
use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Emitted, Plan, PlanContext, Transformer, Work};
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Batch, Faults, Field, Schema, Table};
use crate::geometry::grid_cut::{Cut, Grid, MOST_TILES, Refusal, Tile, cut};
use crate::geometry::{Bounds, Family, Geometries, GeometryBuilder, GeometryType, Xy};
use crate::notes::thousands;
use crate::threads::Threads;

/// Cuts features along a grid, into one feature for each tile, by row and then by column.
///
/// Rows and columns count up and right from 0, and are negative below and left of the origin. A point or a line on a
/// seam is in the tile above it or to its right, except on the top and right edges of an extent, which are in its last
/// tiles. Beyond an extent the grid goes on, so nothing is lost.
///
/// A feature within one tile is unchanged. The pieces of others meet exactly, with Z and M interpolated, and those of
/// areas are valid; an invalid area is taken by the even-odd rule. Pieces without area or length are dropped, but a
/// feature that has no others, such as a wall, stays whole in the tile of its lower left corner. A feature
/// without geometry passes once, with no row or column. One that would be in over 1,000,000 tiles is rejected.
#[derive(Deserialize, JsonSchema)]
pub struct Tiler {
    /// The side of a tile, or its width and height, in the unit of the coordinate system.
    size: Option<Vec<f64>>,
    /// With `size`, the x and y of the lower left corner of row 0, column 0. By default 0,0, so separate runs line up.
    origin: Option<Vec<f64>>,
    /// In place of `size`, how many columns and rows divide the extent, as in "5x5".
    grid: Option<String>,
    /// With `grid`, the west, south, east and north edges. By default those of the data.
    extent: Option<Vec<f64>>,
    /// If false, a feature is not cut, but goes whole to every tile that would have a piece of it.
    #[serde(default = "default_clip")]
    clip: bool,
    /// The attribute that receives the row.
    #[serde(default = "default_row")]
    row_attribute: String,
    /// The attribute that receives the column.
    #[serde(default = "default_column")]
    column_attribute: String,
}

fn default_clip() -> bool {
    true
}

fn default_row() -> String {
    "_row".into()
}

fn default_column() -> String {
    "_column".into()
}

impl Transformer for Tiler {
    const NAME: &'static str = "Tiler";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["tiled"];
    const EXAMPLE: &'static str = "input = \"parcels\"\nsize = 500";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let (input, layout) = (&context.inputs[0], self.layout()?);
        let mut schema = Schema { rows: None, ..input.clone() };
        schema.add(Field::new(&self.row_attribute, DataType::Int32), "row_attribute")?;
        schema.add(Field::new(&self.column_attribute, DataType::Int32), "column_attribute")?;
        for family in [Family::Line, Family::Area] {
            if self.clip && input.geometry.allows(family.single()) {
                schema.geometry = schema.geometry.union(GeometryType::of_family(family, input.geometry.dimensions));
            }
        }
        let tiling = Tiling { clip: self.clip };
        // A streamed batch gives one batch, so the input waits wherever that one might be huge.
        let is_coarse = |grid: &Grid| input.extent.is_some_and(|it| grid.tiles_in(&it) <= MOST_TILES as f64);
        let work = match layout {
            Layout::Fixed(grid) if self.clip && is_coarse(&grid) => Work::PerFeature(Box::new(move |batch, _| {
                tiling.place(&batch, 0..batch.len(), &grid)?.take(&batch, usize::MAX)
            })),
            _ => {
                Work::Whole(Box::new(move |table, threads, emit| tiling.run(table, &layout.grid(table), threads, emit)))
            }
        };
        Ok(Plan { outputs: vec![Ok(schema)], rejected: Some(input.rejected()), dataset: None, work })
    }
}

enum Layout {
    Fixed(Grid),
    /// Columns and rows.
    OverData([i32; 2]),
}

impl Tiler {
    fn layout(&self) -> Result<Layout> {
        let wrong = |key: &str, rule: &str| Err(Error::usage(format!("{key} {rule}")).at_key(key));
        match (self.size.as_deref(), &self.grid) {
            (Some(_), Some(_)) => wrong("grid", "cannot be given together with size"),
            (None, None) => Err(Error::usage("the tiles need a size or a grid")
                .help("give size = 500 (flag: --size) or grid = \"5x5\" (flag: --grid)")),
            (Some(_), None) if self.extent.is_some() => wrong("extent", "goes with grid; size takes an origin"),
            (None, Some(_)) if self.origin.is_some() => wrong("origin", "goes with size; grid takes an extent"),
            (Some(size), None) => {
                let Ok(origin) = Xy::try_from(self.origin.as_deref().unwrap_or(&[0.0; 2])) else {
                    return wrong("origin", "must be two numbers: x and y");
                };
                match *size {
                    [side] if side > 0.0 => Ok(Layout::Fixed(Grid::of_size(origin, [side; 2]))),
                    [width, height] if width.min(height) > 0.0 => {
                        Ok(Layout::Fixed(Grid::of_size(origin, [width, height])))
                    }
                    _ => wrong("size", "must be a number above 0, or two: width and height"),
                }
            }
            (None, Some(grid)) => {
                let count = |text: &str| text.trim().parse().ok().filter(|count| (1..=1_000_000_000).contains(count));
                let [Some(columns), Some(rows)] = grid.split(['x', 'X', '×']).map(count).collect::<Vec<_>>()[..]
                else {
                    return wrong("grid", &format!("must be columns and rows, as in \"5x5\", not \"{grid}\""));
                };
                match self.extent.as_deref() {
                    None => Ok(Layout::OverData([columns, rows])),
                    Some(&[west, south, east, north]) if west < east && south < north => Ok(Layout::Fixed(Grid::over(
                        Bounds { min: [west, south], max: [east, north] },
                        [columns, rows],
                    ))),
                    _ => wrong("extent", "must be west, south, east and north, with west < east and south < north"),
                }
            }
        }
    }
}

impl Layout {
    fn grid(&self, table: &Table) -> Grid {
        match *self {
            Self::Fixed(grid) => grid,
            Self::OverData(counts) => {
                let geometries = table.batches().flat_map(|(_, batch)| batch.geometry.iter());
                Grid::over(geometries.filter(|it| it.is_finite()).map(|it| it.bounds()).collect(), counts)
            }
        }
    }
}

struct Tiling {
    clip: bool,
}

impl Tiling {
    /// Works on runs of features with about a batch of pieces each, and copies attributes a batch at a time.
    fn run(&self, table: &Table, grid: &Grid, threads: &Threads, emit: &dyn Fn(Emitted) -> Result<()>) -> Result<()> {
        let runs = table.batches().flat_map(|(_, batch)| {
            let weight = |row: usize| grid.tiles_in(&batch.geometry.get(row).bounds());
            runs(0..batch.len(), 4.0 * BATCH_ROWS as f64, weight).map(move |rows| Ok((batch, rows)))
        });
        let start = |(batch, rows)| {
            let mut placed = self.place(batch, rows, grid)?;
            Ok((placed.take(batch, 2 * BATCH_ROWS)?, placed, batch))
        };
        threads.map_in_order(runs, start, |(first, mut placed, batch)| {
            emit(first)?;
            while placed.taken < placed.sources.len() {
                emit(placed.take(batch, 2 * BATCH_ROWS)?)?;
            }
            Ok(())
        })
    }

    fn place(&self, batch: &Batch, rows: Range<usize>, grid: &Grid) -> Result<Placed> {
        let (mut placed, mut faults) = (Placed::default(), Faults::default());
        // Room for a third more, which spares most batches from growing.
        let room = if self.clip { rows.len() * 4 / 3 } else { 0 };
        let mut pieces = GeometryBuilder::with_capacity(room, batch.geometry.xy().len() * room / batch.len().max(1));
        // Features that stay as they are get copied in runs, from this row on.
        let mut unchanged = rows.start;
        for row in rows.clone() {
            let geometry = batch.geometry.get(row);
            let outcome = (!geometry.is_empty()).then(|| cut(geometry, grid));
            if self.clip && matches!(outcome, Some(Ok(Cut::Pieces(_)) | Err(_))) {
                pieces.push_rows(&batch.geometry, std::mem::replace(&mut unchanged, row + 1)..row);
            }
            match outcome {
                None => placed.tiles.push(None),
                Some(Ok(Cut::Whole(tile))) => placed.tiles.push(Some(tile)),
                Some(Ok(Cut::Pieces(cut))) => {
                    placed.tiles.extend(cut.tiles().map(Some));
                    if self.clip {
                        cut.push(geometry, &mut pieces);
                    }
                }
                Some(Err(refusal)) => faults.add(row, reason(&refusal)),
            }
            placed.sources.resize(placed.tiles.len(), row as u32);
        }
        if self.clip {
            pieces.push_rows(&batch.geometry, unchanged..rows.end);
            placed.pieces = Some(pieces.finish());
        }
        placed.rejected = batch.clone().screen(&faults)?.rejected;
        Ok(placed)
    }
}

fn reason(refusal: &Refusal) -> String {
    match refusal {
        Refusal::NotFinite => "a coordinate is not a finite number".into(),
        Refusal::OutOfReach => "it is too many tiles from the origin: use larger tiles, or a nearer origin".into(),
        Refusal::TooManyTiles => {
            format!("it would be in more than {} tiles: use larger ones", thousands(MOST_TILES as u64))
        }
    }
}

/// Divides `all` into runs that end as soon as they weigh `limit`.
fn runs(mut all: Range<usize>, limit: f64, weight: impl Fn(usize) -> f64) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let (start, mut sum) = (all.start, 0.0);
        while sum < limit
            && let Some(next) = all.next()
        {
            sum += weight(next);
        }
        (start < all.start).then_some(start..all.start)
    })
}

/// The output for some rows of a batch, still without its attributes.
#[derive(Default)]
struct Placed {
    sources: Vec<u32>,
    tiles: Vec<Option<Tile>>,
    /// Nothing if features go whole.
    pieces: Option<Geometries>,
    rejected: Option<Batch>,
    taken: usize,
}

impl Placed {
    /// The next features, up to `most`, and fewer if they are large copies.
    fn take(&mut self, batch: &Batch, most: usize) -> Result<Emitted> {
        let mut next = self.taken..self.sources.len().min(self.taken.saturating_add(most));
        let geometry = match &self.pieces {
            Some(pieces) if next.len() == pieces.len() => pieces.clone(),
            Some(pieces) => Geometries::gather(next.clone().map(|at| pieces.get(at))),
            None => {
                let bytes = |at: usize| size_of_val(batch.geometry.get(self.sources[at] as usize).xy()) as f64;
                next = runs(next.clone(), BATCH_BYTES as f64, bytes).next().unwrap_or(next);
                batch.geometry.take(&self.sources[next.clone()])
            }
        };
        self.taken = next.end;
        let sources = UInt32Array::from(self.sources[next.clone()].to_vec());
        let mut columns = arrow_select::take::take_arrays(&batch.columns, &sources, None)?;
        for axis in [1, 0] {
            let numbers = self.tiles[next.clone()].iter().map(|tile| tile.map(|tile| tile[axis]));
            columns.push(Arc::new(numbers.collect::<Int32Array>()));
        }
        Ok(Emitted { outputs: vec![Batch { columns, geometry }], rejected: self.rejected.take(), filtered: 0 })
    }
}

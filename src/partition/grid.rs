//! Tiles that each hold about as many features.

use std::str::FromStr;

use crate::error::Error;
use crate::geometry::Xy;

const MOST_TILES: usize = 4096;

/// How spatial steps are split. The output is the same for every choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tiles {
    /// Tiles where both inputs are large, and otherwise none.
    #[default]
    Auto,
    /// One index, shared by threads.
    None,
    /// This many columns and rows, in worker processes, however small the data.
    Grid(usize, usize),
}

impl FromStr for Tiles {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim().to_lowercase();
        let count = |digits: &str| digits.trim().parse::<u16>().ok().map(usize::from).filter(|count| *count > 0);
        match (text.as_str(), text.split_once(['x', '×']).and_then(|(columns, rows)| count(columns).zip(count(rows))))
        {
            ("auto", _) => Ok(Self::Auto),
            ("none", _) => Ok(Self::None),
            (_, Some((columns, rows))) if columns * rows <= MOST_TILES => Ok(Self::Grid(columns, rows)),
            _ => Err(Error::usage(format!("expected auto, none, or a grid such as 5x5 of up to {MOST_TILES} tiles"))),
        }
    }
}

/// Columns cut by x, each cut by y on its own. Tiles are half-open and cover the plane, so a point is in exactly one.
pub struct Grid {
    rows: usize,
    column_cuts: Vec<f64>,
    row_cuts: Vec<Vec<f64>>,
}

impl Grid {
    /// Cuts at the quantiles of a sample.
    pub fn balanced(mut sample: Vec<Xy>, columns: usize, rows: usize) -> Self {
        let cuts = |points: &mut [Xy], axis: usize, parts: usize| -> Vec<f64> {
            points.sort_unstable_by(|a, b| a[axis].total_cmp(&b[axis]));
            (1..parts).filter_map(|part| Some(points.get(part * points.len() / parts)?[axis])).collect()
        };
        let (column_cuts, mut rest) = (cuts(&mut sample, 0, columns), &mut sample[..]);
        let column = |cut: &f64| {
            let end = rest.partition_point(|point| point[0] < *cut);
            cuts(rest.split_off_mut(..end).unwrap_or_default(), 1, rows)
        };
        let row_cuts = column_cuts.iter().chain([&f64::INFINITY]).map(column).collect();
        Self { rows, column_cuts, row_cuts }
    }

    pub fn len(&self) -> usize {
        self.row_cuts.len() * self.rows
    }

    #[inline]
    pub fn tile_at(&self, [x, y]: Xy) -> usize {
        let column = self.column_cuts.partition_point(|cut| *cut <= x);
        column * self.rows + self.row_cuts[column].partition_point(|cut| *cut <= y)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dense_town_in_empty_fields_is_shared_evenly() {
        let mut random = fastrand::Rng::with_seed(5);
        let points: Vec<Xy> = (0..3900).map(|_| [random.f64().powi(9), random.f64().powi(9)]).collect();
        let (grid, mut loads) = (Grid::balanced(points.clone(), 13, 3), [0; 39]);
        points.iter().for_each(|point| loads[grid.tile_at(*point)] += 1);
        assert_eq!(loads, [100; 39]);
    }
}

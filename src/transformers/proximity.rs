//! The test of a join by distance: all candidates within a reach, or the nearest few.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::gauge::{Gauge, Measured};
use super::join::{Index, Matcher, Nearest};
use crate::error::{Error, Result};
use crate::feature::{Crs, Length, Ruler};
use crate::geometry::distance::{Shape, ShapeIndex};
use crate::geometry::{Bounds, BoxTree, Geometries, Geometry};

/// Matches the candidates at `length` or less.
pub fn within(length: Length, crs: Option<&Crs>) -> Result<Box<dyn Matcher>> {
    Ok(Box::new(Proximity::new(Search::new(Some(length), crs)?)?))
}

/// The matcher that has this [`Matcher::spec`].
pub fn from_spec(spec: &Value) -> Result<Box<dyn Matcher>> {
    Ok(Box::new(Proximity::new(Search::deserialize(spec)?)?))
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Search {
    crs: Option<String>,
    /// Whether distances are metres on the ground even in a projected system.
    pub has_unit: bool,
    reach: Option<f64>,
    /// Only this many, nearest first, each with its distance as its measure.
    pub count: Option<usize>,
}

impl Search {
    pub fn new(reach: Option<Length>, crs: Option<&Crs>) -> Result<Self> {
        if reach.is_some_and(|it| it.value < 0.0) {
            return Err(Error::usage("a distance to search within cannot be negative"));
        }
        let (crs, has_unit) = (crs.map(|crs| crs.text().to_owned()), reach.is_some_and(|it| it.has_unit));
        Ok(Self { crs, has_unit, reach: reach.map(|it| it.value), count: None })
    }
}

#[derive(Clone)]
pub struct Proximity {
    search: Search,
    pub gauge: Gauge,
}

impl Proximity {
    pub fn new(search: Search) -> Result<Self> {
        let ruler = Ruler::new(search.crs.as_deref().map(Crs::declared).as_ref(), search.has_unit)?;
        Ok(Self { search, gauge: Gauge(ruler) })
    }

    pub fn reach(&self) -> f64 {
        self.search.reach.unwrap_or(f64::INFINITY)
    }

    pub fn neighbours(&self, candidates: Geometries) -> Neighbours {
        let outlines = self.gauge.outlines(candidates.iter()).map(Shapes::new);
        let bounds = |row| self.gauge.bounds(candidates.get(row), outlines.as_ref().map(|it| it.column.get(row)));
        let tree = BoxTree::new(&(0..candidates.len()).map(bounds).collect::<Vec<_>>());
        Neighbours { proximity: self.clone(), tree, shapes: Shapes::new(candidates), outlines }
    }
}

impl Matcher for Proximity {
    fn spec(&self) -> Result<Value> {
        Ok(serde_json::to_value(&self.search)?)
    }

    fn fault(&self, geometry: Geometry<'_>) -> Option<&'static str> {
        (!self.gauge.can_measure(geometry)).then_some("lies off the Earth, so its coordinate system may be wrong")
    }

    fn bounds(&self, geometry: Geometry<'_>) -> Bounds {
        self.gauge.bounds(geometry, self.gauge.outlines([geometry]).as_ref().map(|it| it.get(0)))
    }

    fn search_box(&self, probe: &Bounds) -> Bounds {
        self.gauge.grown(probe, self.reach())
    }

    fn nearest(&self) -> Option<Nearest<'_>> {
        self.search.count.map(|count| Nearest { count, gauge: &self.gauge })
    }

    fn index(&self, candidates: Geometries) -> Box<dyn Index> {
        Box::new(self.neighbours(candidates))
    }
}

struct Shapes {
    column: Geometries,
    prepared: Vec<(Bounds, ShapeIndex)>,
}

impl Shapes {
    fn new(column: Geometries) -> Self {
        Self { prepared: column.iter().map(|it| (it.bounds(), ShapeIndex::default())).collect(), column }
    }

    #[inline]
    fn get(&self, row: u32) -> Shape<'_> {
        let (bounds, index) = &self.prepared[row as usize];
        Shape { geometry: self.column.get(row as usize), bounds: *bounds, index }
    }
}

pub struct Neighbours {
    proximity: Proximity,
    tree: BoxTree,
    shapes: Shapes,
    outlines: Option<Shapes>,
}

impl Neighbours {
    /// Gives `search` the probe's box, and its distance to a row as [`Shape::distance`] has it.
    #[inline]
    fn probe(&self, probe: Geometry<'_>, search: impl FnOnce(Bounds, &dyn Fn(u32, f64, f64) -> f64)) {
        if probe.is_empty() {
            return;
        }
        let (gauge, indexes) = (&self.proximity.gauge, <[ShapeIndex; 2]>::default());
        let outlines = gauge.outlines([probe]);
        let outline = outlines.as_ref().map(|it| it.get(0));
        let ours: Measured<'_> = (Shape::new(probe, &indexes[0]), outline.map(|it| Shape::new(it, &indexes[1])));
        search(gauge.bounds(probe, outline), &|row, enough, limit| {
            gauge.distance(&ours, &(self.shapes.get(row), self.outlines.as_ref().map(|it| it.get(row))), enough..=limit)
        });
    }

    /// Adds the nearest `count` within reach to two empty lists: nearest first, and then by row.
    pub fn nearest(&self, probe: Geometry<'_>, count: usize, rows: &mut Vec<u32>, distances: &mut Vec<f64>) {
        let (gauge, mut limit) = (&self.proximity.gauge, self.proximity.reach());
        self.probe(probe, |bounds, distance_to| {
            let gap = |other: &Bounds| gauge.gap(&bounds, other);
            self.tree.nearest_first(gap, gauge.on_ground(limit), |row| {
                let distance = distance_to(row, 0.0, limit);
                if distance <= limit {
                    let ties =
                        distances.partition_point(|it| *it < distance)..distances.partition_point(|it| *it <= distance);
                    let rank = ties.start + rows[ties].partition_point(|it| *it < row);
                    rows.insert(rank, row);
                    distances.insert(rank, distance);
                    rows.truncate(count);
                    distances.truncate(count);
                    limit = distances.get(count - 1).copied().unwrap_or(limit);
                }
                gauge.on_ground(limit)
            });
        });
    }
}

impl Index for Neighbours {
    fn find(&self, probe: Geometry<'_>, found: &mut Vec<u32>) {
        let reach = self.proximity.reach();
        self.probe(probe, |bounds, distance_to| {
            let near = self.proximity.search_box(&bounds);
            self.tree.search(&near, |row| found.extend((distance_to(row, reach, reach) <= reach).then_some(row)));
        });
    }

    fn rank(&self, probe: Geometry<'_>, found: &mut Vec<u32>, measures: &mut Vec<f64>) -> bool {
        self.proximity.search.count.map(|count| self.nearest(probe, count, found, measures)).is_some()
    }
}

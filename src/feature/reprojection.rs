//! Coordinates from one system to another, saying which operation did it.
//!
//! Each vertex takes the most accurate operation that covers it, as in GDAL and `cs2cs`, so its
//! result depends on nothing else. Z and M are left as they are.

use std::cell::RefCell;

use proj::Proj;
use schemars::JsonSchema;
use serde::Deserialize;

use super::proj_handle::{List, Object};
use super::ruler::EQUATORIAL_RADIUS;
use super::{Crs, Faults};
use crate::error::{Error, Result};
use crate::geometry::{Geometries, Xy};
use crate::notes::Notes;

/// How to go between two datums.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct DatumShift {
    /// The datum shift to use, by its EPSG name, such as "NAD83 to WGS 84 (1)". Default: the most accurate for each place.
    operation: Option<String>,
    /// Go on where no shift between the two datums is known, which can be hundreds of metres off.
    #[serde(default)]
    ballpark: bool,
}

#[derive(Clone)]
struct Operation {
    name: String,
    accuracy: Option<f64>,
    is_ballpark: bool,
    uses_grids: bool,
    pipeline: Option<String>,
}

/// PROJ's objects for one pair of systems, which are slow to make and belong to one thread.
struct Engine {
    list: List,
    is_north_first: bool,
    operations: Vec<Operation>,
    transformers: Vec<Option<Proj>>,
}

thread_local! {
    static ENGINES: RefCell<Vec<([Crs; 2], Engine)>> = RefCell::default();
}

impl Engine {
    fn new(from: &Crs, to: &Crs) -> Result<Self> {
        let source = from.object()?.horizontal();
        let list = source.operations_to(&to.object()?.horizontal());
        let describe = |operation: Object| {
            let name = operation.name();
            let steps: Vec<&str> = name.split(" + ").filter(|step| !step.starts_with("axis order")).collect();
            Operation {
                name: steps.join(" + "),
                accuracy: operation.accuracy(),
                is_ballpark: operation.is_ballpark(),
                uses_grids: operation.uses_grids(),
                pipeline: operation.east_first().proj_string(),
            }
        };
        let operations: Vec<Operation> = list.objects().into_iter().map(describe).collect();
        let transformers = operations.iter().map(|_| None).collect();
        Ok(Self { list, is_north_first: source.unbound().is_north_first(), operations, transformers })
    }

    fn transform(&mut self, operation: usize, [x, y]: Xy) -> Option<Xy> {
        let transformer = &mut self.transformers[operation];
        if transformer.is_none() {
            *transformer = Proj::new(self.operations[operation].pipeline.as_ref()?).ok();
        }
        let (x, y): (f64, f64) = transformer.as_ref()?.convert((x, y)).ok()?;
        (x.is_finite() && y.is_finite()).then_some([x, y])
    }
}

fn with_engine<R>(from: &Crs, to: &Crs, work: impl FnOnce(&mut Engine) -> R) -> Result<R> {
    ENGINES.with_borrow_mut(|engines| {
        let at =
            engines.iter().position(|([source, target], _)| source == from && target == to).unwrap_or(engines.len());
        if at == engines.len() {
            engines.push(([from.clone(), to.clone()], Engine::new(from, to)?));
        }
        Ok(work(&mut engines[at].1))
    })
}

/// A checked way from one system to another, for use on any thread.
#[derive(Clone)]
pub struct Reprojection {
    from: Crs,
    to: Crs,
    operations: Vec<Operation>,
    /// The operation for every vertex, where there is no choice to make.
    fixed: Option<usize>,
    /// For places that no operation covers.
    fallback: Option<usize>,
    allows_ballpark: bool,
    /// In the source and in the target. For degrees, on the equator.
    pub(super) metres_a_unit: [f64; 2],
}

impl Reprojection {
    pub fn new(from: &Crs, to: &Crs, shift: &DatumShift) -> Result<Self> {
        let operations = with_engine(from, to, |engine| engine.operations.clone())?;
        for crs in [from, to] {
            let map = crs.map()?;
            if !map.is_geographic() && !map.is_projected() {
                return Err(Error::usage(format!("{crs} is neither a map projection nor longitude and latitude")));
            }
        }
        if operations.iter().all(|operation| operation.pipeline.is_none()) {
            return Err(Error::usage(format!("PROJ knows no way from {from} to {to}"))
                .help("if a system is declared wrongly, correct it with crs = \"EPSG:…\" on the reader"));
        }
        let fixed = match &shift.operation {
            Some(name) => Some(named(&operations, name)?),
            None => (operations.len() == 1).then_some(0),
        };
        let allows_ballpark = shift.ballpark || shift.operation.is_some();
        if !allows_ballpark && operations.iter().all(|operation| operation.is_ballpark) {
            return Err(Error::usage(format!(
                "no datum shift is known from {from} to {to}, or its grid is not installed"
            ))
            .help("ballpark = true (flag: --ballpark) goes on without one, which can be hundreds of metres off"));
        }
        let fallback = operations.iter().position(|operation| !operation.uses_grids).filter(|_| fixed.is_none());
        let metres =
            |crs: &Crs| Ok::<_, Error>(crs.unit()? * if crs.is_geographic()? { EQUATORIAL_RADIUS } else { 1.0 });
        let metres_a_unit = [metres(from)?, metres(to)?];
        Ok(Self { metres_a_unit, from: from.clone(), to: to.clone(), operations, fixed, fallback, allows_ballpark })
    }

    /// Rows that cannot be transformed get a fault, and their coordinates are of no use.
    pub fn apply(&self, geometries: &Geometries, faults: &mut Faults, notes: &Notes) -> Result<Geometries> {
        let mut used = vec![false; self.operations.len()];
        let mut moved = Vec::with_capacity(geometries.xy().len());
        with_engine(&self.from, &self.to, |engine| {
            for (row, geometry) in geometries.iter().enumerate() {
                for point in geometry.xy() {
                    let result = self.transform(engine, *point).inspect(|(operation, _)| used[*operation] = true);
                    let result =
                        result.inspect_err(|why| faults.add(row, format!("({} {}) {why}", point[0], point[1])));
                    moved.push(result.map_or(*point, |(_, xy)| xy));
                }
            }
        })?;
        for (operation, _) in self.operations.iter().zip(used).filter(|(_, used)| *used) {
            notes.say(match operation.accuracy {
                Some(0.0) => format!("operation \"{}\", exact", operation.name),
                Some(metres) => format!("operation \"{}\", accurate to {metres} m", operation.name),
                None => format!("operation \"{}\", of unknown accuracy", operation.name),
            });
        }
        Ok(geometries.with_xy(moved))
    }

    /// One place, unreported.
    pub fn point(&self, place: Xy) -> Option<Xy> {
        with_engine(&self.from, &self.to, |engine| self.transform(engine, place).ok()).ok()?.map(|(_, moved)| moved)
    }

    fn transform(&self, engine: &mut Engine, [x, y]: Xy) -> Result<(usize, Xy), &'static str> {
        let best = self.fixed.or_else(|| engine.list.best_at(if engine.is_north_first { [y, x] } else { [x, y] }));
        let attempt = |operation: usize| Some((operation, engine.transform(operation, [x, y])?));
        match best.into_iter().chain(self.fallback).find_map(attempt) {
            None => Err("cannot be transformed: it lies outside the projection, or its own system is declared wrongly"),
            Some((operation, _)) if self.operations[operation].is_ballpark && !self.allows_ballpark => {
                Err("lies where no datum shift is known: ballpark = true (flag: --ballpark) goes on without one")
            }
            Some(done) => Ok(done),
        }
    }
}

fn named(operations: &[Operation], name: &str) -> Result<usize> {
    let steps = |operation: &Operation| -> Vec<String> {
        operation.name.split(" + ").map(|step| step.trim_start_matches("Inverse of ").to_owned()).collect()
    };
    let is_meant = |operation: &Operation| {
        operation.name.eq_ignore_ascii_case(name) || steps(operation).iter().any(|step| step.eq_ignore_ascii_case(name))
    };
    operations.iter().position(is_meant).ok_or_else(|| {
        let known: Vec<String> = operations.iter().map(|operation| format!("\"{}\"", operation.name)).collect();
        Error::usage(format!("no operation \"{name}\" leads between the two systems, or its grid is not installed"))
            .help(format!("choose from {}", known.join(", ")))
            .at_key("operation")
    })
}

//! What all spatial joins have in common, whichever way the work is split.
//!
//! One input probes, and the other holds the candidates. A join's own parts are a [`Matcher`],
//! which finds pairs and may run in a worker, and an [`Assembler`], which makes the output from them.

use serde_json::Value;

use super::Matches;
use super::gauge::Gauge;
use super::transformer::{Plan, PlanContext, Work};
use crate::error::{Error, Result};
use crate::feature::{Batch, Conform, Crs, DatumShift, Faults, Reprojection, Schema, Screened, Table, unite};
use crate::geometry::{Bounds, Family, Geometries, Geometry};
use crate::notes::Notes;

/// The geometric test of a join.
pub trait Matcher: Send + Sync {
    /// What `Transformer::matcher` makes the same test from, in a worker.
    fn spec(&self) -> Result<Value>;

    /// Why a feature with this geometry cannot be tested, in words that follow its name.
    fn fault(&self, _geometry: Geometry<'_>) -> Option<&'static str> {
        None
    }

    /// The box that tiles know a feature by, on either side. It need not be in the feature's own coordinates.
    fn bounds(&self, geometry: Geometry<'_>) -> Bounds {
        geometry.bounds()
    }

    /// Set if only the nearest candidates match.
    fn nearest(&self) -> Option<Nearest<'_>> {
        None
    }

    /// A box that every match of a probe with this box meets.
    fn search_box(&self, probe: &Bounds) -> Bounds {
        *probe
    }

    /// Candidates are in input order, and known by their row.
    fn index(&self, candidates: Geometries) -> Box<dyn Index>;
}

/// A search whose matches come nearest first, each with its distance as its one measure.
pub struct Nearest<'a> {
    /// The most that a probe gets, itself included where it is to be ignored.
    pub count: usize,
    pub gauge: &'a Gauge,
}

pub trait Index: Sync + Send {
    /// Adds the rows of the candidates that match, in any order and any number of times.
    fn find(&self, probe: Geometry<'_>, found: &mut Vec<u32>);

    /// In place of `find`, for matches that have an order of their own and equally many measures each.
    /// It fills two empty lists, and says whether it is such an index.
    fn rank(&self, _probe: Geometry<'_>, _found: &mut Vec<u32>, _measures: &mut Vec<f64>) -> bool {
        false
    }
}

/// A batch of one side, with its matches on the other.
pub struct Found<'a> {
    pub features: Batch,
    /// The features' geometry as it was tested, in the same system as `other_shapes`.
    pub shapes: Geometries,
    pub matches: Matches,
    pub others: &'a Table,
    pub other_shapes: &'a Table,
}

/// Batches, each with its output port. The first two are made on the pool, and any more on demand.
pub type Assembled<'a> = Box<dyn Iterator<Item = Result<(usize, Batch)>> + Send + 'a>;

/// Makes one side's output.
pub trait Assembler: Send + Sync {
    fn assemble<'a>(&'a self, found: Found<'a>, notes: &'a Notes) -> Assembled<'a>;
}

/// An input port of a join, as its transformer declares it.
pub struct JoinPort {
    pub name: &'static str,
    /// Its position among the transformer's inputs.
    pub input: usize,
    /// What it takes, if not everything.
    pub family: Option<Family>,
    /// The output ports that its features leave by.
    pub outputs: &'static [usize],
    /// Whether the test must be in this side's system, because it measures or changes its geometry.
    pub keeps_system: bool,
}

pub struct JoinSide {
    pub port: JoinPort,
    pub schema: Schema,
    /// Into the other side's system, for the test alone.
    reprojection: Option<Reprojection>,
    /// Set it where vertices matter, and so none may be added to the reprojected copy.
    pub keeps_vertices: bool,
    into_rejected: Conform,
    /// Nothing if this side's features cannot leave.
    pub assembler: Option<Box<dyn Assembler>>,
}

/// The two inputs of a join, checked and brought into one system.
pub struct JoinInputs {
    /// The probes, then the candidates.
    pub sides: [JoinSide; 2],
    /// Set it where both are one stream, and a feature is not to match itself.
    pub ignores_self: bool,
    /// Clear it where a match is only a means, and its count would mislead.
    pub reports_matches: bool,
    rejected: Schema,
}

pub struct Join {
    pub inputs: JoinInputs,
    pub matcher: Box<dyn Matcher>,
}

impl JoinInputs {
    pub fn new(context: &PlanContext<'_>, ports: [JoinPort; 2], shift: &DatumShift) -> Result<Self> {
        let schemas = ports.each_ref().map(|port| &context.inputs[port.input]);
        ports.iter().zip(schemas).try_for_each(|(port, schema)| port.check(schema))?;
        let mut reprojections = align(schemas, &ports, shift, context.notes)?;
        let (mut rejected, conforms) = unite(&schemas, &Notes::default());
        // Rejects keep their own coordinates, so of two systems neither can be declared.
        rejected.crs = rejected.crs.filter(|_| reprojections.iter().all(Option::is_none));
        let mut numbers = 0..;
        let sides = ports.map(|port| {
            let side = numbers.next().unwrap_or_default();
            let (schema, into_rejected) = (schemas[side].clone(), conforms[side].clone());
            JoinSide {
                port,
                schema,
                reprojection: reprojections[side].take(),
                into_rejected,
                keeps_vertices: false,
                assembler: None,
            }
        });
        let inputs = Self { sides, ignores_self: false, reports_matches: true, rejected: rejected.rejected() };
        if let [Some(probes), Some(candidates)] = schemas.map(|schema| schema.extent) {
            inputs.check_extents([probes, candidates])?;
        }
        Ok(inputs)
    }

    /// The system that geometry is tested in.
    pub fn crs(&self) -> Option<&Crs> {
        self.sides.iter().filter(|side| side.reprojection.is_none()).find_map(|side| side.schema.crs.as_ref())
    }

    /// Call it once the sides that leave have their assemblers.
    pub fn plan(self, matcher: Box<dyn Matcher>, outputs: Vec<Result<Schema>>) -> Plan {
        let rejected = Some(self.rejected.clone());
        Plan { outputs, rejected, dataset: None, work: Work::Join(Box::new(Join { inputs: self, matcher })) }
    }

    /// An input with no system may share the other's only if the two lie in the same place.
    pub fn check_extents(&self, extents: [Bounds; 2]) -> Result<()> {
        let (known, unknown) = match self.sides.each_ref().map(|side| side.schema.crs.is_some()) {
            [true, false] => (0, 1),
            [false, true] => (1, 0),
            _ => return Ok(()),
        };
        if extents.iter().any(Bounds::is_empty) || extents[0].intersects(&extents[1]) {
            return Ok(());
        }
        let [(lacking, here), (other, there)] =
            [unknown, known].map(|at| (self.sides[at].port.name, extents[at].edges()));
        Err(Error::failed(format!(
            "the {lacking}s have no coordinate system, and lie at {here:?}, away from the {other}s at {there:?}"
        ))
        .help(format!("say which system they are in with crs = \"EPSG:…\" on their reader (flag: --{lacking}s-crs)"))
        .at_key(lacking))
    }
}

impl JoinPort {
    /// For a step that measures from, or changes, the features of input `probes`, which leave by its two outputs.
    pub fn measuring(names: &'static [&'static str], probes: usize) -> [Self; 2] {
        let port = |input: usize, outputs| Self {
            name: names[input],
            input,
            family: None,
            outputs,
            keeps_system: input == probes,
        };
        [port(probes, &[0, 1]), port(1 - probes, &[])]
    }

    fn check(&self, schema: &Schema) -> Result<()> {
        let (name, found) = (self.name, schema.geometry);
        // An empty Shapefile may declare no type at all, and is normal data.
        if found.families().any(|family| self.family.is_none_or(|wanted| family == wanted)) || schema.rows == Some(0) {
            return Ok(());
        }
        let wanted = self.family.map_or("geometry".into(), |family| format!("{}s", family.noun()));
        Err(Error::usage(format!("the port \"{name}\" takes {wanted}, but its input has {found}"))
            .help("check that the inputs are the right ones, and in the right order")
            .at_key(name))
    }
}

const WIDE_DEGREES: f64 = 30.0;

/// Which side is reprojected for the test: the one that may be; else the points; else the one in longitude
/// and latitude, unless it is wide; else the second.
fn align(
    schemas: [&Schema; 2],
    ports: &[JoinPort; 2],
    shift: &DatumShift,
    notes: &Notes,
) -> Result<[Option<Reprojection>; 2]> {
    let (mut reprojections, names) = ([None, None], ports.each_ref().map(|port| port.name));
    match schemas.map(|schema| schema.crs.as_ref()) {
        [Some(a), Some(b)] if a.same_as(b)? => {}
        [Some(a), Some(b)] => {
            let are_points = schemas.map(|schema| schema.geometry.families().eq([Family::Point]));
            let in_degrees = [a.is_geographic()?, b.is_geographic()?];
            // Much of the world is past what a local projection can show, but all of that can be shown in degrees.
            let is_wide =
                |side: usize| in_degrees[side] && schemas[side].extent.is_some_and(|it| it.size()[0] > WIDE_DEGREES);
            let clues =
                [ports.each_ref().map(|port| !port.keeps_system), are_points, [is_wide(1), is_wide(0)], in_degrees];
            let moved =
                clues.iter().find(|[first, second]| first != second).map_or(1, |[first, _]| usize::from(!first));
            let (from, to) = ([a, b][moved], [b, a][moved]);
            notes.say(format!(
                "the {}s are reprojected from {from} to {to} for the test, and leave unchanged",
                names[moved]
            ));
            reprojections[moved] = Some(Reprojection::new(from, to, shift)?);
        }
        [None, None] => notes.say("neither input has a coordinate system; they are taken to share one"),
        [first, _] => {
            let lacking = usize::from(first.is_some());
            notes.say(format!(
                "the {}s have no coordinate system, and are taken to share the {}s'",
                names[lacking],
                names[1 - lacking]
            ));
        }
    }
    Ok(reprojections)
}

impl JoinSide {
    /// Sets apart what cannot be tested. Also gives the geometry to test, where that is not the features' own.
    pub fn screen(
        &self,
        batch: Batch,
        position: usize,
        matcher: &dyn Matcher,
        notes: &Notes,
    ) -> Result<(Screened, Option<Geometries>)> {
        let mut faults = Faults::default();
        let all_finite =
            batch.geometry.xy().as_flattened().iter().fold(true, |all, ordinate| all & ordinate.is_finite());
        let feature = |row: usize| format!("feature {} of the port \"{}\"", position + row + 1, self.port.name);
        for (row, geometry) in batch.geometry.iter().enumerate() {
            if let Some(family) = self.port.family.filter(|family| !geometry.is_of(*family)) {
                faults.add(
                    row,
                    format!("{} is a {:?}, and the port takes {}s", feature(row), geometry.kind(), family.noun()),
                );
            } else if !all_finite && !geometry.is_finite() {
                faults.add(row, format!("{} has a coordinate that is not a finite number", feature(row)));
            }
        }
        let mut unmoved = Faults::default();
        let moved = self.reprojection.as_ref().map(|way| match self.keeps_vertices {
            true => way.apply(&batch.geometry, &mut unmoved, notes),
            false => way.apply_to_edges(&batch.geometry, &mut unmoved, notes),
        });
        let moved = moved.transpose()?;
        unmoved.into_rows().for_each(|(row, why)| faults.add(row, format!("{}: {why}", feature(row))));
        for (row, geometry) in moved.as_ref().unwrap_or(&batch.geometry).iter().enumerate() {
            if let Some(fault) = matcher.fault(geometry) {
                faults.add(row, format!("{} {fault}", feature(row)));
            }
        }
        let Screened { sound, rejected } = batch.screen(&faults)?;
        let unite = |mut rejected: Batch| {
            let reasons = rejected.columns.pop();
            self.into_rejected.apply(&rejected).map(|mut united| {
                united.columns.extend(reasons);
                united
            })
        };
        Ok((
            Screened { sound, rejected: rejected.map(unite).transpose()? },
            moved.map(|all| faults.without_faulty(all)),
        ))
    }
}

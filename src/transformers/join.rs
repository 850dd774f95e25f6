//! What all spatial joins have in common, whichever way the work is split.
//!
//! The first input probes, and the second holds the candidates. A join's own part is a [`Matcher`].

use super::merge::{Merge, MergeOptions};
use super::transformer::{Plan, PlanContext, Work};
use crate::error::{Error, Result};
use crate::feature::{Batch, Conform, DatumShift, Faults, Reprojection, Schema, Screened, unite};
use crate::geometry::{Bounds, Family, Geometries, Geometry};
use crate::notes::Notes;

/// The geometric test of a join. Only features whose boxes meet may match.
pub trait Matcher: Send + Sync {
    /// Candidates are in input order, and known by their row.
    fn index(&self, candidates: Geometries) -> Box<dyn Index>;
}

pub trait Index: Sync + Send {
    /// Adds the rows of the candidates that match, in any order and any number of times.
    fn find(&self, probe: Geometry<'_>, found: &mut Vec<u32>);
}

/// For each feature of a batch, the row ids of its matches, in input order.
pub struct Matches {
    /// One more than there are features.
    starts: Vec<usize>,
    ids: Vec<u32>,
}

impl Matches {
    pub fn find(index: &dyn Index, probes: &Geometries) -> Self {
        let (mut starts, mut ids) = (Vec::with_capacity(probes.len() + 1), Vec::with_capacity(probes.len()));
        let mut found = Vec::new();
        starts.push(0);
        for probe in probes.iter() {
            index.find(probe, &mut found);
            if found.len() > 1 {
                found.sort_unstable();
                found.dedup();
            }
            ids.append(&mut found);
            starts.push(ids.len());
        }
        Self { starts, ids }
    }

    /// From pairs of a feature's row and a match's id. Each feature's matches keep their order.
    pub fn from_pairs(features: usize, pairs: impl Iterator<Item = (usize, u32)> + Clone) -> Self {
        let mut starts = vec![0; features + 2];
        pairs.clone().for_each(|(row, _)| starts[row + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut ids = vec![0; starts[features + 1]];
        pairs.for_each(|(row, id)| {
            ids[starts[row + 1]] = id;
            starts[row + 1] += 1;
        });
        starts.pop();
        Self { starts, ids }
    }

    /// The matches of these features alone.
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        let (first, end) = (self.starts[rows.start], self.starts[rows.end]);
        let starts = self.starts[rows.start..=rows.end].iter().map(|start| start - first).collect();
        Self { starts, ids: self.ids[first..end].to_vec() }
    }

    #[inline]
    pub fn of(&self, row: usize) -> &[u32] {
        &self.ids[self.starts[row]..self.starts[row + 1]]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        (0..self.starts.len() - 1).map(|row| self.of(row))
    }

    pub fn pairs(&self) -> impl Iterator<Item = (usize, u32)> + Clone {
        self.iter().enumerate().flat_map(|(row, ids)| ids.iter().map(move |id| (row, *id)))
    }
}

/// An input port of a join, as its transformer declares it.
pub struct JoinPort {
    pub name: &'static str,
    /// What it takes, if not everything.
    pub family: Option<Family>,
    /// Whether its features leave again, through the output port in the same position.
    pub has_output: bool,
}

pub struct JoinSide {
    pub port: JoinPort,
    pub schema: Schema,
    /// Into the other side's system, for the test alone.
    reprojection: Option<Reprojection>,
    into_rejected: Conform,
    /// Nothing if this side's features cannot leave.
    pub merge: Option<Merge>,
}

pub struct Join {
    /// The probes, then the candidates.
    pub sides: [JoinSide; 2],
    pub matcher: Box<dyn Matcher>,
}

impl Join {
    pub fn plan(
        context: &PlanContext<'_>,
        ports: [JoinPort; 2],
        matcher: Box<dyn Matcher>,
        count_attribute: &str,
        options: &MergeOptions,
        shift: &DatumShift,
    ) -> Result<Plan> {
        let (schemas, names) = ([&context.inputs[0], &context.inputs[1]], [ports[0].name, ports[1].name]);
        ports.iter().zip(schemas).try_for_each(|(port, schema)| port.check(schema))?;
        options.check(
            &[0, 1].into_iter().filter(|side| ports[1 - side].has_output).map(|it| schemas[it]).collect::<Vec<_>>(),
        )?;
        let mut reprojections = align(schemas, names, shift, context.notes)?;
        let (mut rejected, conforms) = unite(&schemas, &Notes::default());
        // Rejects keep their own coordinates, so of two systems neither can be declared.
        rejected.crs = rejected.crs.filter(|_| reprojections.iter().all(Option::is_none));

        let (mut outputs, mut side) = (Vec::new(), 0);
        let sides = ports.map(|port| {
            let (own, other) = (side, 1 - side);
            side += 1;
            let merge = port
                .has_output
                .then(|| Merge::plan(schemas[own], schemas[other], names[other], count_attribute, options));
            outputs
                .extend(merge.as_ref().map(|merge| merge.as_ref().map(|it| it.schema.clone()).map_err(Error::clone)));
            let (schema, into_rejected) = (schemas[own].clone(), conforms[own].clone());
            JoinSide {
                port,
                schema,
                reprojection: reprojections[own].take(),
                into_rejected,
                merge: merge.and_then(Result::ok),
            }
        });
        let join = Self { sides, matcher };
        if let [Some(probes), Some(candidates)] = schemas.map(|schema| schema.extent) {
            join.check_extents([probes, candidates])?;
        }
        Ok(Plan { outputs, rejected: Some(rejected.rejected()), dataset: None, work: Work::Join(Box::new(join)) })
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

/// Which side is reprojected for the test: the points, else the one in longitude and latitude, else the second.
fn align(
    schemas: [&Schema; 2],
    names: [&str; 2],
    shift: &DatumShift,
    notes: &Notes,
) -> Result<[Option<Reprojection>; 2]> {
    let mut reprojections = [None, None];
    match schemas.map(|schema| schema.crs.as_ref()) {
        [Some(a), Some(b)] if a.same_as(b)? => {}
        [Some(a), Some(b)] => {
            let are_points = schemas.map(|schema| schema.geometry.families().eq([Family::Point]));
            let clues = [are_points, [a.is_geographic()?, b.is_geographic()?]];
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
    pub fn screen(&self, batch: Batch, position: usize, notes: &Notes) -> Result<(Screened, Option<Geometries>)> {
        let mut faults = Faults::default();
        let all_finite =
            batch.geometry.xy().as_flattened().iter().fold(true, |all, ordinate| all & ordinate.is_finite());
        for (row, geometry) in batch.geometry.iter().enumerate() {
            let feature = || format!("feature {} of the port \"{}\"", position + row + 1, self.port.name);
            if let Some(family) = self.port.family.filter(|family| !geometry.is_of(*family)) {
                faults.add(
                    row,
                    format!("{} is a {:?}, and the port takes {}s", feature(), geometry.kind(), family.noun()),
                );
            } else if !all_finite && !geometry.is_finite() {
                faults.add(row, format!("{} has a coordinate that is not a finite number", feature()));
            }
        }
        let moved = self.reprojection.as_ref().map(|way| way.apply(&batch.geometry, &mut faults, notes)).transpose()?;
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

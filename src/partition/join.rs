//! Runs a spatial join: chooses the split, finds the pairs, and emits both sides in input order.

use std::sync::Mutex;

use serde::Serialize;

use super::{TaskRunner, Tiles, tiled};
use crate::error::{Error, Result};
use crate::feature::{Batch, Table, positioned};
use crate::formats::Features;
use crate::geometry::{Bounds, Geometries};
use crate::notes::{Notes, counted, thousands};
use crate::scratch::{Lease, Scratch};
use crate::threads::Threads;
use crate::transformers::{Assembled, Found, Index, Join, Matches};

/// With this many features on both sides, one index no longer stays in the processor's cache.
const LARGE: usize = 100_000;
/// A tile of this size does.
const FEATURES_A_TILE: usize = 24_000;

const PROBES: usize = 0;
const CANDIDATES: usize = 1;

/// What `check` says of the split, going by the sizes that the sources declare.
pub fn describe_split(join: &Join, tiles: Tiles) -> String {
    let shared = format!("the {}s are indexed once and shared by threads", join.inputs.sides[CANDIDATES].port.name);
    let rule = format!("if both inputs have {} features or more", thousands(LARGE as u64));
    match (tiles, join.inputs.sides.each_ref().map(|side| side.schema.rows)) {
        (Tiles::Grid(columns, rows), _) => format!("{columns}x{rows} balanced tiles in worker processes"),
        (Tiles::None, _) | (_, [Some(..LARGE), _] | [_, Some(..LARGE)]) => shared,
        (_, [Some(_), Some(_)]) => format!("balanced tiles in worker processes, {rule} as they declare"),
        _ => format!("balanced tiles in worker processes {rule}; otherwise {shared}"),
    }
}

/// A join, with all that it needs from the run.
pub struct JoinRun<'a> {
    pub join: &'a Join,
    pub transformer: &'a str,
    pub tiles: Tiles,
    /// Whether anything takes each side's features.
    pub is_wanted: [bool; 2],
    pub threads: &'a Threads,
    pub scratch: &'a Scratch,
    pub workers: &'a dyn TaskRunner,
    pub notes: &'a Notes,
    /// Takes an output port, or nothing for rejects.
    pub emit: &'a (dyn Fn(Option<usize>, Batch) -> Result<()> + Sync),
}

#[derive(Clone, Debug, Serialize)]
pub struct JoinSummary {
    /// The tiles that had work. Nothing if one index was shared.
    pub tiles: Option<usize>,
    /// The port that is indexed.
    #[serde(skip)]
    pub candidates: &'static str,
    /// The first input, and the second if its features were used.
    pub sides: Vec<Tally>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Tally {
    pub port: &'static str,
    pub matched: u64,
    /// Of the matched.
    pub several: u64,
    pub unmatched: u64,
}

impl Tally {
    fn add(&mut self, matches: &Matches) {
        for ids in matches.iter() {
            self.unmatched += u64::from(ids.is_empty());
            self.matched += u64::from(!ids.is_empty());
            self.several += u64::from(ids.len() > 1);
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (several, unmatched) = (thousands(self.several), thousands(self.unmatched));
        write!(out, "{} matched ({several} more than once), {unmatched} unmatched", counted(self.matched, self.port))
    }
}

/// A whole input, kept within the memory budget.
#[derive(Default)]
struct Kept {
    features: Table,
    /// The geometry to test, where that is not the features' own.
    moved: Option<Table>,
    /// For each batch that came, its position in the stream and the id of its first sound row.
    ids_by_position: Vec<(usize, u32)>,
    leases: Vec<Lease>,
}

impl Kept {
    fn push(&mut self, features: Batch, moved: Option<Geometries>, scratch: &Scratch) -> Result<()> {
        let mut keep = |batch: Batch| {
            let (batch, lease) = scratch.hold(batch)?.open()?;
            self.leases.extend(lease);
            Ok::<_, Error>(batch)
        };
        self.features.push(keep(features)?)?;
        if let Some(geometry) = moved {
            self.moved.get_or_insert_default().push(keep(Batch { columns: Vec::new(), geometry })?)?;
        }
        Ok(())
    }

    fn shapes(&self) -> &Table {
        self.moved.as_ref().unwrap_or(&self.features)
    }
}

/// A batch with its matches: counted, merged if it is wanted, and remembered if the other side is.
struct Matched<'a> {
    output: Option<Assembled<'a>>,
    matches: Option<Matches>,
}

/// What a run gathers as it goes.
struct Progress {
    tallies: [Mutex<Tally>; 2],
    extents: [Mutex<Bounds>; 2],
}

impl JoinRun<'_> {
    pub fn run(&self, probes: Features<'_>, candidates: Features<'_>) -> Result<JoinSummary> {
        let tally =
            |side: usize| Tally { port: self.join.inputs.sides[side].port.name, matched: 0, several: 0, unmatched: 0 };
        let progress =
            Progress { tallies: [0, 1].map(|side| tally(side).into()), extents: [0, 1].map(|_| Bounds::EMPTY.into()) };
        let mut kept_candidates = Kept::default();
        self.keep(CANDIDATES, candidates, &mut kept_candidates, &progress, |_| Ok(()))?;
        let (candidates, mut kept_probes, mut found) = (&kept_candidates, Kept::default(), Vec::new());

        let may_tile = match self.tiles {
            Tiles::Auto => candidates.features.len() >= LARGE,
            tiles => tiles != Tiles::None,
        };
        let mut tiles = None;
        if may_tile {
            let will_tile = |probes: usize| probes >= LARGE || self.tiles != Tiles::Auto;
            let prepare = |probes: usize| if will_tile(probes) { self.workers.prepare() } else { Ok(()) };
            self.keep(PROBES, probes, &mut kept_probes, &progress, prepare)?;
            let shapes = [kept_probes.shapes(), candidates.shapes()];
            let (columns, rows) = self.grid(shapes[PROBES].len().max(shapes[CANDIDATES].len()));
            if will_tile(shapes[PROBES].len()) {
                let pairs = tiled::find_pairs(self, shapes, columns, rows)?;
                tiles = Some(pairs.tiles());
                let matches = |start: u32, shapes: &Batch| pairs.matches(start..start + shapes.len() as u32);
                self.emit_kept(PROBES, &kept_probes, candidates, &progress, matches, &mut found)?;
            } else {
                let index = self.index(candidates);
                let matches = |_, shapes: &Batch| Matches::find(&*index, &shapes.geometry);
                self.emit_kept(PROBES, &kept_probes, candidates, &progress, matches, &mut found)?;
            }
        } else {
            self.stream(probes, candidates, &mut kept_probes, &progress, &mut found)?;
        }
        self.join.inputs.check_extents(progress.extents.each_ref().map(|extent| *extent.lock().unwrap()))?;

        if self.is_wanted[CANDIDATES] {
            let starts = kept_probes.features.batches().map(|(start, _)| start);
            let pairs = starts
                .zip(&found)
                .flat_map(|(start, it)| it.pairs().map(move |(row, id)| (id as usize, start + row as u32)));
            let all = Matches::from_pairs(candidates.features.len(), pairs);
            let matches = |start: u32, batch: &Batch| all.slice(start as usize..start as usize + batch.len());
            self.emit_kept(CANDIDATES, candidates, &kept_probes, &progress, matches, &mut Vec::new())?;
        }
        let tallies = progress.tallies.into_iter().take(1 + usize::from(self.is_wanted[CANDIDATES]));
        let tallies = tallies.filter(|_| self.join.inputs.reports_matches);
        Ok(JoinSummary {
            tiles,
            candidates: self.join.inputs.sides[CANDIDATES].port.name,
            sides: tallies.map(|tally| tally.into_inner().unwrap()).collect(),
        })
    }

    fn grid(&self, features: usize) -> (usize, usize) {
        let Tiles::Grid(columns, rows) = self.tiles else {
            let tiles = (features / FEATURES_A_TILE).max(4 * self.threads.count()).min(4096);
            return (tiles.isqrt(), tiles.div_ceil(tiles.isqrt()));
        };
        (columns, rows)
    }

    fn index(&self, candidates: &Kept) -> Box<dyn Index> {
        let columns: Vec<&Geometries> = candidates.shapes().batches().map(|(_, batch)| &batch.geometry).collect();
        self.threads.install(|| self.join.matcher.index(Geometries::concat(&columns)))
    }

    /// The sound features, their geometry to test if it was moved, and the rejects.
    fn screen(
        &self,
        side: usize,
        (position, batch): (usize, Batch),
        progress: &Progress,
    ) -> Result<(Batch, Option<Geometries>, Option<Batch>)> {
        let (screened, moved) =
            self.join.inputs.sides[side].screen(batch, position, &*self.join.matcher, self.notes)?;
        if self.join.inputs.sides.iter().any(|side| side.schema.crs.is_none()) {
            let (bounds, mut extent) = (screened.sound.geometry.bounds(), progress.extents[side].lock().unwrap());
            *extent = extent.union(bounds);
        }
        Ok((screened.sound, moved, screened.rejected))
    }

    fn keep(
        &self,
        side: usize,
        input: Features<'_>,
        into: &mut Kept,
        progress: &Progress,
        grew: impl Fn(usize) -> Result<()>,
    ) -> Result<()> {
        self.threads.map_in_order(
            positioned(input),
            |(position, batch)| Ok((position, self.screen(side, (position, batch), progress)?)),
            |(position, (features, moved, rejected))| {
                into.ids_by_position.push((position, into.features.len() as u32));
                rejected.map_or(Ok(()), |rejected| (self.emit)(None, rejected))?;
                into.push(features, moved, self.scratch)?;
                grew(into.features.len())
            },
        )
    }

    /// The probes pass the shared index, and are kept only if the candidates will need their attributes.
    fn stream(
        &self,
        probes: Features<'_>,
        candidates: &Kept,
        kept: &mut Kept,
        progress: &Progress,
        found: &mut Vec<Matches>,
    ) -> Result<()> {
        let index = self.index(candidates);
        self.threads.map_in_order(
            positioned(probes),
            |(position, batch)| {
                let (features, moved, rejected) = self.screen(PROBES, (position, batch), progress)?;
                let shapes = moved.as_ref().unwrap_or(&features.geometry);
                // Rejects have no row id, and a stream that is joined with itself has the same on both sides.
                let first_id = || {
                    candidates.ids_by_position[candidates.ids_by_position.partition_point(|(at, _)| *at < position)].1
                };
                let matches = self.without_self(Matches::find(&*index, shapes), first_id);
                let matched = self.merge(PROBES, (&features, shapes), matches, candidates, progress);
                Ok((features, rejected, matched))
            },
            |(features, rejected, matched)| {
                rejected.map_or(Ok(()), |rejected| (self.emit)(None, rejected))?;
                if features.is_empty() {
                    return Ok(());
                }
                if self.is_wanted[CANDIDATES] {
                    kept.push(features, None, self.scratch)?;
                }
                self.emit_matched(matched, found)
            },
        )
    }

    fn emit_kept(
        &self,
        side: usize,
        own: &Kept,
        other: &Kept,
        progress: &Progress,
        matches: impl Fn(u32, &Batch) -> Matches + Sync,
        found: &mut Vec<Matches>,
    ) -> Result<()> {
        self.threads.map_in_order(
            own.features.batches().zip(own.shapes().batches()).map(Ok),
            |((start, features), (_, shapes))| {
                let matches = self.without_self(matches(start, shapes), || start);
                Ok(self.merge(side, (features, &shapes.geometry), matches, other, progress))
            },
            |matched| self.emit_matched(matched, found),
        )
    }

    fn merge<'a>(
        &'a self,
        side: usize,
        (features, shapes): (&Batch, &Geometries),
        matches: Matches,
        other: &'a Kept,
        progress: &Progress,
    ) -> Matched<'a> {
        progress.tallies[side].lock().unwrap().add(&matches);
        let remembered = (side == PROBES && self.is_wanted[CANDIDATES]).then(|| matches.slice(0..features.len()));
        let assembler =
            self.join.inputs.sides[side].assembler.as_ref().filter(|_| self.is_wanted[side] && !features.is_empty());
        let output = assembler.map(|assembler| {
            let (features, shapes) = (features.clone(), shapes.clone());
            let found = Found { features, shapes, matches, others: &other.features, other_shapes: other.shapes() };
            let mut batches = assembler.assemble(found, self.notes).fuse();
            Box::new([batches.next(), batches.next()].into_iter().flatten().chain(batches)) as Assembled<'a>
        });
        Matched { output, matches: remembered }
    }

    fn without_self(&self, matches: Matches, first_id: impl Fn() -> u32) -> Matches {
        let most = self.join.matcher.nearest().map_or(usize::MAX, |nearest| nearest.count - 1);
        if self.join.inputs.ignores_self { matches.without_self(first_id(), most) } else { matches }
    }

    fn emit_matched(&self, matched: Matched<'_>, found: &mut Vec<Matches>) -> Result<()> {
        found.extend(matched.matches);
        matched
            .output
            .into_iter()
            .flatten()
            .try_for_each(|made| made.and_then(|(port, batch)| (self.emit)(Some(port), batch)))
    }
}

//! Finds a join's pairs tile by tile, in worker processes.
//!
//! Tiles assign; they do not cut. A probe belongs to the one tile that holds the centre of its box.
//! The tile receives, whole, every candidate that meets the box around what its probes reach. So no pair is
//! found twice, and all of a probe's matches are found in one place.
//!
//! A search for the nearest cannot know its reach, and starts with a guess. What a probe finds there bounds how far
//! its true neighbours can be. Those whose bound goes past the guess are matched again, with that bound as their reach.

use std::ops::Range;

use rayon::prelude::*;
use tempfile::TempPath;

use super::grid::Grid;
use super::join::JoinRun;
use super::task::{Task, id_column, ids, measures};
use crate::error::{InFile, Result};
use crate::feature::{Batch, Table};
use crate::geometry::{Bounds, BoxTree, Geometries};
use crate::scratch::ipc;
use crate::transformers::{Matches, Nearest};

const SAMPLE_A_TILE: usize = 128;
/// Every task opens every file, so there are few.
const FILES_A_THREAD: usize = 8;
/// A search for the nearest first looks this far around a tile, as a share of its size.
const MARGIN: f64 = 0.1;
/// It also gets this many candidates from all over, and as many more as it is to find, so that it finds enough.
const LANDMARKS: usize = 256;

/// Each tile's pairs, mapped from the workers' files. A probe's pairs in a later batch replace those in an earlier one.
pub struct Pairs {
    batches: Vec<Batch>,
    tiles: usize,
}

impl Pairs {
    pub fn tiles(&self) -> usize {
        self.tiles
    }

    /// The matches of the probes with these ids.
    pub fn matches(&self, probes: Range<u32>) -> Matches {
        let mut rows: Vec<(&[u32], &[f64])> = vec![(&[], &[]); probes.len()];
        for tile in &self.batches {
            let (ours, theirs, measures) = (ids(tile, 0), ids(tile, 1), measures(tile));
            let width = measures.len() / ours.len().max(1);
            let [mut start, end] = [probes.start, probes.end].map(|bound| ours.partition_point(|id| *id < bound));
            for same in ours[start..end].chunk_by(u32::eq) {
                let next = start + same.len();
                rows[(same[0] - probes.start) as usize] =
                    (&theirs[start..next], &measures[start * width..next * width]);
                start = next;
            }
        }
        Matches::from_rows(rows.into_iter())
    }
}

/// Consecutive features of one input, in a file with a batch for each tile.
struct Dealt {
    file: TempPath,
    /// For each tile, the number of features and the box around all that they reach.
    loads: Vec<(usize, Bounds)>,
}

pub fn find_pairs(run: &JoinRun<'_>, [probes, candidates]: [&Table; 2], columns: usize, rows: usize) -> Result<Pairs> {
    let matcher = &*run.join.matcher;
    let stride = (probes.len() / (SAMPLE_A_TILE * columns * rows)).max(1);
    let sample =
        probes.batches().flat_map(|(_, batch)| (0..batch.len()).step_by(stride).map(|row| batch.geometry.get(row)));
    let sample = sample.filter(|probe| !probe.is_empty()).map(|probe| matcher.bounds(probe).centre()).collect();
    let grid = Grid::balanced(sample, columns, rows);

    let nearest = matcher.nearest();
    let dealt = deal(run, probes, grid.len(), |_, bounds, give| {
        give(grid.tile_at(bounds.centre()), if nearest.is_some() { *bounds } else { matcher.search_box(bounds) })
    })?;
    let mut reaches = reaches_of(&dealt, grid.len());
    let Some(nearest) = nearest else {
        let batches = match_tiles(run, dealt, &reaches, candidates, &[])?;
        return Ok(Pairs { tiles: batches.len(), batches });
    };

    for reach in reaches.iter_mut().filter(|reach| !reach.is_empty()) {
        *reach = reach.grown(reach.size().map(|length| length * MARGIN));
    }
    let landmarks = spread(candidates, LANDMARKS + nearest.count);
    let batches = match_tiles(run, dealt, &reaches, candidates, &landmarks)?;
    let mut pairs = Pairs { tiles: batches.len(), batches };
    let last_distances = run.threads.install(|| last_distances(&pairs, probes, &nearest));
    let unsettled = deal(run, probes, grid.len(), |id, bounds, give| {
        let needed = last_distances[id as usize]
            .map_or_else(|| matcher.search_box(bounds), |it| nearest.gauge.grown(bounds, it));
        let tile = grid.tile_at(bounds.centre());
        if !reaches[tile].contains(&needed) {
            give(tile, needed);
        }
    })?;
    let wider = reaches_of(&unsettled, grid.len());
    if !wider.iter().all(Bounds::is_empty) {
        pairs.batches.extend(match_tiles(run, unsettled, &wider, candidates, &[])?);
    }
    Ok(pairs)
}

fn reaches_of(probes: &[Dealt], tiles: usize) -> Vec<Bounds> {
    (0..tiles).map(|tile| probes.iter().map(|it| it.loads[tile].1).collect()).collect()
}

/// The ids of at least `count` features that have a geometry, if there are as many, from all through the table.
fn spread(table: &Table, count: usize) -> Vec<u32> {
    let all = table.batches().flat_map(|(start, batch)| (start..).zip(batch.geometry.iter()));
    let ids = all.filter(|(_, geometry)| !geometry.is_empty()).map(|(id, _)| id);
    ids.clone().step_by((ids.count() / count).max(1)).collect()
}

/// For each probe, the distance of its last match, if it has all that it may have.
fn last_distances(pairs: &Pairs, probes: &Table, nearest: &Nearest<'_>) -> Vec<Option<f64>> {
    let of_batch = |(start, batch): (u32, &Batch)| {
        let matches = pairs.matches(start..start + batch.len() as u32);
        (0..batch.len()).map(move |row| matches.measures_of(row).get(nearest.count - 1).copied())
    };
    probes.batches().collect::<Vec<_>>().into_par_iter().flat_map_iter(of_batch).collect()
}

/// The pairs of each tile that has probes, with the candidates in its reach and those whose ids are `everywhere`.
fn match_tiles(
    run: &JoinRun<'_>,
    probes: Vec<Dealt>,
    reaches: &[Bounds],
    candidates: &Table,
    everywhere: &[u32],
) -> Result<Vec<Batch>> {
    let tree = BoxTree::new(reaches);
    let candidates = deal(run, candidates, reaches.len(), |id, bounds, give| match everywhere.binary_search(&id) {
        Ok(_) => (0..reaches.len()).for_each(|tile| give(tile, *bounds)),
        Err(_) => tree.search(bounds, |tile| give(tile as usize, *bounds)),
    })?;

    let load = |dealt: &[Dealt], tile: usize| dealt.iter().map(|it| it.loads[tile].0).sum::<usize>();
    let mut tiles: Vec<usize> = (0..reaches.len()).filter(|tile| load(&probes, *tile) > 0).collect();
    tiles.sort_by_cached_key(|tile| std::cmp::Reverse(load(&probes, *tile) + load(&candidates, *tile)));
    let results: Vec<TempPath> = tiles.iter().map(|_| run.scratch.file()).collect::<Result<_>>()?;
    let spec = run.join.matcher.spec()?;
    let task = |(&tile, pairs): (&usize, &TempPath)| {
        let files =
            |dealt: &[Dealt]| dealt.iter().filter(|it| it.loads[tile].0 > 0).map(|it| it.file.to_path_buf()).collect();
        let (transformer, spec) = (run.transformer.to_owned(), spec.clone());
        Task {
            transformer,
            spec,
            tile,
            probes: files(&probes),
            candidates: files(&candidates),
            pairs: pairs.to_path_buf(),
        }
    };
    run.workers.run(&tiles.iter().zip(&results).map(task).collect::<Vec<_>>())?;
    run.threads.install(|| {
        probes.into_par_iter().chain(candidates).for_each(drop);
        results.into_par_iter().map(|path| ipc::map(&path).in_file(&path)).collect()
    })
}

/// Writes each feature's geometry and id for the tiles that `route` gives it to, going by its id and box.
fn deal(
    run: &JoinRun<'_>,
    table: &Table,
    tiles: usize,
    route: impl Fn(u32, &Bounds, &mut dyn FnMut(usize, Bounds)) + Sync,
) -> Result<Vec<Dealt>> {
    let batches: Vec<(u32, &Batch)> = table.batches().collect();
    let deal_some = |batches: &[(u32, &Batch)]| {
        let flat: Vec<(u32, Geometries)> =
            batches.iter().map(|(start, batch)| (*start, batch.geometry.flattened())).collect();
        let (mut members, mut loads) = (vec![Vec::new(); tiles], vec![(0, Bounds::EMPTY); tiles]);
        for (number, (start, geometries)) in flat.iter().enumerate() {
            for (row, geometry) in geometries.iter().enumerate().filter(|(_, geometry)| !geometry.is_empty()) {
                let bounds = run.join.matcher.bounds(geometry);
                route(start + row as u32, &bounds, &mut |tile, reach| {
                    members[tile].push((number as u32, row as u32));
                    loads[tile] = (loads[tile].0 + 1, loads[tile].1.union(reach));
                });
            }
        }
        let batch = |members: &Vec<(u32, u32)>| Batch {
            columns: vec![id_column(members.iter().map(|(number, row)| flat[*number as usize].0 + row).collect())],
            geometry: Geometries::gather(
                members.iter().map(|(number, row)| flat[*number as usize].1.get(*row as usize)),
            ),
        };
        let file = run.scratch.file()?;
        ipc::write(&file, members.iter().map(batch)).in_file(&file)?;
        Ok(Dealt { file, loads })
    };
    let batches_a_file = batches.len().div_ceil(FILES_A_THREAD * run.threads.count()).max(1);
    run.threads.install(|| batches.par_chunks(batches_a_file).with_max_len(1).map(deal_some).collect())
}

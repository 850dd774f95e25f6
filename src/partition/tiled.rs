//! Finds a join's pairs tile by tile, in worker processes.
//!
//! Tiles assign; they do not cut. A probe belongs to the one tile that holds the centre of its box.
//! The tile receives, whole, every candidate that meets the box around what its probes reach. So no pair is
//! found twice, and all of a probe's matches are found in one place.

use std::ops::Range;

use rayon::prelude::*;
use tempfile::TempPath;

use super::grid::Grid;
use super::join::JoinRun;
use super::task::{Task, id_column, ids};
use crate::error::{InFile, Result};
use crate::feature::{Batch, Table};
use crate::geometry::{Bounds, BoxTree, Geometries};
use crate::scratch::ipc;
use crate::transformers::Matches;

const SAMPLE_A_TILE: usize = 128;
/// Every task opens every file, so there are few.
const FILES_A_THREAD: usize = 8;

/// Each tile's pairs, mapped from the workers' files.
pub struct Pairs(Vec<Batch>);

impl Pairs {
    pub fn tiles(&self) -> usize {
        self.0.len()
    }

    /// The matches of the probes with these ids.
    pub fn matches(&self, probes: Range<u32>) -> Matches {
        let within = |tile| {
            let (ours, theirs) = (ids(tile, 0), ids(tile, 1));
            let [start, end] = [probes.start, probes.end].map(|bound| ours.partition_point(|id| *id < bound));
            ours[start..end].iter().zip(&theirs[start..end]).map(|(probe, id)| ((probe - probes.start) as usize, *id))
        };
        let stretches: Vec<_> = self.0.iter().map(within).collect();
        Matches::from_pairs(probes.len(), stretches.iter().cloned().flatten())
    }
}

/// Consecutive features of one input, in a file with a batch for each tile.
struct Dealt {
    file: TempPath,
    /// For each tile, the number of features and the box around all that they reach.
    loads: Vec<(usize, Bounds)>,
}

pub fn find_pairs(run: &JoinRun<'_>, [probes, candidates]: [&Table; 2], columns: usize, rows: usize) -> Result<Pairs> {
    let stride = (probes.len() / (SAMPLE_A_TILE * columns * rows)).max(1);
    let sample =
        probes.batches().flat_map(|(_, batch)| (0..batch.len()).step_by(stride).map(|row| batch.geometry.get(row)));
    let sample = sample.filter(|probe| !probe.is_empty()).map(|probe| probe.bounds().centre()).collect();
    let grid = Grid::balanced(sample, columns, rows);

    let probes = deal(run, probes, grid.len(), |bounds, give| {
        give(grid.tile_at(bounds.centre()), run.join.matcher.search_box(bounds))
    })?;
    let reaches: Vec<Bounds> = (0..grid.len()).map(|tile| probes.iter().map(|it| it.loads[tile].1).collect()).collect();
    let reaches = BoxTree::new(&reaches);
    let candidates =
        deal(run, candidates, grid.len(), |bounds, give| reaches.search(bounds, |tile| give(tile as usize, *bounds)))?;

    let load = |dealt: &[Dealt], tile: usize| dealt.iter().map(|it| it.loads[tile].0).sum::<usize>();
    let mut tiles: Vec<usize> = (0..grid.len()).filter(|tile| load(&probes, *tile) > 0).collect();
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
        results.into_par_iter().map(|path| ipc::map(&path).in_file(&path)).collect::<Result<_>>().map(Pairs)
    })
}

/// Writes each feature's geometry and id for the tiles that `route` gives its box to.
fn deal(
    run: &JoinRun<'_>,
    table: &Table,
    tiles: usize,
    route: impl Fn(&Bounds, &mut dyn FnMut(usize, Bounds)) + Sync,
) -> Result<Vec<Dealt>> {
    let batches: Vec<(u32, &Batch)> = table.batches().collect();
    let deal_some = |batches: &[(u32, &Batch)]| {
        let flat: Vec<(u32, Geometries)> =
            batches.iter().map(|(start, batch)| (*start, batch.geometry.flattened())).collect();
        let (mut members, mut loads) = (vec![Vec::new(); tiles], vec![(0, Bounds::EMPTY); tiles]);
        for (number, (_, geometries)) in flat.iter().enumerate() {
            for (row, geometry) in geometries.iter().enumerate().filter(|(_, geometry)| !geometry.is_empty()) {
                let bounds = geometry.bounds();
                route(&bounds, &mut |tile, reach| {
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

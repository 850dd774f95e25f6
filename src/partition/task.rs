//! One tile of a join, as a worker process gets it and does it.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type};
use arrow_array::{ArrayRef, FixedSizeListArray, Float64Array, UInt32Array};
use arrow_schema::{DataType, Field};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{InFile, Result};
use crate::feature::Batch;
use crate::geometry::Geometries;
use crate::scratch::ipc;
use crate::transformers::{self, Matches};

/// What `runtime` does for a split: runs tasks somewhere.
pub trait TaskRunner: Sync {
    /// Says that tasks will come, so that workers can start meanwhile.
    fn prepare(&self) -> Result<()>;

    /// Starts the tasks in order, and returns when all are done.
    fn run(&self, tasks: &[Task]) -> Result<()>;
}

/// Names everything that it needs, so any worker can run it, and run it again.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub transformer: String,
    /// What its matcher is made from.
    pub spec: Value,
    /// The tile's batch in each input file. A batch has geometry and row ids, and ids rise from file to file.
    pub tile: usize,
    pub probes: Vec<PathBuf>,
    pub candidates: Vec<PathBuf>,
    /// Receives a batch of probe ids and candidate ids, sorted by the first, and their measures if they have any.
    pub pairs: PathBuf,
}

pub(super) fn ids(batch: &Batch, column: usize) -> &[u32] {
    batch.columns[column].as_primitive::<UInt32Type>().values()
}

/// Those of all pairs, end to end.
pub(super) fn measures(pairs: &Batch) -> &[f64] {
    pairs.columns.get(2).map_or(&[], |it| it.as_fixed_size_list().values().as_primitive::<Float64Type>().values())
}

pub(super) fn id_column(ids: Vec<u32>) -> ArrayRef {
    Arc::new(UInt32Array::from(ids))
}

impl Task {
    pub fn execute(&self) -> Result<()> {
        let matcher = (transformers::find(&self.transformer)?.matcher)(&self.spec)?;
        let read = |path: &PathBuf| ipc::read(path, self.tile).in_file(path);
        let candidates: Vec<Batch> = self.candidates.iter().map(read).collect::<Result<_>>()?;
        let candidate_ids: Vec<u32> = candidates.iter().flat_map(|batch| ids(batch, 0)).copied().collect();
        let index = matcher.index(Geometries::concat(&candidates.iter().map(|it| &it.geometry).collect::<Vec<_>>()));
        drop(candidates);
        let mut pairs: (Vec<u32>, Vec<u32>) = Default::default();
        let mut measures = Vec::new();
        for probes in self.probes.iter().map(read) {
            let probes = probes?;
            let (matches, probe_ids) = (Matches::find(&*index, &probes.geometry), ids(&probes, 0));
            pairs.extend(matches.pairs().map(|(row, candidate)| (probe_ids[row], candidate_ids[candidate as usize])));
            measures.extend_from_slice(matches.measures());
        }
        let geometry = Geometries::nulls(pairs.0.len());
        let mut columns = vec![id_column(pairs.0), id_column(pairs.1)];
        if !measures.is_empty() {
            let (item, width) = (Field::new_list_field(DataType::Float64, false), measures.len() / geometry.len());
            let values = Arc::new(Float64Array::from(measures));
            columns.push(Arc::new(FixedSizeListArray::try_new(item.into(), width as i32, values, None)?));
        }
        ipc::write(&self.pairs, [Batch { columns, geometry }]).in_file(&self.pairs)
    }
}

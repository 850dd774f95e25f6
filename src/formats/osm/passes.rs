//! Reads a layer in three passes over the file: its elements, then their ways, then their nodes.
//!
//! So the file's order does not matter, and nothing is held that the layer does not need.

use std::sync::{Arc, Mutex, mpsc};

use super::element::{Holds, Type, Wanted};
use super::extract::{AMBIGUOUS, Extract, Kept, MISSING, NodeIds, Parts, Places, Ways};
use super::file::{Block, OsmFile};
use super::layer::Layer;
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Faults};
use crate::formats::input::Chunk;
use crate::notes::Notes;

type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

struct Reading {
    file: OsmFile,
    layer: Layer,
    notes: Notes,
}

/// What the first pass finds in a block.
struct Survey {
    block: Block,
    holds: Holds,
    features: Vec<Kept>,
    deleted: Vec<(Type, i64)>,
}

pub fn read(file: OsmFile, layer: Layer, notes: Notes) -> Chunks {
    later(move || Arc::new(Reading { file, layer, notes }).find_features())
}

/// Puts off `make` until its chunks are asked for.
fn later(make: impl FnOnce() -> Result<Chunks> + Send + 'static) -> Chunks {
    Box::new(std::iter::once_with(make).flat_map(|made| made.unwrap_or_else(|it| Box::new(std::iter::once(Err(it))))))
}

impl Reading {
    /// Runs `work` on the pool, as a chunk with no rows for each block. `then` waits for all the results.
    fn pass<T: Send + 'static>(
        self: Arc<Self>,
        blocks: Vec<Block>,
        work: impl Fn(&Self, Block) -> Result<T> + Send + Sync + 'static,
        then: impl FnOnce(Arc<Self>, Vec<T>) -> Chunks + Send + 'static,
    ) -> Chunks {
        let (senders, receivers): (Vec<_>, Vec<_>) = blocks.iter().map(|_| mpsc::sync_channel(1)).unzip();
        let shared = Arc::new((self.clone(), work));
        let chunks = blocks.into_iter().zip(senders).map(move |(block, sender)| {
            let shared = shared.clone();
            Ok(Box::new(move || {
                let (reading, work) = &*shared;
                sender.send(work(reading, block)?).ok();
                Ok((reading.layer.empty_batch(), Faults::default()))
            }) as Chunk)
        });
        Box::new(chunks.chain(later(move || {
            // A chunk that sent nothing has failed, and its own error comes before this one.
            let results = receivers.iter().map(|it| it.recv().map_err(|_| Error::failed("a block was not read")));
            Ok(then(self, results.collect::<Result<_>>()?))
        })))
    }

    fn survey(&self, block: Block) -> Result<Survey> {
        let (mut features, mut deleted) = (Vec::new(), Vec::new());
        let holds = self.file.decode(block.clone(), Wanted::Tagged(self.layer.key()), &mut |element| {
            if element.is_deleted {
                deleted.push((element.kind, element.id));
            }
            if self.layer.selects(element, &self.notes) {
                features.push(Kept::of(element));
            }
            Ok(())
        })?;
        Ok(Survey { block, holds, features, deleted })
    }

    fn find_features(self: Arc<Self>) -> Result<Chunks> {
        let blocks = self.file.blocks()?;
        Ok(self.pass(blocks, Self::survey, |reading, surveys| {
            let holding =
                |kind: Type| surveys.iter().filter(|it| it.holds[kind as usize]).map(|it| it.block.clone()).collect();
            let (way_blocks, node_blocks) = (holding(Type::Way), holding(Type::Node));
            let features = reading.each_once(surveys);
            reading.find_ways(features, way_blocks, node_blocks)
        }))
    }

    fn each_once(&self, surveys: Vec<Survey>) -> Vec<Kept> {
        let mut features = Vec::with_capacity(surveys.iter().map(|it| it.features.len()).sum());
        let mut deleted = Vec::new();
        for survey in surveys {
            features.extend(survey.features);
            deleted.extend(survey.deleted);
        }
        features.sort_by_key(|it| (it.kind, it.id));
        let found = features.len();
        features.dedup_by(|again, first| {
            let is_same_element = (again.kind, again.id) == (first.kind, first.id);
            first.is_ambiguous |= is_same_element && again != first;
            is_same_element
        });
        self.notes.count("repeated in the file, and read once", found - features.len());
        for at in deleted
            .iter()
            .filter_map(|key| features.binary_search_by_key(key, |it| (it.kind, it.id)).ok())
            .collect::<Vec<_>>()
        {
            features[at].is_ambiguous = true;
        }
        features
    }

    fn find_ways(self: Arc<Self>, features: Vec<Kept>, mut blocks: Vec<Block>, node_blocks: Vec<Block>) -> Chunks {
        let mut ids: Vec<i64> = features.iter().flat_map(|it| it.parts.needed_members(Type::Way)).collect();
        ids.sort_unstable();
        blocks.retain(|_| !ids.is_empty());
        let work = move |reading: &Self, block| {
            let mut found = Vec::new();
            reading.file.decode(block, Wanted::Only(Type::Way), &mut |way| {
                if !way.is_deleted && !way.vertices.is_empty() && ids.binary_search(&way.id).is_ok() {
                    found.push((way.id, Parts::of(way)));
                }
                Ok(())
            })?;
            Ok(found)
        };
        self.pass(blocks, work, |reading, found| {
            let mut ways = Ways::new();
            for (id, way) in found.into_iter().flatten() {
                let known = ways.entry(id).or_insert(Err(MISSING));
                let ids = |way: &Parts| way.vertices().map(|it| it.id).collect::<Vec<_>>();
                let agrees = known.as_ref().map_or_else(|why| *why == MISSING, |known| ids(known) == ids(&way));
                *known = if agrees { Ok(way) } else { Err(AMBIGUOUS) };
            }
            reading.find_nodes(features, ways, node_blocks)
        })
    }

    fn find_nodes(self: Arc<Self>, features: Vec<Kept>, ways: Ways, blocks: Vec<Block>) -> Chunks {
        let parts = features.iter().map(|it| &it.parts).chain(ways.values().flatten());
        let node_ids = NodeIds::new(parts.flat_map(Parts::needed_nodes));
        let places = Arc::new(Mutex::new(Places::of(&node_ids)));
        let extract = Arc::new(Extract { features, ways, node_ids });
        let shared = (extract.clone(), places.clone());
        let work = move |reading: &Self, block| {
            let ((extract, places), mut found, mut near) = (&shared, Vec::new(), 0);
            reading.file.decode(block, Wanted::Only(Type::Node), &mut |node| {
                found.extend(extract.node_ids.find(node.id, &mut near).zip(node.place).filter(|_| !node.is_deleted));
                Ok(())
            })?;
            let mut places = places.lock().unwrap();
            found.into_iter().for_each(|(at, place)| places.set(at, place));
            Ok(())
        };
        self.pass(blocks, work, move |reading, _| {
            batches(reading.layer, extract, std::mem::take(&mut places.lock().unwrap()))
        })
    }
}

fn batches(layer: Layer, extract: Arc<Extract>, places: Places) -> Chunks {
    let (places, mut end) = (Arc::new(places), 0);
    Box::new(std::iter::from_fn(move || {
        let (start, mut bytes) = (end, 0);
        while end < extract.features.len().min(start + BATCH_ROWS) && bytes < BATCH_BYTES {
            bytes += extract.bytes_of(&extract.features[end]);
            end += 1;
        }
        let (extract, places, rows) = (extract.clone(), places.clone(), start..end);
        (start < end).then(|| Ok(Box::new(move || layer.batch(&extract.features[rows], &extract, &places)) as Chunk))
    }))
}

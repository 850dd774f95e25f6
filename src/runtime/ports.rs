//! A step's ends of the queues, counting what passes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::cast::AsArray;

use crate::error::{Error, Result};
use crate::feature::{Batch, Conform};
use crate::formats::Features;
use crate::pipeline::Graph;
use crate::scratch::{Queues, Receiver, Sender};
use crate::transformers::Emitted;

/// An input port: its feeds, one after another.
#[derive(Default)]
pub struct Inlet(Vec<(Receiver, Option<Conform>)>);

impl Inlet {
    pub fn features(self, count: &AtomicU64) -> Features<'_> {
        let feed = |(queue, conform): (Receiver, Option<Conform>)| {
            queue.map(move |batch| match &conform {
                Some(conform) => conform.apply(&batch?),
                None => batch,
            })
        };
        let counted = |batch: &Result<Batch>| {
            count.fetch_add(batch.as_ref().map_or(0, Batch::len) as u64, Relaxed);
        };
        Box::new(self.0.into_iter().flat_map(feed).inspect(counted))
    }
}

#[derive(Default)]
struct Outlet {
    queues: Vec<Sender>,
    count: AtomicU64,
}

/// All output ports of a step. The last is `rejected`.
pub struct Outlets {
    ports: Vec<Outlet>,
    filtered: AtomicU64,
    queues: Queues,
}

/// Makes a queue for every feed of the graph.
pub fn connect(graph: &Graph, queues: &Queues) -> Vec<(Vec<Inlet>, Outlets)> {
    let mut ends: Vec<(Vec<Inlet>, Outlets)> = Vec::new();
    for (number, node) in graph.nodes.iter().enumerate() {
        let mut inlets: Vec<Inlet> = node.inputs.iter().map(|_| Inlet::default()).collect();
        for (inlet, feeds) in inlets.iter_mut().zip(&node.inputs) {
            for feed in feeds {
                let (sender, receiver) = queues.connect(feed.node, number);
                ends[feed.node].1.ports[feed.port].queues.push(sender);
                inlet.0.push((receiver, feed.conform.clone()));
            }
        }
        let ports = (0..node.outputs.len().max(1)).map(|_| Outlet::default()).collect();
        ends.push((inlets, Outlets { ports, filtered: 0.into(), queues: queues.clone() }));
    }
    ends
}

impl Outlets {
    pub fn is_connected(&self, port: usize) -> bool {
        port + 1 < self.ports.len() && !self.ports[port].queues.is_empty()
    }

    pub fn send(&self, port: usize, batch: Batch) -> Result<()> {
        // A step that feeds nothing must notice a stop too.
        self.queues.check_running()?;
        self.ports[port].count.fetch_add(batch.len() as u64, Relaxed);
        self.ports[port].queues.iter().filter(|_| !batch.is_empty()).try_for_each(|queue| queue.send(batch.clone()))
    }

    pub fn reject(&self, batch: Batch) -> Result<()> {
        let port = self.ports.len() - 1;
        match batch.columns.last().filter(|_| self.ports[port].queues.is_empty() && !batch.is_empty()) {
            None => self.send(port, batch),
            Some(reasons) => Err(Error::failed(format!(
                "a feature was rejected: {}",
                reasons.as_string::<i32>().value(0)
            ))
            .help(
                "to set such features aside and go on, pass --rejects DATASET or connect the step's \"rejected\" port",
            )),
        }
    }

    pub fn emit(&self, emitted: Emitted) -> Result<()> {
        self.filtered.fetch_add(emitted.filtered as u64, Relaxed);
        emitted.rejected.map_or(Ok(()), |rejected| self.reject(rejected))?;
        emitted.outputs.into_iter().enumerate().try_for_each(|(port, batch)| self.send(port, batch))
    }

    /// Ends the streams. Gives each port's count, and the number of features filtered out.
    pub fn complete(self) -> (Vec<u64>, u64) {
        let count = |outlet: Outlet| {
            outlet.queues.into_iter().for_each(Sender::complete);
            outlet.count.into_inner()
        };
        (self.ports.into_iter().map(count).collect(), self.filtered.into_inner())
    }
}

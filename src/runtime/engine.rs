//! Runs all steps at once, each on a thread that only waits and hands batches to the pool.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Options;
use super::ports::{self, Inlet, Outlets};
use super::report::{Report, StepReport};
use super::worker_pool::WorkerPool;
use crate::error::{Error, InFile, Result};
use crate::feature::{Table, positioned};
use crate::formats::{Features, Output, Publication, Spool, WriteContext};
use crate::partition::JoinRun;
use crate::pipeline::{Graph, Node, Pipeline};
use crate::scratch::{Queues, Scratch};
use crate::threads::{Threads, without_panic};
use crate::transformers::Work;

/// How often the run looks whether it should stop.
const STOP_POLL: Duration = Duration::from_millis(50);

/// Checks a pipeline and runs it. Its outputs appear only if all of it succeeds.
pub fn run(pipeline: &Pipeline, options: &Options) -> Result<Report> {
    let started = Instant::now();
    let graph = Graph::new(pipeline, &options.output_rules())?;
    let publication = Publication::sparing(graph.nodes.iter().flat_map(Node::reads).cloned().collect());
    let report_file = options.report.as_ref().map(|path| publication.stage_file(path, options.existing)).transpose()?;
    let count = options.workers.0.get();
    let (threads, scratch) = (Threads::new(count)?, Scratch::new(options.waiting_budget()));
    let workers = WorkerPool::new(options.worker_program.clone(), count);
    let context = WriteContext { threads: &threads, scratch: &scratch, publication: &publication };
    let steps = Run { options, context, workers: &workers, started }.all_steps(graph)?;
    let report = Report {
        version: super::worker::VERSION,
        seconds: started.elapsed().as_secs_f64(),
        threads: count,
        worker_processes: workers.processes_started(),
        spilled_bytes: scratch.spilled_bytes(),
        steps,
    };
    workers.stop();
    if let Some(path) = report_file {
        std::fs::write(&path, report.to_json()).in_file(&path)?;
    }
    publication.publish()?;
    Ok(report)
}

struct Run<'a> {
    options: &'a Options,
    context: WriteContext<'a>,
    workers: &'a WorkerPool,
    started: Instant,
}

/// A step that has used up its input.
struct Finished {
    /// Nothing for a writer of rejects that had none.
    report: Option<StepReport>,
    /// A layer to write once the earlier layers of its dataset are done.
    waiting: Option<(Box<dyn Output>, Spool)>,
}

impl Run<'_> {
    fn all_steps(&self, graph: Graph) -> Result<Vec<StepReport>> {
        let queues = Queues::new(graph.nodes.len(), self.context.scratch.clone());
        let ends = ports::connect(&graph, &queues);
        let (mut finished, mut first_error) = (Vec::new(), None);
        let mut writers: HashMap<PathBuf, usize> = HashMap::new();
        std::thread::scope(|scope| {
            let ((report, reports), mut step_threads) = (mpsc::channel(), Vec::new());
            for (number, (node, (inlets, outlets))) in graph.nodes.into_iter().zip(ends).enumerate() {
                let must_wait =
                    matches!(&node.work, Work::Sink(it) if *writers.entry(it.identity().0).or_insert(number) != number);
                let (report, subject) = (report.clone(), format!("step \"{}\"", node.name));
                step_threads.push(scope.spawn(move || {
                    let result = without_panic(|| self.step(node, inlets, outlets, must_wait));
                    report.send((number, result.map_err(|error| error.within(subject)))).ok();
                }));
            }
            drop(report);
            loop {
                match reports.recv_timeout(STOP_POLL) {
                    Ok((number, Ok(step))) => finished.push((number, step)),
                    Ok((_, Err(error))) => drop(first_error.get_or_insert(error)),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                if self.options.stop.load(Relaxed) {
                    first_error.get_or_insert_with(Error::stopped);
                }
                if first_error.is_some() {
                    queues.stop();
                    self.workers.stop();
                }
            }
            // The scope alone would not wait for their thread-local GDAL and PROJ objects to be freed.
            step_threads.into_iter().for_each(|thread| drop(thread.join()));
        });
        first_error.map_or(Ok(()), Err)?;
        finished.sort_by_key(|(number, _)| *number);
        let mut reports = Vec::new();
        for (_, step) in finished {
            if let Some((output, spool)) = step.waiting {
                output.write(spool.features(), self.context)?;
            }
            reports.extend(step.report);
        }
        if self.options.stop.load(Relaxed) { Err(Error::stopped()) } else { Ok(reports) }
    }

    fn step(&self, node: Node, inlets: Vec<Inlet>, outlets: Outlets, must_wait: bool) -> Result<Finished> {
        let WriteContext { threads, scratch, .. } = self.context;
        let counts: Vec<AtomicU64> = inlets.iter().map(|_| 0.into()).collect();
        let mut inputs = inlets.into_iter().zip(&counts).map(|(inlet, count)| inlet.features(count));
        let mut input = || inputs.next().expect("the transformer declares the port");
        let (mut join_summary, mut waiting, mut unmade) = (None, None, Vec::<usize>::new());
        match node.work {
            Work::Source(batches, _) => {
                threads.map_in_order(batches, |deferred| deferred(), |emitted| outlets.emit(emitted))?
            }
            Work::PerFeature(apply) => {
                threads.map_in_order(
                    positioned(input()),
                    |(at, batch)| apply(batch, at),
                    |emitted| outlets.emit(emitted),
                )?;
            }
            Work::Join(join) => {
                let ports = join.inputs.sides.each_ref().map(|side| &side.port);
                let is_wanted = ports.map(|port| port.outputs.iter().any(|output| outlets.is_connected(*output)));
                unmade.extend(
                    ports.iter().zip(is_wanted).filter(|(_, is_wanted)| !is_wanted).flat_map(|(port, _)| port.outputs),
                );
                let run = JoinRun {
                    join: &join,
                    transformer: node.entry.name,
                    tiles: self.options.tiles,
                    is_wanted,
                    threads,
                    scratch,
                    workers: self.workers,
                    notes: &node.notes,
                    emit: &|port, batch| {
                        port.map_or_else(|| outlets.reject(batch.clone()), |port| outlets.send(port, batch.clone()))
                    },
                };
                let mut streams = [input(), input()];
                streams.rotate_left(ports[0].input);
                let [probes, candidates] = streams;
                join_summary = Some(run.run(probes, candidates)?);
            }
            Work::Whole(work) => {
                let (mut table, mut leases) = (Table::default(), Vec::new());
                for batch in input() {
                    let (batch, lease) = scratch.hold(batch?)?.open()?;
                    leases.extend(lease);
                    table.push(batch)?;
                }
                work(&table, threads, &|emitted| outlets.emit(emitted))?;
            }
            Work::Sink(output) => {
                let mut features = input().peekable();
                // An old layer of rejects is emptied, lest it be taken for this run's.
                if node.collects_rejects && features.peek().is_none() && !output.exists() {
                    return Ok(Finished { report: None, waiting: None });
                }
                let features: Features<'_> = Box::new(features);
                if must_wait {
                    waiting = Some((output, Spool::new(features, scratch)?));
                } else {
                    output.write(features, self.context)?;
                }
            }
        }
        let ports: Vec<(usize, &str)> =
            node.entry.outputs.iter().copied().enumerate().filter(|(port, _)| !unmade.contains(port)).collect();
        let (sent, filtered) = outlets.complete();
        let report = StepReport {
            name: node.name,
            r#type: node.entry.name,
            dataset: node.dataset,
            finished_after_seconds: self.started.elapsed().as_secs_f64(),
            inputs: node.entry.inputs.iter().zip(&counts).map(|(port, count)| (*port, count.load(Relaxed))).collect(),
            outputs: ports.into_iter().map(|(port, name)| (name, sent[port])).collect(),
            filtered,
            rejected: sent[sent.len() - 1],
            join: join_summary,
            notes: node.notes,
        };
        Ok(Finished { report: Some(report), waiting })
    }
}

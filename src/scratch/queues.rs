//! The queues between steps, which hold a fast producer back and still never deadlock.
//!
//! A step that waits does so for exactly one other: the consumer of a full queue, or the producer
//! of an empty one. If following those waits leads back to the start, no one can go on. The graph
//! has no cycles, so one of the waits is for room; that queue then grows without limit, onto disk
//! once the budget is spent. This is Parks' rule for Kahn process networks.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use super::{Held, Scratch};
use crate::error::{Error, Result};
use crate::feature::Batch;

/// Batches that a producer may be ahead by.
const CAPACITY: usize = 8;

/// All queues of one run. Steps are known by number, and each uses its queues from one thread.
#[derive(Clone)]
pub struct Queues(Arc<Shared>);

struct Shared {
    scratch: Scratch,
    state: Mutex<State>,
    /// One for each step.
    wake: Vec<Condvar>,
}

struct State {
    queues: Vec<Queue>,
    /// The queue that each step waits on. Whoever changes that queue clears the entry.
    waits: Vec<Option<usize>>,
    is_stopped: bool,
}

#[derive(Default)]
struct Queue {
    producer: usize,
    consumer: usize,
    batches: VecDeque<Held>,
    is_unbounded: bool,
    is_complete: bool,
    is_abandoned: bool,
}

impl Queues {
    pub fn new(steps: usize, scratch: Scratch) -> Self {
        let state = Mutex::new(State { queues: Vec::new(), waits: vec![None; steps], is_stopped: false });
        Self(Arc::new(Shared { scratch, state, wake: (0..steps).map(|_| Condvar::new()).collect() }))
    }

    pub fn connect(&self, producer: usize, consumer: usize) -> (Sender, Receiver) {
        let mut state = self.lock();
        state.queues.push(Queue { producer, consumer, ..Queue::default() });
        let queue = state.queues.len() - 1;
        (Sender { all: self.clone(), queue }, Receiver { all: self.clone(), queue })
    }

    /// Makes every send and receive fail from now on.
    pub fn stop(&self) {
        self.lock().is_stopped = true;
        self.0.wake.iter().for_each(Condvar::notify_all);
    }

    pub fn check_running(&self) -> Result<()> {
        if self.lock().is_stopped { Err(Error::stopped()) } else { Ok(()) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap()
    }

    fn wake_both_ends(&self, state: &mut State, queue: usize) {
        for step in [state.queues[queue].producer, state.queues[queue].consumer] {
            if state.waits[step].take_if(|awaited| *awaited == queue).is_some() {
                self.0.wake[step].notify_one();
            }
        }
    }

    /// Waits, as the producer or else the consumer, until `is_ready` holds for the queue.
    fn wait(
        &self,
        queue: usize,
        as_producer: bool,
        is_ready: impl Fn(&Queue) -> bool,
    ) -> Result<MutexGuard<'_, State>> {
        let mut state = self.lock();
        let step = if as_producer { state.queues[queue].producer } else { state.queues[queue].consumer };
        while !state.is_stopped && !is_ready(&state.queues[queue]) {
            state.waits[step] = Some(queue);
            if let Some(full) = state.deadlocked_queue(step) {
                state.queues[full].is_unbounded = true;
                self.wake_both_ends(&mut state, full);
            }
            state =
                self.0.wake[step].wait_while(state, |state| state.waits[step].is_some() && !state.is_stopped).unwrap();
        }
        if state.is_stopped { Err(Error::stopped()) } else { Ok(state) }
    }
}

impl State {
    /// A full queue on the ring of waits that `start` has just closed, if it has.
    fn deadlocked_queue(&self, start: usize) -> Option<usize> {
        let (mut step, mut full) = (start, None);
        for _ in 0..self.waits.len() {
            let number = self.waits[step]?;
            let queue = &self.queues[number];
            full = full.or((queue.producer == step).then_some(number));
            step = if queue.producer == step { queue.consumer } else { queue.producer };
            if step == start {
                return full;
            }
        }
        None
    }
}

/// Only [`Sender::complete`] ends a stream, so a step that failed is never taken for one that finished.
pub struct Sender {
    all: Queues,
    queue: usize,
}

impl Sender {
    pub fn send(&self, batch: Batch) -> Result<()> {
        let held = self.all.0.scratch.hold(batch)?;
        let has_room = |queue: &Queue| queue.batches.len() < CAPACITY || queue.is_unbounded;
        let mut state = self.all.wait(self.queue, true, has_room)?;
        if !state.queues[self.queue].is_abandoned {
            state.queues[self.queue].batches.push_back(held);
            self.all.wake_both_ends(&mut state, self.queue);
        }
        Ok(())
    }

    pub fn complete(self) {
        let mut state = self.all.lock();
        state.queues[self.queue].is_complete = true;
        self.all.wake_both_ends(&mut state, self.queue);
    }
}

pub struct Receiver {
    all: Queues,
    queue: usize,
}

impl Iterator for Receiver {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.all.wait(self.queue, false, |queue| !queue.batches.is_empty() || queue.is_complete).map(
            |mut state| {
                self.all.wake_both_ends(&mut state, self.queue);
                state.queues[self.queue].batches.pop_front()
            },
        );
        Some(next.transpose()?.and_then(|held| held.batch()))
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        let mut state = self.all.lock();
        state.queues[self.queue].is_abandoned = true;
        state.queues[self.queue].batches.clear();
        self.all.wake_both_ends(&mut state, self.queue);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Geometries;

    /// Each step reads its inputs one after another, in a random order, and copies them to all outputs.
    #[test]
    fn random_graphs_deliver_everything_in_order() {
        let mut random = fastrand::Rng::with_seed(4);
        for round in 0..30 {
            let (steps, scratch) = (random.usize(2..6), Scratch::new([usize::MAX / 2, 2000][round % 2]));
            let queues = Queues::new(steps, scratch);
            let mut ends: Vec<(Vec<Receiver>, Vec<Sender>)> = (0..steps).map(|_| Default::default()).collect();
            let source: Vec<usize> = (1..30).collect();
            let mut expected = vec![source.clone(); steps];
            for consumer in 1..steps {
                expected[consumer].clear();
                for producer in (0..2).map(|_| random.usize(..consumer)) {
                    let (sender, receiver) = queues.connect(producer, consumer);
                    ends[producer].1.push(sender);
                    ends[consumer].0.push(receiver);
                    expected[consumer] = [&expected[consumer][..], &expected[producer]].concat();
                }
            }
            let run = |(inputs, outputs): (Vec<Receiver>, Vec<Sender>)| {
                let made = (1..30).map(|rows| Batch { columns: vec![], geometry: Geometries::nulls(rows) });
                let batches = made.take(if inputs.is_empty() { 30 } else { 0 });
                let batches = batches.chain(inputs.into_iter().flatten().map(Result::unwrap));
                let sent =
                    batches.inspect(|batch| outputs.iter().for_each(|output| output.send(batch.clone()).unwrap()));
                let sizes: Vec<usize> = sent.map(|batch| batch.len()).collect();
                outputs.into_iter().for_each(Sender::complete);
                sizes
            };
            let threads: Vec<_> = ends.into_iter().map(|ends| std::thread::spawn(move || run(ends))).collect();
            assert_eq!(threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>(), expected);
        }
    }
}

//! The threads that all steps of a run share.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread::JoinHandle;

use crate::error::{Error, Result};

/// A pool for computing. Steps wait on threads of their own, never on these, so the pool cannot starve.
pub struct Threads(rayon::ThreadPool, #[expect(dead_code, reason = "it is dropped after the pool")] Joined);

/// Threads keep PROJ objects until they end, and freeing those while the process exits corrupts its heap.
struct Joined(Vec<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Threads {
    pub fn new(count: usize) -> Result<Self> {
        let mut joined = Joined(Vec::new());
        let spawn = |thread: rayon::ThreadBuilder| {
            joined.0.push(std::thread::Builder::new().spawn(|| thread.run())?);
            Ok(())
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).spawn_handler(spawn).build();
        Ok(Self(pool.map_err(|error| Error::failed(format!("cannot start {count} threads: {error}")))?, joined))
    }

    pub fn count(&self) -> usize {
        self.0.current_num_threads()
    }

    /// Runs `work`, whose parallel iterators then use this pool.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.0.install(work)
    }

    /// Gives `work`'s result for each item to `take`, in the items' order, while the next few are worked on.
    /// `items` and `take` run on the caller's thread and may block.
    pub fn map_in_order<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = Result<T>>,
        work: impl Fn(T) -> Result<R> + Sync,
        mut take: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let (window, work) = (2 * self.count(), &work);
        self.0.in_place_scope_fifo(|scope| {
            let mut pending = VecDeque::new();
            let mut take_from = |done: mpsc::Receiver<Result<R>>| take(done.recv().expect("each task answers")?);
            for item in items {
                let (finish, done) = mpsc::sync_channel(1);
                pending.push_back(done);
                let Ok(item) = item else {
                    // Earlier items go first, so that the error reported does not depend on the window.
                    finish.send(item.map(|_| unreachable!())).ok();
                    break;
                };
                scope.spawn_fifo(move |_| drop(finish.send(without_panic(|| work(item)))));
                if pending.len() > window {
                    pending.pop_front().map_or(Ok(()), &mut take_from)?;
                }
            }
            pending.into_iter().try_for_each(take_from)
        })
    }
}

/// Turns a bug into a failed run, so that other threads stop and staged files are removed.
pub fn without_panic<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::failed("internal error").help("this is a bug in tilework: please report it")))
}

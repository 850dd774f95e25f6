//! Worker processes: started when first needed, shared by all steps, and replaced if they die.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};

use super::worker::{Reply, Request, VERSION};
use crate::error::{Error, Result};
use crate::partition::{Task, TaskRunner};

const ATTEMPTS: usize = 3;

pub struct WorkerPool {
    program: Option<PathBuf>,
    size: usize,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// Every process ever started.
    children: Vec<Child>,
    idle: Vec<Worker>,
    alive: usize,
    is_stopped: bool,
}

struct Worker {
    child: usize,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Worker {
    /// Nothing if it has died, or does not speak the protocol.
    fn ask(&mut self, request: &str) -> Option<Reply> {
        let mut reply = String::new();
        self.input.write_all(request.as_bytes()).and_then(|()| self.output.read_line(&mut reply)).ok()?;
        serde_json::from_str(&reply).ok()
    }
}

impl WorkerPool {
    pub fn new(program: Option<PathBuf>, size: usize) -> Self {
        Self { program, size, state: Mutex::default(), freed: Condvar::new() }
    }

    pub fn processes_started(&self) -> usize {
        self.state.lock().unwrap().children.len()
    }

    /// Kills all workers, and fails the tasks that are left.
    pub fn stop(&self) {
        let mut state = self.state.lock().unwrap();
        state.is_stopped = true;
        state.children.iter_mut().for_each(|child| drop(child.kill()));
        self.freed.notify_all();
    }

    fn start(&self, state: &mut State) -> Result<Worker> {
        let program = self.program.clone().map_or_else(std::env::current_exe, Ok)?;
        // In a group of its own, a worker does not get the terminal's Ctrl-C: the parent decides.
        let child =
            Command::new(&program).arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn();
        let mut child =
            child.map_err(|it| Error::failed(format!("cannot start the worker {}: {it}", program.display())))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        state.children.push(child);
        state.alive += 1;
        Ok(Worker { child: state.children.len() - 1, input, output: BufReader::new(output) })
    }

    fn take(&self) -> Result<Worker> {
        let is_busy = |state: &mut State| !state.is_stopped && state.idle.is_empty() && state.alive == self.size;
        let mut state = self.freed.wait_while(self.state.lock().unwrap(), is_busy).unwrap();
        if state.is_stopped {
            return Err(Error::stopped());
        }
        state.idle.pop().map_or_else(|| self.start(&mut state), Ok)
    }

    fn run_one(&self, task: &Task) -> Result<()> {
        let request = serde_json::to_string(&Request { version: VERSION.into(), task })? + "\n";
        let mut last_end = String::new();
        for _ in 0..ATTEMPTS {
            let mut worker = self.take()?;
            let reply = worker.ask(&request);
            let mut state = self.state.lock().unwrap();
            self.freed.notify_one();
            if let Some(reply) = reply {
                state.idle.push(worker);
                return reply.map_err(Error::failed);
            }
            state.alive -= 1;
            let child = &mut state.children[worker.child];
            last_end = child.kill().and_then(|()| child.wait())?.to_string();
        }
        Err(Error::failed(format!("{ATTEMPTS} workers ended without an answer, the last with {last_end}"))
            .help("if memory ran out, use more tiles; --tiles none needs no workers"))
    }
}

impl TaskRunner for WorkerPool {
    fn prepare(&self) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        while !state.is_stopped && state.alive < self.size {
            let worker = self.start(&mut state)?;
            state.idle.push(worker);
        }
        Ok(())
    }

    fn run(&self, tasks: &[Task]) -> Result<()> {
        let next = AtomicUsize::new(0);
        let hand_out = || {
            while let Some(task) = tasks.get(next.fetch_add(1, Relaxed)) {
                let done = self.run_one(task).inspect_err(|_| next.store(tasks.len(), Relaxed));
                done.map_err(|error| error.within(format!("tile {}", task.tile + 1)))?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..self.size.min(tasks.len())).map(|_| scope.spawn(hand_out)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("handing out tasks does not panic"))
        })
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.stop();
        self.state.lock().unwrap().children.iter_mut().for_each(|child| drop(child.wait()));
    }
}

//! The settings of a run. None of them can change its result.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::error::Error;
use crate::formats::Existing;
use crate::partition::Tiles;
use crate::pipeline::OutputRules;

/// Far above any machine's cores, and below what would exhaust its processes by a slip of the finger.
const MOST_WORKERS: usize = 4096;

/// How many threads compute, and how many worker processes there may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workers(pub NonZeroUsize);

impl Workers {
    fn per_two_cores(count: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self(NonZeroUsize::new(cores * count / 2).unwrap_or(NonZeroUsize::MIN))
    }
}

impl Default for Workers {
    fn default() -> Self {
        Self::per_two_cores(2)
    }
}

impl FromStr for Workers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let levels = ["none", "minimal", "moderate", "aggressive", "extreme"];
        let level = levels.iter().position(|level| level.eq_ignore_ascii_case(text)).map(Self::per_two_cores);
        let number = || text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MOST_WORKERS).map(Self);
        let expected = || Error::usage(format!("expected a number from 1 to {MOST_WORKERS}, or {}", levels.join(", ")));
        level.or_else(number).ok_or_else(expected)
    }
}

/// How to run a pipeline. Start from the default, and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Default: one for each core.
    pub workers: Workers,
    /// How spatial steps are split.
    pub tiles: Tiles,
    /// In bytes. Features that wait may take half of it, and then go to disk.
    /// Default: half of what the machine or container allows.
    pub memory: Option<usize>,
    /// What to do with an output that exists.
    pub existing: Existing,
    /// A dataset for rejected features, a layer a step. Without it, a reject on a port that is not connected fails the run.
    pub rejects: Option<String>,
    /// A JSON file for the report, published with the outputs.
    pub report: Option<PathBuf>,
    /// The program to start as `PROGRAM worker`. Default: the running one, which must then call [`crate::serve`].
    pub worker_program: Option<PathBuf>,
    /// Set it, from any thread or a signal handler, to stop the run and leave the outputs as they were.
    pub stop: Arc<AtomicBool>,
}

impl Options {
    pub(super) fn output_rules(&self) -> OutputRules<'_> {
        OutputRules { existing: self.existing, rejects: self.rejects.as_deref() }
    }

    pub(super) fn waiting_budget(&self) -> usize {
        let allowed = || {
            let mut system = sysinfo::System::new();
            system.refresh_memory();
            system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as usize
        };
        self.memory.unwrap_or_else(|| allowed() / 2) / 2
    }
}

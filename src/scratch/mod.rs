//! The memory budget, and batches that wait on disk when it is spent.

pub mod ipc;
mod queues;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub use queues::{Queues, Receiver, Sender};
use tempfile::{TempDir, TempPath};

use crate::error::{InFile, Result};
use crate::feature::Batch;

/// A run's budget for waiting batches, and its private folder, which is made on first use. Clones share both.
#[derive(Clone)]
pub struct Scratch(Arc<Shared>);

struct Shared {
    bytes_left: AtomicUsize,
    spilled_bytes: AtomicU64,
    files: AtomicU64,
    folder: Mutex<Option<TempDir>>,
}

/// Bytes of the budget, which return to it on drop.
pub struct Lease {
    scratch: Scratch,
    bytes: usize,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.scratch.0.bytes_left.fetch_add(self.bytes, Relaxed);
    }
}

/// A batch that waits.
pub enum Held {
    Memory(Batch, Lease),
    Disk(TempPath),
}

impl Held {
    /// The batch, and the lease to keep for as long as it is kept. One from disk is mapped, so it needs none.
    pub fn open(self) -> Result<(Batch, Option<Lease>)> {
        match self {
            Held::Memory(batch, lease) => Ok((batch, Some(lease))),
            on_disk => Ok((on_disk.batch()?, None)),
        }
    }

    pub fn batch(&self) -> Result<Batch> {
        match self {
            Held::Memory(batch, _) => Ok(batch.clone()),
            Held::Disk(path) => ipc::map(path).in_file(path),
        }
    }
}

impl Scratch {
    pub fn new(budget: usize) -> Self {
        let (spilled_bytes, files, folder) = Default::default();
        Self(Arc::new(Shared { bytes_left: budget.into(), spilled_bytes, files, folder }))
    }

    /// The path for a new file, which is removed when the path is dropped.
    pub fn file(&self) -> Result<TempPath> {
        let mut folder = self.0.folder.lock().unwrap();
        let folder = match &mut *folder {
            Some(folder) => folder,
            none => none.insert(private_folder().in_file(&std::env::temp_dir())?),
        };
        let path: PathBuf = folder.path().join(self.0.files.fetch_add(1, Relaxed).to_string());
        Ok(TempPath::try_from_path(path)?)
    }

    pub fn hold(&self, batch: Batch) -> Result<Held> {
        let bytes = batch.bytes();
        if self.0.bytes_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok() {
            return Ok(Held::Memory(batch, Lease { scratch: self.clone(), bytes }));
        }
        let path = self.file()?;
        ipc::write(&path, [batch]).in_file(&path)?;
        self.0.spilled_bytes.fetch_add(bytes as u64, Relaxed);
        Ok(Held::Disk(path))
    }

    pub fn spilled_bytes(&self) -> u64 {
        self.0.spilled_bytes.load(Relaxed)
    }
}

fn private_folder() -> std::io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new().prefix("tilework-").permissions(std::fs::Permissions::from_mode(0o700)).tempdir()
}

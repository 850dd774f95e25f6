//! The copy of a GeoPackage that a run changes, and the check that it may still replace the original.

use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use super::database::{connect, in_use, require_unchanged, sidecar};
use super::{create, systems};
use crate::error::Result;
use crate::formats::publication::{self, Publication, Staging, Transaction};

/// Fewer, larger pages load faster, but each of a small file's many tables takes at least one.
const LARGE_FILE_ROWS: usize = 50_000;

/// An empty file is one that a program made only to reserve the name.
pub fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() > 0)
}

/// Opens the run's copy in a transaction, to write about `rows` features.
pub fn begin(path: &Path, rows: usize, publication: &Publication) -> Result<Connection> {
    let staging = publication.staging(path)?;
    publication.transaction(&publication::identity(path), || Original::copy(path, &staging))?;
    let copy = staging.path_for(path);
    let is_new = !has_content(&copy);
    let connection = connect(&copy, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE, "")?;
    if is_new && rows >= LARGE_FILE_ROWS {
        connection.pragma_update(None, "page_size", 32_768)?;
    }
    // A copy that fails is thrown away, and the publication syncs one that replaces anything.
    connection
        .execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; BEGIN")?;
    connection.execute_batch(create::CATALOGUE)?;
    if is_new {
        // "GPKG", version 1.2.
        connection.execute_batch("PRAGMA application_id = 0x47504B47; PRAGMA user_version = 10200")?;
        systems::create(&connection)?;
    }
    Ok(connection)
}

/// The file that was copied, if any. What another program writes to it from then on would be lost.
struct Original {
    file: Option<(File, Metadata)>,
    /// Files that would show a program at work on it.
    signs: Vec<PathBuf>,
}

impl Original {
    fn copy(path: &Path, staging: &Staging) -> Result<Self> {
        let [log, log_index, journal] = ["-wal", "-shm", "-journal"].map(|suffix| sidecar(path, suffix));
        if !has_content(path) {
            // SQLite would apply what is left of an earlier file to the new one.
            staging.replaces([path.into(), log, log_index, journal].into_iter().filter(|it| it.exists()).collect());
            return Ok(Self { file: None, signs: Vec::new() });
        }
        if log.exists() || journal.exists() {
            // This waits for a writer and recovers from a crash. The last connection to close folds the log in.
            connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, "")?.execute_batch("BEGIN IMMEDIATE; ROLLBACK")?;
        }
        if log.exists() {
            return Err(in_use());
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        fs::copy(path, staging.path_for(path))?;
        staging.replaces(vec![path.into()]);
        Ok(Self { file: Some((file, metadata)), signs: [log, journal].into_iter().filter(|it| !it.exists()).collect() })
    }
}

impl Transaction for Original {
    fn commit(&mut self) -> Result<()> {
        if self.signs.iter().any(|sign| sign.exists()) {
            return Err(in_use());
        }
        self.file.as_ref().map_or(Ok(()), |(file, before)| require_unchanged(before, &file.metadata()?))
    }
}

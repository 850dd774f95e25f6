//! Opens a file so that reading leaves no trace, and a few helpers for SQL.

use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, ffi};

use crate::error::{Error, Result};

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|it| (it.code, it.extended_code)) {
            Some((ErrorCode::DatabaseCorrupt, _)) => damaged(),
            Some((ErrorCode::NotADatabase, _)) => not_a_geopackage(),
            Some((ErrorCode::DatabaseBusy, _)) => in_use(),
            Some((_, ffi::SQLITE_READONLY_ROLLBACK)) => Self::failed("a program stopped midway through changing it")
                .help("open it once in QGIS or ogrinfo -update, which undoes that from the -journal file"),
            _ => Self::failed(error.to_string()),
        }
    }
}

pub fn damaged() -> Error {
    Error::failed("it is cut short or damaged").help("get a whole copy")
}

fn not_a_geopackage() -> Error {
    Error::failed("it is not a GeoPackage")
}

pub fn in_use() -> Error {
    Error::failed("another program has it open").help("close it there, and run again")
}

/// `a.gpkg` as `a.gpkg-wal`. SQLite keeps such files beside the target of a link.
pub fn sidecar(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.canonicalize().unwrap_or_else(|_| path.into()).into_os_string();
    name.push(suffix);
    name.into()
}

pub fn connect(path: &Path, access: OpenFlags, options: &str) -> Result<Connection> {
    let path = std::path::absolute(path)?;
    let escaped: String = path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
    let flags = access | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(format!("file:{escaped}?{options}"), flags);
    // SQLite's message would show the escaped name.
    connection
        .map_err(|_| Error::failed("it cannot be opened").help("check the permissions of the file and its folder"))
}

/// Fails if a file was written between two looks at it.
pub fn require_unchanged(before: &Metadata, after: &Metadata) -> Result<()> {
    if (before.len(), before.modified()?) != (after.len(), after.modified()?) {
        return Err(Error::failed("another program changed it while the run was under way").help("run again"));
    }
    Ok(())
}

/// One state of a GeoPackage, for reading.
pub struct Snapshot {
    pub connection: Connection,
    /// The file as it was, unless a shared log keeps that state for us.
    watched: Option<(PathBuf, Metadata)>,
}

impl Snapshot {
    /// A plain read-only connection to a file in WAL mode makes `-wal` and `-shm` files, and cannot remove them.
    pub fn open(path: &Path) -> Result<Self> {
        let [has_log, has_log_index] = ["-wal", "-shm"].map(|suffix| sidecar(path, suffix).exists());
        let (options, pragma) = match (has_log, has_log_index) {
            // In exclusive mode the log's index is kept in memory.
            (true, false) => ("vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE;"),
            (false, _) if is_in_wal_mode(path)? => ("immutable=1", ""),
            _ => ("", ""),
        };
        let (metadata, connection) = (path.metadata()?, connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY, options)?);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.execute_batch(&format!("{pragma} PRAGMA cell_size_check = ON; BEGIN"))?;
        if !has_table(&connection, "gpkg_contents")? {
            return Err(not_a_geopackage());
        }
        // SQLite fills a cut-off last page with zeros.
        if metadata.len() % connection.query_row("PRAGMA page_size", [], |row| row.get::<_, u64>(0))? != 0 {
            return Err(damaged());
        }
        Ok(Self { connection, watched: (!has_log || !has_log_index).then(|| (path.into(), metadata)) })
    }

    /// Call it after the last read.
    pub fn close(self) -> Result<()> {
        self.watched.map_or(Ok(()), |(path, before)| require_unchanged(&before, &path.metadata()?))
    }
}

fn is_in_wal_mode(path: &Path) -> Result<bool> {
    let mut header = Vec::new();
    File::open(path)?.take(20).read_to_end(&mut header)?;
    Ok(header.get(19) == Some(&2))
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The first column of a query.
pub fn list<T: FromSql>(connection: &Connection, sql: &str, parameters: impl Params) -> Result<Vec<T>> {
    Ok(connection.prepare(sql)?.query_map(parameters, |row| row.get(0))?.collect::<Result<_, _>>()?)
}

pub fn has_table(connection: &Connection, name: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE";
    Ok(connection.prepare(sql)?.exists([name])?)
}

//! All or nothing: outputs are staged, and moved into place together when the run has succeeded.
//!
//! `out.shp` is staged in `.out.shp.tilework/new/` beside it. Publishing moves the old files to
//! `old/`, renames `new/` to `ready/`, and moves the new files in. The main file leaves first and
//! arrives last, so a reader finds a whole dataset or none. After a kill, the next run goes forward
//! if there is a `ready/`, and otherwise back. A lock keeps two runs off one dataset.

use std::any::Any;
use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Existing;
use super::dataset::folder_of;
use crate::error::{Error, InFile, Result};

/// A database's open transaction, which must roll back when dropped.
pub trait Transaction: Send + 'static {
    fn commit(&mut self) -> Result<()>;
}

struct OpenTransaction {
    database: PathBuf,
    typed: Arc<dyn Any + Send + Sync>,
    erased: Arc<Mutex<dyn Transaction>>,
}

/// Everything that a run has staged. Dropping it unpublished leaves no trace.
#[derive(Default)]
pub struct Publication {
    /// The identities of the files that the run reads.
    inputs: Vec<PathBuf>,
    stagings: Mutex<Vec<Arc<Staging>>>,
    transactions: Mutex<Vec<OpenTransaction>>,
    /// Folders made for outputs, outermost first.
    made_folders: Mutex<Vec<PathBuf>>,
}

impl Publication {
    pub fn sparing(inputs: Vec<PathBuf>) -> Self {
        let mut publication = Self::default();
        publication.inputs = inputs;
        publication
    }

    pub(super) fn is_input(&self, path: &Path) -> bool {
        self.inputs.contains(&identity(path))
    }

    /// The staging of the dataset at `path`: the same for each of its layers.
    pub(super) fn staging(&self, path: &Path) -> Result<Arc<Staging>> {
        let mut stagings = self.stagings.lock().unwrap();
        let missing = folder_of(path).ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists());
        let missing: Vec<PathBuf> = missing.map(Path::to_owned).collect();
        self.made_folders.lock().unwrap().extend(missing.into_iter().rev());
        fs::create_dir_all(folder_of(path)).in_file(folder_of(path))?;
        let main = identity(path);
        if let Some(known) = stagings.iter().find(|staging| staging.main == main) {
            return Ok(known.clone());
        }
        let busy = || Error::failed(format!("another run is writing {}", path.display())).help("wait for it to end");
        let staging = Arc::new(Staging::lock(main).in_file(path)?.ok_or_else(busy)?);
        staging.settle().and_then(|()| fs::create_dir(staging.folder.join("new"))).in_file(path)?;
        stagings.push(staging.clone());
        Ok(staging)
    }

    /// The run's one transaction on `database`. It is committed last, and files go back if that fails.
    pub(super) fn transaction<T: Transaction>(
        &self,
        database: &Path,
        begin: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<Mutex<T>>> {
        let mut transactions = self.transactions.lock().unwrap();
        if let Some(known) =
            transactions.iter().filter(|it| it.database == database).find_map(|it| it.typed.clone().downcast().ok())
        {
            return Ok(known);
        }
        let new = Arc::new(Mutex::new(begin()?));
        transactions.push(OpenTransaction { database: database.to_owned(), typed: new.clone(), erased: new.clone() });
        Ok(new)
    }

    /// Where to write a file that is not a dataset, such as the report.
    pub fn stage_file(&self, path: &Path, existing: Existing) -> Result<PathBuf> {
        let staging = self.staging(path)?;
        if path.is_file() {
            existing.permit(path.display())?;
            staging.replaces(vec![path.to_owned()]);
        }
        Ok(staging.path_for(path))
    }

    /// Moves everything into place. If that fails, what was there before is put back.
    pub fn publish(self) -> Result<()> {
        let stagings = self.stagings.lock().unwrap();
        let mut places = HashSet::new();
        for staging in stagings.iter() {
            for file in staging.folder.join("new").read_dir()? {
                if let Some(place) = places.replace(staging.main.with_file_name(file?.file_name())) {
                    return Err(Error::usage(format!("two writers both write {}", place.display()))
                        .help("give their datasets other names"));
                }
            }
        }
        stagings.iter().try_for_each(|staging| staging.sync_if_replacing().in_file(&staging.main))?;
        let mut moves = Moves::default();
        let published = stagings.iter().try_for_each(|staging| staging.publish(&mut moves).in_file(&staging.main));
        let commit = |open: &OpenTransaction| open.erased.lock().unwrap().commit().in_file(&open.database);
        let published = published.and_then(|()| self.transactions.lock().unwrap().iter().try_for_each(commit));
        match published {
            Ok(()) => self.made_folders.lock().unwrap().clear(),
            Err(_) => moves.undo(),
        }
        published
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        self.stagings.lock().unwrap().clear();
        for folder in self.made_folders.lock().unwrap().iter().rev() {
            // Only an empty folder goes.
            fs::remove_dir(folder).ok();
        }
    }
}

#[derive(Default)]
struct Moves(Vec<(PathBuf, PathBuf)>);

impl Moves {
    fn rename(&mut self, from: PathBuf, to: PathBuf) -> io::Result<()> {
        fs::rename(&from, &to)?;
        self.0.push((from, to));
        Ok(())
    }

    /// What this cannot undo, the next run settles.
    fn undo(self) {
        self.0.into_iter().rev().try_for_each(|(from, to)| fs::rename(to, from)).ok();
    }
}

/// The hidden folder of one dataset, locked.
pub struct Staging {
    main: PathBuf,
    folder: PathBuf,
    replaced: Mutex<Vec<PathBuf>>,
    _lock: File,
}

impl Staging {
    /// Nothing if another run holds it.
    fn lock(main: PathBuf) -> io::Result<Option<Self>> {
        use std::os::unix::fs::MetadataExt;
        let folder = staging_folder(&main);
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            // Some network file systems have no locks, and writing to them must still work.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        // The last holder may have removed the folder between our opening and our locking.
        let (ours, present) = (lock.metadata()?, fs::metadata(folder.join("lock")));
        let is_current = present.is_ok_and(|present| present.ino() == ours.ino());
        Ok(is_current.then(|| Self { main, folder, replaced: Mutex::default(), _lock: lock }))
    }

    /// Where to write the file that will be `path`.
    pub fn path_for(&self, path: &Path) -> PathBuf {
        self.folder.join("new").join(path.file_name().unwrap_or_default())
    }

    /// Files beside the main one that must go when the new ones come.
    pub fn replaces(&self, paths: Vec<PathBuf>) {
        self.replaced.lock().unwrap().extend(paths);
    }

    /// A power cut must not take both the old data and the new.
    fn sync_if_replacing(&self) -> io::Result<()> {
        fn sync(path: &Path) -> io::Result<()> {
            if path.is_dir() {
                path.read_dir()?.try_for_each(|entry| sync(&entry?.path()))?;
            }
            File::open(path)?.sync_all()
        }
        if self.replaced.lock().unwrap().is_empty() { Ok(()) } else { sync(&self.folder.join("new")) }
    }

    fn is_main(&self, path: &Path) -> bool {
        path.extension().unwrap_or_default().eq_ignore_ascii_case(self.main.extension().unwrap_or_default())
    }

    fn publish(&self, moves: &mut Moves) -> io::Result<()> {
        let old = self.folder.join("old");
        fs::create_dir(&old)?;
        let mut replaced = self.replaced.lock().unwrap().clone();
        replaced.sort_by_key(|path| !self.is_main(path));
        for path in replaced.into_iter().filter(|path| path.symlink_metadata().is_ok()) {
            moves.rename(path.clone(), old.join(path.file_name().unwrap_or_default()))?;
        }
        moves.rename(self.folder.join("new"), self.folder.join("ready"))?;
        self.move_in("ready", moves)
    }

    fn move_in(&self, part: &str, moves: &mut Moves) -> io::Result<()> {
        let entries = self.folder.join(part).read_dir()?;
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<PathBuf>>>()?;
        paths.sort_by_key(|path| self.is_main(path));
        for path in paths {
            let place = self.main.with_file_name(path.file_name().unwrap_or_default());
            if place.symlink_metadata().is_ok() {
                let message = format!("{} is in the way of {}: remove one of them", place.display(), path.display());
                return Err(io::Error::other(message));
            }
            moves.rename(path, place)?;
        }
        Ok(())
    }

    /// Finishes or takes back a publication that stopped midway, and empties the folder.
    fn settle(&self) -> io::Result<()> {
        let is_there = |part: &&str| self.folder.join(part).exists();
        if let Some(part) = ["ready", "old"].into_iter().find(is_there) {
            self.move_in(part, &mut Moves::default())?;
        }
        // `ready` outlasts `old`, or a kill here would bring half of the old dataset back.
        ["old", "new", "ready"].into_iter().filter(is_there).try_for_each(|it| fs::remove_dir_all(self.folder.join(it)))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.settle().is_ok() {
            fs::remove_dir_all(&self.folder).ok();
        }
    }
}

fn staging_folder(main: &Path) -> PathBuf {
    main.with_file_name(format!(".{}.tilework", main.file_name().unwrap_or_default().display()))
}

/// One spelling for a file that may not exist yet, nor its folder.
pub fn identity(path: &Path) -> PathBuf {
    let folder = folder_of(path);
    let real = folder.canonicalize().unwrap_or_else(|_| if folder == path { folder.into() } else { identity(folder) });
    real.join(path.file_name().unwrap_or("..".as_ref()))
}

/// Makes the dataset at `path` whole again, if a run was killed while it published it.
pub fn recover(path: &Path) -> Result<()> {
    if staging_folder(path).join("old").exists()
        && let Some(staging) = Staging::lock(identity(path)).in_file(path)?
    {
        staging.settle().in_file(path)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(folder: &Path) -> Vec<String> {
        let describe =
            |path: PathBuf| format!("{}={}", path.file_name().unwrap().display(), fs::read_to_string(&path).unwrap());
        let mut files: Vec<String> = folder.read_dir().unwrap().map(|entry| describe(entry.unwrap().path())).collect();
        files.sort();
        files
    }

    #[test]
    fn a_kill_after_any_move_leaves_one_whole_dataset_or_none_and_is_recovered() {
        for moves_done in 0..=6 {
            let folder = tempfile::tempdir().unwrap();
            let main = folder.path().join("a.shp");
            let old = ["dbf", "qix", "shp"].map(|extension| main.with_extension(extension));
            old.iter().for_each(|path| fs::write(path, "old").unwrap());
            let publication = Publication::default();
            let staging = publication.staging(&main).unwrap();
            staging.replaces(old.to_vec());
            [&old[0], &old[2]].iter().for_each(|path| fs::write(staging.path_for(path), "new").unwrap());
            let mut moves = Moves::default();
            staging.publish(&mut moves).unwrap();
            Moves(moves.0.split_off(moves_done)).undo();
            assert_eq!(main.exists(), moves_done == 0 || moves_done == 6);
            staging._lock.unlock().unwrap();
            std::mem::forget((staging, publication));

            recover(&main).unwrap();
            let (before, after) = (["a.dbf=old", "a.qix=old", "a.shp=old"], ["a.dbf=new", "a.shp=new"]);
            assert_eq!(contents(folder.path()), if moves_done < 4 { &before[..] } else { &after[..] });
        }
    }

    #[test]
    fn a_second_run_is_kept_out_and_an_unpublished_one_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (main, first) = (folder.path().join("deep/er/a.shp"), Publication::default());
        fs::write(first.staging(&main).unwrap().path_for(&main), "new").unwrap();
        assert!(Publication::default().staging(&main).err().unwrap().to_string().contains("another run"));
        drop(first);
        assert!(contents(folder.path()).is_empty());
    }
}

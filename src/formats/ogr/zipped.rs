//! The datasets inside a zip file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::drivers;
use super::errors::Watch;
use crate::error::{Error, Result};

/// Moves a file into a new zip.
pub fn pack(file: &Path, zip: &Path) -> io::Result<()> {
    let mut packed = zip::ZipWriter::new(File::create(zip)?);
    let options = zip::write::SimpleFileOptions::default().large_file(file.metadata()?.len() >= u32::MAX.into());
    packed.start_file(file.file_name().unwrap_or_default().display(), options)?;
    io::copy(&mut File::open(file)?, &mut packed)?;
    packed.finish()?;
    fs::remove_file(file)
}

/// Their names for GDAL, in order.
pub fn datasets(zip: &Path) -> Result<Vec<PathBuf>> {
    let (_quiet, root) = (Watch::new(), PathBuf::from(format!("/vsizip/{}", zip.display())));
    let entries = gdal::vsi::read_dir(&root, true).map_err(|_| drivers::damaged(Error::failed("it is not a zip file")))?;
    let dataset = |entry: &PathBuf| {
        let name = entry.file_name()?.to_string_lossy().to_lowercase();
        if name == "a00000001.gdbtable" {
            return Some(root.join(entry).parent()?.to_owned());
        }
        // macOS adds a `._` file for each real one, and plain `.json` is more often metadata than features.
        let (_, extension) = name.rsplit_once('.').filter(|_| !name.starts_with('.'))?;
        let is_dataset = !drivers::for_extension(extension).is_empty() && !["gdb", "json"].contains(&extension);
        is_dataset.then(|| root.join(entry))
    };
    let found: BTreeSet<PathBuf> = entries.iter().filter_map(dataset).collect();
    if found.is_empty() {
        return Err(Error::failed("it holds no dataset that can be read from a zip").help("unpack it first"));
    }
    Ok(found.into_iter().collect())
}

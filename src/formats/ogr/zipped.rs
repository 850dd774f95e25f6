//! The datasets inside a zip file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::drivers;
use super::errors::Watch;
use crate::error::{Error, Result};

const PREFIX: &str = "/vsizip/";

/// Moves a KML file into a new KMZ, without its one folder, behind which GDAL would not find the fields.
pub fn pack_kml(file: &Path, zip: &Path) -> io::Result<()> {
    let mut packed = zip::ZipWriter::new(File::create(zip)?);
    let options = zip::write::SimpleFileOptions::default().large_file(file.metadata()?.len() >= u32::MAX.into());
    packed.start_file(file.file_name().unwrap_or_default().display(), options)?;
    let mut out = BufWriter::new(&mut packed);
    for line in BufReader::new(File::open(file)?).lines() {
        let line = line?;
        writeln!(out, "{}", line.trim_start_matches("<Folder>").trim_start_matches("</Folder>"))?;
    }
    out.flush()?;
    drop(out);
    packed.finish()?;
    fs::remove_file(file)
}

/// The document of a KMZ that has only one. Given the KMZ itself, GDAL misses the fields of its folders.
pub fn only_kml(kmz: &Path) -> Option<PathBuf> {
    let (_quiet, root) = (Watch::new(), PathBuf::from(format!("{PREFIX}{}", kmz.display())));
    let mut entries = gdal::vsi::read_dir(&root, true).ok()?;
    entries.retain(|entry| entry.extension().is_some_and(|it| it.eq_ignore_ascii_case("kml")));
    entries.pop().filter(|_| entries.is_empty()).map(|only| root.join(only))
}

/// GDAL knows a geodatabase by its name, so a zip that is the folder itself is given one by a link.
pub fn as_geodatabase(root: &Path) -> Result<(TempDir, PathBuf)> {
    let folder = tempfile::tempdir()?;
    let (link, root) = (folder.path().join("linked.gdb.zip"), root.to_string_lossy());
    std::os::unix::fs::symlink(root.trim_start_matches(PREFIX), &link)?;
    Ok((folder, format!("{PREFIX}{}", link.display()).into()))
}

/// Their names for GDAL, in order.
pub fn datasets(zip: &Path) -> Result<Vec<PathBuf>> {
    let (_quiet, root) = (Watch::new(), PathBuf::from(format!("{PREFIX}{}", zip.display())));
    let entries =
        gdal::vsi::read_dir(&root, true).map_err(|_| drivers::damaged(Error::failed("it is not a zip file")))?;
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

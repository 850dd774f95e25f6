//! Shapefiles in a zip archive, in any folder of it. An archive without one is left to GDAL.

use std::fs::File;
use std::io::{BufWriter, Read};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::write::ShapefileWriter;
use crate::error::{Error, Result, fails_the_run};
use crate::formats::file_output::{FileJob, FileWriter, file_output};
use crate::formats::input::mapped;
use crate::formats::{Dataset, Existing, Features, Input, Output, Source, Target, ogr};

/// Twice what a part of a Shapefile may be.
const LARGEST_PART: u64 = 4 << 30;

fails_the_run!(zip::result::ZipError);

struct Archive {
    zip: ZipArchive<File>,
    names: Vec<String>,
    /// The path of each Shapefile, without its extension.
    shapefiles: Vec<String>,
}

impl Archive {
    fn open(path: &Path) -> Result<Self> {
        let zip = ZipArchive::new(File::open(path)?).map_err(|error| Error::from(error).help("it may be cut short"))?;
        let names: Vec<String> = zip.file_names().map(|name| Ok(name?.replace('\\', "/"))).collect::<Result<_>>()?;
        let shapefile = |name: &String| {
            let (stem, extension) = name.rsplit_once('.')?;
            // macOS adds a `._name` beside each file.
            (extension.eq_ignore_ascii_case("shp") && !base_name(stem).starts_with("._")).then(|| stem.to_owned())
        };
        let mut shapefiles: Vec<String> = names.iter().filter_map(shapefile).collect();
        shapefiles.sort();
        Ok(Self { zip, names, shapefiles })
    }

    /// A layer is named by its file, and by its folder too where that is needed.
    fn layers(&self) -> Vec<String> {
        let is_unique =
            |path: &str| self.shapefiles.iter().filter(|other| base_name(other) == base_name(path)).count() == 1;
        self.shapefiles.iter().map(|path| if is_unique(path) { base_name(path) } else { path }.to_owned()).collect()
    }

    /// Unpacked into a file without a name, so that it takes no private memory.
    fn unpack(&mut self, name: &str) -> Result<Option<bytes::Bytes>> {
        let Some(number) = self.names.iter().position(|other| other.eq_ignore_ascii_case(name)) else {
            return Ok(None);
        };
        let (entry, mut file) = (self.zip.by_index(number)?, BufWriter::with_capacity(1 << 18, tempfile::tempfile()?));
        if entry.size() > LARGEST_PART || std::io::copy(&mut entry.take(LARGEST_PART), &mut file)? == LARGEST_PART {
            return Err(Error::failed("it unpacks to over 4 GiB, which no Shapefile does"));
        }
        mapped(&file.into_inner().map_err(|error| error.into_error())?).map(Some)
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn layers(source: &Source<'_>) -> Result<Vec<String>> {
    let layers = Archive::open(&source.dataset.path)?.layers();
    if layers.is_empty() { (ogr::FORMAT.layers)(source) } else { Ok(layers) }
}

pub fn open(source: &Source<'_>) -> Result<Input> {
    let mut archive = Archive::open(&source.dataset.path)?;
    if archive.shapefiles.is_empty() {
        return (ogr::FORMAT.open)(source);
    }
    let stem = archive.shapefiles[source.dataset.choose_layer(&archive.layers())?].clone();
    super::read::open_files(source, |extension| {
        let name = format!("{stem}.{extension}");
        archive.unpack(&name).map_err(|error| error.within(name))
    })
}

struct Zipper(ShapefileWriter);

pub fn create(target: Target) -> Result<Box<dyn Output>> {
    let (dataset, inner) =
        (&target.dataset, Path::new(&target.dataset.stem()).extension().map(|it| it.to_ascii_lowercase()));
    if inner.is_some_and(|inner| ["gdb", "gpkg", "tab"].iter().any(|other| inner == *other)) {
        return Err(Error::usage(format!("{dataset}: only Shapefiles are written zipped")));
    }
    if target.existing == Existing::Append && dataset.path.exists() {
        return Err(Error::usage(format!("{dataset}: an archive cannot be appended to"))
            .help("unzip it, and append to the .shp"));
    }
    let writer = Zipper(ShapefileWriter::new(&target)?);
    file_output(target, writer)
}

impl FileWriter for Zipper {
    const COMPANIONS: &'static [&'static str] = &[];

    fn write(self, job: &FileJob<'_>, features: Features<'_>) -> Result<()> {
        let archive = job.stage(&job.target.dataset)?;
        let folder = tempfile::tempdir_in(archive.parent().unwrap_or(Path::new(".")))?;
        let name = Dataset::file(format!("{}.shp", job.target.dataset.stem().trim_end_matches(".shp")).into());
        self.0.write_layers(job, &name, features, |part| Ok(folder.path().join(&part.path)))?;
        let mut files = folder.path().read_dir()?.collect::<Result<Vec<_>, _>>()?;
        files.sort_by_key(|file| file.file_name());
        let mut zip = ZipWriter::new(BufWriter::new(File::create(archive)?));
        let options = SimpleFileOptions::default().compression_level(Some(3)).last_modified_time(Default::default());
        for file in files {
            zip.start_file(file.file_name().to_string_lossy(), options)?;
            std::io::copy(&mut File::open(file.path())?, &mut zip)?;
        }
        zip.finish()?.into_inner().map_err(|error| error.into_error())?;
        Ok(())
    }
}

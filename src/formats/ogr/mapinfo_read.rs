//! What GDAL does not tell about a MapInfo dataset: missing files, lost rows and the text of text objects.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use arrow_schema::DataType;
use gdal_sys::OGRFeatureH;
use tempfile::TempDir;

use super::columns::NOT_TEXT;
use super::drivers::damaged;
use super::virtual_file::VirtualFile;
use crate::error::{Error, Result};
use crate::feature::{Field, Schema};
use crate::formats::dataset::companions;
use crate::formats::encoding::Encoding;
use crate::notes::Notes;

/// The attribute for the text of text objects.
pub const TEXT: &str = "_text";
/// Where a `.map` file's header counts them.
const TEXT_COUNT_OFFSET: u64 = 0x148;

#[derive(Default)]
pub struct Drawing {
    has_text: bool,
    pub mid_rows: usize,
}

pub fn is_mif(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("mif") || it.eq_ignore_ascii_case("mid"))
}

pub fn inspect(path: &Path, notes: &Notes) -> Result<Drawing> {
    let (beside, mut drawing) = (|extension| VirtualFile::beside(path, extension), Drawing::default());
    if is_mif(path) {
        let mut has_columns = true;
        each_line(beside("mif"), |line| {
            let mut words = line.split(|byte| byte.is_ascii_whitespace() || *byte == b'"');
            let keyword = words.next().unwrap_or_default();
            // A column may be called Text too.
            let is_object = || line[4..].trim_ascii().first().is_none_or(|next| *next == b'"');
            drawing.has_text |= keyword.eq_ignore_ascii_case(b"text") && is_object();
            has_columns &= !(keyword.eq_ignore_ascii_case(b"columns") && words.next() == Some(b"0"));
        })?;
        let (mid, mut rows, mut is_quoted) = (beside("mid").filter(|_| has_columns), 0, false);
        if mid.is_none() && has_columns {
            notes.say("there is no .mid file, so the attributes are empty");
        }
        each_line(mid, |line| {
            rows += usize::from(!is_quoted);
            is_quoted ^= memchr::memchr_iter(b'"', line).count() % 2 == 1;
            // Blank lines and DOS's end mark after the last row are no rows.
            if !matches!(line, b"" | b"\x1a") {
                drawing.mid_rows = rows;
            }
        })?;
    } else if let Some(mut map) = beside("map") {
        drawing.has_text = map.bytes_at(TEXT_COUNT_OFFSET).is_some_and(|count| count != [0; 4]);
    } else if beside("id").is_some() {
        return Err(Error::failed("its .map file, which holds the geometry, is missing")
            .help("get a whole copy, or remove the .id file too to read the attributes alone"));
    } else if beside("dat").or_else(|| beside("dbf")).is_some() {
        notes.say("there is no .map file, so there is no geometry");
    }
    Ok(drawing)
}

/// Explains why GDAL cannot open a table, where that is its age.
pub fn too_new(path: &Path) -> Option<Error> {
    let mut header = Vec::new();
    VirtualFile::open(path)?.take(1 << 16).read_to_end(&mut header).ok()?;
    memchr::memmem::find(&header.to_ascii_lowercase(), b" largeint")?;
    Some(Error::failed("it has a LargeInt field, which needs a newer GDAL").help("install a current GDAL"))
}

fn each_line(file: Option<VirtualFile>, mut visit: impl FnMut(&[u8])) -> Result<()> {
    let (Some(mut file), mut line) = (file.map(BufReader::new), Vec::new()) else { return Ok(()) };
    while file.read_until(b'\n', &mut line).map_err(|error| damaged(error.into()))? > 0 {
        visit(line.trim_ascii());
        line.clear();
    }
    Ok(())
}

/// The dataset with its charset declared Neutral, for which GDAL gives text as the bytes that are stored.
pub fn without_charset(path: &Path) -> Result<(TempDir, PathBuf)> {
    let zipped = |_| Error::usage("encoding cannot replace the charset of a zipped table").help("unpack it first");
    let (mut header, folder) = (BufReader::new(File::open(path).map_err(zipped)?), tempfile::tempdir()?);
    let place = |path: &Path| folder.path().join(path.file_name().unwrap_or_default());
    for file in companions(path, &["dat", "dbf", "map", "id", "ind", "mid"]) {
        std::os::unix::fs::symlink(&file, place(&file))?;
    }
    let (neutral, mut line) = (place(path), Vec::new());
    let mut copy = File::create_new(&neutral)?;
    while !line.trim_ascii().eq_ignore_ascii_case(b"data") {
        line.clear();
        if header.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let lower = line.to_ascii_lowercase();
        let declares =
            ["!charset", "charset \"", "type "].iter().any(|it| lower.trim_ascii().starts_with(it.as_bytes()));
        match memchr::memmem::find(&lower, b"charset").filter(|_| declares) {
            Some(at) if lower.contains(&b'"') => copy.write_all(&[&line[..at], b"Charset \"Neutral\"\n"].concat())?,
            Some(_) => copy.write_all(b"!charset Neutral\n")?,
            None => copy.write_all(&line)?,
        }
    }
    io::copy(&mut header, &mut copy)?;
    Ok((folder, neutral))
}

impl Drawing {
    /// The fields that [`Styles`] fills.
    pub fn add_fields(&self, schema: &mut Schema, notes: &Notes) {
        if self.has_text {
            let name = schema.free_name(TEXT);
            notes.say(format!("text objects are read as points, with their text in \"{name}\""));
            schema.fields.push(Field::new(name, DataType::Utf8));
        }
        schema.fields.push(Field::style());
    }
}

/// The styles of a batch, and the labels in them.
pub struct Styles {
    labels: Option<StringBuilder>,
    styles: StringBuilder,
}

impl Styles {
    pub fn new(drawing: &Drawing) -> Self {
        Self { labels: drawing.has_text.then(StringBuilder::new), styles: StringBuilder::new() }
    }

    /// `feature` must be live.
    pub unsafe fn push(&mut self, feature: OGRFeatureH, encoding: Encoding) -> Result<(), &'static str> {
        let style = unsafe { gdal_sys::OGR_F_GetStyleString(feature).as_ref().map(|start| CStr::from_ptr(start)) };
        let decoded = style.and_then(|style| encoding.decode(style.to_bytes()));
        self.styles.append_option(decoded.as_deref());
        self.labels.iter_mut().for_each(|labels| labels.append_option(decoded.as_deref().and_then(label)));
        if style.is_some() && decoded.is_none() { Err(NOT_TEXT) } else { Ok(()) }
    }

    pub fn finish(self) -> impl Iterator<Item = ArrayRef> {
        self.labels.into_iter().chain([self.styles]).map(|mut column| Arc::new(column.finish()) as ArrayRef)
    }
}

/// The text of a text object's style.
pub fn label(style: &str) -> Option<String> {
    Some(style.strip_prefix("LABEL(t:\"")?.rsplit_once("\",a:")?.0.replace("\\\"", "\""))
}

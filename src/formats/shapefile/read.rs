//! Puts a Shapefile's files together, pairing shapes and rows by their number.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::dbf_read::Attributes;
use super::shape_type::Shape;
use super::shp_read::Shapes;
use crate::error::{Error, InFile, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Batch, Crs, Faults, Schema};
use crate::formats::dataset::companions;
use crate::formats::encoding::Encoding;
use crate::formats::input::{Chunk, Input, Source};
use crate::notes::Notes;

struct Shapefile {
    shapes: Shapes,
    attributes: Option<Attributes>,
    notes: Notes,
}

pub fn open(source: &Source<'_>) -> Result<Input> {
    let (path, notes) = (&source.dataset.path, source.notes);
    source.dataset.choose_layer(&[source.dataset.stem()])?;
    let file =
        |extension: &str| companions(path, &[extension]).first().map(|path| contents(path).in_file(path)).transpose();
    let [shx, dbf, prj, cpg] = [file("shx")?, file("dbf")?, file("prj")?, file("cpg")?];
    let prj = prj.filter(|text| !text.trim_ascii().is_empty());
    let absences = [
        (shx.is_none(), "there is no .shx file, so shapes are read in the order stored"),
        (dbf.is_none(), "there is no .dbf file, so there are no attributes"),
        (prj.is_none() && source.options.crs.is_none(), "there is no .prj file, so the coordinate system is unknown"),
    ];
    absences.iter().filter(|(is_absent, _)| *is_absent).for_each(|(_, note)| notes.say(*note));

    let shapes = Shapes::new(contents(path)?, shx)?;
    let encoding = declared_encoding(source, cpg)?;
    let attributes = dbf.map(|dbf| Attributes::new(dbf, encoding, notes)).transpose()?;
    if let Some(rows) = attributes.as_ref().map(|table| table.header.rows).filter(|rows| *rows != shapes.len()) {
        return Err(Error::failed(format!("it has {} shapes, but its .dbf file has {rows} rows", shapes.len()))
            .help("the files are from different versions of the data, or one was edited alone: get a whole copy"));
    }
    if shapes.shape_type.shape == Shape::MultiPatch {
        notes.say("multipatches are read as multipolygons");
    }
    let schema = Schema {
        fields: attributes.as_ref().map(|table| table.fields.clone()).unwrap_or_default(),
        geometry: shapes.shape_type.geometry_type(),
        crs: prj.map(|text| coordinate_system(&text)),
        extent: shapes.extent(),
        rows: Some(shapes.len()),
    };
    let (shapefile, mut next) = (Arc::new(Shapefile { shapes, attributes, notes: notes.clone() }), 0);
    let chunks = std::iter::from_fn(move || {
        let (shapefile, records) = (shapefile.clone(), next..shapefile.end_of_batch(next));
        next = records.end;
        (!records.is_empty()).then(|| Ok(Box::new(move || shapefile.decode(records)) as Chunk))
    });
    Ok(Input { schema, chunks: Box::new(chunks) })
}

fn contents(path: &Path) -> Result<Bytes> {
    // SAFETY: only another program changing the file could break the map. Ours replace files by renaming.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&File::open(path)?) }?))
}

fn declared_encoding(source: &Source<'_>, cpg: Option<Bytes>) -> Result<Option<Encoding>> {
    if let Some(chosen) = source.options.encoding()? {
        return Ok(Some(chosen));
    }
    let Some(label) = cpg.filter(|label| !label.trim_ascii().is_empty()) else { return Ok(None) };
    let (label, ..) = encoding_rs::UTF_8.decode(&label);
    let encoding = Encoding::named(&label);
    if encoding.is_none() {
        source.notes.say(format!("the .cpg file's \"{}\" is not an encoding, and is ignored", label.trim()));
    }
    Ok(encoding)
}

fn coordinate_system(prj: &[u8]) -> Crs {
    let (text, ..) = encoding_rs::UTF_8.decode(prj);
    // Before WKT, ArcInfo wrote lines such as `Projection UTM`.
    let from_lines = || crate::formats::ogr::wkt_from_arcinfo(&text).map(|wkt| Crs::declared(&wkt));
    let is_wkt = text.contains('[');
    if is_wkt {
        Crs::from_prj(text.trim_end_matches('\0'))
    } else {
        from_lines().unwrap_or_else(|| Crs::from_prj(&text))
    }
}

impl Shapefile {
    fn end_of_batch(&self, start: usize) -> usize {
        let row_bytes = self.attributes.as_ref().map_or(0, |table| table.header.row_bytes);
        let (mut end, mut bytes) = (start, 0);
        while end < self.shapes.len().min(start + BATCH_ROWS) && bytes < BATCH_BYTES {
            bytes += row_bytes + self.shapes.bytes_of(end);
            end += 1;
        }
        end
    }

    fn decode(&self, records: std::ops::Range<usize>) -> Result<(Batch, Faults)> {
        let is_live = |record: &usize| self.attributes.as_ref().is_none_or(|table| !table.is_deleted(*record));
        let (live, mut faults) = (records.clone().filter(is_live).collect::<Vec<usize>>(), Faults::default());
        self.notes.count("marked as deleted in the file, and left out", records.len() - live.len());
        let columns = self.attributes.as_ref().map_or(Ok(Vec::new()), |table| table.decode(&live, &mut faults))?;
        Ok((Batch { columns, geometry: self.shapes.decode(&live)? }, faults))
    }
}

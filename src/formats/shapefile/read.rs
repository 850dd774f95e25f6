//! Puts a Shapefile's files together, pairing shapes and rows by their number.

use std::fs::File;
use std::sync::Arc;

use bytes::Bytes;

use super::dbf_read::Attributes;
use super::shape_type::Shape;
use super::shp_read::Shapes;
use crate::error::{Error, InFile, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Batch, Crs, Faults, Schema};
use crate::formats::dataset::companions;
use crate::formats::encoding::Encoding;
use crate::formats::input::{Chunk, Input, Source, mapped};
use crate::geometry::Geometries;
use crate::notes::Notes;

struct Shapefile {
    rows: usize,
    shapes: Option<Shapes>,
    attributes: Option<Attributes>,
    notes: Notes,
}

pub fn open(source: &Source<'_>) -> Result<Input> {
    source.dataset.choose_layer(&[source.dataset.stem()])?;
    let beside = |extension: &str| companions(&source.dataset.path, &[extension]).into_iter().next();
    open_files(source, |extension| beside(extension).map(|path| mapped(&File::open(&path).in_file(&path)?)).transpose())
}

/// `file` gives the contents of the file with an extension, if there is one.
pub fn open_files(source: &Source<'_>, mut file: impl FnMut(&str) -> Result<Option<Bytes>>) -> Result<Input> {
    let notes = source.notes;
    let [shp, shx, dbf, prj, cpg] = [file("shp")?, file("shx")?, file("dbf")?, file("prj")?, file("cpg")?];
    if shp.is_none() && dbf.is_none() {
        return Err(Error::failed("there is no .shp file"));
    }
    let prj = prj.filter(|text| !text.trim_ascii().is_empty());
    let absences = [
        (shp.is_none(), "there is no .shp file, so there is no geometry"),
        (shp.is_some() && shx.is_none(), "there is no .shx file, so shapes are read in the order stored"),
        (dbf.is_none(), "there is no .dbf file, so there are no attributes"),
        (
            shp.is_some() && prj.is_none() && source.options.crs.is_none(),
            "there is no .prj file, so the coordinate system is unknown",
        ),
    ];
    absences.iter().filter(|(is_absent, _)| *is_absent).for_each(|(_, note)| notes.say(*note));

    let shapes = shp.map(|shp| Shapes::new(shp, shx)).transpose()?;
    let encoding = declared_encoding(source, cpg)?;
    let attributes = dbf.map(|dbf| Attributes::new(dbf, encoding, notes)).transpose()?;
    let rows = match (shapes.as_ref().map(Shapes::len), attributes.as_ref().map(|table| table.header.rows)) {
        (Some(shapes), Some(rows)) if shapes != rows => {
            return Err(Error::failed(format!("it has {shapes} shapes, but its .dbf file has {rows} rows"))
                .help("the files are from different versions of the data, or one was edited alone: get a whole copy"));
        }
        (shapes, rows) => shapes.or(rows).unwrap_or(0),
    };
    if shapes.as_ref().is_some_and(|shapes| shapes.shape_type.shape == Shape::MultiPatch) {
        notes.say("multipatches are read as multipolygons");
    }
    let schema = Schema {
        fields: attributes.as_ref().map(|table| table.fields.clone()).unwrap_or_default(),
        geometry: shapes.as_ref().map(|shapes| shapes.shape_type.geometry_type()).unwrap_or_default(),
        crs: prj.map(|text| coordinate_system(&text)),
        extent: shapes.as_ref().and_then(Shapes::extent),
        rows: Some(rows),
    };
    let (shapefile, mut next) = (Arc::new(Shapefile { rows, shapes, attributes, notes: notes.clone() }), 0);
    let chunks = std::iter::from_fn(move || {
        let (shapefile, records) = (shapefile.clone(), next..shapefile.end_of_batch(next));
        next = records.end;
        (!records.is_empty()).then(|| Ok(Box::new(move || shapefile.decode(records)) as Chunk))
    });
    Ok(Input { schema, chunks: Box::new(chunks) })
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
        while end < self.rows.min(start + BATCH_ROWS) && bytes < BATCH_BYTES {
            bytes += row_bytes + self.shapes.as_ref().map_or(0, |shapes| shapes.bytes_of(end));
            end += 1;
        }
        end
    }

    fn decode(&self, records: std::ops::Range<usize>) -> Result<(Batch, Faults)> {
        let is_live = |record: &usize| self.attributes.as_ref().is_none_or(|table| !table.is_deleted(*record));
        let (live, mut faults) = (records.clone().filter(is_live).collect::<Vec<usize>>(), Faults::default());
        self.notes.count("marked as deleted in the file, and left out", records.len() - live.len());
        let columns = self.attributes.as_ref().map_or(Ok(Vec::new()), |table| table.decode(&live, &mut faults))?;
        let geometry = match &self.shapes {
            Some(shapes) => shapes.decode(&live, &mut faults, &self.notes)?,
            None => Geometries::nulls(live.len()),
        };
        Ok((Batch { columns, geometry }, faults))
    }
}

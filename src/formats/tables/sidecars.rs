//! The files beside a table: a `.prj` with its coordinate system, and GDAL's `.csvt` with its types.

use std::path::{Path, PathBuf};

use arrow_schema::{DataType, TimeUnit};

use super::header::Header;
use super::layout::{Content, Layout};
use super::places::Place;
use super::rows::Row;
use crate::error::{InFile, Result};
use crate::feature::{Crs, Field, UTC};
use crate::formats::dataset::companions;
use crate::formats::file_output::FileJob;
use crate::formats::{Dataset, Source};
use crate::geometry::wkt;

/// The first spelling of a type is the one written.
const TYPES: [(&str, DataType); 10] = [
    ("String", DataType::Utf8),
    ("Integer(Boolean)", DataType::Boolean),
    ("Integer(Int16)", DataType::Int16),
    ("Integer64", DataType::Int64),
    ("Integer", DataType::Int32),
    ("Real(Float32)", DataType::Float32),
    ("Real", DataType::Float64),
    ("DateTime", DataType::Timestamp(TimeUnit::Microsecond, None)),
    ("Date", DataType::Date32),
    ("Time", DataType::Time64(TimeUnit::Microsecond)),
];

pub enum Declared {
    Attribute(Field),
    Wkt,
    /// 0 for x, 1 for y.
    Ordinate(usize),
}

impl Declared {
    fn parse(entry: &str) -> Self {
        let entry = entry.replace(['"', ' '], "").to_lowercase();
        match entry.as_str() {
            "wkt" => return Self::Wkt,
            "coordx" | "point(x)" => return Self::Ordinate(0),
            "coordy" | "point(y)" => return Self::Ordinate(1),
            _ => {}
        }
        let known = TYPES.into_iter().find(|(name, _)| entry.starts_with(&name.to_lowercase()));
        let size = entry.split(['(', '.', ')']).skip(1).map(|it| it.parse().ok().filter(|it| *it < 1 << 16));
        let (mut size, data_type) = (size, known.map_or(DataType::Utf8, |(_, it)| it));
        let width = size.next().flatten().filter(|width| *width > 0);
        Self::Attribute(Field { width, decimals: size.next().flatten(), ..Field::new("", data_type) })
    }

    /// The ways to read it, best first. `DateTime` does not say whether there is a zone.
    pub fn choices(&self) -> Vec<Field> {
        let Self::Attribute(field) = self else { return Vec::new() };
        let zoned = matches!(field.data_type, DataType::Timestamp(..))
            .then(|| Field::new("", DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))));
        std::iter::once(field.clone()).chain(zoned).collect()
    }
}

/// `a.csv.prj`, since `a.prj` would collide with that of `a.shp`.
fn own_prj(table: &Path) -> PathBuf {
    table.with_added_extension("prj")
}

/// `a.prj`, as GDAL and QGIS leave it, unless it is a Shapefile's.
fn plain_prj(table: &Path) -> Option<PathBuf> {
    companions(table, &["prj"]).into_iter().next().filter(|_| companions(table, &["shp"]).is_empty())
}

fn is_csv(dataset: &Dataset) -> bool {
    dataset.extension() == "csv"
}

fn csvt(dataset: &Dataset) -> PathBuf {
    let plain =
        || companions(&dataset.path, &["csvt"]).into_iter().next().unwrap_or(dataset.path.with_extension("csvt"));
    if is_csv(dataset) { plain() } else { dataset.path.with_added_extension("csvt") }
}

pub struct Sidecars {
    pub crs: Option<Crs>,
    /// One for each column, or none.
    pub columns: Vec<Declared>,
}

impl Sidecars {
    pub fn read(source: &Source<'_>, header: &Header) -> Result<Self> {
        let text = |path: PathBuf| -> Result<Option<String>> {
            let bytes = path.exists().then(|| std::fs::read(&path).in_file(&path)).transpose()?;
            Ok(bytes.map(|it| encoding_rs::UTF_8.decode(&it).0.trim().to_owned()).filter(|it| !it.is_empty()))
        };
        let (dataset, own) = (source.dataset, own_prj(&source.dataset.path));
        let prj = plain_prj(&dataset.path).filter(|_| is_csv(dataset) && !own.exists()).unwrap_or(own);
        let entries = text(csvt(dataset))?.unwrap_or_default();
        let mut columns: Vec<Declared> = entries.split_terminator([',', ';', '\t']).map(Declared::parse).collect();
        if !columns.is_empty() && columns.len() != header.names.len() {
            source.notes.say("the .csvt file has another number of columns, and is ignored");
            columns.clear();
        }
        Ok(Self { crs: text(prj)?.map(|text| Crs::from_prj(&text)), columns })
    }

    pub fn place(&self, rows: &[Row<'_>]) -> Option<Place> {
        let ordinate = |axis| self.columns.iter().position(|it| matches!(it, Declared::Ordinate(its) if *its == axis));
        let is_wkt = |at: &usize| rows.iter().any(|row| wkt::peek(row.get(*at)).is_some());
        let wkt = self.columns.iter().position(|it| matches!(it, Declared::Wkt)).filter(is_wkt);
        wkt.map(Place::Wkt).or_else(|| Some(Place::Pair([ordinate(0)?, ordinate(1)?])))
    }
}

/// Where to write `path`. One that is there already goes, whether or not another is written.
fn stage(job: &FileJob<'_>, path: PathBuf) -> Result<PathBuf> {
    let mut sidecar = job.target.dataset.clone();
    sidecar.path = path;
    job.stage(&sidecar)
}

pub fn write_prj(job: &FileJob<'_>, layout: &Layout) -> Result<()> {
    let (dataset, schema) = (&job.target.dataset, &job.target.schema);
    if let Some(stale) = plain_prj(&dataset.path).filter(|_| is_csv(dataset) && dataset.path.exists()) {
        stage(job, stale)?;
    }
    let (path, crs) = (stage(job, own_prj(&dataset.path))?, schema.crs.as_ref());
    let Some(crs) = crs.filter(|_| !schema.geometry.is_none()) else { return Ok(()) };
    if !(layout.means_degrees() && crs.same_as(&Crs::declared("EPSG:4326"))?) {
        std::fs::write(&path, crs.to_prj().or_else(|_| crs.to_wkt())?)?;
        let name = path.file_name().unwrap_or_default().display();
        job.target.notes.say(format!("the coordinate system is in {name}; other programs must be told it"));
    }
    Ok(())
}

pub fn write_csvt(job: &FileJob<'_>, layout: &Layout) -> Result<()> {
    let attribute = |field: &Field| {
        let stored = match &field.data_type {
            DataType::Timestamp(..) => DataType::Timestamp(TimeUnit::Microsecond, None),
            DataType::Decimal128(digits, scale @ 1..) => return format!("Real({}.{scale})", digits + 2),
            DataType::Decimal128(..=18, 0) => DataType::Int64,
            other => other.clone(),
        };
        let name = TYPES.iter().find(|(_, it)| *it == stored).map_or("String", |(name, _)| name);
        match (field.width.filter(|_| !name.contains('(') && !stored.is_temporal()), field.decimals) {
            (Some(width), Some(decimals)) if stored.is_floating() => format!("{name}({width}.{decimals})"),
            (Some(width), _) if !stored.is_floating() => format!("{name}({width})"),
            _ => name.to_owned(),
        }
    };
    let entry = |(_, content): &(String, Content)| match content {
        Content::Attribute(at) => attribute(&job.target.schema.fields[*at]),
        Content::Ordinate { axis, .. } => ["CoordX", "CoordY"][*axis].to_owned(),
        Content::Wkt => "WKT".to_owned(),
        Content::Nothing => "String".to_owned(),
    };
    let entries: Vec<String> = layout.columns.iter().map(entry).collect();
    Ok(std::fs::write(stage(job, csvt(&job.target.dataset))?, entries.join(",") + "\n")?)
}

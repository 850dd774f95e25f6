//! A folder to work in, the program, and GDAL to write its inputs and read its outputs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use gdal::spatial_ref::SpatialRef;
use gdal::vector::{Feature, FieldValue, Geometry, LayerAccess, LayerOptions, OGRwkbGeometryType};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_tilework");

pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// For tests marked `#[ignore = "needs ../shared/data"]`.
pub fn shared(path: &str) -> String {
    project(&format!("../shared/data/{path}"))
}

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the files of `data/`.
    pub fn town() -> Self {
        let sandbox = Self::new();
        for entry in fs::read_dir(project("data")).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), sandbox.0.path().join(entry.file_name())).unwrap();
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.bytes(name);
        change(&mut bytes);
        self.write(name, bytes);
    }

    /// Everything in the folder, hidden or not, with its contents.
    pub fn snapshot(&self) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.0.path()).unwrap().map(Result::unwrap);
        entries.map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap_or_default())).collect()
    }

    /// `line` is split as a shell would. Scratch files go in the sandbox, so that leftovers show.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).env("TMPDIR", self.0.path());
        command
    }

    /// The exit status, and all that was printed.
    pub fn try_run(&self, line: &str) -> (i32, String) {
        let output = self.command(line).output().unwrap();
        (output.status.code().unwrap_or(-1), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let (status, said) = self.try_run(line);
        assert_eq!(status, 0, "{line}\n{said}");
        said
    }

    /// Also checks that the folder is as it was.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, words: &[&str]) {
        let before = self.snapshot();
        let (actual, said) = self.try_run(line);
        assert_eq!(actual, status, "{line}\n{said}");
        assert_says(&said, words);
        assert!(self.snapshot() == before, "{line} left {:?}", self.snapshot().keys());
    }

    /// Has GDAL write a layer whose field `ID` counts from 0. Empty WKT is a null geometry.
    pub fn layer(&self, name: &str, epsg: Option<u32>, wkts: &[impl AsRef<str>]) {
        let rows: Vec<_> =
            (0..).zip(wkts).map(|(id, wkt)| (wkt.as_ref(), vec![Some(FieldValue::IntegerValue(id))])).collect();
        self.table(name, epsg, &[("ID", gdal::vector::OGRFieldType::OFTInteger)], &rows);
    }

    pub fn table(
        &self,
        name: &str,
        epsg: Option<u32>,
        fields: &[(&str, u32)],
        rows: &[(&str, Vec<Option<FieldValue>>)],
    ) {
        let driver = gdal::DriverManager::get_output_driver_for_dataset_name(name, gdal::DriverType::Vector).unwrap();
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut dataset = driver.create_vector_only(self.path(name)).unwrap();
        let (srs, ty) = (epsg.map(|code| SpatialRef::from_epsg(code).unwrap()), OGRwkbGeometryType::wkbUnknown);
        let options = name.ends_with(".shp").then_some(&["ENCODING=UTF-8"][..]);
        let layer = dataset.create_layer(LayerOptions { name: "layer", srs: srs.as_ref(), ty, options }).unwrap();
        layer.create_defn_fields(fields).unwrap();
        for (wkt, values) in rows {
            let mut feature = Feature::new(layer.defn()).unwrap();
            if !wkt.is_empty() {
                feature.set_geometry(Geometry::from_wkt(wkt).unwrap()).unwrap();
            }
            for (at, value) in values.iter().enumerate() {
                value.iter().for_each(|value| feature.set_field(at, value).unwrap());
            }
            feature.create(&layer).unwrap();
        }
    }

    /// What GDAL reads from `file` or `file#layer`.
    pub fn read(&self, name: &str) -> Layer {
        let (file, layer) = name.split_once('#').map_or((name, None), |(file, layer)| (file, Some(layer)));
        Layer::read(&self.path(file), layer)
    }
}

#[track_caller]
pub fn assert_says(said: &str, words: &[&str]) {
    for word in words {
        assert!(said.contains(word), "expected {word:?} in:\n{said}");
    }
}

#[derive(Debug, PartialEq)]
pub struct Layer {
    pub fields: Vec<String>,
    /// As GDAL prints them; a null is `NULL`.
    pub rows: Vec<Vec<String>>,
    pub geometries: Vec<Option<Geometry>>,
}

impl Layer {
    pub fn read(path: &Path, layer: Option<&str>) -> Self {
        let dataset = gdal::Dataset::open(path).unwrap();
        let mut layer = layer.map_or_else(|| dataset.layer(0), |name| dataset.layer_by_name(name)).unwrap();
        let fields: Vec<String> = layer.defn().fields().map(|field| field.name()).collect();
        let read = |feature: Feature| {
            let value = |at| match feature.field(at) {
                Ok(Some(FieldValue::RealValue(number))) => number.to_string(),
                _ => feature.field_as_string(at).unwrap().unwrap_or("NULL".into()),
            };
            ((0..fields.len()).map(value).collect(), geometry_of(&feature))
        };
        let (rows, geometries) = layer.features().map(read).unzip();
        Self { fields, rows, geometries }
    }

    #[track_caller]
    pub fn column(&self, name: &str) -> Vec<&str> {
        let at =
            self.fields.iter().position(|field| field == name).unwrap_or_else(|| panic!("{name} in {:?}", self.fields));
        self.rows.iter().map(|row| row[at].as_str()).collect()
    }

    /// ISO WKT, with Z and M; empty for null.
    pub fn wkts(&self) -> Vec<String> {
        // SAFETY: the geometry is live.
        let iso = |geometry: &Geometry| unsafe { iso_wkt(geometry.c_geometry()) };
        self.geometries.iter().map(|geometry| geometry.as_ref().map(iso).unwrap_or_default()).collect()
    }
}

pub fn square(x: i32, y: i32, side: i32) -> String {
    format!("POLYGON (({x} {y},{x} {north},{east} {north},{east} {y},{x} {y}))", east = x + side, north = y + side)
}

/// `Feature::geometry` gives a null handle for a null geometry.
pub fn geometry_of(feature: &Feature) -> Option<Geometry> {
    // SAFETY: the feature is live.
    let is_null = unsafe { gdal_sys::OGR_F_GetGeometryRef(feature.c_feature()).is_null() };
    (!is_null).then(|| feature.geometry().unwrap().clone())
}

/// SAFETY: the geometry must be live. GDAL allocates the text, which is freed once copied.
pub unsafe fn iso_wkt(geometry: gdal_sys::OGRGeometryH) -> String {
    let mut text = std::ptr::null_mut();
    unsafe {
        gdal_sys::OGR_G_ExportToIsoWkt(geometry, &mut text);
        let copy = std::ffi::CStr::from_ptr(text).to_string_lossy().into_owned();
        gdal_sys::VSIFree(text.cast());
        copy
    }
}

pub fn read_parquet(path: &Path) -> RecordBatch {
    let builder = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(path).unwrap()).unwrap();
    // Without a database of zones, Arrow knows "UTC" only as an offset.
    let offset = |field: &arrow_schema::FieldRef| match field.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            (**field).clone().with_data_type(DataType::Timestamp(*unit, Some("+00:00".into())))
        }
        _ => (**field).clone(),
    };
    let schema = std::sync::Arc::new(arrow_schema::Schema::new(
        builder.schema().fields().iter().map(offset).collect::<Vec<_>>(),
    ));
    let options = ArrowReaderOptions::new().with_schema(schema.clone());
    let builder =
        ParquetRecordBatchReaderBuilder::try_new_with_options(fs::File::open(path).unwrap(), options).unwrap();
    arrow_select::concat::concat_batches(&schema, &builder.build().unwrap().map(Result::unwrap).collect::<Vec<_>>())
        .unwrap()
}

/// `column` is the `geo` metadata of the column `geometry`.
pub fn write_parquet(path: &Path, batch: &RecordBatch, geometry: &str, column: serde_json::Value) {
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(fs::File::create(path).unwrap(), batch.schema(), None).unwrap();
    let geo = serde_json::json!({ "version": "1.1.0", "primary_column": geometry, "columns": { geometry: column } });
    writer.append_key_value_metadata(parquet::file::metadata::KeyValue::new("geo".into(), geo.to_string()));
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

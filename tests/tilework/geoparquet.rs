//! GeoParquet, checked with the parquet crate, since Debian's GDAL lacks the driver.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, ListBuilder, StructBuilder};
use arrow_array::{ArrayRef, Int8Array, RecordBatch, TimestampNanosecondArray, UInt64Array};
use arrow_schema::{DataType, Field};
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value, json};

use crate::support::*;

fn geo(sandbox: &Sandbox, name: &str) -> Value {
    let reader = SerializedFileReader::new(std::fs::File::open(sandbox.path(name)).unwrap()).unwrap();
    let entries = reader.metadata().file_metadata().key_value_metadata().unwrap();
    serde_json::from_str(entries.iter().find(|entry| entry.key == "geo").unwrap().value.as_ref().unwrap()).unwrap()
}

#[test]
fn the_metadata_describes_what_was_written() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.tab", Some(26910), &[&square(0, 0, 2), "POINT (5 -1)", ""]);
    sandbox.run("convert in.tab out.parquet");
    let geo = geo(&sandbox, "out.parquet");
    let column = &geo["columns"]["geometry"];
    assert_eq!((&geo["version"], &column["encoding"]), (&json!("1.1.0"), &json!("WKB")));
    assert_eq!(
        (&column["geometry_types"], &column["bbox"]),
        (&json!(["Point", "Polygon"]), &json!([0.0, -1.0, 5.0, 2.0]))
    );
    assert_eq!(column["crs"]["id"], json!({ "authority": "EPSG", "code": 26910 }));

    // No system must not be taken for the default, longitude and latitude.
    sandbox.layer("none.shp", None, &["POINT (1 2)"]);
    sandbox.run("convert none.shp none.parquet --where 'ID < 0'");
    assert_says(&sandbox.run("info none.parquet"), &["features  0", "no coordinate system", "ID"]);
}

#[test]
fn the_bytes_do_not_depend_on_batches_or_workers() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.shp", Some(4326), &(0..40_000).map(|at| format!("POINT ({} 1)", at % 170)).collect::<Vec<_>>());
    sandbox.run("convert in.shp a.shp --where 'ID < 1234'");
    sandbox.run("convert in.shp b.shp --where 'ID >= 1234'");
    sandbox.run("convert in.shp whole.parquet --workers 1");
    sandbox.run("convert a.shp b.shp parts.parquet --workers 7 --file-attribute ''");
    assert!(sandbox.bytes("whole.parquet") == sandbox.bytes("parts.parquet"));
    sandbox.run("convert whole.parquet back.shp");
    assert!(sandbox.bytes("back.shp") == sandbox.bytes("in.shp"));
    sandbox.edit("whole.parquet", |bytes| bytes.truncate(bytes.len() / 2));
    sandbox.fails("convert whole.parquet cut.shp", 1, &["whole.parquet", "cut short"]);
}

#[test]
fn geoarrow_encodings_and_other_programs_types_are_read() {
    let sandbox = Sandbox::new();
    let point =
        StructBuilder::from_fields(["x", "y"].map(|name| Field::new(name, DataType::Float64, false)).to_vec(), 0);
    let mut polygons = ListBuilder::new(ListBuilder::new(point));
    for ring in [[(0, 0), (0, 9), (9, 0), (0, 0)], [(1, 1), (2, 1), (1, 2), (1, 1)]] {
        for (x, y) in ring {
            let point = polygons.values().values();
            [x, y]
                .into_iter()
                .enumerate()
                .for_each(|(at, it)| point.field_builder::<Float64Builder>(at).unwrap().append_value(it.into()));
            point.append(true);
        }
        polygons.values().append(true);
    }
    [true, false].into_iter().for_each(|is_valid| polygons.append(is_valid));
    let columns: [(&str, ArrayRef); 5] = [
        ("shape", Arc::new(polygons.finish())),
        ("huge", Arc::new(UInt64Array::from(vec![u64::MAX, 0]))),
        ("tiny", Arc::new(Int8Array::from(vec![-1, 1]))),
        ("at", Arc::new(TimestampNanosecondArray::from(vec![1_000, 1]))),
        ("box", Arc::new(Int8Array::from(vec![0, 0]))),
    ];
    let column = json!({ "encoding": "polygon", "geometry_types": ["Polygon"], "covering": { "bbox": { "xmin": ["box", "xmin"] } } });
    write_parquet(&sandbox.path("in.parquet"), &RecordBatch::try_from_iter(columns).unwrap(), "shape", column);
    assert_says(&sandbox.run("convert in.parquet out.shp"), &["\"at\" has nanoseconds"]);
    let out = sandbox.read("out.shp");
    assert_eq!(out.wkts(), ["POLYGON ((0 0,0 9,9 0,0 0),(1 1,2 1,1 2,1 1))", ""]);
    assert_eq!(
        (out.fields.join(" "), &out.rows[0][1..]),
        ("huge tiny at".into(), &["-1".into(), "1970-01-01T00:00:00.000001".into()][..])
    );
    assert_says(&String::from_utf8_lossy(&sandbox.bytes("out.dbf")), &["18446744073709551615"]);
    assert_says(&sandbox.run("info in.parquet"), &["WGS 84"]);
}

//! A layer with every type, nulls, non-Latin text, Z and M goes through every format that can be written.

use std::process::Command;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field};

use crate::postgis::Database;
use crate::support::*;

fn point_zm(ordinates: [f64; 4]) -> Vec<u8> {
    [1, 0xB9, 0x0B, 0, 0].into_iter().chain(ordinates.into_iter().flat_map(f64::to_le_bytes)).collect()
}

/// Two rows of values, with a row of nulls between them.
fn every_type() -> RecordBatch {
    fn rows<T>(first: T, last: T) -> Vec<Option<T>> {
        vec![Some(first), None, Some(last)]
    }
    let member = (Arc::new(Field::new("a", DataType::Int32, true)), Arc::new(Int32Array::from(rows(1, 2))) as ArrayRef);
    let [here, there] = [[-123.125, 49.25, 10.5, 7.0], [139.75, 35.625, -2.0, 8.0]].map(point_zm);
    let columns: [(&str, ArrayRef); 17] = [
        ("nr", Arc::new(Int32Array::from(vec![1, 2, 3]))),
        ("flag", Arc::new(BooleanArray::from(rows(true, false)))),
        ("short", Arc::new(Int16Array::from(rows(i16::MAX, -1)))),
        ("int", Arc::new(Int32Array::from(rows(i32::MAX, -1)))),
        ("big", Arc::new(Int64Array::from(rows((1 << 53) + 1, -1)))),
        ("single", Arc::new(Float32Array::from(rows(0.1, -2.5)))),
        ("double", Arc::new(Float64Array::from(rows(0.1 + 0.2, -1e-9)))),
        ("decimal", Arc::new(Decimal128Array::from(rows(123_456, -1)).with_precision_and_scale(10, 2).unwrap())),
        ("text", Arc::new(StringArray::from(rows("007 Москва 東京 \"é\"", "O'Neil; =1+1, <b>")))),
        ("bytes", Arc::new(BinaryArray::from(rows(&[0, 255, 0xAB][..], &[0xCD][..])))),
        ("day", Arc::new(Date32Array::from(rows(19_000, -9)))),
        ("clock", Arc::new(Time64MicrosecondArray::from(rows(45_296_000_000, 1_000_000)))),
        ("moment", Arc::new(TimestampMicrosecondArray::from(rows(1_700_000_000_123_000, 1_000_000)))),
        (
            "utc",
            Arc::new(TimestampMicrosecondArray::from(rows(1_700_000_000_123_000, 1_000_000)).with_timezone("+00:00")),
        ),
        (
            "list",
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(rows(vec![Some(1), Some(2)], vec![Some(3)]))),
        ),
        (
            "record",
            Arc::new(StructArray::new(vec![member.0].into(), vec![member.1], Some(vec![true, false, true].into()))),
        ),
        ("geometry", Arc::new(BinaryArray::from(rows(&here[..], &there[..])))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn texts(column: &ArrayRef) -> Vec<Option<String>> {
    (0..column.len()).map(|row| column.is_valid(row).then(|| array_value_to_string(column, row).unwrap())).collect()
}

/// `dataset` is quoted. `changed` are the columns whose values may be spelled otherwise afterwards, each of which the summary must name.
fn round_trip(dataset: &str, flags: &str, changed: &str, check_outside: impl Fn(&Sandbox)) {
    let (sandbox, before) = (Sandbox::new(), every_type());
    let column = serde_json::json!({ "encoding": "WKB", "geometry_types": ["Point ZM"] });
    write_parquet(&sandbox.path("in.parquet"), &before, "geometry", column);
    let said = sandbox.run(&format!("convert in.parquet {dataset} {flags}"));
    check_outside(&sandbox);
    sandbox.run(&format!("convert {dataset} back.parquet"));
    assert_says(&sandbox.run("info back.parquet"), &["WGS 84"]);
    let (after, mut differing) = (read_parquet(&sandbox.path("back.parquet")), Vec::new());
    for (field, column) in before.schema().fields().iter().zip(before.columns()) {
        let (name, back) = (field.name(), after.column_by_name(field.name()));
        // GeoJSON keeps a record as JSON, which is read as its text.
        let is_json_record = |back: &ArrayRef| {
            name == "record" && dataset.ends_with("json") && back.as_string::<i32>().value(0) == "{ \"a\": 1 }"
        };
        let is_same = back.is_some_and(|back| texts(back) == texts(column) || is_json_record(back));
        if is_same {
            continue;
        }
        differing.push(name.clone());
        let detail = format!("{dataset}: {name} came back as {:?}\n{said}", back.map(texts));
        if name != "geometry" {
            assert!(said.contains(&format!("\"{name}\"")), "{detail}");
            continue;
        }
        let places = |column: &ArrayRef| -> Vec<_> {
            let place = |wkb| gdal::vector::Geometry::from_wkb(wkb).unwrap().get_point(0);
            column.as_binary::<i32>().iter().map(|wkb| wkb.map(place)).collect()
        };
        for (ours, theirs) in places(column).into_iter().zip(places(back.unwrap())) {
            assert_eq!(ours.is_some(), theirs.is_some(), "{detail}");
            let ((x, y, z), (east, north, height)) = ours.zip(theirs).unwrap_or_default();
            assert!(
                (x - east).abs() < 1e-6 && (y - north).abs() < 1e-6 && (z == height || said.contains('Z')),
                "{detail}"
            );
        }
        assert!(said.contains(" M"), "{detail}");
    }
    assert_eq!(differing.join(" "), changed, "{dataset}\n{said}");
}

fn through_file(name: &str, changed: &str) {
    round_trip(name, "", changed, |sandbox| {
        let path = if name.ends_with(".zip") { format!("/vsizip/{name}") } else { name.to_owned() };
        let output =
            Command::new("ogrinfo").args(["-ro", "-al", &path]).current_dir(sandbox.path("")).output().unwrap();
        assert_says(
            &String::from_utf8_lossy(&output.stdout),
            &["Feature Count: 3", "007 Москва 東京", "9007199254740993"],
        );
        assert!(!String::from_utf8_lossy(&output.stderr).contains("ERROR"), "{name}");
    });
}

#[test]
fn geoparquet() {
    round_trip("out.parquet", "", "", |sandbox| assert_eq!(read_parquet(&sandbox.path("out.parquet")).num_rows(), 3));
}

#[test]
fn postgis() {
    let database = Database::new();
    round_trip(&database.table("t"), "", "record", |_| {
        let row = database.sql("SELECT text, big, list, ST_AsEWKT(geom) FROM t WHERE nr = 1");
        assert_eq!(row, "007 Москва 東京 \"é\"|9007199254740993|{1,2}|SRID=4326;POINT(-123.125 49.25 10.5 7)");
    });
}

macro_rules! files {
    ($($test:ident: $name:literal changes $changed:literal;)*) => {$(
        #[test]
        fn $test() {
            through_file($name, $changed);
        }
    )*};
}

files! {
    shapefile: "out.shp" changes "list record";
    zipped_shapefile: "out.zip" changes "list record";
    geopackage: "out.gpkg" changes "list record";
    csv: "out.csv" changes "list record";
    excel: "out.xlsx" changes "list record";
    mapinfo_tab: "out.tab" changes "flag short int big single double decimal text bytes utc list record geometry";
    mapinfo_mif: "out.mif" changes "flag short int big single double decimal text bytes utc list record geometry";
    geodatabase: "out.gdb" changes "flag day list record";
    geojson: "out.geojson" changes "geometry";
    flatgeobuf: "out.fgb" changes "day list record";
    kml: "out.kml" changes "flag double list record geometry";
    gml: "out.gml" changes "double list record geometry";
}

/// A limit on file size fails a write as a full disk does.
#[test]
fn a_full_disk_leaves_the_earlier_dataset_whole() {
    let sandbox = Sandbox::town();
    let many: Vec<String> =
        (0..20_000).map(|at| format!("POINT ({} {})", 500_000.0 + f64::from(at).sqrt(), 5_000_000 + at)).collect();
    sandbox.layer("many.shp", Some(26910), &many);
    sandbox.layer("one.shp", Some(26910), &many[..1]);
    for extension in "shp zip gpkg parquet csv xlsx tab mif gdb geojson fgb kml gml".split(' ') {
        sandbox.run(&format!("convert one.shp out.{extension}"));
        let before = (sandbox.snapshot(), sandbox.run(&format!("info out.{extension}")));
        let script =
            format!("trap '' XFSZ; ulimit -f 128; exec '{PROGRAM}' convert many.shp out.{extension} --overwrite");
        let output = Command::new("sh").args(["-c", &script]).current_dir(sandbox.path("")).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{extension}: {}", String::from_utf8_lossy(&output.stderr));
        assert!((sandbox.snapshot(), sandbox.run(&format!("info out.{extension}"))) == before, "{extension}");
    }
}

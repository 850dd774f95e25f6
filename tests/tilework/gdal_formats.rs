//! MapInfo, File Geodatabase, GeoJSON, FlatGeobuf, KML, GML and drivers by name.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{PROGRAM, Sandbox, assert_says, shared, square};

fn geojson(sandbox: &Sandbox, name: &str, features: &[(Value, Value)]) {
    let feature =
        |(properties, geometry): &_| json!({"type": "Feature", "properties": properties, "geometry": geometry});
    let features: Vec<Value> = features.iter().map(feature).collect();
    sandbox.write(name, json!({"type": "FeatureCollection", "features": features}).to_string());
}

fn point(x: f64, y: f64) -> Value {
    json!({"type": "Point", "coordinates": [x, y]})
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8_lossy(&sandbox.bytes(name)).into_owned()
}

/// The features of a dataset, with every digit.
fn features(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    sandbox.run(&format!("convert --overwrite {name} seen.geojson"));
    serde_json::from_slice::<Value>(&sandbox.bytes("seen.geojson")).unwrap()["features"].as_array().unwrap().clone()
}

const MIF: &str = "Version 300\nCharset \"Neutral\"\nDelimiter \",\"\nCoordSys Earth Projection 1, 104\nColumns 1\n  \
    Text Char(20)\nData\nPoint 1 2\n  Symbol (34,255,9)\nLine 0 0 1 1\n  Pen (3,5,16711680)\nText \"Main St\"\n  3 4 5 5\n";

#[test]
fn every_type_makes_the_round_trip_or_its_change_is_reported() {
    let sandbox = Sandbox::new();
    let values = json!({"id": 7, "fid": 9, "OBJECTID": 5, "flag": true, "big": 9007199254740993i64, "real": 0.1 + 0.2,
        "city": "Москва", "zip": "007", "day": "2020-02-03", "at": "2020-02-03T01:02:03.456Z", "list": [1, 2]});
    let line = json!({"type": "LineString", "coordinates": [[-123.12345678901234, 49.1, 1.5], [-123.0, 49.0, 2.5]]});
    geojson(
        &sandbox,
        "in.geojson",
        &[(values.clone(), line.clone()), (json!({}), Value::Null), (json!({"id": 1}), line.clone())],
    );
    for extension in ["tab", "mif", "gdb", "geojson", "geojsonl", "geojsons", "fgb", "kml", "kmz", "gml"] {
        let said = sandbox.run(&format!("convert in.geojson out.{extension}"));
        let back = features(&sandbox, &format!("out.{extension}"));
        assert_eq!(back.len(), 3, "{extension}");
        for (name, value) in values.as_object().unwrap() {
            assert!(back[0]["properties"][name] == *value || said.contains(&format!("\"{name}\" ")), "{name}: {said}");
        }
        let kept = ["id", "fid", "city", "zip"];
        assert_eq!(kept.map(|it| &back[0]["properties"][it]), kept.map(|it| &values[it]), "{extension}");
        assert_eq!(back[0]["properties"]["big"].to_string().trim_matches('"'), "9007199254740993", "{extension}");
        assert!(back[1]["geometry"].is_null() && back[2]["properties"]["id"] == 1, "{extension}");
        assert!(back[1]["properties"]["id"].is_null() || said.contains("\"id\" is null, and is written as 0"));
        assert!(back[0]["geometry"] == line || said.contains("coordinates are rounded"), "{extension}");
    }
    assert_eq!(sandbox.read("out.gdb").column("OBJECTID_")[0], "5");
    assert_eq!(sandbox.read("out.kmz").column("zip")[0], "007");
}

#[test]
fn flatgeobuf_and_geojson_keep_every_kind_of_geometry_in_order() {
    let sandbox = Sandbox::new();
    let wkts = [
        "POINT (9 9)",
        "",
        "MULTIPOINT ((1 2),(3 4))",
        "MULTILINESTRING ((0 0,1 1),(2 2,3 3,4 5))",
        "POLYGON ((0 0,9 0,0 9,0 0),(1 1,1 2,2 1,1 1))",
        "MULTIPOLYGON (((0 0,9 0,0 9,0 0),(1 1,1 2,2 1,1 1)),((15 15,16 15,15 16,15 15)))",
        "GEOMETRYCOLLECTION (MULTIPOINT ((1 2)),GEOMETRYCOLLECTION (POINT (3 4)),LINESTRING (0 0,1 1))",
    ];
    sandbox.layer("in.geojson", Some(26910), &wkts);
    for name in ["out.fgb", "out.geojson"] {
        sandbox.run(&format!("convert in.geojson {name}"));
        assert_eq!(sandbox.read(name).wkts(), wkts);
        assert_says(&sandbox.run(&format!("info {name}")), &["EPSG:26910"]);
    }
    sandbox.layer("zm.shp", Some(26910), &["LINESTRING ZM (1 2 3 4,5 6 7 8)"]);
    sandbox.run("convert zm.shp zm.fgb");
    sandbox.run("convert zm.fgb zm.gdb");
    assert_eq!(sandbox.read("zm.gdb").wkts(), ["MULTILINESTRING ZM ((1 2 3 4,5 6 7 8))"]);
    assert_says(&sandbox.run("convert zm.shp zm.tab"), &["MapInfo has no Z", "MapInfo has no M"]);
}

#[test]
fn a_table_without_features_or_fields_is_written() {
    let sandbox = Sandbox::town();
    geojson(&sandbox, "bare.geojson", &[(json!({}), point(1.0, 2.0))]);
    for extension in ["tab", "mif", "gdb", "fgb", "gml"] {
        sandbox.run(&format!("convert addresses.shp none.{extension} --where '1 = 0'"));
        let (none, all) = (sandbox.read(&format!("none.{extension}")), sandbox.read("addresses.shp"));
        assert!(none.rows.is_empty() && none.fields.ends_with(&all.fields), "{extension}");
        sandbox.run(&format!("convert bare.geojson bare.{extension}"));
        assert_eq!(sandbox.read(&format!("bare.{extension}")).wkts(), ["POINT (1 2)"]);
    }
}

#[test]
fn mapinfo_bounds_fit_the_data_and_appending_moves_nothing() {
    let sandbox = Sandbox::new();
    let wkts = ["POINT (491234.5678 5456789.1234)", "POINT (499000.0001 5459000.0002)"];
    sandbox.layer("a.shp", Some(26910), &wkts[..1]);
    sandbox.layer("b.shp", Some(26910), &wkts[1..]);
    assert_says(&sandbox.run("convert a.shp out.tab"), &["steps of 0.000001"]);
    sandbox.write("out.ind", "stale");
    sandbox.fails("convert b.shp out.tab", 1, &["exists already"]);
    sandbox.run("convert b.shp out.tab --append");
    assert_eq!(sandbox.read("out.tab").wkts(), wkts);
    assert!(!sandbox.path("out.ind").exists());
    assert_says(&sandbox.run("info out.tab"), &["EPSG:26910"]);
    sandbox.fails("convert a.shp small.tab --layer-options BOUNDS=0,0,9,9", 2, &["BOUNDS=0,0,9,9 does not hold"]);
}

#[test]
fn mapinfo_refuses_what_it_cannot_hold() {
    let sandbox = Sandbox::new();
    geojson(&sandbox, "long.geojson", &[(json!({"a": "é".repeat(255)}), point(1.0, 2.0))]);
    sandbox.fails("convert long.geojson out.tab", 1, &["\"a\" of feature 1", "254"]);
    sandbox.run("convert long.geojson out.tab --truncate");
    assert_eq!(sandbox.read("out.tab").column("a"), ["é".repeat(254)]);
    geojson(&sandbox, "mixed.geojson", &[(json!({"a": "Москва ไทย"}), point(1.0, 2.0))]);
    sandbox.fails("convert mixed.geojson mixed.tab", 1, &["\"a\" of feature 1", "'ไ'"]);
    geojson(&sandbox, "wide.geojson", &[(json!({"a": "東京"}), point(1.0, 2.0))]);
    sandbox.run("convert wide.geojson wide.tab");
    assert_eq!(sandbox.read("wide.tab").column("a"), ["東京"]);
    sandbox.fails("convert wide.geojson earth.tab --to-crs EPSG:8857", 1, &["MapInfo cannot express", "EPSG:8857"]);
}

#[test]
fn styles_and_text_objects_go_from_mapinfo_to_mapinfo() {
    let sandbox = Sandbox::new();
    sandbox.write("in.mif", MIF);
    sandbox.write("in.mid", "a\nb\nc\n\n");
    sandbox.run("convert in.mif mid.tab");
    sandbox.run("convert mid.tab out.mif");
    assert_says(
        &text(&sandbox, "out.mif"),
        &["Symbol (34,255,9)", "Pen (3,5,16711680)", "Text \"Main St\"", "Columns 1"],
    );
    assert_eq!(sandbox.read("mid.tab").wkts()[2], "POINT (3 4)");
    assert_eq!(features(&sandbox, "mid.tab")[2]["properties"], json!({"Text": "c", "_text": "Main St"}));
}

#[test]
fn mapinfo_files_that_are_missing_or_cut_short_are_noticed() {
    let sandbox = Sandbox::town();
    std::fs::remove_file(sandbox.path("zones.map")).unwrap();
    sandbox.fails("convert zones.tab out.shp", 1, &[".map file", "missing"]);
    sandbox.write("in.mif", MIF);
    assert_says(&sandbox.run("convert in.mif out.fgb"), &["there is no .mid file"]);
    sandbox.write("in.mid", "a\n\"b\nb\"\nc\nd\n");
    sandbox.fails("convert in.mif cut.fgb", 1, &["after 3 features", ".mid file has 4 rows"]);
}

#[test]
fn encoding_replaces_a_neutral_or_wrong_charset() {
    let sandbox = Sandbox::new();
    geojson(&sandbox, "in.geojson", &[(json!({"Город": "Ђорђе Ѓ"}), point(1.0, 2.0))]);
    for name in ["a.tab", "a.mif"] {
        for wrong in ["Neutral", "WindowsLatin1"] {
            sandbox.run(&format!("convert in.geojson {name} --overwrite"));
            sandbox.edit(name, |bytes| {
                let latin: String = bytes.iter().map(|byte| char::from(*byte)).collect();
                *bytes = latin.replace("WindowsCyrillic", wrong).chars().map(|it| it as u8).collect();
            });
            let back = features(&sandbox, &format!("--encoding windows-1251 {name}"));
            assert_eq!(back[0]["properties"], json!({"Город": "Ђорђе Ѓ"}), "{name} {wrong}");
        }
    }
}

#[test]
fn one_layer_of_a_geodatabase_is_replaced_or_appended_to() {
    let sandbox = Sandbox::new();
    sandbox.layer("one.shp", Some(26910), &["POINT (1 2)"]);
    sandbox.layer("two.shp", Some(26910), &[square(0, 0, 1), square(5, 5, 1)]);
    sandbox.run("convert one.shp city.gdb#a");
    sandbox.run("convert one.shp city.gdb#b");
    sandbox.fails("convert two.shp city.gdb#A", 1, &["exists already"]);
    sandbox.run("convert two.shp city.gdb#a --overwrite");
    sandbox.run("convert two.shp city.gdb#a --append");
    sandbox.fails("convert one.shp two.shp city.gdb#a --overwrite", 1, &["not a mixture"]);
    assert_eq!(sandbox.read("city.gdb#a").column("ID"), ["0", "1", "0", "1"]);
    assert_eq!(sandbox.read("city.gdb#b").wkts(), ["POINT (1 2)"]);
    sandbox.write("other.gdb/notes.txt", "mine");
    sandbox.fails("convert one.shp other.gdb --overwrite", 1, &["other.gdb"]);
}

#[test]
fn formats_that_need_wgs84_get_it_with_a_word() {
    let sandbox = Sandbox::new();
    sandbox.layer("utm.shp", Some(32610), &["POINT (500000 0)"]);
    sandbox.layer("unknown.shp", None, &["POINT (500000 0)"]);
    for name in ["out.kml", "out.geojsonl"] {
        assert_says(&sandbox.run(&format!("convert utm.shp {name}")), &["reprojected from", "EPSG:32610"]);
        let x = features(&sandbox, name)[0]["geometry"]["coordinates"][0].as_f64().unwrap();
        assert!((x + 123.0).abs() < 1e-9);
        sandbox.fails(&format!("convert unknown.shp {name} --overwrite"), 1, &["needs WGS 84", "--crs"]);
    }
}

#[test]
fn any_driver_is_checked_by_reading_back() {
    let sandbox = Sandbox::new();
    geojson(&sandbox, "in.geojson", &[(json!({"fid": 7}), point(1.23456, 2.0)), (json!({"fid": 7}), Value::Null)]);
    sandbox.run("convert in.geojson out.db --output-format SQLite");
    assert_eq!(sandbox.read("out.db").column("fid"), ["7", "7"]);
    assert_says(
        &sandbox.run("convert in.geojson out.json --layer-options COORDINATE_PRECISION=2"),
        &["rounded or moved"],
    );
    sandbox.fails("convert in.geojson out.dxf --output-format DXF", 1, &["\"fid\"", "DXF cannot hold"]);
    sandbox.fails("convert in.geojson out.x --output-format GeoJSONSec", 2, &["did you mean \"GeoJSONSeq\""]);
    sandbox.fails("convert in.geojson out.x --output-format Memory", 2, &["not one for vector files"]);
}

#[test]
fn ids_of_geojson_features_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("in.geojsonl", r#"{"type":"Feature","id":42,"properties":{"a":1},"geometry":null}"#);
    assert_eq!(features(&sandbox, "in.geojsonl")[0]["properties"], json!({"a": 1, "id": 42}));
}

#[test]
fn a_zip_is_searched_for_datasets() {
    let sandbox = Sandbox::town();
    let mut zip = zip::ZipWriter::new(std::fs::File::create(sandbox.path("a.zip")).unwrap());
    for name in ["zones.tab", "zones.dat", "zones.map", "zones.id", "._zones.tab"] {
        zip.start_file(format!("my data/{name}"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&std::fs::read(sandbox.path(name)).unwrap_or_default()).unwrap();
    }
    zip.finish().unwrap();
    assert_eq!(features(&sandbox, "a.zip"), features(&sandbox, "zones.tab"));
}

#[test]
#[ignore = "needs ../shared/data"]
fn geodatabases_are_read_from_zips_and_those_that_are_too_new_are_called_so() {
    let (sandbox, folder) = (Sandbox::new(), shared("formats/gdal/filegdb"));
    for name in ["testopenfilegdb.zip", "testopenfilegdb.gdb.zip"] {
        assert_eq!(features(&sandbox, &format!("{folder}/{name}#point")).len(), 5);
    }
    for (name, count) in [("objectid64/3features.gdb", 3), ("arcgis_pro_32_types.gdb#date_types", 3)] {
        match sandbox.try_run(&format!("convert {folder}/{name} out.fgb --overwrite")) {
            (0, _) => assert_eq!(sandbox.read("out.fgb").rows.len(), count),
            (_, said) => assert_says(&said, &["need a newer GDAL"]),
        }
    }
}

#[test]
fn a_mapinfo_table_lies_where_its_data_did() {
    let sandbox = Sandbox::new();
    for (code, form, x, y) in [(2263, "tab", -74.0, 40.7), (31467, "mif", 9.0, 50.0), (27700, "tab", 0.0, 51.0)] {
        geojson(&sandbox, "in.geojson", &[(json!({"a": 1}), point(x, y))]);
        sandbox.run(&format!("convert in.geojson {code}.{form} --to-crs EPSG:{code}"));
        let back = &features(&sandbox, &format!("--to-crs EPSG:4326 {code}.{form}"))[0]["geometry"]["coordinates"];
        assert!((back[0].as_f64().unwrap() - x).hypot(back[1].as_f64().unwrap() - y) < 3e-5, "{code}: {back}");
    }
}

#[test]
fn a_write_that_runs_out_of_room_leaves_the_old_dataset() {
    let sandbox = Sandbox::town();
    for name in ["out.tab", "out.mif", "out.gdb", "out.gml", "out.kml", "out.geojson", "out.fgb"] {
        sandbox.run(&format!("convert parcels.shp {name}"));
        let before = sandbox.read(name);
        let script = format!("trap '' XFSZ; ulimit -f 16; exec \"$0\" convert parcels.shp {name} --overwrite");
        let mut limited = std::process::Command::new("sh");
        let output = limited.args(["-c", &script, PROGRAM]).current_dir(sandbox.path("")).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{name}: {output:?}");
        assert_eq!(sandbox.read(name), before);
    }
}

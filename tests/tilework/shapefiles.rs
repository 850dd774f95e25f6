//! Shapefiles as they are met in practice, and what the format cannot hold.

use gdal::vector::FieldValue::{DateValue, Integer64Value, RealValue, StringValue};
use gdal::vector::OGRFieldType::{OFTDate, OFTInteger64, OFTReal, OFTString};

use crate::support::*;

fn text(value: &str) -> Vec<Option<gdal::vector::FieldValue>> {
    vec![Some(StringValue(value.into()))]
}

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    bytes[at..at + new.len()].copy_from_slice(new);
}

#[test]
fn every_shape_type_is_copied_byte_for_byte() {
    let sandbox = Sandbox::new();
    let shapes = [
        "POINT (1 2)",
        "POINT ZM (1 2 3 4)",
        "MULTIPOINT M ((1 2 3),(4 5 6))",
        "MULTILINESTRING Z ((0 0 1,1 1 2),(2 2 3,3 3 4))",
        "POLYGON ZM ((0 0 1 5,0 9 2 6,9 9 3 7,0 0 1 5))",
        "MULTIPOLYGON (((0 0,0 9,9 9,0 0),(1 6,2 7,1 7,1 6)),((20 0,20 1,21 0,20 0)))",
    ];
    for (at, wkt) in shapes.into_iter().enumerate() {
        sandbox.layer(&format!("in{at}.shp"), Some(26910), &[wkt, "", wkt]);
        sandbox.run(&format!("convert in{at}.shp out{at}.shp"));
        for extension in ["shp", "shx", "prj"] {
            assert_eq!(
                sandbox.bytes(&format!("out{at}.{extension}")),
                sandbox.bytes(&format!("in{at}.{extension}")),
                "{wkt}"
            );
        }
    }
}

#[test]
fn values_and_declared_widths_survive() {
    let sandbox = Sandbox::new();
    let day = chrono::NaiveDate::from_ymd_opt(1999, 12, 31).unwrap();
    let values = vec![
        Some(StringValue(" 007 Ж東".into())),
        Some(Integer64Value(i64::MIN + 1)),
        Some(RealValue(0.1)),
        Some(DateValue(day)),
    ];
    let fields = [("T", OFTString), ("I", OFTInteger64), ("R", OFTReal), ("D", OFTDate)];
    sandbox.table("in.shp", None, &fields, &[("POINT (0 0)", values), ("POINT (0 0)", vec![])]);
    sandbox.run("convert in.shp out.shp");
    assert_eq!(sandbox.read("out.shp"), sandbox.read("in.shp"));
    assert_eq!(sandbox.bytes("out.dbf")[32..160], sandbox.bytes("in.dbf")[32..160]);
    sandbox
        .run("convert out.shp exact.shp --where \"I = -9223372036854775807 AND T = ' 007 Ж東' AND D = '1999-12-31'\"");
    assert_eq!(::shapefile::read(sandbox.path("exact.shp")).unwrap().len(), 1);
}

#[test]
fn reals_keep_every_digit() {
    let sandbox = Sandbox::new();
    let numbers = [0.1 + 0.2, 1e-7, -1.2345678901234567e-300, 1e21, 123456789012.34567, f64::MAX, 0.0];
    let rows: Vec<_> = numbers.iter().map(|number| ("POINT (0 0)", vec![Some(RealValue(*number))])).collect();
    sandbox.table("in.tab", None, &[("R", OFTReal)], &rows);
    sandbox.run("convert in.tab once.shp");
    sandbox.run("convert once.shp twice.shp");
    assert_eq!(sandbox.read("twice.shp").column("R"), numbers.map(|number| number.to_string()));
}

#[test]
fn a_field_widens_for_a_late_value_and_fails_past_the_limit() {
    let sandbox = Sandbox::new();
    let rows: Vec<_> =
        (0..50_000).map(|row| ("POINT (0 0)", text(&"e".repeat(if row == 49_999 { 80 } else { 1 })))).collect();
    sandbox.table("in.shp", None, &[("T", OFTString)], &rows);
    sandbox.edit("in.dbf", |bytes| replace(bytes, &[b'e'; 80], &[0xE9; 80]));
    sandbox.run("convert in.shp out.shp --encoding latin1 --workers 1");
    assert_eq!(sandbox.read("out.shp").column("T")[49_998..], ["e", &"é".repeat(80)]);
    sandbox.run("convert in.shp other.shp --encoding latin1 --workers 7");
    assert!(sandbox.bytes("out.dbf") == sandbox.bytes("other.dbf"));

    sandbox.table("long.shp", None, &[("T", OFTString)], &[("", text("a")), ("", text(&"e".repeat(200)))]);
    sandbox.edit("long.dbf", |bytes| replace(bytes, &[b'e'; 200], &[0xE9; 200]));
    let line = "convert long.shp cut.shp --encoding latin1";
    sandbox.fails(line, 1, &["\"T\" of feature 2 is 400 bytes", "--truncate"]);
    assert_says(&sandbox.run(&format!("{line} --truncate")), &["\"T\" was cut to fit: 1 feature"]);
    assert_eq!(sandbox.read("cut.shp").column("T")[1], "é".repeat(127));
}

#[test]
fn long_names_stay_unique() {
    let sandbox = Sandbox::new();
    let fields = ["population_2020", "POPULATION_2021", "population"].map(|name| (name, OFTString));
    sandbox.table("in.tab", None, &fields, &[("POINT (0 0)", [text("a"), text("b"), text("c")].concat())]);
    assert_says(
        &sandbox.run("convert in.tab out.shp --file-attribute 東西南北"),
        &["\"POPULATION_2021\" is now \"POPULATI_2\""],
    );
    let out = sandbox.read("out.shp");
    assert_eq!(out.fields, ["populati_1", "POPULATI_2", "population", "東西南"]);
    assert_eq!(out.rows, [["a", "b", "c", "in"]]);
}

#[test]
fn the_encoding_is_the_option_the_cpg_the_language_byte_or_a_guess() {
    let (sandbox, street) = (Sandbox::new(), "улица Большая Дмитровка");
    sandbox.table("in.shp", None, &[("T", OFTString)], &[("", text(&"x".repeat(23)))]);
    sandbox.edit("in.dbf", |bytes| replace(bytes, &[b'x'; 23], &encoding_rs::WINDOWS_1251.encode(street).0));
    let read = |flags: &str| {
        let said = sandbox.run(&format!("convert in.shp out.shp --overwrite {flags}"));
        assert_eq!(sandbox.read("out.shp").column("T"), [street]);
        said
    };
    sandbox.fails("convert in.shp out.shp", 1, &["in.shp: \"T\" of row 1", "not UTF-8 text", "--encoding"]);
    read("--encoding windows-1251");
    sandbox.write("in.cpg", "ANSI 1251\r\n");
    read("");
    std::fs::remove_file(sandbox.path("in.cpg")).unwrap();
    assert_says(&read(""), &["looks like windows-1251"]);
    sandbox.edit("in.dbf", |bytes| bytes[29] = 201);
    assert!(!read("").contains("looks like"));
}

#[test]
fn a_deleted_row_takes_its_shape_and_the_index_gives_the_order() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.shp", None, &["POINT (0 0)", "POINT (1 1)", "POINT (2 2)"]);
    sandbox.edit("in.dbf", |bytes| bytes[65 + 10] = b'*');
    sandbox.edit("in.shx", |bytes| bytes.swap(103, 119));
    assert_says(&sandbox.run("convert in.shp out.shp"), &["marked as deleted in the file, and left out: 1 feature"]);
    let out = sandbox.read("out.shp");
    assert_eq!((out.column("ID"), out.wkts()), (vec!["0", "2"], vec!["POINT (2 2)".into(), "POINT (0 0)".into()]));
}

#[test]
fn missing_parts_are_named_and_counts_must_agree() {
    let sandbox = Sandbox::town();
    std::fs::rename(sandbox.path("parcels.shp"), sandbox.path("P.SHP")).unwrap();
    assert_says(&sandbox.run("convert P.SHP bare.shp"), &["no .shx", "no .dbf", "no .prj", "360 features →"]);
    std::fs::copy(sandbox.path("addresses.dbf"), sandbox.path("P.DBF")).unwrap();
    sandbox.fails("convert P.SHP out.shp", 1, &["360 shapes, but its .dbf file has"]);
}

#[test]
fn a_hole_wound_like_a_shell_is_still_a_hole() {
    use ::shapefile::{Point, Polygon, PolygonRing::Outer};
    let sandbox = Sandbox::new();
    let ring = |low: f64, high: f64| {
        Outer([(low, low), (low, high), (high, high), (high, low)].map(|(x, y)| Point::new(x, y)).into())
    };
    let polygon = Polygon::with_rings(vec![ring(2.0, 8.0), ring(4.0, 6.0), ring(0.0, 10.0)]);
    ::shapefile::ShapeWriter::from_path(sandbox.path("in.shp")).unwrap().write_shapes([&polygon]).unwrap();
    sandbox.run("convert in.shp out.shp");
    assert_eq!(sandbox.read("out.shp").geometries[0].as_ref().unwrap().area(), 100.0 - 36.0 + 4.0);
}

#[test]
fn points_lines_and_areas_get_a_file_each() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.mif", None, &[&square(0, 0, 1), "POINT (1 2)", "", "LINESTRING (0 0,1 1)"]);
    assert_says(&sandbox.run("convert in.mif out.shp"), &["lines are in out_line.shp"]);
    let ids = ["point", "line", "area"].map(|kind| sandbox.read(&format!("out_{kind}.shp")).column("ID").join(" "));
    assert_eq!(ids, ["1 2", "3", "0"]);
    sandbox.fails("convert in.mif out.shp", 1, &["out_point.shp exists already"]);
}

#[test]
fn damaged_bytes_never_cause_a_panic() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(6));
    let wkt = "MULTIPOLYGON ZM (((0 0 1 5,0 9 2 6,9 9 3 7,0 0 1 5),(1 3 0 0,3 8 0 0,1 8 0 0,1 3 0 0)))";
    let values =
        vec![Some(StringValue("é".into())), Some(RealValue(1.5)), Some(DateValue(chrono::NaiveDate::default()))];
    sandbox.table(
        "in.shp",
        None,
        &[("T", OFTString), ("R", OFTReal), ("D", OFTDate)],
        &[(wkt, values.clone()), (wkt, values)],
    );
    let [input, output] = ["in.shp", "out/out.shp"].map(|name| sandbox.path(name));
    let toml = format!(
        "[steps]\na = {{ type = 'Reader', dataset = {input:?} }}\nb = {{ type = 'Writer', input = 'a', dataset = {output:?} }}"
    );
    let (pipeline, mut errors) = (tilework::Pipeline::from_toml(&toml).unwrap(), 0);
    for _ in 0..1500 {
        let file = ["in.shp", "in.shx", "in.dbf"][random.usize(..3)];
        let whole = sandbox.bytes(file);
        for _ in 0..3 {
            let (at, byte) = (random.usize(..whole.len()), [0, 0x7F, 0xFF, random.u8(..)][random.usize(..4)]);
            sandbox.edit(file, |bytes| bytes[at] = byte);
        }
        match tilework::run(&pipeline, &tilework::Options::default()) {
            Ok(_) => std::fs::remove_dir_all(sandbox.path("out")).unwrap(),
            Err(error) => {
                assert!(!error.to_string().contains("internal error"), "{error}");
                errors += 1;
            }
        }
        sandbox.write(file, whole);
    }
    assert!(errors > 300);
}

#[test]
fn a_part_replaces_neither_an_input_nor_another_writers_output() {
    let sandbox = Sandbox::new();
    sandbox.layer("town_point.shp", None, &["POINT (1 2)"]);
    sandbox.layer("town_area.shp", None, &[square(0, 0, 1)]);
    sandbox.fails(
        "convert town_point.shp town_area.shp town.shp --overwrite",
        2,
        &["would replace the input town_point.shp"],
    );
    sandbox.write(
        "p.toml",
        r#"[steps]
        all = { type = "Reader", dataset = "town_*.shp" }
        one = { type = "Reader", dataset = "town_point.shp" }
        a = { type = "Writer", input = "all", dataset = "out.shp" }
        b = { type = "Writer", input = "one", dataset = "out_point.shp" }"#,
    );
    sandbox.fails("run p.toml --overwrite", 2, &["two writers both write", "out_point"]);
    sandbox.fails("convert 'town_*.shp' town_area.shp --overwrite", 2, &["is one of the files that are read"]);
}

#[test]
fn zipped_shapefiles_are_written_and_read_from_any_folder() {
    use std::io::Write;
    let sandbox = Sandbox::town();
    sandbox.run("convert addresses.shp out.zip");
    assert_eq!(
        Layer::read(format!("/vsizip/{}", sandbox.path("out.zip").display()).as_ref(), None),
        sandbox.read("addresses.shp")
    );

    let mut zip = zip::ZipWriter::new(std::fs::File::create(sandbox.path("both.zip")).unwrap());
    for (name, file) in [
        ("a/b/P.SHP", "parcels.shp"),
        ("a/b/P.dbf", "parcels.dbf"),
        ("__MACOSX/a/b/._P.shp", "zones.id"),
        ("Q.shp", "addresses.shp"),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&sandbox.bytes(file)).unwrap();
    }
    zip.finish().unwrap();
    sandbox.fails("convert both.zip p.shp", 2, &["2 layers: Q, P"]);
    sandbox.run("convert 'both.zip#p' p.shp");
    assert_eq!(sandbox.read("p.shp"), sandbox.read("parcels.shp"));
    sandbox.edit("both.zip", |bytes| bytes[200] ^= 0xFF);
    sandbox.fails("convert 'both.zip#p' q.shp", 1, &["P.shp"]);
}

#[test]
fn appending_matches_shortened_names_and_keeps_what_was_there() {
    let sandbox = Sandbox::new();
    sandbox.table("a.tab", Some(26910), &[("population_2020", OFTString)], &[("POINT (0 0)", text("a"))]);
    sandbox.table(
        "b.tab",
        Some(26910),
        &[("NEW", OFTString), ("population_2020", OFTString)],
        &[("POINT (0 0)", [text("n"), text("b")].concat())],
    );
    sandbox.run("convert a.tab out.shp --append");
    assert_says(&sandbox.run("convert b.tab out.shp --append"), &["\"NEW\" is a new field"]);
    assert_eq!(sandbox.read("out.shp").rows, [["a", "NULL"], ["b", "n"]]);
    sandbox.fails("convert b.tab out.shp --append --to-crs 4326", 2, &["is in NAD83", "--to-crs"]);
    sandbox.layer("lines.shp", Some(26910), &["LINESTRING (0 0,1 1)"]);
    sandbox.fails("convert lines.shp out.shp --append", 2, &["holds points", "lines"]);
}

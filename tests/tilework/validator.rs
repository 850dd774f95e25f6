//! GeometryValidator and `tilework validate`.

use crate::postgis::Database;
use crate::support::*;

const BOW_TIE: &str = "POLYGON ((0 0,4 4,4 0,0 4,0 0))";
const FLAT: &str = "POLYGON ((0 0,4 0,4 0,0 0))";

fn mixed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.layer("in.gpkg", Some(26910), &[&square(0, 0, 1), BOW_TIE, "", FLAT]);
    sandbox
}

/// Writes each port to `PORT.gpkg`.
fn pipeline(keys: &str, ports: &[&str]) -> String {
    let writer =
        |port: &&str| format!("[steps.{port}]\ntype = 'Writer'\ninput = 'check.{port}'\ndataset = '{port}.gpkg'\n");
    format!(
        "[steps.read]\ntype = 'Reader'\ndataset = 'in.gpkg'\n\
         [steps.check]\ntype = 'GeometryValidator'\ninput = 'read'\n{keys}\n{}",
        ports.iter().map(writer).collect::<String>()
    )
}

#[test]
fn every_feature_is_written_once_with_its_verdict() {
    let sandbox = mixed();
    let said = sandbox.run("validate in.gpkg out.gpkg");
    assert_says(&said, &["2 passed, 2 failed", "self-intersection: 1 issue in 1 feature"]);
    let out = sandbox.read("out.gpkg");
    assert_eq!(out.fields, ["ID", "_verdict", "_issues"]);
    assert_eq!(out.column("_verdict"), ["passed", "failed", "passed", "failed"]);
    assert_eq!(out.column("_issues"), ["NULL", "self-intersection at 2 2", "NULL", "too few points at 0 0"]);
    assert_eq!(out.wkts(), sandbox.read("in.gpkg").wkts());
}

#[test]
fn a_repair_sorts_features_into_ports_and_tells_the_change_of_area() {
    let sandbox = mixed();
    let keys = "repair = true\nkind_attribute = 'Kind'";
    sandbox.write("p.toml", pipeline(keys, &["passed", "failed", "repaired", "issues", "all"]));
    assert_says(&sandbox.run("run p.toml"), &["repairs added 8 and removed 0 square units of area"]);
    assert_eq!(sandbox.read("passed.gpkg").wkts(), [square(0, 0, 1), String::new()]);
    assert_eq!(sandbox.read("failed.gpkg").wkts(), [FLAT]);
    let repaired = sandbox.read("repaired.gpkg").geometries.remove(0).unwrap();
    assert_eq!((repaired.is_valid(), repaired.area()), (true, 8.0));
    assert_eq!(sandbox.read("all.gpkg").column("_area_diff"), ["NULL", "8", "NULL", "NULL"]);
    let issues = sandbox.read("issues.gpkg");
    assert_eq!(issues.wkts(), ["POINT (2 2)", "POINT (0 0)"]);
    assert_eq!([issues.column("ID"), issues.column("Kind")], [["1", "3"], ["self-intersection", "too few points"]]);
}

#[test]
fn thousands_of_issues_fit_a_shapefile() {
    let sandbox = Sandbox::new();
    let zigzag: Vec<String> = (0..3000).map(|x| format!("{x} {y},{x} {y}", y = x % 2 * 200 - 100)).collect();
    sandbox.layer("in.shp", None, &[format!("POLYGON (({},3000 0,-1 0,0 -100))", zigzag.join(","))]);
    sandbox.run("validate in.shp out.shp --checks ogc,repeated_points");
    let expected = "self-intersection at 0.5 0 and 2,998 more; repeated point at 0 -100 and 2,999 more";
    assert_eq!(sandbox.read("out.shp").column("_issues"), [expected]);
}

#[test]
fn angles_on_longitude_and_latitude_are_those_on_the_ground() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.gpkg", Some(4326), &["LINESTRING (0 0,0.1 1,0.2 0)", "LINESTRING (0 70,0.1 71,0.2 70)"]);
    sandbox.run("validate in.gpkg out.gpkg --spike-angle 6");
    assert_eq!(sandbox.read("out.gpkg").column("_issues"), ["NULL", "spike at 0.1 71"]);
}

#[test]
fn a_coordinate_that_a_shapefile_cannot_hold_has_three_ways_out() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.shp", None, &["LINESTRING (0 0,1 1,2 77)"]);
    sandbox.edit("in.shp", |bytes| drop(bytes.splice(bytes.len() - 8.., f64::NAN.to_le_bytes())));
    sandbox.fails("validate in.shp out.shp", 1, &["feature 1", "not a finite number", "another format", "--truncate"]);
    for (output, flag) in [("a.gpkg", ""), ("b.shp", "--truncate"), ("c.shp", "--repair")] {
        sandbox.run(&format!("validate in.shp {output} {flag}"));
        assert_eq!(sandbox.read(output).column("_issues"), ["non-finite coordinate at 1 1"]);
    }
    assert_eq!(sandbox.read("c.shp").wkts(), ["LINESTRING (0 0,1 1)"]);
}

#[test]
fn wrong_keys_are_refused() {
    let sandbox = mixed();
    sandbox.fails("validate in.gpkg out.gpkg --checks spike", 2, &["\"spikes\""]);
    sandbox.fails("validate in.gpkg out.gpkg --spike-angle 120", 2, &["between 0 and 90"]);
    sandbox.fails("validate in.gpkg out.gpkg --issues-attribute id", 2, &["exists already"]);
    sandbox.write("p.toml", pipeline("checks = []", &["all"]));
    sandbox.fails("run p.toml", 2, &["checks is empty"]);
}

#[test]
fn output_and_totals_are_the_same_for_any_workers() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let mut point = || format!("{} {}", random.f64(), random.f64());
    let mut area = |row| match row % 20 {
        0 => format!("POLYGON ((0 0,{},{},{},{},0 0))", point(), point(), point(), point()),
        _ => square(row, 0, 1),
    };
    sandbox.layer("in.shp", None, &(0..20_000).map(&mut area).collect::<Vec<_>>());
    let [one, several] = [1, 4].map(|workers| {
        let said = sandbox.run(&format!("validate in.shp out.shp --repair --overwrite --workers {workers}"));
        let total = said.lines().find(|line| line.contains("repairs added")).unwrap().to_owned();
        assert_says(&said, &[" 0 failed"]);
        (sandbox.bytes("out.shp"), sandbox.bytes("out.dbf"), total)
    });
    assert!(one == several);
}

#[test]
#[ignore = "needs ../shared/data"]
fn real_data_gets_the_verdicts_of_postgis_and_valid_repairs() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    for (dataset, counts) in [
        ("vancouver/Zones.tab", Some("416|4")),
        ("vancouver/building.osm#buildings", Some("7307|2")),
        ("vancouver/parcels_downtown.zip", None),
        ("world/ne_50m_admin_0_countries.zip", None),
        ("world/nybb_16a.zip", None),
    ] {
        let validate = format!("validate '{}' --overwrite", shared(dataset));
        sandbox.run(&format!("{validate} {}", db.table("checked")));
        sandbox.run(&format!("{validate} {} --repair", db.table("mended")));
        let count = |from: &str| db.sql(&format!("SELECT count(*) FROM {from}"));
        assert_eq!(count("checked WHERE ST_IsValid(geom) <> (_verdict = 'passed')"), "0", "{dataset}");
        // One of the zones is no more than a line, and cannot be repaired.
        assert_eq!(count("mended WHERE NOT ST_IsValid(geom) AND ST_Area(geom) > 0"), "0", "{dataset}");
        let ours = db.sql("SELECT sum(ST_Area(geom)) FROM mended WHERE _verdict = 'repaired'");
        let made_valid = "sum(ST_Area(ST_MakeValid(geom, 'method=structure')))";
        let differs =
            db.sql(&format!("SELECT abs({ours} / {made_valid} - 1) > 1e-6 FROM checked WHERE _verdict = 'failed'"));
        assert_ne!(differs, "t", "{dataset}");
        if let Some(counts) = counts {
            assert_eq!(db.sql("SELECT count(*), count(_issues) FROM checked"), counts);
        }
    }
}

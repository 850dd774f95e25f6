//! The Tiler, through `tilework tile`.

use crate::postgis::Database;
use crate::support::*;

/// Each output feature as its ID, row and column.
fn places(wkts: &[&str], flags: &str) -> (Vec<String>, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.layer("in.gpkg", Some(26910), wkts);
    sandbox.run(&format!("tile in.gpkg out.gpkg {flags}"));
    let layer = sandbox.read("out.gpkg");
    (layer.rows.iter().map(|row| row.join(" ")).collect(), layer.wkts())
}

#[test]
fn pieces_follow_their_source_by_row_and_column_and_null_passes_once() {
    let (rows, _) = places(&[&square(-10, 10, 10), "", &square(0, 15, 5)], "--size 10,5 --origin -5,10");
    assert_eq!(rows, ["0 0 -1", "0 0 0", "0 1 -1", "0 1 0", "1 NULL NULL", "2 1 0"]);
}

#[test]
fn an_extent_owns_its_edges_and_the_grid_goes_on_beyond_it() {
    let points = ["POINT (0 0)", "POINT (5 5)", "POINT (10 10)"];
    assert_eq!(places(&points, "--grid 5x2").0, ["0 0 0", "1 1 2", "2 1 4"]);
    assert_eq!(places(&points, "--grid 2x2 --extent 1,1,5,5").0, ["0 -1 -1", "1 1 1", "2 4 4"]);
    assert_eq!(places(&["LINESTRING (3 0,3 4)"], "--grid 2x2").0, ["0 0 0", "0 1 0"]);
    assert_eq!(places(&[""], "--grid 2x2").0, ["0 NULL NULL"]);
}

#[test]
fn without_clipping_a_feature_goes_whole_to_the_tiles_that_it_is_in() {
    let corner = "LINESTRING (5 15,5 5,15 5)";
    let (rows, wkts) = places(&[corner], "--size 10 --no-clip");
    assert_eq!(rows, ["0 0 0", "0 0 1", "0 1 0"]);
    assert_eq!(wkts, [corner; 3]);
}

#[test]
fn wrong_requests_are_explained() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.shp", Some(26910), &[square(0, 0, 100)]);
    for (flags, words) in [
        ("", "a size or a grid"),
        ("--size 0", "above 0"),
        ("--size 5 --grid 2x2", "together"),
        ("--size 5 --origin 1", "two numbers"),
        ("--grid 5", "5x5"),
        ("--grid 2x2 --extent 5,0,1,1", "west < east"),
        ("--size 5 --row-attribute ID", "exists already"),
    ] {
        sandbox.fails(&format!("tile in.shp out.shp {flags}"), 2, &[words]);
    }
    sandbox.fails("tile in.shp out.shp --size 0.001", 1, &["more than 1,000,000 tiles"]);
}

#[test]
fn the_output_is_the_same_for_any_workers_and_memory() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.shp", Some(26910), &[square(0, 0, 200), square(3, 3, 1), square(100, 100, 100)]);
    sandbox.run("tile in.shp streamed.shp --grid 200x200 --extent 0,0,200,200 --workers 1");
    sandbox.run("tile in.shp held.shp --grid 200x200 --workers 3 --memory 1MB");
    assert_eq!(sandbox.read("held.shp").rows.len(), 50_001);
    for extension in ["shp", "dbf"] {
        assert!(sandbox.bytes(&format!("streamed.{extension}")) == sandbox.bytes(&format!("held.{extension}")));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn real_data_agrees_with_postgis() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    for (dataset, size, measure) in [
        ("vancouver/parcels_downtown.zip", 100, "ST_Area"),
        ("vancouver/Zones.tab", 500, "ST_Area"),
        ("vancouver/BikePaths_L.shp", 250, "ST_Length"),
        ("world/ne_50m_admin_0_countries.zip", 10, "ST_Area"),
        ("world/nybb_16a.zip", 10_000, "ST_Area"),
    ] {
        sandbox.run(&format!("convert {} {} --overwrite", shared(dataset), db.table("loaded")));
        db.sql("DROP TABLE IF EXISTS a; CREATE TABLE a AS SELECT row_number() OVER () AS source, geom FROM loaded WHERE ST_IsValid(geom)");
        sandbox.run(&format!("tile {} {} --size {size} --overwrite", db.table("a"), db.table("b")));
        let verdict = db.sql(&format!(
            "WITH pieces AS MATERIALIZED (
                SELECT source, b.geom AS ours, ST_Intersection(a.geom, ST_MakeEnvelope(_column * {size}, _row * {size},
                    (_column + 1) * {size}, (_row + 1) * {size}, ST_SRID(a.geom))) AS theirs
                FROM a JOIN b USING (source)),
            sums AS (SELECT source, sum({measure}(geom)) AS total FROM b GROUP BY source)
            SELECT (SELECT count(*) FROM b) > (SELECT count(*) FROM a),
                (SELECT count(*) FROM b WHERE NOT ST_IsValid(geom) OR {measure}(geom) = 0),
                (SELECT count(*) FROM pieces WHERE abs({measure}(ours) - {measure}(theirs)) > 0.005 * {measure}(ours)
                    OR ST_Area(ST_SymDifference(ours, ST_CollectionExtract(theirs, 3))) > 0.005 * ST_Area(ours)),
                (SELECT count(*) FROM a LEFT JOIN sums USING (source)
                    WHERE abs(coalesce(total, 0) - {measure}(geom)) > 1e-9 * {measure}(geom))"
        ));
        assert_eq!(verdict, "t|0|0|0", "{dataset}");
    }
}

#[test]
fn a_feature_without_area_is_not_lost_on_a_seam() {
    let (sandbox, wall) = (Sandbox::new(), "POLYGON Z ((1 1 0,20 1 0,20 1 9,1 1 9,1 1 0))");
    sandbox.layer("in.gpkg", Some(26910), &[wall]);
    sandbox.run("tile in.gpkg out.gpkg --size 10");
    assert_eq!(sandbox.read("out.gpkg").wkts(), [wall]);
}

//! The PointOnAreaOverlayer's options.

use crate::support::*;

/// Two squares that share an edge and a third apart; points inside, on the edge, outside and null.
fn scene() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.layer("areas.shp", Some(26910), &[square(0, 0, 2), square(2, 0, 2), square(7, 7, 1)]);
    sandbox.layer("points.shp", Some(26910), &["POINT (3 1)", "POINT (2 1)", "POINT (5 5)", ""]);
    sandbox
}

fn overlay(sandbox: &Sandbox, flags: &str) -> Layer {
    sandbox.run(&format!("overlay points.shp areas.shp out.shp --overwrite {flags}"));
    sandbox.read("out.shp")
}

#[test]
fn a_shared_edge_matches_both_none_or_the_first() {
    let sandbox = scene();
    assert_eq!(overlay(&sandbox, "").rows, [["0", "1", "1"], ["1", "0", "2"], ["2", "NULL", "0"], ["3", "NULL", "0"]]);
    assert_eq!(overlay(&sandbox, "--boundary exclude").column("_overlaps"), ["1", "0", "0", "0"]);
    assert_eq!(overlay(&sandbox, "--boundary first --keep areas").column("_overlaps"), ["1", "1", "0"]);
}

#[test]
fn a_taken_name_is_never_replaced_silently() {
    let sandbox = scene();
    assert_eq!(overlay(&sandbox, "--keep areas --attribute n").fields, ["ID", "point_ID", "n"]);
    assert_eq!(overlay(&sandbox, "--conflict keep").column("ID"), ["0", "1", "2", "3"]);
    assert_eq!(overlay(&sandbox, "--conflict replace").column("ID"), ["1", "0", "NULL", "NULL"]);
    assert_eq!(overlay(&sandbox, "--attributes ''").fields, ["ID", "_overlaps"]);
    sandbox.fails("overlay out.shp areas.shp again.shp", 2, &["\"_overlaps\" exists already", "--attribute"]);
    // The points' count is in nobody's way when the areas are written.
    assert_says(
        &sandbox.run("overlay out.shp areas.shp again.shp --keep areas"),
        &["\"_overlaps\" is now \"point__overlaps\""],
    );
    sandbox.fails("overlay points.shp areas.shp x.shp --attributes IDD", 2, &["did you mean \"ID\""]);
}

#[test]
fn a_list_holds_all_matches_in_input_order() {
    let lists = [r#"[{"ID":1}]"#, r#"[{"ID":0},{"ID":1}]"#, "[]", "[]"];
    assert_eq!(overlay(&scene(), "--list all").column("all"), lists);
}

#[test]
fn a_self_crossing_polygon_follows_the_even_odd_rule() {
    let sandbox = scene();
    sandbox.layer("star.shp", Some(26910), &["POLYGON ((0 0,5 10,10 0,-1 6,11 6,0 0))"]);
    sandbox.layer("probes.shp", Some(26910), &["POINT (5 8)", "POINT (5 4)"]);
    sandbox.run("overlay probes.shp star.shp out.shp");
    assert_eq!(sandbox.read("out.shp").column("_overlaps"), ["1", "0"]);
}

#[test]
fn a_stray_line_fails_the_run_or_goes_to_the_rejects() {
    let sandbox = scene();
    sandbox.layer("mixed.tab", Some(26910), &[&square(0, 0, 2), "LINESTRING (0 0,9 9)", &square(2, 0, 2)]);
    let line = "overlay points.shp mixed.tab out.shp";
    sandbox.fails(line, 1, &["feature 2 of the port \"area\" is a LineString", "--rejects"]);
    assert_says(
        &sandbox.run(&format!("{line} --rejects bad.shp --tiles 2x2")),
        &["1 rejected", "1 feature → bad_overlay.shp"],
    );
    assert_eq!(sandbox.read("out.shp").column("area_ID")[0], "2");
    assert_eq!(sandbox.read("bad_overlay.shp").column("ID"), ["1"]);
    assert!(!sandbox.path("bad_points.shp").exists());

    sandbox.run("overlay points.shp areas.shp out.shp --rejects bad.shp --overwrite");
    assert!(sandbox.read("bad_overlay.shp").rows.is_empty());
}

#[test]
fn points_in_another_system_are_moved_for_the_test_alone() {
    let sandbox = Sandbox::town();
    sandbox.run("convert addresses.shp degrees.shp --to-crs EPSG:4326");
    sandbox.run("overlay addresses.shp zones.tab same.shp");
    for tiles in ["none", "3x3"] {
        let said = sandbox.run(&format!("overlay degrees.shp zones.tab moved.shp --overwrite --tiles {tiles}"));
        assert_says(
            &said,
            &["the points are reprojected from WGS 84 (EPSG:4326) to NAD83 / UTM zone 10N", "NAD83 to WGS 84 (1)"],
        );
        assert!(sandbox.bytes("moved.dbf") == sandbox.bytes("same.dbf"));
        assert!(sandbox.bytes("moved.shp") == sandbox.bytes("degrees.shp"));
    }
}

#[test]
fn an_input_without_a_system_shares_the_others_only_if_they_overlap() {
    let sandbox = Sandbox::town();
    sandbox.run("convert addresses.shp degrees.shp --to-crs EPSG:4326");
    ["addresses.prj", "degrees.prj"].iter().for_each(|prj| std::fs::remove_file(sandbox.path(prj)).unwrap());
    assert_says(&sandbox.run("overlay addresses.shp zones.tab out.shp"), &["taken to share the areas'"]);
    sandbox.fails(
        "overlay degrees.shp zones.tab far.shp",
        1,
        &["the points have no coordinate system", "--points-crs"],
    );
    sandbox.run("overlay degrees.shp zones.tab far.shp --points-crs EPSG:4326");
    assert_eq!(sandbox.read("far.shp").rows, sandbox.read("out.shp").rows);
}

//! SpatialRelator, through `tilework relate`.

use crate::postgis::Database;
use crate::support::*;

/// Two zones side by side, and things in, across, on and away from them.
fn scene() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.layer("zones.shp", Some(26910), &[square(0, 0, 10), square(10, 0, 10)]);
    let things = [
        &square(1, 1, 2),
        &square(9, 1, 4),
        &square(8, 1, 4),
        &square(0, 0, 10),
        "LINESTRING (8 5,18 5)",
        "POINT (10 5)",
        "POINT (23 14)",
        "",
    ];
    sandbox.layer("things.gpkg", Some(26910), &things);
    sandbox
}

fn relate(sandbox: &Sandbox, flags: &str) -> Layer {
    sandbox.run(&format!("relate things.gpkg zones.shp out.gpkg --overwrite {flags}"));
    sandbox.read("out.gpkg")
}

#[test]
fn each_predicate_finds_its_own_matches() {
    let sandbox = scene();
    for (flags, counts) in [
        ("", "12222200"),
        ("--predicate within", "10010000"),
        ("--predicate covered_by", "10010200"),
        ("--predicate contains", "00010000"),
        ("--predicate covers", "00010000"),
        ("--predicate equals", "00010000"),
        ("--predicate touches", "00010200"),
        ("--predicate crosses", "00002000"),
        ("--predicate overlaps", "02200000"),
        ("--predicates Crosses,equals", "00012000"),
        ("--predicate 212101212", "02200000"),
        ("--predicate 'f***1****'", "00010000"),
        ("--within-distance 5", "12222210"),
        ("--within-distance '24 ft'", "22222210"),
    ] {
        assert_eq!(relate(&sandbox, flags).column("_related_candidates").concat(), counts, "{flags}");
    }
}

#[test]
fn a_requestor_takes_its_first_match_or_all_or_the_largest() {
    let sandbox = scene();
    let first = relate(&sandbox, "");
    assert_eq!(first.fields, ["ID", "supplier_ID", "_related_candidates"]);
    assert_eq!(first.column("supplier_ID").join(" "), "0 0 0 0 0 0 NULL NULL");
    assert_eq!(first.geometries, sandbox.read("things.gpkg").geometries);
    assert_eq!(relate(&sandbox, "--matches all").column("ID").concat(), "0112233445567");
    let largest = relate(&sandbox, "--matches largest --conflict replace");
    assert_eq!(largest.column("ID").join(" "), "0 1 0 0 1 0 NULL NULL");
    assert_eq!(largest.column("_overlap_fraction").join(" "), "1 0.75 0.5 1 0.8 1 NULL NULL");
}

#[test]
fn a_list_has_each_matrix() {
    let sandbox = scene();
    let both = r#"[{"ID":0,"_de9im":"2FFF1FFF2"},{"ID":1,"_de9im":"FF2F11212"}]"#;
    assert_eq!(relate(&sandbox, "--list found").column("found")[3], both);
    assert_eq!(relate(&sandbox, "--list found --matches all").column("found")[5..7], [both, both]);
    assert_eq!(relate(&sandbox, "--list found --attributes ''").column("found")[0], r#"[{"_de9im":"2FF1FF212"}]"#);
}

#[test]
fn a_feature_is_not_itself_but_its_twin_matches() {
    let sandbox = Sandbox::new();
    sandbox.layer("a.shp", Some(26910), &[square(0, 0, 1), square(5, 5, 1), square(0, 0, 1)]);
    for flags in ["", "--tiles 2x2", "--within-distance 1"] {
        sandbox.run(&format!("relate a.shp a.shp out.gpkg --overwrite --ignore-self {flags}"));
        assert_eq!(sandbox.read("out.gpkg").column("supplier_ID"), ["2", "NULL", "0"]);
    }
}

#[test]
fn wrong_requests_are_explained() {
    let sandbox = scene();
    for (flags, words) in [
        ("--predicate inside", "covered_by"),
        ("--predicate disjoint", "use intersects"),
        ("--predicate 'FF*FF****'", "does not require the features to meet"),
        ("--predicate within --within-distance 3", "not both"),
        ("--within-distance -3", "negative"),
        ("--ignore-self", "the same features"),
        ("--matches largest --fraction-attribute ID", "fraction_attribute"),
    ] {
        sandbox.fails(&format!("relate things.gpkg zones.shp out.gpkg {flags}"), 2, &[words]);
    }
    sandbox.fails("overlay things.gpkg zones.shp out.gpkg --matches largest", 2, &["\"first\" or \"all\""]);
}

#[test]
fn the_split_changes_nothing() {
    let sandbox = Sandbox::town();
    for flags in ["--predicates within,overlaps --matches largest", "--within-distance '30 m' --matches all"] {
        let outputs =
            ["--workers 1 --tiles none", "--workers 2 --tiles 3x4", "--tiles 2x1 --memory 1MB"].map(|split| {
                sandbox.run(&format!("relate parcels.shp zones.tab out.csv --overwrite --list found {flags} {split}"));
                sandbox.bytes("out.csv")
            });
        assert!(outputs.iter().all(|output| *output == outputs[0]), "{flags}");
    }
}

/// Compares every matrix, each predicate's count, and the largest shares, for the valid features.
fn agrees_with_postgis(requestors: &str, suppliers: &str, predicates: &[&str]) {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    for (table, dataset) in [("a", requestors), ("b", suppliers)] {
        sandbox.run(&format!("convert '{}' {}", shared(dataset), db.table(&format!("raw_{table}"))));
        db.sql(&format!(
            "CREATE TABLE {table} AS SELECT row_number() OVER () AS {table}, ST_SetSRID(geom, 0) AS geom
             FROM raw_{table} WHERE ST_IsValid(geom); CREATE INDEX ON {table} USING gist (geom)"
        ));
    }
    let run = |output: &str, flags: &str| {
        sandbox.run(&format!("relate {} {} {} {flags}", db.table("a"), db.table("b"), db.table(output)));
    };
    db.sql(
        "CREATE TABLE pairs AS SELECT a, b, a.geom AS x, b.geom AS y FROM a JOIN b ON ST_Intersects(a.geom, b.geom)",
    );
    run("ours", "--list found --matches largest");
    let listed = "SELECT a, it->>'b', it->>'_de9im' FROM ours, json_array_elements(found::json) it";
    let expected = db.sql("SELECT a, b, ST_Relate(x, y) FROM pairs ORDER BY a, b");
    assert!(!expected.is_empty());
    assert_eq!(db.sql(&format!("{listed} ORDER BY a, (it->>'b')::int")), expected);
    let wrong_shares = "SELECT a FROM ours JOIN (
        SELECT a, max(CASE ST_Dimension(x) WHEN 2 THEN ST_Area(z) / ST_Area(x) ELSE ST_Length(z) / ST_Length(x) END) AS share
        FROM pairs, ST_Intersection(x, y) z GROUP BY a) theirs USING (a) WHERE abs(share - _overlap_fraction) > 1e-6";
    assert_eq!(db.sql(wrong_shares), "");
    for name in predicates {
        run(&format!("by_{name}"), &format!("--predicate {name} --matches all"));
        let expected =
            db.sql(&format!("SELECT a, b FROM pairs WHERE ST_{}(x, y) ORDER BY a, b", name.replace('_', "")));
        assert_eq!(
            db.sql(&format!("SELECT a, b FROM by_{name} WHERE b IS NOT NULL ORDER BY a, b")),
            expected,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn parcels_and_paths_lie_in_the_zones_that_postgis_finds() {
    agrees_with_postgis("vancouver/parcels_downtown.zip", "vancouver/Zones.tab", &["within", "overlaps"]);
    agrees_with_postgis("vancouver/BikePaths_L.shp", "vancouver/Zones.tab", &["crosses", "covered_by"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn neighbours_meet_as_in_postgis() {
    agrees_with_postgis("vancouver/Zones.tab", "vancouver/Zones.tab", &["touches", "contains", "equals"]);
    agrees_with_postgis("vancouver/BikePaths_L.shp", "vancouver/BikePaths_L.shp", &["touches", "crosses", "covers"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn countries_meet_as_in_postgis() {
    agrees_with_postgis("world/ne_50m_admin_0_countries.zip", "world/ne_50m_admin_0_countries.zip", &["touches"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn boroughs_meet_as_in_postgis() {
    agrees_with_postgis("world/nybb_16a.zip", "world/nybb_16a.zip", &[]);
}

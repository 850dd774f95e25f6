//! The Dissolver, from files to files.

use gdal::vector::{FieldValue, OGRFieldType};

use crate::postgis::Database;
use crate::support::*;

fn pipeline(sandbox: &Sandbox, input: &str, keys: &str, output: &str) {
    let steps = format!(
        "[steps.read]\ntype = 'Reader'\ndataset = '{input}'\n\
         [steps.merge]\ntype = 'Dissolver'\ninput = 'read'\n{keys}\n\
         [steps.write]\ntype = 'Writer'\ninput = 'merge'\ndataset = '{output}'"
    );
    sandbox.write("p.toml", steps);
}

#[test]
fn connected_areas_become_one_feature_in_the_first_ones_place() {
    let sandbox = Sandbox::new();
    let alone = "POLYGON Z ((50.1 0.0 1,50.1 1.0 2,51 1 3,50.1 0.0 1))";
    let far_parts = "MULTIPOLYGON (((30 0,31 0,31 1,30 0)),((40 0,41 0,41 1,40 0)))";
    let shapes = [
        &square(0, 0, 2),
        alone,
        &square(4, 0, 2),
        "",
        "POLYGON Z ((1 0 5,4 0 5,4 2 5,1 2 5,1 0 5))",
        &square(20, 0, 1),
        &square(21, 1, 1),
        far_parts,
        &square(39, -1, 5),
    ];
    sandbox.layer("a.gpkg", Some(26910), &shapes);
    pipeline(&sandbox, "a.gpkg", "list = 'members'", "out.gpkg");
    assert_says(&sandbox.run("run p.toml"), &["Z and M dropped in merging: 1 feature", "earlier feature: 4 features"]);
    let out = sandbox.read("out.gpkg");
    assert_eq!(out.column("ID"), ["0", "1", "3", "5", "7"]);
    assert_eq!(out.column("_count"), ["3", "1", "1", "2", "2"]);
    assert_eq!(out.column("members")[0].replace(' ', ""), r#"[{"ID":0},{"ID":2},{"ID":4}]"#);
    assert_says(&out.wkts()[1], &["(50.1 0.0 1,50.1 1.0 2,51 1 3,50.1 0.0 1)"]);
    let areas: Vec<_> = out.geometries.iter().map(|it| it.as_ref().map(|it| (it.area() * 100.0).round())).collect();
    assert_eq!(areas, [Some(1200.0), Some(45.0), None, Some(200.0), Some(2550.0)]);
}

#[test]
fn integer_sums_are_exact_and_real_ones_follow_the_input() {
    let (sandbox, here, there) = (Sandbox::new(), square(0, 0, 1), square(5, 5, 1));
    let fields = [("N", OGRFieldType::OFTInteger64), ("R", OGRFieldType::OFTReal), ("T", OGRFieldType::OFTString)];
    let row = |n, r| (here.as_str(), vec![Some(FieldValue::Integer64Value(n)), Some(FieldValue::RealValue(r))]);
    let rows = [row(i64::MAX, 1e16), row(5, 1.0), (&here, vec![]), row(-7, -1e16), (&there, vec![])];
    sandbox.table("a.gpkg", Some(26910), &fields, &rows);
    pipeline(&sandbox, "a.gpkg", "sum = ['n', 'R']", "out.gpkg");
    sandbox.run("run p.toml");
    assert_eq!(sandbox.read("out.gpkg").column("N_sum"), [&(i64::MAX - 2).to_string(), "NULL"]);
    assert_eq!(sandbox.read("out.gpkg").column("R_sum"), ["0", "NULL"]);

    sandbox.table("b.gpkg", Some(26910), &fields, &rows[..2]);
    pipeline(&sandbox, "b.gpkg", "sum = 'N'", "other.gpkg");
    sandbox.fails("run p.toml", 1, &["too large", "N_sum"]);
    pipeline(&sandbox, "b.gpkg", "sum = 'T'", "other.gpkg");
    sandbox.fails("run p.toml", 2, &["\"T\" is text"]);
}

#[test]
fn points_and_lines_are_rejected() {
    let sandbox = Sandbox::town();
    pipeline(&sandbox, "addresses.shp", "", "out.gpkg");
    sandbox.fails("run p.toml", 2, &["takes areas", "points"]);
    sandbox.layer("a.gpkg", Some(26910), &[&square(0, 0, 1), "LINESTRING (0 0,5 5)", &square(5, 5, 1)]);
    pipeline(&sandbox, "a.gpkg", "", "out.gpkg");
    sandbox.run("run p.toml --rejects bad.gpkg");
    assert_eq!(sandbox.read("out.gpkg").column("ID"), ["0", "2"]);
    assert_says(sandbox.read("bad.gpkg").column("_rejection")[0], &["feature 2 is a LineString"]);
}

#[test]
fn the_split_never_shows() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let triangle = |at: u32| {
        let [x, y] = [0, 1].map(|_| random.f64() * if at.is_multiple_of(3) { 60.0 } else { 900.0 });
        format!("POLYGON (({x} {y},{} {y},{} {},{x} {y}))", x + 3.0, x + 1.0, y + 3.0)
    };
    sandbox.layer("a.shp", Some(26910), &(0..9000).map(triangle).collect::<Vec<_>>());
    pipeline(&sandbox, "a.shp", "sum = 'ID'", "out.shp");
    let outputs = ["--workers 1", "--workers 5", "--workers 2 --tiles 3x3 --memory 1MiB"].map(|flags| {
        sandbox.run(&format!("run p.toml --overwrite {flags}"));
        (sandbox.bytes("out.shp"), sandbox.read("out.shp").rows)
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]));
    assert!(sandbox.read("out.shp").column("_count").iter().any(|count| count.len() == 4));
}

#[test]
#[ignore = "needs ../shared/data"]
fn real_data_agrees_with_postgis() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    for input in [
        "vancouver/parcels_downtown.zip",
        "vancouver/Zones.tab",
        "world/ne_50m_admin_0_countries.zip",
        "world/nybb_16a.zip",
    ] {
        sandbox.run(&format!("convert {} {} --overwrite", shared(input), db.table("source")));
        pipeline(&sandbox, &shared(input), "", &format!("{}#ours", db.url));
        sandbox.run("run p.toml --overwrite");
        let verdict = db.sql(
            "WITH valid AS (SELECT ST_MakeValid(geom) AS geom FROM source),
                theirs AS (SELECT ST_Union(ST_CollectionExtract(geom, 3)) AS geom,
                    cardinality(ST_ClusterIntersecting(geom)) AS features FROM valid),
                mine AS (SELECT ST_Union(ST_MakeValid(geom)) AS geom, count(*) AS features, sum(_count) AS members,
                    bool_and(_count = 1 OR ST_IsValid(geom)) AS is_valid FROM ours)
             SELECT is_valid, mine.features - theirs.features, members - (SELECT count(*) FROM source),
                ST_Area(ST_SymDifference(mine.geom, theirs.geom)) < 1e-6 * ST_Area(theirs.geom) FROM mine, theirs",
        );
        assert_eq!(verdict, "t|0|0|t", "{input}");
    }
}

//! The Clipper, from files to files.

use crate::postgis::Database;
use crate::support::*;

/// The outputs are `output` with the port's name for its `*`.
fn pipeline(sandbox: &Sandbox, clippers: &str, candidates: &str, output: &str) {
    let mut steps = format!(
        "[steps.clippers]\ntype = 'Reader'\ndataset = '{clippers}'\n\
         [steps.candidates]\ntype = 'Reader'\ndataset = '{candidates}'\n\
         [steps.clip]\ntype = 'Clipper'\nclipper = 'clippers'\ncandidate = 'candidates'\n"
    );
    for port in ["inside", "outside"] {
        let dataset = output.replace('*', port);
        steps += &format!("[steps.{port}]\ntype = 'Writer'\ninput = 'clip.{port}'\ndataset = '{dataset}'\n");
    }
    sandbox.write("p.toml", steps);
}

#[test]
fn every_kind_is_divided_by_the_union_of_the_clippers() {
    let sandbox = Sandbox::new();
    sandbox.layer("clippers.gpkg", Some(26910), &[&square(0, 0, 4), &square(4, 0, 4), "POINT (20 20)", ""]);
    let candidates = [
        "POINT (4 4)",
        "LINESTRING Z (6 1 0,10 1 8)",
        &square(3, 1, 2),
        &square(8, 0, 2),
        &square(7, 3, 2),
        "",
        "LINESTRING (0 0,8 0)",
        "GEOMETRYCOLLECTION (POINT (1 1),LINESTRING (20 20,21 21))",
    ];
    sandbox.layer("candidates.gpkg", Some(26910), &candidates);
    pipeline(&sandbox, "clippers.gpkg", "candidates.gpkg", "*.gpkg");
    assert_says(&sandbox.run("run p.toml --rejects bad.gpkg"), &["in both outputs: 3 features"]);
    let (inside, outside) = (sandbox.read("inside.gpkg"), sandbox.read("outside.gpkg"));
    assert_eq!(inside.column("ID"), ["0", "1", "2", "4", "6", "7"]);
    assert_eq!(outside.column("ID"), ["1", "3", "4", "5", "7"]);
    assert_eq!(inside.wkts()[..3], [candidates[0], "LINESTRING Z (6 1 0,8 1 4)", candidates[2]]);
    assert_eq!(outside.wkts()[..2], ["LINESTRING Z (8 1 4,10 1 8)", candidates[3]]);
    assert_eq!(inside.wkts()[5], "GEOMETRYCOLLECTION (POINT (1 1))");
    assert_eq!([&inside.geometries[3], &outside.geometries[2]].map(|it| it.as_ref().unwrap().area()), [1.0, 3.0]);
    assert_eq!(sandbox.read("bad.gpkg").column("ID"), ["2"]);
}

#[test]
fn candidates_keep_their_system() {
    let sandbox = Sandbox::new();
    sandbox.layer("clippers.gpkg", Some(3857), &[square(0, -500_000, 1_000_000)]);
    sandbox.layer("candidates.gpkg", Some(4326), &["LINESTRING (-1 1,1 1)"]);
    pipeline(&sandbox, "clippers.gpkg", "candidates.gpkg", "*.gpkg");
    assert_says(&sandbox.run("run p.toml"), &["the clippers are reprojected"]);
    assert_eq!(sandbox.read("inside.gpkg").wkts(), ["LINESTRING (0 1,1 1)"]);
}

#[test]
fn the_split_never_shows() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let mut corners = |size: f64| {
        let [x, y] = [0, 1].map(|_| random.f64() * 100.0);
        format!("{x} {y},{} {y},{} {},{x} {y}", x + size, x + size / 3.0, y + size)
    };
    let clippers: Vec<String> = (0..100).map(|_| format!("POLYGON (({}))", corners(12.0))).collect();
    sandbox.layer("clippers.shp", Some(26910), &clippers);
    for (name, open, close) in [("areas.shp", "POLYGON ((", "))"), ("lines.shp", "LINESTRING (", ")")] {
        let candidates: Vec<String> = (0..1000).map(|_| format!("{open}{}{close}", corners(5.0))).collect();
        sandbox.layer(name, Some(26910), &candidates);
        pipeline(&sandbox, "clippers.shp", name, "*.shp");
        let outputs =
            ["--workers 1 --tiles none", "--workers 3 --tiles 4x4", "--tiles 1x7 --memory 1MiB"].map(|flags| {
                sandbox.run(&format!("run p.toml --overwrite {flags}"));
                ["inside.shp", "outside.shp"].map(|port| (sandbox.bytes(port), sandbox.read(port).rows))
            });
        assert!(outputs.iter().all(|output| *output == outputs[0]));
        assert!(outputs[0].iter().all(|(_, rows)| rows.len() > 500));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn real_data_agrees_with_postgis() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    for (clippers, candidates, crs, measure) in [
        ("vancouver/Zones.tab", "vancouver/parcels_downtown.zip", 26910, "ST_Area"),
        ("vancouver/Zones.tab", "vancouver/BikePaths_L.shp", 26910, "ST_Length"),
        ("world/ne_50m_admin_0_countries.zip", "world/nybb_16a.zip", 4326, "ST_Area"),
    ] {
        for (input, table) in [(clippers, "clippers"), (candidates, "candidates")] {
            sandbox.run(&format!("convert {} {} --overwrite --to-crs EPSG:{crs}", shared(input), db.table(table)));
        }
        let table = |name| format!("{}#{name}", db.url);
        pipeline(&sandbox, &table("clippers"), &table("candidates"), &table("*"));
        sandbox.run("run p.toml --overwrite");
        for (port, operation) in [("inside", "ST_Intersection"), ("outside", "ST_Difference")] {
            // Cuts in lines are rounded, so only their lengths can be compared.
            let verdict = db.sql(&format!(
                "WITH whole AS MATERIALIZED (SELECT ST_Union(ST_MakeValid(geom)) AS geom FROM candidates),
                    mask AS (SELECT ST_Union(ST_MakeValid(c.geom)) AS geom FROM clippers c, whole WHERE c.geom && whole.geom),
                    theirs AS MATERIALIZED (SELECT ST_CollectionExtract({operation}(whole.geom, mask.geom)) AS geom FROM whole, mask),
                    mine AS (SELECT ST_Union(ST_MakeValid(geom)) AS geom,
                        bool_and(ST_IsValid(geom) OR ST_AsBinary(geom) IN (SELECT ST_AsBinary(geom) FROM candidates)) AS is_valid
                        FROM {port})
                 SELECT is_valid, abs({measure}(mine.geom) / {measure}(theirs.geom) - 1) < 0.005,
                    ST_Area(ST_SymDifference(mine.geom, theirs.geom)) <= 1e-6 * ST_Area(theirs.geom) FROM mine, theirs"
            ));
            assert_eq!(verdict, "t|t|t", "{candidates} {port}");
        }
    }
}

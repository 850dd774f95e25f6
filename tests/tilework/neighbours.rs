//! NeighborFinder and AnchoredSnapper: beside nested loops and PostGIS, and the same for every split.

use fastrand::Rng;
use geo::{Coord, CoordsIter, Distance, Euclidean, Geodesic, Geometry, MapCoords, Point};
use wkt::TryFromWkt;

use crate::postgis::Database;
use crate::support::*;

const FINDER: (&str, [&str; 2]) = (r#"type = "NeighborFinder", base = "a", candidate = "b""#, ["matched", "unmatched"]);
const SNAPPER: (&str, [&str; 2]) =
    (r#"type = "AnchoredSnapper", candidate = "a", anchor = "b""#, ["snapped", "untouched"]);

fn pipeline((step, [hit, miss]): (&str, [&str; 2]), keys: &str, [a, b, hits, misses]: [&str; 4]) -> String {
    // A step that is joined with itself has no second reader.
    let (step, second) = match b {
        "" => (step.replace("\"b\"", "\"a\""), String::new()),
        _ => (step.into(), format!(r#"b = {{ type = "Reader", dataset = "{b}" }}"#)),
    };
    format!(
        r#"[steps]
        a = {{ type = "Reader", dataset = "{a}" }}
        {second}
        near = {{ {step}, {keys} }}
        hits = {{ type = "Writer", input = "near.{hit}", dataset = "{hits}" }}
        misses = {{ type = "Writer", input = "near.{miss}", dataset = "{misses}" }}"#
    )
}

fn inputs(epsg: u32, a: &[impl AsRef<str>], b: &[impl AsRef<str>]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.layer("a.gpkg", Some(epsg), a);
    sandbox.layer("b.gpkg", Some(epsg), b);
    sandbox
}

/// Both outputs, which must be the same for each split.
fn run(sandbox: &Sandbox, step: (&str, [&str; 2]), keys: &str, splits: &[(u32, &str)]) -> [Layer; 2] {
    let b = if keys.contains("ignore_self") { "" } else { "b.gpkg" };
    sandbox.write("near.toml", pipeline(step, keys, ["a.gpkg", b, "hits.${as}", "misses.${as}"]));
    let bytes = |&(workers, tiles): &(u32, &str)| {
        sandbox.run(&format!("run near.toml --set as=parquet --overwrite --workers {workers} --tiles {tiles}"));
        ["hits.parquet", "misses.parquet"].map(|file| sandbox.bytes(file))
    };
    let reference = bytes(&(1, "none"));
    splits.iter().for_each(|split| assert!(bytes(split) == reference, "{keys} with {split:?}"));
    sandbox.run("run near.toml --set as=gpkg --overwrite");
    ["hits.gpkg", "misses.gpkg"].map(|file| sandbox.read(file))
}

const SPLITS: &[(u32, &str)] = &[(7, "none"), (2, "1x1"), (1, "5x5"), (7, "5x5"), (2, "13x3")];
const TILED: &[(u32, &str)] = &[(2, "5x5")];
const NOTHING: &[&str] = &[];

fn parse(wkts: &[String]) -> Vec<Option<Geometry>> {
    wkts.iter().map(|wkt| Geometry::try_from_wkt_str(wkt).ok()).collect()
}

fn numbers(layer: &Layer, name: &str) -> Vec<f64> {
    layer.column(name).iter().map(|text| text.parse().unwrap()).collect()
}

/// On a lattice, distances tie, features repeat, and neighbours lie on the seams and just across. Some are far away.
fn lattice(random: &mut Rng, count: usize) -> Vec<String> {
    let feature = |_| {
        let far = if random.u8(..60) == 0 { 300 } else { 1 };
        let [x, y] = [0, 1].map(|_| far * random.i32(-60..60));
        match random.u8(..16) {
            0 => String::new(),
            1 => square(x, y, 4),
            2 => format!("LINESTRING ({x} {y},{} {y},{0} {})", x + 8, y + 2),
            3 => format!("MULTIPOINT (({x} {y}),({y} {x}))"),
            4 => "POINT (7 7)".into(),
            _ => format!("POINT ({x} {y})"),
        }
    };
    (0..count).map(feature).collect()
}

#[test]
fn the_nearest_are_those_of_a_nested_loop() {
    let random = &mut Rng::with_seed(1);
    let (bases, candidates) = (lattice(random, 400), lattice(random, 1100));
    let sandbox = inputs(26910, &bases, &candidates);
    let (bases, candidates) = (parse(&bases), parse(&candidates));
    for (keys, count, reach, others) in [
        ("count = 1", 1, f64::INFINITY, &candidates),
        ("count = 4, max_distance = 3", 4, 3.0, &candidates),
        ("count = 3, ignore_self = true", 3, f64::INFINITY, &bases),
    ] {
        let (mut expected, mut alone) = (Vec::new(), Vec::new());
        for (id, base) in bases.iter().enumerate() {
            let others = others.iter().enumerate().filter(|(other, _)| *other != id || !keys.contains("self"));
            let mut near: Vec<(u64, usize)> = others
                .filter_map(|(other, it)| Some((Euclidean.distance(base.as_ref()?, it.as_ref()?), other)))
                .filter(|(distance, _)| *distance <= reach)
                .map(|(distance, other)| ((distance * 1e6).round() as u64, other))
                .collect();
            near.sort_unstable();
            alone.extend(near.is_empty().then_some(id as f64));
            expected.extend(near.iter().take(count).map(|(distance, other)| (id as f64, *other as f64, *distance)));
        }
        let [matched, unmatched] = run(&sandbox, FINDER, keys, SPLITS);
        let [ids, others, distances] = ["ID", "candidate_ID", "_distance"].map(|name| numbers(&matched, name));
        let found = (0..ids.len()).map(|row| (ids[row], others[row], (distances[row] * 1e6).round() as u64));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{keys}");
        assert_eq!(numbers(&unmatched, "ID"), alone, "{keys}");
    }
}

#[test]
fn few_candidates_or_none() {
    let bases = ["POINT (0 0)", "POINT EMPTY", "POINT (9 0)"];
    let [matched, unmatched] =
        run(&inputs(26910, &bases, &["POINT (1e6 0)", "", "POINT (4 0)"]), FINDER, "count = 5", TILED);
    assert_eq!(numbers(&matched, "_distance"), [4.0, 1e6, 5.0, 999_991.0]);
    assert_eq!((matched.column("_neighbors"), unmatched.column("ID")), (vec!["2"; 4], vec!["1"]));
    for (step, keys) in [(FINDER, "count = 1"), (SNAPPER, "tolerance = 1")] {
        assert_eq!(run(&inputs(26910, &bases, NOTHING), step, keys, TILED).map(|it| it.rows.len()), [0, 3]);
        assert_eq!(run(&inputs(26910, NOTHING, &bases), step, keys, TILED).map(|it| it.rows.len()), [0, 0]);
    }
}

#[test]
fn neighbours_on_the_ground_across_180_and_the_poles() {
    let random = &mut Rng::with_seed(2);
    let mut places = |count: usize, top: f64| -> Vec<Point> {
        let place = |nth| match (nth % 3, random.f64() * 2.0 - 1.0, random.f64() * 2.0 - 1.0) {
            (0, x, y) => Point::new(180f64.copysign(x) - x, y),
            (1, x, y) => Point::new(180.0 * x, top.copysign(y) - y),
            (_, x, y) => Point::new(180.0 * x, 80.0 * y),
        };
        (0..count).map(place).collect()
    };
    for (epsg, top, tolerance) in [(4326, 90.0, 1e-6), (3857, 85.0, 0.006)] {
        let (bases, candidates) = (places(120, top), places(600, top));
        let wkt = |it: &Point| match epsg {
            4326 => format!("POINT ({} {})", it.x(), it.y()),
            _ => {
                format!("POINT ({} {})", 6378137.0 * it.x().to_radians(), 6378137.0 * it.y().to_radians().tan().asinh())
            }
        };
        let [a, b] = [&bases, &candidates].map(|places| places.iter().map(wkt).collect::<Vec<_>>());
        let [matched, _] = run(&inputs(epsg, &a, &b), FINDER, "metres = true", &[(2, "5x5"), (2, "13x3")]);
        assert_eq!(matched.rows.len(), bases.len());
        for (base, found) in bases.iter().zip(numbers(&matched, "_distance")) {
            let least = candidates.iter().map(|it| Geodesic.distance(*base, *it)).fold(f64::INFINITY, f64::min);
            assert!((found / least - 1.0).abs() < tolerance, "{base:?} in {epsg}: {found}, not {least}");
        }
    }
}

#[test]
fn a_true_projection_is_taken_at_its_word_and_a_pole_can_be_inside() {
    let sandbox =
        inputs(26910, &["POINT (490000 5450025)", "POINT (490000 5450025.01)"], &[square(480_000, 5_430_000, 20_000)]);
    let [matched, unmatched] = run(&sandbox, FINDER, "max_distance = '25 m'", TILED);
    assert_eq!((matched.column("_distance"), unmatched.column("ID")), (vec!["25"], vec!["1"]));
    let sandbox = inputs(4326, &["POINT (-165 5)"], &[square(190, 0, 10)]);
    assert_eq!(run(&sandbox, FINDER, "max_distance = '1 m'", TILED)[0].column("_distance"), ["0"]);
    let sandbox = inputs(3031, &["POINT (10 10)"], &[square(-500_000, -500_000, 1_000_000)]);
    assert_eq!(run(&sandbox, FINDER, "max_distance = '1 m'", TILED)[0].column("_distance"), ["0"]);
}

#[test]
fn mistakes_are_named() {
    let sandbox = inputs(4326, &["POINT (490000 5450000)"], &["POINT (1 1)"]);
    for (step, keys, status, words) in [
        (FINDER, "count = 1", 1, "off the Earth"),
        (FINDER, "count = 0", 2, "nonzero"),
        (FINDER, "ignore_self = true", 2, "same stream"),
        (FINDER, "attribute = 'ID'", 2, "exists already"),
        (SNAPPER, "tolerance = -1", 2, "negative"),
    ] {
        sandbox.write("near.toml", pipeline(step, keys, ["a.gpkg", "b.gpkg", "hits.gpkg", "misses.gpkg"]));
        sandbox.fails("run near.toml", status, &[words]);
    }
}

#[test]
fn vertices_snap_as_in_a_nested_loop() {
    let random = &mut Rng::with_seed(3);
    let (candidates, anchors) = (lattice(random, 500), lattice(random, 500));
    let [snapped, untouched] = run(&inputs(26910, &candidates, &anchors), SNAPPER, "tolerance = 3", SPLITS);
    let anchors: Vec<Coord> = parse(&anchors).iter().flatten().flat_map(|it| it.coords_iter()).collect();
    let snap = |vertex: Coord| {
        let squared = |it: &Coord| ((it.x - vertex.x).powi(2) + (it.y - vertex.y).powi(2)) as u64;
        anchors.iter().copied().filter(|it| squared(it) <= 9).min_by_key(squared).unwrap_or(vertex)
    };
    let both = parse(&candidates).into_iter().map(|before| (before.as_ref().map(|it| it.map_coords(snap)), before));
    let (moved, still): (Vec<_>, Vec<_>) = both.partition(|(after, before)| after != before);
    for (layer, expected) in [(snapped, moved), (untouched, still)] {
        assert!(expected.len() > 100);
        assert_eq!(parse(&layer.wkts()), expected.into_iter().map(|(after, _)| after).collect::<Vec<_>>());
    }
}

#[test]
fn ends_snap_to_edges_and_keep_z_and_m() {
    let candidates = ["LINESTRING ZM (1 1 5 6,2 1 7 8,3 -1 9 10)", "POLYGON ZM ((4 1 0 0,5 1 0 0,5 5 0 0,4 1 0 0))"];
    let sandbox = inputs(26910, &candidates, &["POLYGON ((0 0,8 0,8 8,0 8,0 0))"]);
    let [snapped, untouched] = run(&sandbox, SNAPPER, "tolerance = 1, snap_to = 'edge', vertices = 'ends'", TILED);
    assert_eq!(snapped.wkts(), ["LINESTRING ZM (1 0 5 6,2 1 7 8,3 0 9 10)"]);
    assert_eq!(untouched.wkts(), candidates[1..]);
}

#[test]
fn a_line_that_snaps_across_180_stays_short() {
    let sandbox = inputs(4326, &["LINESTRING (179 0,179.875 0)", "POINT (179.875 0)"], &["POINT (-179.875 0)"]);
    let [snapped, _] = run(&sandbox, SNAPPER, "tolerance = '28 km'", TILED);
    assert_eq!(snapped.wkts(), ["LINESTRING (179 0,180.125 0.0)", "POINT (-179.875 0.0)"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn real_data_agrees_with_postgis() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    let [a, b, hits, misses] = ["a", "b", "hits", "misses"].map(|table| format!("{}#{table}", db.url));
    for (file, table) in [("vancouver/parcels_downtown.zip", "parcels"), ("vancouver/BikePaths_L.shp", "paths")] {
        sandbox.run(&format!("convert {} {}", shared(file), db.table(table)));
    }
    let check = |srid: u32, step, keys: &str, query: &str| {
        db.sql(&format!(
            "DROP TABLE IF EXISTS a, b;
             CREATE TABLE a AS SELECT fid AS n, ST_Transform(geom, {srid})::geometry(Geometry, {srid}) AS geom FROM parcels WHERE fid % 16 = 0;
             CREATE TABLE b AS SELECT fid AS m, ST_Transform(geom, {srid})::geometry(Geometry, {srid}) AS geom FROM paths"
        ));
        sandbox.write("near.toml", pipeline(step, keys, [&a, &b, &hits, &misses]));
        sandbox.run("run near.toml --tiles 3x3 --workers 2 --overwrite");
        assert_eq!(db.sql(query), "t|t", "{keys} in {srid}");
    };
    let nearest = |cast: &str, error: f64| {
        format!(
            "SELECT count(*) = (SELECT count(*) FROM a), max(abs(_distance - (SELECT min(ST_Distance(hits.geom{cast}, near.geom{cast}))
             FROM (SELECT geom FROM b ORDER BY b.geom <-> hits.geom LIMIT 20) near))) < {error} FROM hits"
        )
    };
    check(26910, FINDER, "count = 1", &nearest("", 1e-8));
    check(4326, FINDER, "count = 1", &nearest("::geography", 0.05));
    let within = "SELECT count(*) > 50, array_agg((n, m) ORDER BY n, m)
        = (SELECT array_agg((n, m) ORDER BY n, m) FROM a JOIN b ON ST_DWithin(a.geom, b.geom, 300)) FROM hits";
    check(26910, FINDER, "count = 1000, max_distance = '300 m'", within);
    let snapped = "SELECT count(*) > 50, max(ST_Distance(ST_GeometryN(ST_Points(hits.geom), path[1]),
            CASE WHEN ST_DWithin(paths, vertex.geom, 150) THEN ST_ClosestPoint(paths, vertex.geom) ELSE vertex.geom END)) < 1e-6
        FROM (SELECT n, geom FROM hits UNION ALL SELECT n, geom FROM misses) hits JOIN a USING (n),
            ST_Dump(ST_Points(a.geom)) vertex, (SELECT ST_Collect(geom) AS paths FROM b) b";
    check(26910, SNAPPER, "tolerance = 150, snap_to = 'edge'", snapped);
}

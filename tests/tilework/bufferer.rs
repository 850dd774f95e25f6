//! The Bufferer, measured on the ellipsoid and beside PostGIS.

use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};
use gdal::vector::{FieldValue, Geometry, OGRFieldType};
use geographiclib_rs::{DirectGeodesic, Geodesic, InverseGeodesic};

use crate::postgis::Database;
use crate::support::*;

fn areas(sandbox: &Sandbox, name: &str) -> Vec<f64> {
    let area = |geometry: &Option<Geometry>| geometry.as_ref().map_or(-1.0, |it| (it.area() * 1e3).round() / 1e3);
    sandbox.read(name).geometries.iter().map(area).collect()
}

#[test]
fn a_distance_is_a_number_a_length_or_an_expression() {
    let sandbox = Sandbox::new();
    let lot = square(500_000, 5_000_000, 10);
    let row = |wkt, width: Option<f64>| (wkt, vec![width.map(FieldValue::RealValue)]);
    let rows = [row(&*lot, Some(2.0)), row(&lot, None), row(&lot, Some(-12.0)), row("", Some(1.0))];
    sandbox.table("lots.gpkg", Some(26910), &[("WIDTH", OGRFieldType::OFTReal)], &rows);
    sandbox.write(
        "buffer.toml",
        r#"[parameters]
        by = "1 m"
        [steps.lots]
        type = "Reader"
        dataset = "lots.gpkg"
        [steps.grow]
        type = "Bufferer"
        input = "lots"
        distance = "${by}"
        corners = "mitre"
        [steps.write]
        type = "Writer"
        input = "grow"
        dataset = "fixed.gpkg""#,
    );
    sandbox.run("run buffer.toml");
    assert_eq!(areas(&sandbox, "fixed.gpkg"), [144.0, 144.0, 144.0, -1.0]);
    sandbox.run("buffer lots.gpkg less.gpkg --distance '-100 cm'");
    assert_eq!(areas(&sandbox, "less.gpkg"), [64.0, 64.0, 64.0, -1.0]);
    for (at, distance) in ["width / 2", "width * 50 || ' cm'"].into_iter().enumerate() {
        let line =
            format!("buffer lots.gpkg {at}.gpkg --corners bevel --distance \"{distance}\" --rejects no{at}.gpkg");
        assert_says(&sandbox.run(&line), &["nothing left, so the geometry is empty: 1 feature"]);
        assert_eq!(areas(&sandbox, &format!("{at}.gpkg")), [142.0, 0.0, -1.0]);
        assert_says(sandbox.read(&format!("no{at}.gpkg")).column("_rejection")[0], &["the distance is null"]);
    }
}

#[test]
fn dissolving_merges_buffers_that_meet() {
    let sandbox = Sandbox::new();
    sandbox.layer("a.shp", None, &["POINT (0 0)", "POINT (9 9)", "POINT (1 1)"]);
    sandbox.run("buffer a.shp b.shp --distance 1 --caps square --dissolve --sum ID");
    assert_eq!(areas(&sandbox, "b.shp"), [7.0, 4.0]);
    assert_eq!(sandbox.read("b.shp").rows, [["0", "2", "2"], ["1", "1", "1"]]);
}

#[test]
fn mistakes_are_named() {
    let sandbox = Sandbox::new();
    sandbox.layer("a.shp", None, &["POINT (1 2)"]);
    for (flags, words) in [
        ("--distance '25 furlongs'", "is not a distance"),
        ("--distance 1,5", "decimal point"),
        ("--distance '25 m'", "needs a coordinate system"),
        ("--distance width", "no attribute \"width\""),
        ("--distance 1 --segments 1001", "from 1 to 1000"),
        ("--distance 1 --mitre-limit 0.5", "at least 1"),
        ("--distance 1 --sum ID", "--dissolve"),
    ] {
        sandbox.fails(&format!("buffer a.shp b.shp {flags}"), 2, &[words]);
    }
}

fn transform(from: u32, to: u32) -> CoordTransform {
    let [from, to] = [from, to].map(|code| {
        let mut system = SpatialRef::from_epsg(code).unwrap();
        system.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
        system
    });
    CoordTransform::new(&from, &to).unwrap()
}

/// Buffers a shape given in degrees, in another system.
fn on_ground(wkt: &str, epsg: u32, metres: f64) -> Geometry {
    let sandbox = Sandbox::new();
    let shape = Geometry::from_wkt(wkt).unwrap().transform(&transform(4326, epsg)).unwrap();
    sandbox.layer("a.gpkg", Some(epsg), &[shape.wkt().unwrap()]);
    sandbox.run(&format!("buffer a.gpkg b.gpkg --distance '{metres} m'"));
    let buffer = sandbox.read("b.gpkg").geometries.remove(0).unwrap();
    assert!(buffer.is_valid(), "{wkt} in {epsg}");
    buffer
}

/// Whether it holds the place at this azimuth and distance from another.
fn holds(buffer: &Geometry, way: &CoordTransform, [x, y]: [f64; 2], azimuth: f64, metres: f64) -> bool {
    let (y, x): (f64, f64) = Geodesic::wgs84().direct(y, x, azimuth, metres);
    buffer.intersects(&Geometry::from_wkt(&format!("POINT ({x} {y})")).unwrap().transform(way).unwrap())
}

#[test]
fn a_circle_is_true_on_the_ground() {
    // With the number of parts.
    let cases = [
        (4326, [10.0, 0.0], 1e3, 1),
        (4326, [10.0, 70.0], 1e3, 1),
        (4326, [179.999, -17.0], 1e3, 2),
        (4326, [-180.0, 70.0], 1e3, 2),
        (4326, [40.0, 89.995], 1e3, 1),
        (4326, [0.0, -90.0], 1e3, 1),
        (4326, [100.0, 50.0], 8e6, 1),
        (3857, [10.0, 0.0], 1e3, 1),
        (3857, [10.0, 70.0], 1e3, 1),
        (3857, [179.999, 60.0], 1e3, 2),
        (3857, [10.0, 60.0], 2e6, 1),
        (3031, [0.0, -89.0], 3e6, 1),
        (2263, [-74.0, 40.7], 1e3, 1),
    ];
    for (epsg, centre, metres, parts) in cases {
        let (buffer, way) =
            (on_ground(&format!("POINT ({} {})", centre[0], centre[1]), epsg, metres), transform(4326, epsg));
        assert_eq!(buffer.geometry_count(), parts, "{centre:?} in {epsg}");
        for azimuth in (0..360).step_by(7).map(f64::from) {
            let found = [0.3, 0.99, 1.01].map(|share| holds(&buffer, &way, centre, azimuth, share * metres));
            assert_eq!(found, [true, true, false], "{centre:?} in {epsg}, towards {azimuth}");
        }
    }
}

#[test]
fn long_lines_and_large_areas_are_true_all_along() {
    let way = transform(4326, 4326);
    let line = on_ground("LINESTRING (-60 -50,80 75)", 4326, 1e3);
    for step in 1..50 {
        let at = |step: f64| [-60.0 + 2.8 * step, -50.0 + 2.5 * step];
        let (here, next) = (at(f64::from(step)), at(f64::from(step) + 1e-4));
        let (azimuth, _, _): (f64, f64, f64) = Geodesic::wgs84().inverse(here[1], here[0], next[1], next[0]);
        let found = [-1010.0, -990.0, 990.0, 1010.0].map(|metres| holds(&line, &way, here, azimuth + 90.0, metres));
        assert_eq!(found, [false, true, true, false], "{here:?}");
    }
    let strait = on_ground("LINESTRING (179.9 0,-179.9 0)", 4326, 1e3);
    assert!(strait.geometry_count() == 2 && strait.area() < 0.004);

    // Neither the seam nor the pole is a coast.
    let cap = "POLYGON ((-180 -90,180 -90,180 -70,0 -70,-180 -70,-180 -90))";
    let halves =
        "MULTIPOLYGON (((170 -80,180 -80,180 -70,170 -70,170 -80)),((-180 -80,-170 -80,-170 -70,-180 -70,-180 -80)))";
    for (wkt, metres) in [(cap, 5e4), (cap, -5e4), (halves, 5e4), (halves, -5e4)] {
        let buffer = on_ground(wkt, 4326, metres);
        for x in [175.0, 179.999, -180.0, -177.0] {
            let found =
                [-5e5, metres - 500.0, metres + 500.0].map(|north| holds(&buffer, &way, [x, -70.0], 0.0, north));
            assert_eq!(found, [true, true, false], "{wkt} by {metres} at {x}");
        }
        assert_eq!(holds(&buffer, &way, [0.0, -90.0], 0.0, 1.0), wkt == cap);
    }
}

#[test]
fn what_the_map_cannot_show_is_rejected() {
    let sandbox = Sandbox::new();
    sandbox.layer("north.gpkg", Some(3857), &["POINT (0 19000000)"]);
    sandbox.fails("buffer north.gpkg b.gpkg --distance '1000 km'", 1, &["outside what its coordinate system can show"]);
    sandbox.fails("buffer north.gpkg b.gpkg --distance '15000 km'", 1, &["9,000 km"]);
}

#[test]
fn the_split_of_the_work_does_not_show() {
    let sandbox = Sandbox::town();
    for flags in ["--distance '12 m'", "--distance -2", "--distance 1 --dissolve"] {
        sandbox.run(&format!("buffer parcels.shp one.shp {flags} --workers 1 --overwrite"));
        sandbox.run(&format!("buffer parcels.shp many.shp {flags} --workers 3 --tiles 3x3 --overwrite"));
        assert!(sandbox.bytes("one.shp") == sandbox.bytes("many.shp"));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn real_data_agrees_with_postgis() {
    let (sandbox, db) = (Sandbox::new(), Database::new());
    let (round, angular) = (("", ""), ("--caps square --corners mitre", "endcap=square join=mitre"));
    let cases = [
        ("vancouver/parcels_downtown.zip", vec![(3.0, round), (-2.0, round), (1.0, angular)]),
        ("vancouver/Zones.tab", vec![(25.0, round), (-5.0, round)]),
        (
            "vancouver/BikePaths_L.shp",
            vec![(10.0, round), (2.0, ("--caps flat --corners bevel", "endcap=flat join=bevel"))],
        ),
        ("world/nybb_16a.zip", vec![(500.0, round)]),
    ];
    for (file, buffers) in cases {
        sandbox.run(&format!("convert {} {} --overwrite", shared(file), db.table("source")));
        db.sql("DROP TABLE IF EXISTS input; CREATE TABLE input AS SELECT row_number() OVER () AS n, geom FROM source");
        for (distance, (flags, style)) in buffers {
            let (input, ours) = (db.table("input"), db.table("ours"));
            sandbox.run(&format!("buffer {input} {ours} --distance {distance} {flags} --overwrite"));
            let verdict = db.sql(&format!(
                "SELECT count(*) = (SELECT count(*) FROM input), bool_and(ST_IsValid(ours.geom)),
                    sum(ST_Area(ST_SymDifference(ours.geom, theirs))) FILTER (WHERE ST_IsValid(input.geom))
                    / sum(ST_Area(theirs))
                 FROM input JOIN ours USING (n), ST_Buffer(input.geom, {distance}, 'quad_segs=8 {style}') theirs"
            ));
            let share = verdict.strip_prefix("t|t|").and_then(|share| share.parse::<f64>().ok());
            assert!(share.is_some_and(|share| share < 0.005), "{file} by {distance}: {verdict}");
        }
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn countries_agree_with_postgis_on_the_ellipsoid() {
    let (sandbox, db, countries) = (Sandbox::new(), Database::new(), shared("world/ne_50m_admin_0_countries.zip"));
    let some = "--where \"ADM0_A3 IN ('FJI', 'ATA', 'RUS', 'ISL', 'LSO', 'ZAF')\"";
    sandbox.run(&format!("convert {countries} {} {some}", db.table("input")));
    sandbox.run(&format!("buffer {} {} --distance '20 km'", db.table("input"), db.table("ours")));
    let valid = "SELECT count(*) FROM ours WHERE ST_IsValid(geom) AND geom @ ST_MakeEnvelope(-180, -90, 180, 90)";
    assert_eq!(db.sql(valid), "6");
    let errors = "SELECT count(*) > 50, max(abs(ST_Distance(vertex.geom::geography, coast) / 20000 - 1)) < 0.01
        FROM ours JOIN (SELECT adm0_a3, ST_Segmentize(ST_Boundary(geom), 0.1)::geography AS coast FROM input OFFSET 0) input
            USING (adm0_a3), ST_DumpPoints(ours.geom) vertex
        WHERE vertex.path[3] % 100 = 7 AND abs(ST_X(vertex.geom)) < 180";
    assert_eq!(db.sql(errors), "t|t");
}

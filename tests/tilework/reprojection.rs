//! Coordinates between systems.

use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};

use crate::support::*;

#[test]
fn results_are_gdals_whatever_the_axis_order_and_datum() {
    let cases = [
        (4326, 26910, [-123.1, 49.2]),
        (31467, 4326, [3_500_000.0, 5_400_000.0]),
        (4230, 4326, [-3.7, 40.4]),
        (4326, 27700, [-1.0, 52.0]),
    ];
    for (from, to, [x, y]) in cases {
        let sandbox = Sandbox::new();
        sandbox.layer("in.shp", Some(from), &[format!("POINT Z ({x} {y} 0)")]);
        assert_says(&sandbox.run(&format!("convert in.shp out.shp --to-crs EPSG:{to}")), &["accurate to"]);
        let [source, target] = [from, to].map(|code| {
            let mut system = SpatialRef::from_epsg(code).unwrap();
            system.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
            system
        });
        let (mut xs, mut ys) = ([x], [y]);
        CoordTransform::new(&source, &target).unwrap().transform_coords(&mut xs, &mut ys, &mut []).unwrap();
        let (x, y, z) = sandbox.read("out.shp").geometries[0].as_ref().unwrap().get_point(0);
        assert!(
            (x / xs[0] - 1.0).abs() < 1e-12 && (y / ys[0] - 1.0).abs() < 1e-12 && z == 0.0,
            "{from} to {to}: {x} {y}, {xs:?} {ys:?}"
        );
    }
}

#[test]
fn a_shift_can_be_chosen_and_an_unknown_one_needs_consent() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.shp", Some(4230), &["POINT (-3.7 40.4)"]);
    sandbox.run("convert in.shp best.shp --to-crs 4326");
    let said = sandbox.run("convert in.shp chosen.shp --to-crs 4326 --operation 'ED50 to WGS 84 (1)'");
    assert_says(&said, &["\"ED50 to WGS 84 (1)\", accurate to 10 m"]);
    assert_ne!(sandbox.read("best.shp").wkts(), sandbox.read("chosen.shp").wkts());
    sandbox.fails("convert in.shp x.shp --to-crs 4326 --operation guess", 2, &["ED50 to WGS 84 (1)"]);

    let line = "convert in.shp x.shp --crs '+proj=longlat +ellps=bessel' --to-crs 4326";
    sandbox.fails(line, 2, &["no datum shift is known", "--ballpark"]);
    assert_says(&sandbox.run(&format!("{line} --ballpark")), &["unknown accuracy"]);
}

#[test]
fn a_point_that_cannot_be_transformed_is_rejected_as_it_came() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.shp", Some(4326), &["POINT (0 95)", "POINT (0 0)"]);
    sandbox.write(
        "p.toml",
        r#"[steps]
        read = { type = "Reader", dataset = "in.shp" }
        move = { type = "Reprojector", input = "read", to_crs = 3857 }
        good = { type = "Writer", input = "move", dataset = "good.shp" }
        bad = { type = "Writer", input = "move.rejected", dataset = "bad.shp" }"#,
    );
    sandbox.fails("convert in.shp out.shp --to-crs 3857", 1, &["(0 95) cannot be transformed"]);
    sandbox.run("run p.toml");
    assert_eq!(sandbox.read("good.shp").column("ID"), ["1"]);
    assert_eq!(sandbox.read("bad.shp").wkts(), ["POINT (0 95)"]);
}

#[test]
fn files_in_different_systems_are_not_mixed() {
    let sandbox = Sandbox::new();
    sandbox.layer("a.shp", Some(32610), &["POINT (500000 0)"]);
    sandbox.layer("b.shp", Some(32611), &["POINT (500000 0)"]);
    sandbox.fails("convert a.shp b.shp out.shp", 2, &["zone 10N", "zone 11N", "--to-crs"]);
    sandbox.run("convert a.shp b.shp out.shp --to-crs 4326");
    let out = sandbox.read("out.shp");
    assert!(
        out.geometries.iter().flatten().zip([-123.0, -117.0]).all(|(point, x)| (point.get_point(0).0 - x).abs() < 1e-9)
    );
}

#[test]
fn a_wrong_system_is_named_once() {
    let sandbox = Sandbox::town();
    sandbox.fails("convert zones.tab out.shp --crs 4326", 2, &["cannot be in WGS 84", "--to-crs"]);
    sandbox.fails("convert zones.tab out.shp --to-crs 5703", 2, &["neither a map projection nor"]);
    sandbox.layer("poles.shp", Some(4326), &["POINT (0 95)"; 50]);
    assert_eq!(sandbox.run("convert poles.shp out.shp --to-crs 26910 --rejects bad.shp --quiet"), "");
}

#[test]
fn a_join_follows_long_edges_into_the_other_system() {
    let sandbox = Sandbox::new();
    sandbox.layer("colorado.shp", Some(4326), &["POLYGON ((-109 37,-109 41,-102 41,-102 37,-109 37))"]);
    sandbox.layer("world.shp", Some(4326), &["POLYGON ((-180 -90,-180 90,180 90,180 -90,-180 -90))"]);
    // A metre to each side of the northern border.
    sandbox.layer(
        "degrees.shp",
        Some(4326),
        &["LINESTRING (-105.5 40.99999,-105.5 40.9)", "LINESTRING (-105.5 41.00001,-105.5 41.1)"],
    );
    sandbox.run("convert degrees.shp roads.shp --to-crs 32613");
    for (areas, flags, expected) in [
        ("colorado", "--predicate within", ["1", "0"]),
        ("colorado", "--within-distance 0.5", ["1", "0"]),
        ("world", "", ["1", "1"]),
    ] {
        sandbox.run(&format!("relate roads.shp {areas}.shp out.shp --overwrite --attribute n {flags}"));
        assert_eq!(sandbox.read("out.shp").column("n"), expected, "{areas} {flags}");
    }
    sandbox.write(
        "p.toml",
        r#"[steps]
        roads = { type = "Reader", dataset = "roads.shp" }
        areas = { type = "Reader", dataset = "${areas}" }
        clip = { type = "Clipper", clipper = "areas", candidate = "roads" }
        write = { type = "Writer", input = "clip.inside", dataset = "inside.shp" }"#,
    );
    sandbox.fails("run p.toml --set areas=world.shp", 1, &["feature 1 of the port \"clipper\"", "reproject both"]);
    assert_says(&sandbox.run("run p.toml --set areas=colorado.shp"), &["1 inside, 1 outside"]);
    assert_eq!(sandbox.read("inside.shp").column("ID"), ["0"]);
}

use geo::{Relate, Validation};

use super::*;
use crate::geometry::jts::{self, parse};
use crate::geometry::{Geometries, Geometry};

fn with_shapes<T>(a: Geometry<'_>, b: Geometry<'_>, ask: impl Fn(Shape<'_>, Shape<'_>) -> T) -> T {
    ask(Prepared::new(a).of(a), Prepared::new(b).of(b))
}

fn matrix(a: &str, b: &str) -> String {
    with_shapes(parse(a).get(0), parse(b).get(0), relate).to_string()
}

#[test]
#[ignore = "needs ../shared/data"]
fn jts_cases_pass() {
    let names = "relate intersects disjoint contains within covers coveredBy touches crosses overlaps equalsTopo";
    let cases = jts::cases(&names.split(' ').collect::<Vec<_>>());
    let fails = |case: &&jts::Case| {
        let name = match case.operation.as_str() {
            "relate" => &case.arguments[2],
            "coveredBy" => "covered_by",
            "equalsTopo" => "equals",
            "disjoint" => "intersects",
            name => name,
        };
        let (a, b, predicates) = (case.geometry(0), case.geometry(1), [Predicate::parse(name).unwrap()]);
        let holds = with_shapes(a.get(0), b.get(0), |a, b| any_holds(&predicates, a, b));
        (holds != (case.operation == "disjoint")).to_string() != case.expected
    };
    let failures: Vec<_> =
        cases.iter().filter(fails).map(|case| (&case.id, &case.operation, &case.arguments)).collect();
    assert!(failures.is_empty(), "{failures:#?}");
    assert_eq!(cases.len(), 5700);
}

/// On a small lattice, so that vertices fall on edges and edges on each other.
fn any_wkt(random: &mut fastrand::Rng, most: usize) -> String {
    let (family, parts) = (random.usize(..4), random.usize(1..3));
    let mut path = |_| {
        let count = [1, random.usize(2..most), random.usize(3..most), 3][family];
        let mut points: Vec<_> = (0..count).map(|_| format!("{} {}", random.u8(..5), random.u8(..5))).collect();
        points.extend((family > 1).then(|| points[0].clone()));
        if family > 1 { format!("(({}))", points.join(",")) } else { format!("({})", points.join(",")) }
    };
    let paths: Vec<_> = (0..parts).map(&mut path).collect();
    format!("MULTI{} ({})", ["POINT", "LINESTRING", "POLYGON", "POLYGON"][family], paths.join(","))
}

#[test]
fn valid_geometry_has_the_matrix_that_geo_finds() {
    let mut random = fastrand::Rng::with_seed(4);
    // geo rounds the points where a line crosses itself.
    let is_fair = |wkt: &String| {
        let geometry = gdal::vector::Geometry::from_wkt(wkt).unwrap();
        // SAFETY: the geometry is live.
        let is_simple = unsafe { gdal_sys::OGR_G_IsSimple(geometry.c_geometry()) != 0 };
        is_simple && parse(wkt).get(0).to_geo().is_valid()
    };
    let wkts: Vec<String> = std::iter::repeat_with(|| any_wkt(&mut random, 6)).filter(is_fair).take(120).collect();
    let columns: Vec<Geometries> = wkts.iter().map(|wkt| parse(wkt)).collect();
    for (first, a) in wkts.iter().zip(&columns) {
        for (second, b) in wkts.iter().zip(&columns) {
            let ours = with_shapes(a.get(0), b.get(0), relate).to_string();
            let theirs = a.get(0).to_geo().relate(&b.get(0).to_geo());
            assert!(theirs.matches(&ours).unwrap(), "{first} with {second}: {ours}, not {theirs:?}");
        }
    }
}

/// Tangles of up to 120 coordinates are indexed, and the last scale overflows.
#[test]
fn any_geometry_equals_itself_and_intersects_as_its_matrix_says() {
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..600 {
        let [first, second] = [6, if round % 10 == 0 { 60 } else { 6 }].map(|most| any_wkt(&mut random, most));
        let [a, b] = [&first, &second].map(|wkt| parse(wkt));
        with_shapes(a.get(0), b.get(0), |a, b| {
            assert_eq!(relate(a, b).meets(), intersects(a, b), "{first} with {second}");
            assert!(any_holds(&[Predicate::Equals], b, b), "{second}");
        });
        let [a, b] = [a, b].map(|it| it.with_xy(it.xy().iter().map(|xy| xy.map(|at| (at - 2.0) * 8e307)).collect()));
        with_shapes(a.get(0), b.get(0), relate);
    }
}

#[test]
fn invalid_polygons_follow_the_even_odd_rule() {
    let overlapping = "MULTIPOLYGON (((0 0,6 0,6 6,0 6,0 0)),((2 2,8 2,8 8,2 8,2 2)))";
    assert_eq!(matrix("POLYGON ((3 3,4 3,4 4,3 3))", overlapping), "FF2FF1212");
    let bow_tie = "POLYGON ((0 0,4 4,4 0,0 4,0 0))";
    assert_eq!(matrix(bow_tie, "MULTIPOLYGON (((0 0,2 2,0 4,0 0)),((4 4,2 2,4 0,4 4)))"), "2FFF1FFF2");
    assert_eq!(matrix("LINESTRING (2 0,2 4)", bow_tie), "F01FF0212");
}

#[test]
fn a_collection_is_the_union_of_its_members() {
    let both =
        "GEOMETRYCOLLECTION (POLYGON ((0 0,2 0,2 2,0 2,0 0)),POLYGON ((2 0,2 2,4 2,4 0,2 0)),LINESTRING (3 1,6 1))";
    assert_eq!(matrix("LINESTRING (1 1,5 1)", both), "10F0FF212");
    assert_eq!(matrix("POINT (2 1)", both), "0FFFFF212");
    assert_eq!(matrix("POINT (6 1)", both), "F0FFFF212");
}

#[test]
fn shares_of_a_large_area_are_those_of_the_whole_intersection() {
    use geo::{Area, BooleanOps, Euclidean, Length};
    let mut random = fastrand::Rng::with_seed(6);
    let mut ring = |radii: std::ops::Range<u32>| {
        let corner = |step| {
            let ((sin, cos), radius) = ((f64::from(step) * 0.0314).sin_cos(), f64::from(random.u32(radii.clone())));
            format!("{} {}", radius * cos, radius * sin)
        };
        let corners: Vec<String> = (0..200).map(corner).collect();
        format!("({},{})", corners.join(","), corners[0])
    };
    let large = parse(&format!("POLYGON ({},{})", ring(40..50), ring(10..15)));
    let geo::Geometry::Polygon(whole) = large.get(0).to_geo() else { panic!() };
    for _ in 0..200 {
        let ([x, y], side) = ([0, 1].map(|_| random.i32(-55..50)), random.i32(1..40));
        let ring = format!("({x} {y},{} {y},{x} {},{x} {y})", x + side, y + side);
        let [area, line] = [format!("POLYGON ({ring})"), format!("LINESTRING {ring}")].map(|wkt| parse(&wkt));
        let geo::Geometry::Polygon(small) = area.get(0).to_geo() else { panic!() };
        let inside = whole.clip(&geo::MultiLineString(vec![small.exterior().clone()]), false);
        let expected = [
            whole.intersection(&small).unsigned_area() / small.unsigned_area(),
            Euclidean.length(&inside) / Euclidean.length(small.exterior()),
        ];
        for (own, expected) in [area, line].iter().zip(expected) {
            let (_, ours) = with_shapes(own.get(0), large.get(0), |a, b| largest_share(a, [b].into_iter())).unwrap();
            assert!((ours - expected).abs() < 1e-5, "{ring}: {ours}, not {expected}");
        }
    }
}

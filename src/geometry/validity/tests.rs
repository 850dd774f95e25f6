use super::*;
use crate::geometry::testing::to_wkt;
use crate::geometry::{Dimensions, Geometries, GeometryBuilder, Xy, jts, wkb};

fn rules(checks: &[Check]) -> Rules<'_> {
    Rules { checks, spike_angle: 5.0, aspect: 1.0 }
}

/// The ids of the cases with another answer, and the number of cases.
fn replay(operation: &str, answer: impl Fn(Geometry<'_>) -> bool) -> (Vec<String>, usize) {
    let cases = jts::cases(&[operation]);
    let is_wrong = |case: &&jts::Case| answer(case.geometry(0).get(0)).to_string() != case.expected;
    (cases.iter().filter(is_wrong).map(|case| case.id.clone()).collect(), cases.len())
}

#[test]
#[ignore = "needs ../shared/data"]
fn jts_validity() {
    // A LINEARRING that crosses itself: no format has that type, so it is read as a line, which may.
    let exceptions = vec!["general/TestValid.xml#45".to_owned()];
    assert_eq!(replay("isValid", is_valid), (exceptions, 841));
}

#[test]
#[ignore = "needs ../shared/data"]
fn jts_simplicity() {
    assert_eq!(replay("isSimple", |geometry| issues(geometry, &rules(&[Check::Simple])).is_empty()), (vec![], 44));
}

fn found(wkt: &str, checks: &[Check]) -> Vec<(Problem, Xy)> {
    let issues = issues(jts::parse(wkt).get(0), &rules(checks));
    issues.iter().map(|issue| (issue.problem, issue.place.unwrap())).collect()
}

const SHELL: &str = "(0 0,10 0,10 10,0 10,0 0)";
const INNER: &str = "(2 2,8 2,8 8,2 8,2 2)";

#[test]
fn each_ogc_problem_has_its_place_and_its_repair() {
    use Problem::*;
    for (wkt, problem, place, area_after) in [
        ("POLYGON ((0 0,4 4,4 0,0 4,0 0))".into(), SelfIntersection, [2, 2], Some(8.0)),
        ("POLYGON ((0 0,2 2,4 4,4 0,2 2,0 4,0 0))".into(), SelfIntersection, [2, 2], Some(8.0)),
        ("POLYGON ((0 0,4 0,4 4,0 4))".into(), OpenRing, [0, 0], Some(16.0)),
        ("POLYGON ((0 0,4 0,4 0,0 0))".into(), TooFewPoints, [0, 0], None),
        ("MULTILINESTRING ((1 1,1 1),(0 0,1 0))".into(), TooFewPoints, [1, 1], Some(0.0)),
        ("POLYGON ((0 0,4 0,NaN 2,4 4,0 4,0 0))".into(), NotFinite, [4, 0], Some(16.0)),
        ("POLYGON ((0 0,5 0,3 4,7 4,5 0,10 0,10 10,0 10,0 0))".into(), SelfTouch, [5, 0], Some(92.0)),
        (format!("POLYGON ({SHELL},(20 0,22 0,22 2,20 0))"), HoleOutside, [20, 0], Some(102.0)),
        (format!("POLYGON ({INNER},{SHELL})"), HoleOutside, [0, 0], Some(64.0)),
        (format!("POLYGON ({SHELL},{INNER},(4 4,6 4,6 6,4 4))"), NestedHoles, [4, 4], Some(66.0)),
        (format!("POLYGON ({SHELL},{INNER},(8 8,8 2,2 2,2 8,8 8))"), DuplicateRing, [8, 8], Some(64.0)),
        (format!("POLYGON ({SHELL},(0 5,5 4,10 5,5 6,0 5))"), DisconnectedInterior, [10, 5], Some(90.0)),
        (format!("MULTIPOLYGON (({SHELL}),({INNER}))"), NestedShells, [2, 2], Some(100.0)),
        (format!("MULTIPOLYGON (({SHELL}),({SHELL}))"), DuplicateRing, [0, 0], Some(100.0)),
        (
            format!("GEOMETRYCOLLECTION (POINT (1 1),MULTIPOLYGON (({SHELL}),({INNER})))"),
            NestedShells,
            [2, 2],
            Some(100.0),
        ),
    ] {
        assert_eq!(found(&wkt, &[Check::Ogc]), [(problem, place.map(f64::from))], "{wkt}");
        let after = repaired(jts::parse(&wkt).get(0), &rules(&[Check::Ogc]));
        assert_eq!(after.map(|after| area(after.get(0))), area_after, "{wkt}");
    }
    assert_eq!(found(&format!("GEOMETRYCOLLECTION (POLYGON ({SHELL}),POLYGON ({INNER}))"), &[Check::Ogc]), []);
}

#[test]
fn overlaps_are_merged_and_holes_cut_only_their_own_shell() {
    let poking = "(8 2,12 2,12 4,8 4,8 2)";
    for (wkt, expected) in [
        (format!("MULTIPOLYGON (({SHELL}),({poking}))"), 104.0),
        (format!("POLYGON ({SHELL},{poking})"), 96.0),
        (format!("POLYGON ({SHELL},(-1 2,11 2,11 4,-1 4,-1 2))"), 80.0),
        (format!("POLYGON ({SHELL},(10 2,12 2,12 4,10 4,10 2))"), 104.0),
        (format!("MULTIPOLYGON (({SHELL},{INNER}),((6 4,12 4,12 6,6 6,6 4)))"), 72.0),
    ] {
        let after = repaired(jts::parse(&wkt).get(0), &rules(&[Check::Ogc])).unwrap();
        assert_eq!(area(after.get(0)), expected, "{wkt}");
    }
}

#[test]
fn the_other_checks_find_what_ogc_allows() {
    let spiked = "POLYGON Z ((5 90 9,4.9 9 1,0 9 2,0 0 3,9 0 4,9 9 5,5.1 9 6,5 90 9))";
    let blunt = "POLYGON Z ((4.9 9.0 1,0 9 2,0 0 3,9 0 4,9 9 5,5.1 9.0 6,4.9 9.0 1))";
    let repeated = "LINESTRING Z (0 0 0,1 1 0,1 1 0,1 1 5)";
    for (check, wkt, issue, after) in [
        (Check::Spikes, spiked, (Problem::Spike, [5.0, 90.0]), Some(blunt)),
        (Check::RepeatedPoints, repeated, (Problem::RepeatedPoint, [1.0; 2]), Some("LINESTRING Z (0 0 0,1 1 0,1 1 5)")),
        (Check::Simple, "LINESTRING (0 0,2 2,2 0,0 2)", (Problem::NotSimple, [1.0; 2]), None),
    ] {
        assert_eq!((found(wkt, &[Check::Ogc]), found(wkt, &[check])), (vec![], vec![issue]));
        let actual = repaired(jts::parse(wkt).get(0), &rules(&[check]));
        assert_eq!(actual.map(|it| to_wkt(&it).concat()).as_deref(), after);
    }
    assert_eq!(found("POLYGON ((0 0,1 1,3 3,0 0))", &[Check::Degenerate]), [(Problem::Degenerate, [0.0; 2])]);
}

#[test]
fn a_repair_keeps_z_and_m_and_interpolates_them_at_a_crossing() {
    let bow_tie = jts::parse("POLYGON ZM ((0 0 0 1,4 4 8 1,4 0 8 1,0 4 0 1,0 0 0 1))");
    let after = repaired(bow_tie.get(0), &rules(&[Check::Ogc])).unwrap();
    assert_eq!((after.get(0).kind(), after.xy().len()), (Kind::MultiPolygon, 8));
    for ring in after.get(0).paths() {
        assert_eq!(ring.z.unwrap(), ring.xy.iter().map(|[x, _]| 2.0 * x).collect::<Vec<_>>());
        assert_eq!(ring.m.unwrap(), [1.0; 4]);
    }
}

/// Small rings on a lattice touch and overlap in every way. With `steps` a side, they are large enough for the tree.
fn lattice_area(random: &mut fastrand::Rng, steps: u8) -> Geometries {
    let mut builder = GeometryBuilder::default();
    for ring in 0..random.usize(1..5) {
        let (corner, size) = ([0, 1].map(|_| random.u8(..5)), random.u8(2..5));
        let mut corners: Vec<Xy> = match ring == 0 && random.bool() {
            true => vec![[0.0, 0.0], [6.0, 0.0], [6.0, 6.0], [0.0, 6.0]],
            false => (0..random.usize(3..5)).map(|_| corner.map(|at| f64::from(at + random.u8(..size)))).collect(),
        };
        corners.push(corners[0]);
        for side in corners.windows(2) {
            let at = |step: u8, axis: usize| {
                side[0][axis] + (side[1][axis] - side[0][axis]) * f64::from(step) / f64::from(steps)
            };
            builder.extend_xy((0..steps).map(|step| [at(step, 0), at(step, 1)]));
        }
        builder.extend_xy([corners[0]]);
        builder.end_path(if ring == 0 || random.u8(..3) == 0 { Role::Shell } else { Role::Hole });
    }
    builder.end_geometry(Kind::MultiPolygon, Dimensions::XY);
    builder.finish()
}

#[test]
fn lattice_areas_get_the_verdict_of_geos_and_a_valid_repair() {
    let in_geos = |column: &Geometries| {
        let mut bytes = Vec::new();
        wkb::write(column.get(0), &mut bytes);
        gdal::vector::Geometry::from_wkb(&bytes).unwrap()
    };
    // SAFETY: the handler is GDAL's own. It keeps this thread from printing each of GEOS's reasons.
    unsafe { gdal_sys::CPLPushErrorHandler(Some(gdal_sys::CPLQuietErrorHandler)) };
    let (mut random, mut seen) = (fastrand::Rng::with_seed(4), std::collections::BTreeSet::new());
    for round in 0..6000 {
        let before = lattice_area(&mut random, if round % 10 == 0 { 16 } else { 1 });
        let (geometry, wkt) = (before.get(0), to_wkt(&before).concat());
        let issues = issues(geometry, &rules(&[Check::Ogc]));
        assert_eq!([is_valid(geometry), issues.is_empty()], [in_geos(&before).is_valid(); 2], "{wkt}");
        seen.insert(issues.first().map(|issue| issue.problem));
        match repaired(geometry, &rules(&[Check::Ogc])) {
            Some(after) => assert!(in_geos(&after).is_valid(), "{wkt}"),
            None => assert!(repair::rebuilt(tidy::tidied(geometry, &rules(&[])).get(0)).xy().is_empty(), "{wkt}"),
        }
    }
    assert!(seen.len() >= 7, "{seen:?}");
}

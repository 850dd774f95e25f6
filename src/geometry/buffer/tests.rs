use geo::{Area, BooleanOps, Buffer, Distance, Euclidean, MultiPolygon, Polygon};

use super::*;
use crate::geometry::boolean::push_polygons;
use crate::geometry::testing::{from_wkt, to_wkt};
use crate::geometry::{GeometryBuilder, jts};

const ROUND: Style = Style { cap: Cap::Round, join: Join::Round, mitre_limit: 5.0, segments: 8 };

fn as_geo(region: &Region) -> MultiPolygon {
    let polygon = |rings: &Vec<Vec<Xy>>| {
        Polygon::new(rings[0].clone().into(), rings[1..].iter().map(|ring| ring.clone().into()).collect())
    };
    region.iter().map(polygon).collect()
}

/// Checks with GEOS that it is valid.
fn buffered(geometry: Geometry<'_>, distance: f64, style: &Style) -> Region {
    let (region, mut builder) = (buffer(parts(geometry), distance, style), GeometryBuilder::default());
    push_polygons(&region, &mut builder);
    let mut bytes = Vec::new();
    crate::geometry::wkb::write(builder.finish().get(0), &mut bytes);
    assert!(gdal::vector::Geometry::from_wkb(&bytes).unwrap().is_valid(), "{:?} by {distance}", geometry.xy());
    region
}

#[test]
fn areas_are_those_of_the_figures() {
    let (square, bend) = ("POLYGON ((0 0,0 10,10 10,10 0,0 0))", "LINESTRING (0 0,10 0,10 0,10 10)");
    let circle = 16.0 * (FRAC_PI_4 / 4.0).sin();
    let style = |cap, join| Style { cap, join, ..ROUND };
    let mitre = style(Cap::Flat, Join::Mitre);
    let cases = [
        ("POINT (3 4)", 1.0, ROUND, circle),
        ("MULTIPOINT (3 4,3 4,9 9)", 1.0, style(Cap::Square, Join::Round), 8.0),
        ("POINT (3 4)", 1.0, mitre, 0.0),
        (square, 1.0, ROUND, 140.0 + circle),
        (square, 1.0, style(Cap::Round, Join::Bevel), 142.0),
        (square, 1.0, mitre, 144.0),
        (square, 1.0, Style { mitre_limit: 1.0, ..mitre }, 144.0 - 4.0 * (2f64.sqrt() - 1.0).powi(2)),
        (square, 0.0, ROUND, 100.0),
        (square, -4.0, ROUND, 4.0),
        (square, -5.0, ROUND, 0.0),
        ("POLYGON ((0 0,10 0,5 9,0 0))", -4.0, ROUND, 0.0),
        (bend, 1.0, mitre, 40.0),
        (bend, 1.0, style(Cap::Square, Join::Bevel), 43.5),
        (bend, -1.0, ROUND, 0.0),
        ("LINESTRING (0 0,10 0,0 0)", 1.0, ROUND, 20.0 + circle),
        ("LINESTRING (0 0,0 10,10 10,10 0,0 0)", 1.0, mitre, 80.0),
        ("POLYGON ((0 0,10 0,0 0,0 0))", 1.0, ROUND, 20.0 + circle),
        ("POLYGON ((0 0,10 10,10 0,0 10,0 0))", 0.0, ROUND, 50.0),
        ("POLYGON ((0 0,0 10,10 10,10 0,0 0),(3 3,3 7,7 7,7 3,3 3))", 1.0, mitre, 140.0),
        ("POLYGON ((0 0,0 10,10 10,10 0,0 0),(3 3,3 7,7 7,7 3,3 3))", -1.0, mitre, 28.0),
        ("GEOMETRYCOLLECTION (POINT (5 5),POLYGON ((0 0,0 10,10 10,10 0,0 0)),POINT EMPTY)", 1.0, mitre, 144.0),
    ];
    for (wkt, distance, style, expected) in cases {
        let area = as_geo(&buffered(from_wkt(&[wkt]).get(0), distance, &style)).signed_area();
        assert!((area - expected).abs() < 1e-9, "{wkt} by {distance}: {area}");
    }
}

/// On whole numbers half of the time, where edges touch and overlap.
fn scribble(random: &mut fastrand::Rng, most: usize) -> Vec<Xy> {
    let is_whole = random.bool();
    let mut ordinate = || if is_whole { f64::from(random.u8(..12)) } else { random.f64() * 12.0 };
    let mut points: Vec<Xy> = (0..most).map(|_| [ordinate(), ordinate()]).collect();
    points.truncate(random.usize(3..=most));
    points
}

#[test]
fn untangling_agrees_with_the_overlay() {
    let (mut random, mut answered) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..1500 {
        let mut line = scribble(&mut random, 6);
        line.dedup();
        let radius = f64::from(random.u8(1..9)) / 2.0;
        let curve = Curve::new(&ROUND, radius, 0).around_line(&line, [Cap::Round; 2], Join::Round);
        if let Some(ring) = untangle::untangled(&curve) {
            let expected = as_geo(&filled([&curve], Fill::Positive)).signed_area();
            assert!((signed_area(&ring) - expected).abs() < 1e-9, "{line:?} by {radius}");
            answered += 1;
        }
    }
    assert!(answered > 700, "{answered}");
}

#[test]
fn a_buffer_holds_what_is_near_and_nothing_else() {
    let mut random = fastrand::Rng::with_seed(2);
    for case in 0..400 {
        let mut points = scribble(&mut random, if case % 40 < 3 { 120 } else { 7 });
        let (is_area, radius) = (case % 3 > 0, f64::from(random.u8(1..12)) / 4.0);
        points.extend(is_area.then_some(points[0]));
        let list = points.iter().map(|[x, y]| format!("{x} {y}")).collect::<Vec<_>>().join(",");
        let input = from_wkt(&[&if is_area { format!("POLYGON (({list}))") } else { format!("LINESTRING ({list})") }]);
        let distance = if case % 3 == 2 { -radius / 2.0 } else { radius };
        let result = as_geo(&buffered(input.get(0), distance, &ROUND));
        let area = as_geo(&if is_area { filled([&points], Fill::EvenOdd) } else { Vec::new() });
        let line = geo::LineString::from(points);
        for _ in 0..100 {
            let point = geo::Point::new(random.f64() * 18.0 - 3.0, random.f64() * 18.0 - 3.0);
            let is_inside = geo::Intersects::intersects(&area, &point);
            let rings = area.iter().flat_map(|polygon| polygon.interiors().iter().chain([polygon.exterior()]));
            let depth = rings.map(|ring| Euclidean.distance(&point, ring)).fold(f64::INFINITY, f64::min);
            let away = if is_inside { -depth } else { Euclidean.distance(&point, &line) };
            if (away / distance - 1.0).abs() > 0.012 {
                let holds = geo::Intersects::intersects(&result, &point);
                assert_eq!(holds, away < distance, "{point:?} in {:?} by {distance}", to_wkt(&input));
            }
        }
    }
}

#[test]
fn a_dense_coast_agrees_with_geo() {
    let mut random = fastrand::Rng::with_seed(3);
    let vertex = |at: u32| {
        let angle = f64::from(at) / 600.0 * std::f64::consts::TAU;
        let radius = 100.0 + 20.0 * (7.0 * angle).sin() + random.f64();
        [radius * angle.cos(), radius * angle.sin()]
    };
    let mut ring: Vec<Xy> = (0..600).map(vertex).collect();
    ring.push(ring[0]);
    for distance in [-30.0, 0.5, 60.0] {
        let ours = as_geo(&buffer(vec![Part { paths: vec![ring.clone()], is_area: true }], distance, &ROUND));
        let theirs = Polygon::new(ring.clone().into(), Vec::new()).buffer(distance);
        assert_eq!((ours.0.len(), ours.0[0].interiors().len()), (1, 0));
        assert!(ours.xor(&theirs).unsigned_area() < 0.005 * theirs.unsigned_area(), "{distance}");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn jts_cases_agree() {
    /// Of the symmetric difference, as a share of the area.
    const TOLERANCE: f64 = 0.002;
    let cases = jts::cases(&["buffer", "bufferMitredJoin"]);
    assert_eq!(cases.len(), 46);
    let differs = |case: &jts::Case| {
        let style = Style { join: if case.operation == "buffer" { Join::Round } else { Join::Mitre }, ..ROUND };
        let ours = as_geo(&buffered(case.geometry(0).get(0), case.arguments[1].parse().unwrap(), &style));
        let theirs = as_geo(&parts(jts::parse(&case.expected).get(0)).into_iter().map(|part| part.paths).collect());
        let (difference, area) = (ours.xor(&theirs).unsigned_area(), theirs.unsigned_area());
        (difference > TOLERANCE * area).then(|| format!("{} by {}: {difference} of {area}", case.id, case.arguments[1]))
    };
    assert_eq!(cases.iter().filter_map(differs).collect::<Vec<_>>(), [""; 0]);
}

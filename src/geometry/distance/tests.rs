use fastrand::Rng;
use geo::{Distance, Euclidean, Geodesic};

use super::*;
use crate::geometry::{Bounds, Geometries, Geometry, Xy, jts};

const DEGREES: Globe = Globe { radians_a_unit: std::f64::consts::PI / 180.0 };

fn distance(a: Geometry<'_>, b: Geometry<'_>) -> f64 {
    let indexes: [ShapeIndex; 2] = Default::default();
    Shape::new(a, &indexes[0]).distance(&Shape::new(b, &indexes[1]), &Plane, 0.0..=f64::INFINITY)
}

#[test]
#[ignore = "needs ../shared/data"]
fn jts_cases() {
    let (cases, mut empty) = (jts::cases(&["distance", "isWithinDistance"]), 0);
    for case in &cases {
        let (a, b, indexes) = (case.geometry(0), case.geometry(1), <[ShapeIndex; 2]>::default());
        let (a, b) = (a.get(0), b.get(0));
        if let Some(reach) = case.arguments.get(2).map(|it| it.parse().unwrap()) {
            let found = Shape::new(a, &indexes[0]).distance(&Shape::new(b, &indexes[1]), &Plane, reach..=reach);
            assert_eq!((found <= reach).to_string(), case.expected, "{}", case.id);
        } else if a.is_empty() || b.is_empty() {
            // The only exceptions: JTS says 0, which would make an empty geometry everything's nearest neighbour.
            assert_eq!(distance(a, b), f64::INFINITY);
            empty += 1;
        } else {
            assert!((distance(a, b) - case.expected.parse::<f64>().unwrap()).abs() < 1e-12, "{}", case.id);
        }
    }
    assert_eq!((cases.len(), empty), (54, 6));
}

fn any_shape(random: &mut Rng) -> Geometries {
    let (centre, size, count) = ([0, 1].map(|_| random.f64() * 30.0), random.f64() * 20.0, random.u32(8..90));
    let mut ring = |size: f64| {
        let vertex = |nth: u32| {
            let (angle, radius) =
                (f64::from(nth) / f64::from(count) * std::f64::consts::TAU, size * (0.6 + 0.4 * random.f64()));
            format!("{} {}", centre[0] + radius * angle.cos(), centre[1] + radius * angle.sin())
        };
        let vertices: Vec<String> = (0..count).map(vertex).collect();
        format!("({},{})", vertices.join(","), vertices[0])
    };
    let (outer, inner) = (ring(size), ring(size / 2.0));
    jts::parse(&match count % 5 {
        0 => format!("POINT ({} {})", centre[0], centre[1]),
        1 => format!("MULTIPOINT {outer}"),
        2 => format!("MULTILINESTRING ({outer},{inner})"),
        3 => format!("POLYGON ({outer},{inner})"),
        _ => format!("GEOMETRYCOLLECTION (LINESTRING {outer},POLYGON ({inner}))"),
    })
}

#[test]
fn agrees_with_geo_on_every_kind() {
    let random = &mut Rng::with_seed(1);
    for round in 0..600 {
        let (a, b) = (any_shape(random), any_shape(random));
        let expected = Euclidean.distance(&a.get(0).to_geo(), &b.get(0).to_geo());
        assert!((distance(a.get(0), b.get(0)) - expected).abs() < 1e-12, "round {round}");
    }
}

#[test]
fn the_globe_finds_what_a_walk_along_the_edge_finds() {
    let random = &mut Rng::with_seed(2);
    for round in 0..300 {
        let (centre, size) = ([[180.0, 0.0], [0.0, 89.0], [-179.0, -70.0]][round % 3], 10f64.powi(random.i32(-3..3)));
        let [point, from, to]: [Xy; 3] = [(); 3].map(|()| {
            let [x, y] = centre.map(|it: f64| it + (random.f64() - 0.5) * size * 2.0);
            [x, y.clamp(-90.0, 90.0)]
        });
        let point = DEGREES.beside(point, [0.0, 0.0]);
        let walk = (0..=500).map(|step| along([from, to], f64::from(step) / 500.0));
        let walked = walk.map(|it| Geodesic.distance(point.into(), it.into())).fold(f64::INFINITY, f64::min);
        let found = DEGREES.between_edges([point; 2], [from, to], f64::INFINITY);
        let half_step = 112_000.0 * Plane.between_points(from, to) / 1000.0;
        assert!(found <= walked * 1.0001 + 0.002 && walked <= found + half_step, "round {round}: {found}, {walked}");
        let (ours, theirs) = (DEGREES.grown(&Bounds::at(point), 0.0), DEGREES.grown(&Bounds::of(&[from, to]), 0.0));
        assert!(
            DEGREES.gap(&ours, &theirs) <= found && DEGREES.grown(&ours, found).intersects(&theirs),
            "round {round}"
        );
    }
}

use gdal::vector::Geometry as Geos;

use super::*;
use crate::geometry::testing::{from_wkt, to_wkt};
use crate::geometry::{Family, Geometries, Geometry, jts, signed_area, wkb};

fn geos(geometry: Geometry<'_>) -> Geos {
    let mut bytes = Vec::new();
    wkb::write(geometry, &mut bytes);
    Geos::from_wkb(&bytes).unwrap()
}

fn column(polygons: &[Polygon]) -> Geometries {
    let mut builder = GeometryBuilder::default();
    push_polygons(polygons, &mut builder);
    builder.finish()
}

fn area(polygons: &[Polygon]) -> f64 {
    polygons.iter().flatten().map(|ring| signed_area(ring)).sum()
}

/// The inside and the outside, each a column of one.
fn clipped(geometry: Geometry<'_>, clippers: &Geometries) -> [Geometries; 2] {
    let stencils: Vec<Stencil> = clippers.iter().map(Stencil::new).collect();
    let result = clip(geometry, &clippers.iter().zip(&stencils).collect::<Vec<_>>());
    [0, 1].map(|side| {
        let mut builder = GeometryBuilder::default();
        match (&result, side) {
            (Clipped::Cut(parts), _) => push_parts(&parts[side], geometry, &mut builder),
            (Clipped::Inside, 0) | (Clipped::Outside, 1) => builder.push(geometry),
            _ => push_polygons(&[], &mut builder),
        }
        builder.finish()
    })
}

fn clipped_wkt(wkt: &str, clippers: &[&str]) -> [String; 2] {
    clipped(from_wkt(&[wkt]).get(0), &from_wkt(clippers)).map(|side| to_wkt(&side).remove(0))
}

#[test]
fn anticlockwise_is_positive_and_vertices_come_back() {
    let mut ring = vec![[0.1, 0.1], [1000.3, 0.1], [0.1, 70.7], [0.1, 0.1]];
    let resolved = resolve(&[&ring], Fill::Positive);
    assert!(resolved[0][0].len() == 4 && resolved[0][0].iter().all(|point| ring.contains(point)));
    ring.reverse();
    assert!(resolve(&[&ring], Fill::Positive).is_empty());
}

#[test]
fn invalid_and_wrongly_wound_polygons_lose_no_area() {
    for (wkt, expected) in [
        ("POLYGON ((0 0,4 4,4 0,0 4,0 0))", 8.0),
        ("POLYGON ((0 0,0 4,4 4,4 0,0 0),(1 1,1 2,2 2,2 1,1 1))", 15.0),
        ("POLYGON ((0 0,4 0,4 4,0 4,0 0,4 0,4 4,0 4,0 0))", 16.0),
        ("POLYGON ((0 0,4 0,4 4,0 4,0 0),(5 5,6 5,6 6,5 6,5 5))", 17.0),
        ("MULTIPOLYGON (((0 0,2 0,2 2,0 2,0 0)),((1 1,1 3,3 3,3 1,1 1)))", 7.0),
        ("POLYGON ((0 0,4 4,0 0))", 0.0),
    ] {
        assert_eq!(area(&union(&[from_wkt(&[wkt]).get(0)])), expected, "{wkt}");
    }
    assert!(resolve(&[&[[0.0, 0.0], [f64::NAN, 1.0], [1.0, 0.0]], &[]], Fill::NonZero).is_empty());
}

/// Tenths are not on the grid, and make many edges that nearly coincide.
#[test]
fn tangles_resolve_to_valid_areas() {
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..1500 {
        let (scale, offset) = [(1.0, 0.0), (0.1, 0.0), (0.1, 5e6), (1e-3, -2e-3), (1e100, 0.0)][round % 5];
        let ring: Vec<Xy> =
            (0..4 + round % 23).map(|_| [0, 1].map(|_| f64::from(random.u8(..8)) * scale + offset)).collect();
        let resolved = column(&resolve(&[&ring], [Fill::EvenOdd, Fill::NonZero][round % 2]));
        assert!(geos(resolved.get(0)).is_valid(), "{ring:?}");
    }
}

#[test]
fn clusters_and_unions_agree_with_geos() {
    let mut random = fastrand::Rng::with_seed(6);
    for spread in [30, 90] {
        let triangle = |_| {
            let (x, y) = (random.u32(..spread), random.u32(..spread));
            let [a, b] = [0, 1].map(|_| random.u32(1..7));
            format!("POLYGON (({x} {y},{} {},{x} {},{x} {y}))", x + a, y + random.u32(..3), y + b)
        };
        let texts: Vec<String> = (0..300).map(triangle).collect();
        let triangles = from_wkt(&texts.iter().map(String::as_str).collect::<Vec<_>>());
        let (ours, theirs): (Vec<_>, Vec<_>) = triangles.iter().map(|it| (it, geos(it))).unzip();
        let mut firsts: Vec<u32> = (0..300).collect();
        for (a, b) in
            (0..300).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|(a, b)| theirs[*a].intersects(&theirs[*b]))
        {
            let (low, high) = (firsts[a].min(firsts[b]), firsts[a].max(firsts[b]));
            firsts.iter_mut().filter(|first| **first == high).for_each(|first| *first = low);
        }
        assert_eq!(clusters(&ours), firsts);
        let expected = theirs.into_iter().reduce(|all, next| all.union(&next).unwrap()).unwrap();
        let united = geos(column(&union(&ours)).get(0));
        assert!(united.is_valid() && disagreement(&united, &expected) < 1e-9);
    }
}

#[test]
fn lines_are_cut_only_where_they_change_sides() {
    let squares = ["POLYGON ((0 0,4 0,4 4,0 4,0 0))", "POLYGON ((4 0,8 0,8 4,4 4,4 0))"];
    assert_eq!(
        clipped_wkt("LINESTRING ZM (-2 1 0 10,10 1 12 22,10 1 13 22)", &squares),
        [
            "LINESTRING ZM (0 1 2 12,8 1 10 20)",
            "MULTILINESTRING ZM ((-2 1 0 10,0 1 2 12),(8 1 10 20,10 1 12 22,10 1 13 22))"
        ]
    );
    assert_eq!(
        clipped_wkt("LINESTRING (9 0,2 0,2 -1)", &squares),
        ["LINESTRING (8 0,2 0)", "MULTILINESTRING ((9 0,8 0),(2 0,2 -1))"]
    );
    assert_eq!(clipped_wkt("LINESTRING (-1 1,1 -1,2 0,3 -1)", &squares)[1], "LINESTRING (-1 1,1 -1,2 0,3 -1)");
    assert_eq!(clipped_wkt("MULTIPOINT (4 4,9 9)", &squares), ["MULTIPOINT ((4 4))", "MULTIPOINT ((9 9))"]);
}

#[test]
fn pieces_of_a_slope_stay_on_it() {
    let slope = from_wkt(&["POLYGON Z ((0 0 0,8 0 8,8 8 8,0 8 0,0 0 0))"]);
    for side in clipped(slope.get(0), &from_wkt(&["POLYGON ((2 -1,2 5,2 9,9 9,9 -1,2 -1))"])) {
        let ring = side.get(0).paths().next().unwrap();
        assert_eq!(ring.xy.len(), 6);
        assert!(ring.xy.iter().map(|[x, _]| x).eq(ring.z.unwrap()));
    }
    let [island, _] = clipped(slope.get(0), &from_wkt(&["POLYGON ((1 4,2 4,2 5,1 4))"]));
    assert_eq!(island.get(0).paths().next().unwrap().z.unwrap(), [0.0; 4]);
}

#[test]
fn a_large_clipper_seen_from_a_window_cuts_as_the_whole_of_it() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut star = |radius: f64| {
        let spike = |at: u32| {
            let (angle, reach) = (f64::from(at) / 1500.0 * std::f64::consts::TAU, radius + 10.0 * random.f64());
            [reach * angle.cos(), reach * angle.sin()]
        };
        (0..1500).map(spike).collect::<Vec<Xy>>()
    };
    let clipper = column(&resolve(&[&star(40.0), &star(20.0)], Fill::EvenOdd));
    for _ in 0..40 {
        let [x, y] = [0, 1].map(|_| 90.0 * random.f64() - 50.0);
        let candidate = column(&[vec![vec![[x, y], [x + 9.0, y + 1.0], [x + 2.0, y + 8.0], [x, y]]]]);
        let shared = area(&intersection(candidate.get(0), clipper.get(0)));
        let expected = [shared, geos(candidate.get(0)).area() - shared];
        for (side, expected) in clipped(candidate.get(0), &clipper).iter().zip(expected) {
            assert!((geos(side.get(0)).area() - expected).abs() < 1e-9);
        }
    }
}

/// The area that is in only one of the two.
fn disagreement(a: &Geos, b: &Geos) -> f64 {
    a.difference(b).unwrap().area() + b.difference(a).unwrap().area()
}

fn only(family: Family, geometry: Geometry<'_>) -> Geos {
    let mut builder = GeometryBuilder::default();
    let paths = geometry.paths().filter(|path| path.role.family() == Some(family) && !path.xy.is_empty());
    paths.for_each(|path| builder.push_path(path));
    builder.end_geometry(family.multi(), Dimensions::XY);
    geos(builder.finish().get(0))
}

/// Whether a result is valid and, in its own dimension, the one expected.
fn agrees(family: Family, ours: &Geometries, expected: Geometry<'_>, inputs: &Geometries) -> bool {
    let size = inputs.bounds().size().into_iter().fold(1e-9, f64::max);
    let (ours, expected, margin) = (only(family, ours.get(0)), only(family, expected), 1e-9 * size);
    let is_near = |a: &Geos, b: &Geos| a.is_empty() || b.buffer(margin, 2).unwrap().contains(a);
    match family {
        Family::Area => ours.is_valid() && disagreement(&ours, &expected) <= margin * size,
        _ => is_near(&ours, &expected) && is_near(&expected, &ours),
    }
}

/// Areas may differ by 1e-9 of the square of the inputs' extent, and lines and points lie 1e-9 of it apart.
/// Where areas or lines merely touch, JTS also gives the points and lines of contact, which are left out.
#[test]
#[ignore = "needs ../shared/data"]
fn jts_cases() {
    let (mut ran, mut failed) = (0, Vec::new());
    for case in jts::cases(&["union", "unionNG", "intersection", "intersectionNG", "difference", "differenceNG"]) {
        let columns: Vec<Geometries> = (0..case.arguments.len()).map(|at| case.geometry(at)).collect();
        let inputs = Geometries::concat(&columns.iter().collect::<Vec<_>>());
        let (operation, mut shapes) = (case.operation.to_lowercase(), inputs.iter().collect::<Vec<_>>());
        if operation.starts_with("intersection") && !shapes[1].is_of(Family::Area) {
            shapes.reverse();
        }
        let family = Family::ALL.into_iter().rfind(|family| shapes[0].is_of(*family));
        let Some(family) = family.filter(|_| shapes[shapes.len() - 1].is_of(Family::Area)) else { continue };
        let results = match (operation.trim_end_matches("ng"), family) {
            ("union", Family::Area) => vec![column(&union(&shapes))],
            ("union", _) => continue,
            (name, _) => {
                let side = usize::from(name == "difference");
                let whole = (family == Family::Area && side == 0).then(|| column(&intersection(shapes[0], shapes[1])));
                let cut = clipped(shapes[0], &Geometries::gather(shapes[1..].iter().copied()))[side].clone();
                whole.into_iter().chain([cut]).collect()
            }
        };
        ran += 1;
        if !results.iter().all(|ours| agrees(family, ours, jts::parse(&case.expected).get(0), &inputs)) {
            failed.push(format!("{} {}", case.id, case.operation));
        }
    }
    assert_eq!((ran, failed), (122, Vec::new()));
}

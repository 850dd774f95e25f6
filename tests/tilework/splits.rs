//! The split never shows: every way to run an overlay gives the same bytes, and those of a nested loop.

use fastrand::Rng;
use geo::coordinate_position::{CoordPos, CoordinatePosition};
use geo::{CoordsIter, Geometry};
use wkt::TryFromWkt;

use crate::support::*;

const PIPELINE: &str = r#"
[steps]
points = { type = "Reader", dataset = "${points}", file_attribute = "", columns = ["ID"] }
areas = { type = "Reader", dataset = "${areas}", file_attribute = "", columns = ["ID"] }
overlay = { type = "PointOnAreaOverlayer", point = "points", area = "areas", boundary = "${boundary}", matches = "${matches}" }
p = { type = "Writer", input = "overlay.point", dataset = "${out}/p.shp" }
a = { type = "Writer", input = "overlay.area", dataset = "${out}/a.shp" }
"#;

struct Case {
    points: Vec<String>,
    areas: Vec<String>,
    boundary: &'static str,
    matches: &'static str,
}

impl Case {
    /// For each point, the areas that it matches.
    fn nested_loop(&self) -> Vec<Vec<usize>> {
        let parse = |wkt: &String| Geometry::<f64>::try_from_wkt_str(wkt).ok();
        let areas: Vec<Option<Geometry>> = self.areas.iter().map(parse).collect();
        let of_point = |point: geo::Coord| {
            let at = |place| {
                (0..areas.len())
                    .filter(|id| areas[*id].as_ref().is_some_and(|it| it.coordinate_position(&point) == place))
                    .collect::<Vec<_>>()
            };
            let touched = match self.boundary {
                "include" => usize::MAX,
                "first" => 1,
                _ => 0,
            };
            at(CoordPos::Inside).into_iter().chain(at(CoordPos::OnBoundary).into_iter().take(touched))
        };
        let of_feature = |wkt| {
            let ids: std::collections::BTreeSet<usize> =
                parse(wkt).iter().flat_map(|it| it.coords_iter()).flat_map(of_point).collect();
            ids.into_iter().collect()
        };
        self.points.iter().map(of_feature).collect()
    }

    fn expected_rows(&self, matches: &[Vec<usize>]) -> Vec<Vec<String>> {
        let rows = |(id, others): (usize, &Vec<usize>)| {
            let taken = others.iter().take(if self.matches == "all" { usize::MAX } else { 1 }).map(usize::to_string);
            let taken = taken.chain(others.is_empty().then(|| "NULL".into()));
            taken.map(|other| vec![id.to_string(), other, others.len().to_string()]).collect::<Vec<_>>()
        };
        matches.iter().enumerate().flat_map(rows).collect()
    }

    fn check(&self) {
        let sandbox = Sandbox::new();
        sandbox.write("overlay.toml", PIPELINE);
        sandbox.layer("points.shp", Some(26910), &self.points);
        sandbox.layer("areas.shp", Some(26910), &self.areas);
        // The same features in files of uneven sizes come in other batches.
        for (name, count) in [("points", self.points.len()), ("areas", self.areas.len())] {
            for (part, range) in [0, 1, 3, count.max(6) / 2, count.max(3)].windows(2).enumerate() {
                sandbox.run(&format!(
                    "convert {name}.shp {name}_{part}.shp --where 'ID >= {} AND ID < {}'",
                    range[0], range[1]
                ));
            }
        }
        let run = |out: &str, suffix: &str, flags: &str| {
            let inputs = format!("--set points=points{suffix}.shp --set areas=areas{suffix}.shp");
            let settings = format!("--set boundary={} --set matches={} --set out={out}", self.boundary, self.matches);
            sandbox.run(&format!("run overlay.toml {inputs} {settings} {flags}"));
            ["p.shp", "p.shx", "p.dbf", "a.shp", "a.shx", "a.dbf"].map(|file| sandbox.bytes(&format!("{out}/{file}")))
        };
        let reference = run("reference", "", "--workers 1 --tiles none");

        let of_points = self.nested_loop();
        let in_area = |area| (0..of_points.len()).filter(|point| of_points[*point].contains(&area)).collect();
        let of_areas: Vec<Vec<usize>> = (0..self.areas.len()).map(in_area).collect();
        for (output, input, matches) in [("p", "points", &of_points), ("a", "areas", &of_areas)] {
            let (output, input) =
                (sandbox.read(&format!("reference/{output}.shp")), sandbox.read(&format!("{input}.shp")).wkts());
            assert_eq!(output.rows, self.expected_rows(matches));
            assert!(
                output
                    .wkts()
                    .iter()
                    .zip(output.column("ID"))
                    .all(|(wkt, id)| *wkt == input[id.parse::<usize>().unwrap()])
            );
        }
        for workers in [1, 2, 7] {
            for (number, tiles) in ["none", "auto", "1x1", "5x5", "13x3"].into_iter().enumerate() {
                let (suffix, memory) = [("", "1GiB"), ("_*", "1GiB"), ("_*", "0")][(number + workers) % 3];
                let flags = format!("--workers {workers} --tiles {tiles} --memory {memory}");
                assert!(run(&format!("{workers}-{tiles}"), suffix, &flags) == reference, "{flags}");
            }
        }
    }
}

/// On a lattice of halves, points fall on vertices, shared edges, each other, and the seams, which are cut at points.
fn lattice_points(random: &mut Rng, count: usize, parts: usize) -> Vec<String> {
    let mut point = |_| {
        let places = (0..random.usize(1..=parts))
            .map(|_| format!("{} {}", f64::from(random.i32(-2..50)) / 2.0, f64::from(random.i32(-2..50)) / 2.0));
        let places: Vec<String> = places.collect();
        match (random.u8(..20), parts) {
            (0, _) => String::new(),
            (_, 1) => format!("POINT ({})", places[0]),
            _ => format!("MULTIPOINT (({}))", places.join("),(")),
        }
    };
    (0..count).map(&mut point).collect()
}

fn lattice_areas(random: &mut Rng, count: usize) -> Vec<String> {
    let ring = |x, y, side| square(x, y, side)["POLYGON (".len()..].replace("))", ")");
    let mut area = |_| {
        let (x, y) = (2 * random.i32(0..11), 2 * random.i32(0..11));
        match random.u8(..7) {
            0 => String::new(),
            1 => format!("POLYGON ({},{})", ring(x, y, 6), ring(x + 2, y + 2, 2)),
            2 => format!("POLYGON (({x} {y},{} {},{} {y},{x} {y}))", x + 3, y + 6, x + 7),
            3 => format!("MULTIPOLYGON (({}),({}))", ring(x, y, 2), ring(y + 30, x, 2)),
            4 => {
                let teeth: Vec<String> =
                    (0..=60).map(|at| format!("{} {}", f64::from(x) + f64::from(at) / 4.0, y + 3 + at % 2)).collect();
                format!("POLYGON (({x} {y},{},{} {y},{x} {y}))", teeth.join(","), x + 15)
            }
            _ => square(x, y, 2),
        }
    };
    (0..count).map(&mut area).collect()
}

#[test]
fn points_on_seams_vertices_edges_and_in_holes() {
    let random = &mut Rng::with_seed(1);
    Case {
        points: lattice_points(random, 9000, 1),
        areas: lattice_areas(random, 30),
        boundary: "include",
        matches: "first",
    }
    .check();
}

#[test]
fn every_pair_with_an_area_that_covers_every_tile() {
    let random = &mut Rng::with_seed(2);
    let mut areas = lattice_areas(random, 60);
    areas[20] = square(-100, -100, 300);
    Case { points: lattice_points(random, 600, 1), areas, boundary: "exclude", matches: "all" }.check();
}

#[test]
fn multipoints_that_span_tiles_and_take_the_first_boundary() {
    let random = &mut Rng::with_seed(3);
    Case {
        points: lattice_points(random, 400, 3),
        areas: lattice_areas(random, 80),
        boundary: "first",
        matches: "all",
    }
    .check();
}

#[test]
fn all_points_at_one_spot() {
    let areas = vec![square(0, 0, 2), square(2, 0, 2), square(9, 9, 1), square(2, 2, 2)];
    Case { points: vec!["POINT (2 2)".into(); 300], areas, boundary: "include", matches: "all" }.check();
}

#[test]
fn empty_inputs() {
    let random = &mut Rng::with_seed(4);
    Case { points: vec![], areas: lattice_areas(random, 9), boundary: "include", matches: "first" }.check();
    Case { points: lattice_points(random, 9, 1), areas: vec![], boundary: "include", matches: "first" }.check();
}

#[test]
fn auto_tiles_two_large_inputs_and_a_grid_any() {
    let sandbox = Sandbox::town();
    let report = |line: &str| {
        sandbox.run(&format!("overlay {line} --workers 2 --overwrite --report report.json"));
        serde_json::from_slice::<serde_json::Value>(&sandbox.bytes("report.json")).unwrap()
    };
    assert_eq!(report("addresses.shp parcels.shp out.shp")["worker_processes"], 0);
    assert_eq!(report("addresses.shp parcels.shp out.shp --tiles 2x2")["worker_processes"], 2);

    let cells = || (0..100_000).map(|at| (at % 400, at / 400));
    sandbox.layer("many_areas.shp", None, &cells().map(|(x, y)| square(x, y, 1)).collect::<Vec<_>>());
    sandbox.layer("many_points.shp", None, &cells().map(|(x, y)| format!("POINT ({x}.5 {y})")).collect::<Vec<_>>());
    let tiled = report("many_points.shp many_areas.shp tiled.shp");
    assert_eq!(
        (&tiled["worker_processes"], &tiled["steps"][2]["join"]["sides"][0]["several"]),
        (&2.into(), &99_600.into())
    );
    assert_eq!(report("many_points.shp many_areas.shp shared.shp --tiles none")["worker_processes"], 0);
    assert!(sandbox.bytes("tiled.dbf") == sandbox.bytes("shared.dbf"));
    assert_eq!(report("addresses.shp many_areas.shp out.shp --areas-crs 26910")["worker_processes"], 0);
}

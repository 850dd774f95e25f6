use std::collections::BTreeMap;

use geo::{Area, BooleanOps, Euclidean, Length, MultiPolygon, Validation};

use super::*;
use crate::geometry::boolean::{Fill, resolve};
use crate::geometry::testing::{from_wkt, to_wkt};
use crate::geometry::{Dimensions, Geometries, Xy};

fn tiled(geometry: Geometry<'_>, grid: &Grid) -> (Vec<Tile>, Geometries) {
    match cut(geometry, grid).unwrap() {
        Cut::Whole(tile) => (vec![tile], Geometries::gather([geometry].into_iter())),
        Cut::Pieces(pieces) => {
            let mut builder = GeometryBuilder::default();
            pieces.push(geometry, &mut builder);
            (pieces.tiles().collect(), builder.finish())
        }
    }
}

/// On tiles of 10, each piece after its column and row.
fn texts(wkt: &str) -> Vec<String> {
    let (tiles, pieces) = tiled(from_wkt(&[wkt]).get(0), &Grid::of_size([0.0; 2], [10.0; 2]));
    tiles.iter().zip(to_wkt(&pieces)).map(|([column, row], wkt)| format!("{column} {row} {wkt}")).collect()
}

fn of_paths<'a>(kind: Kind, paths: impl IntoIterator<Item = (Role, &'a Vec<Xy>)>) -> Geometries {
    let mut builder = GeometryBuilder::default();
    paths.into_iter().for_each(|(role, xy)| builder.push_path(Path { role, xy, z: None, m: None }));
    builder.end_geometry(kind, Dimensions::XY);
    builder.finish()
}

fn areas(geometry: Geometry<'_>) -> MultiPolygon {
    match geometry.to_geo() {
        geo::Geometry::Polygon(polygon) => polygon.into(),
        other => other.try_into().unwrap(),
    }
}

#[test]
fn what_is_on_a_seam_is_in_one_tile() {
    assert_eq!(texts("POINT (10 -10)"), ["1 -1 POINT (10 -10)"]);
    assert_eq!(texts("LINESTRING (10 5,10 15)"), ["1 0 LINESTRING (10 5,10 10)", "1 1 LINESTRING (10 10,10 15)"]);
    assert_eq!(texts("LINESTRING (5 5,10 6,10 6,5 7)"), ["0 0 LINESTRING (5 5,10 6,10 6,5 7)"]);
    assert_eq!(texts("LINESTRING (5 5,15 15)"), ["0 0 LINESTRING (5 5,10 10)", "1 1 LINESTRING (10 10,15 15)"]);
    assert_eq!(texts("POLYGON ((10 10,0 10,0 0,10 0,10 10))"), ["0 0 POLYGON ((10 10,0 10,0 0,10 0,10 10))"]);
    assert_eq!(Grid::of_size([0.0; 2], [0.1; 2]).tile([0.3, 0.7]), [3, 7]);
}

#[test]
fn z_and_m_are_interpolated_and_collections_stay_collections() {
    assert_eq!(
        texts("LINESTRING ZM (5 1 0 8,15 1 4 0,5 3 0 0)"),
        [
            "0 0 MULTILINESTRING ZM ((5 1 0 8,10 1 2 4),(10 2 2 0,5 3 0 0))",
            "1 0 LINESTRING ZM (10 1 2 4,15 1 4 0,10 2 2 0)"
        ]
    );
    assert_eq!(
        texts("GEOMETRYCOLLECTION (MULTIPOINT (1 1,11 1),LINESTRING (12 2,13 3))"),
        ["0 0 GEOMETRYCOLLECTION (POINT (1 1))", "1 0 GEOMETRYCOLLECTION (POINT (11 1),LINESTRING (12 2,13 3))"]
    );
    // A bow tie on the plane z = x + 2y.
    let tie = from_wkt(&["POLYGON Z ((1 1 3,25 25 75,25 1 27,1 25 51,1 1 3))"]);
    let (_, pieces) = tiled(tie.get(0), &Grid::of_size([0.0; 2], [10.0; 2]));
    assert_eq!(pieces.iter().map(|piece| areas(piece).unsigned_area()).sum::<f64>(), 288.0);
    for path in pieces.iter().flat_map(Geometry::paths) {
        assert!(path.xy.iter().zip(path.z.unwrap()).all(|([x, y], z)| (x + 2.0 * y - z).abs() < 1e-12));
    }
}

#[test]
fn what_cannot_be_tiled_is_refused() {
    let refusal = |xy: Vec<Xy>| {
        cut(of_paths(Kind::Polygon, [(Role::Shell, &xy)]).get(0), &Grid::of_size([0.0; 2], [1.0; 2])).err()
    };
    assert_eq!(refusal(vec![[0.0, 0.0], [2e3, 0.0], [0.0, 2e3]]), Some(Refusal::TooManyTiles));
    assert_eq!(refusal(vec![[0.0, 0.0], [1e300, 0.0], [0.0, 1.0]]), Some(Refusal::OutOfReach));
    assert_eq!(refusal(vec![[0.0, 0.0], [f64::NAN, 0.0], [0.0, 1.0]]), Some(Refusal::NotFinite));
}

#[test]
fn an_edge_is_cut_alike_in_both_directions_whatever_else_is_cut() {
    let (mut random, grid) = (fastrand::Rng::with_seed(1), Grid::of_size([0.3, -0.7], [7.1, 3.3]));
    for _ in 0..300 {
        let [a, b, far] = [50.0, 50.0, 900.0].map(|reach| [0, 1].map(|_| (random.f64() - 0.5) * reach));
        let cuts = |line: Vec<Xy>| tiled(of_paths(Kind::LineString, [(Role::Line, &line)]).get(0), &grid).1;
        let (alone, longer) = (cuts(vec![a, b]), cuts(vec![far, b, a]));
        assert!(alone.xy().iter().all(|xy| longer.xy().contains(xy)));
    }
}

/// Rings on a lattice cross, touch and double back, and have vertices and edges on seams and corners.
#[test]
fn pieces_on_a_lattice_are_valid_meet_exactly_and_agree_with_geo() {
    let (mut random, grid) = (fastrand::Rng::with_seed(2), Grid::of_size([0.0; 2], [4.0, 3.0]));
    for round in 0..700 {
        let mut ring = |_| {
            let mut at = [0, 1].map(|_| f64::from(random.i32(-6..7)));
            let step = |step: usize| {
                for axis in (0..2).filter(|axis| round % 3 != 0 || step % 2 == *axis) {
                    at[axis] = f64::from(random.i32(-6..7));
                }
                at
            };
            let ring: Vec<Xy> = (0..3 + round % 7).map(step).collect();
            [&ring[..], &ring[..1]].concat()
        };
        let mut rings: Vec<Vec<Xy>> = (0..1 + round % 4 / 2).map(&mut ring).collect();
        if round % 5 == 0 {
            rings.push(vec![[-6.0, -6.0], [8.0, -6.0], [8.0, 7.0], [-6.0, 7.0], [-6.0, -6.0]]);
        }
        let raw = of_paths(Kind::MultiPolygon, rings.iter().map(|ring| (Role::Shell, ring)));
        let mended = resolve(&rings.iter().map(Vec::as_slice).collect::<Vec<_>>(), Fill::EvenOdd);
        let roles = || std::iter::once(Role::Shell).chain(std::iter::repeat(Role::Hole));
        let valid = of_paths(Kind::MultiPolygon, mended.iter().flat_map(|polygon| roles().zip(polygon)));
        let whole = areas(valid.get(0));
        for source in [&raw, &valid].into_iter().filter(|it| !it.get(0).is_empty()) {
            let Ok(Cut::Pieces(_)) = cut(source.get(0), &grid) else { continue };
            let ((tiles, pieces), about) = (tiled(source.get(0), &grid), to_wkt(source));
            let mut total = 0.0;
            for (tile, piece) in tiles.iter().zip(pieces.iter()) {
                let (bounds, ours) = (grid.bounds(*tile), areas(piece));
                assert!(bounds.contains(&piece.bounds()) && ours.is_valid(), "{about:?} {tile:?} {ours:?}");
                let theirs = whole.intersection(&geo::Rect::new(bounds.min, bounds.max).to_polygon());
                assert!(ours.xor(&theirs).unsigned_area() < 1e-5, "{about:?} {tile:?}");
                total += ours.unsigned_area();
            }
            assert!((total - whole.unsigned_area()).abs() < 1e-10, "{about:?}");
            assert_meet(&tiles, &pieces, &grid, &about[0]);
        }
    }
}

/// Edges on one seam either are the same or do not overlap.
fn assert_meet(tiles: &[Tile], pieces: &Geometries, grid: &Grid, about: &str) {
    let mut seams = BTreeMap::<_, Vec<Xy>>::new();
    for (tile, piece) in tiles.iter().zip(pieces.iter()) {
        for edge in piece.paths().flat_map(|path| path.xy.windows(2)).map(Bounds::of) {
            for (axis, step) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let seam = tile[axis] + step;
                if [edge.min[axis], edge.max[axis]] == [grid.0[axis].seam(seam); 2] && edge.min != edge.max {
                    seams.entry((axis, seam)).or_default().push([edge.min[1 - axis], edge.max[1 - axis]]);
                }
            }
        }
    }
    for edges in seams.values() {
        let fit = |a: &Xy, b: &Xy| a == b || a[1].min(b[1]) - a[0].max(b[0]) < 1e-12;
        assert!(edges.iter().all(|a| edges.iter().all(|b| fit(a, b))), "{about} {edges:?}");
    }
}

#[test]
fn lines_on_a_lattice_keep_their_length() {
    let mut random = fastrand::Rng::with_seed(3);
    let grid = Grid::over(Bounds { min: [-2.0; 2], max: [4.0; 2] }, [3, 2]);
    let length = |it: &Geometries| -> f64 {
        it.iter().flat_map(Geometry::paths).map(|path| Euclidean.length(&geo::LineString::from(path.xy.to_vec()))).sum()
    };
    for _ in 0..1000 {
        let line: Vec<Xy> = (0..8).map(|_| [0, 1].map(|_| f64::from(random.i32(-4..7)))).collect();
        let source = of_paths(Kind::LineString, [(Role::Line, &line)]);
        let (tiles, pieces) = tiled(source.get(0), &grid);
        assert!((length(&pieces) - length(&source)).abs() < 1e-12, "{line:?}");
        assert!(tiles.iter().zip(pieces.iter()).all(|(tile, piece)| grid.bounds(*tile).contains(&piece.bounds())));
    }
}

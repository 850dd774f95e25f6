//! Gives an element its geometry. Nothing is repaired.

use std::collections::HashSet;

use super::element::{Type, Vertex};
use super::extract::{AMBIGUOUS, Extract, Kept, MISSING, Places};
use super::rings;
use crate::geometry::{Bounds, Dimensions, GeometryBuilder, Kind, Role, Xy, nest_rings};

pub struct Shaper<'a> {
    extract: &'a Extract,
    places: &'a Places,
    near: usize,
}

/// An element's ways, as far as the file has them.
#[derive(Default)]
struct Lines {
    ways: Vec<Vec<Vertex>>,
    /// The first thing found wrong.
    flaw: Option<String>,
}

impl<'a> Shaper<'a> {
    pub fn new(extract: &'a Extract, places: &'a Places) -> Self {
        Self { extract, places, near: 0 }
    }

    /// Adds the area, or else whatever lines there are, and then says why.
    pub fn push_outline(&mut self, feature: &Kept, out: &mut GeometryBuilder) -> Result<(), String> {
        let mut lines = self.lines(feature);
        match unambiguous(feature).and_then(|()| lines.close(feature.kind)) {
            Ok(()) => {
                push_area(&lines.ways, out);
                Ok(())
            }
            Err(why) => {
                push_pieces(&lines.ways, out);
                Err(why)
            }
        }
    }

    /// Adds a point inside the area, or else on the element; or a null, and then says why.
    pub fn push_point(&mut self, feature: &Kept, out: &mut GeometryBuilder) -> Result<(), String> {
        let point = self.point(feature);
        match point {
            Ok(point) => {
                out.extend_xy([point]);
                out.end_path(Role::Point);
                out.end_geometry(Kind::Point, Dimensions::XY);
            }
            Err(_) => out.push_null(),
        }
        unambiguous(feature).and(point.map(drop))
    }

    fn point(&mut self, feature: &Kept) -> Result<Xy, String> {
        if feature.kind == Type::Node {
            return feature.parts.place().ok_or_else(|| "it has no position".into());
        }
        let is_area = |tag| matches!(tag, ("type", "multipolygon" | "boundary"));
        let mut lines = self.lines(feature);
        let is_closed = (feature.kind == Type::Way || feature.tags().any(is_area)) && lines.close(feature.kind).is_ok();
        let middle = |way: &Vec<Vertex>| {
            let known: Vec<Xy> = places(way).collect();
            known.get(known.len() / 2).copied()
        };
        let nodes = feature.parts.members().iter().filter(|member| member.kind == Type::Node);
        let mut nodes = nodes.filter_map(|it| it.vertices.first().map_or_else(|| self.node(it.id).ok(), |it| it.place));
        let inside = is_closed.then(|| inside(&lines.ways)).flatten();
        let point = inside.or_else(|| lines.ways.iter().find_map(middle)).or_else(|| nodes.next());
        point.or(feature.parts.place()).ok_or_else(|| "none of its nodes is in the file".into())
    }

    fn node(&mut self, id: i64) -> Result<Xy, &'static str> {
        self.places.get(self.extract.node_ids.find(id, &mut self.near))
    }

    fn lines(&mut self, feature: &Kept) -> Lines {
        let (mut lines, extract) = (Lines::default(), self.extract);
        if feature.kind == Type::Way {
            self.add(feature.parts.vertices(), None, &mut lines);
            return lines;
        }
        let mut seen = HashSet::new();
        for member in feature.parts.members().iter().filter(|member| member.kind == Type::Way) {
            let why = match extract.ways.get(&member.id).unwrap_or(&Err(MISSING)) {
                _ if !seen.insert(member.id) => "is a member twice",
                _ if !member.vertices.is_empty() => {
                    self.add(member.vertices.iter().copied(), Some(member.id), &mut lines);
                    continue;
                }
                Ok(way) => {
                    self.add(way.vertices(), Some(member.id), &mut lines);
                    continue;
                }
                Err(why) => why,
            };
            lines.flaw.get_or_insert_with(|| format!("its way {} {why}", member.id));
        }
        lines
    }

    fn add(&mut self, vertices: impl Iterator<Item = Vertex>, member: Option<i64>, lines: &mut Lines) {
        let mut way: Vec<Vertex> = vertices.collect();
        for vertex in way.iter_mut().filter(|vertex| vertex.place.is_none()) {
            match vertex.id.map_or(Err(MISSING), |id| self.node(id)) {
                Ok(place) => vertex.place = Some(place),
                Err(why) => {
                    let of = || member.map(|id| format!(" of its way {id}")).unwrap_or_default();
                    lines.flaw.get_or_insert_with(|| format!("{}{} {why}", name(vertex), of()));
                }
            }
        }
        lines.ways.extend((!way.is_empty()).then_some(way));
    }
}

fn unambiguous(feature: &Kept) -> Result<(), String> {
    if feature.is_ambiguous { Err(format!("it {AMBIGUOUS}")) } else { Ok(()) }
}

fn name(vertex: &Vertex) -> String {
    match (vertex.id, vertex.place) {
        (Some(id), _) => format!("node {id}"),
        (None, Some([x, y])) => format!("longitude {x}, latitude {y}"),
        (None, None) => "a node".into(),
    }
}

impl Lines {
    /// Turns the ways into rings, if they make any.
    fn close(&mut self, kind: Type) -> Result<(), String> {
        self.flaw.take().map_or(Ok(()), Err)?;
        match (kind, &self.ways[..]) {
            (Type::Way, []) => return Err("it has no nodes".into()),
            (_, []) => return Err("it has no member ways".into()),
            (Type::Way, [way]) if !rings::is_closed(way) => {
                let (start, end) = (name(&way[0]), name(&way[way.len() - 1]));
                return Err(format!("it is not closed: it starts at {start} and ends at {end}"));
            }
            (Type::Way, _) => {}
            (_, ways) => {
                self.ways =
                    rings::join(ways).map_err(|end| format!("its rings do not close: one stops at {}", name(&end)))?;
            }
        }
        let short = self.ways.iter().find(|ring| ring.len() < 4);
        short.map_or(Ok(()), |ring| Err(format!("the ring at {} has fewer than three corners", name(&ring[0]))))
    }
}

fn places(line: &[Vertex]) -> impl Iterator<Item = Xy> {
    line.iter().filter_map(|vertex| vertex.place)
}

fn push_path(line: &[Vertex], role: Role, out: &mut GeometryBuilder) {
    out.extend_xy(places(line));
    out.end_path(role);
}

fn push_area(rings: &[Vec<Vertex>], out: &mut GeometryBuilder) {
    if let [ring] = rings {
        push_path(ring, Role::Shell, out);
        return out.end_geometry(Kind::Polygon, Dimensions::XY);
    }
    let mut apart = GeometryBuilder::default();
    rings.chunks(1).for_each(|ring| push_area(ring, &mut apart));
    let nested = nest_rings(&apart.finish());
    nested.iter().for_each(|(ring, role)| push_path(&rings[*ring], *role, out));
    let shells = nested.iter().filter(|(_, role)| *role == Role::Shell).count();
    out.end_geometry(if shells == 1 { Kind::Polygon } else { Kind::MultiPolygon }, Dimensions::XY);
}

/// A line is broken at a missing node, so that no edge is made up.
fn push_pieces(ways: &[Vec<Vertex>], out: &mut GeometryBuilder) {
    let pieces = ways.iter().flat_map(|way| way.split(|vertex| vertex.place.is_none())).filter(|it| it.len() > 1);
    pieces.clone().for_each(|piece| push_path(piece, Role::Line, out));
    out.end_geometry([Kind::Null, Kind::LineString, Kind::MultiLineString][pieces.count().min(2)], Dimensions::XY);
}

/// The middle of the widest stretch of the area along a parallel that is near its centre and meets no vertex.
fn inside(rings: &[Vec<Vertex>]) -> Option<Xy> {
    let rings: Vec<Vec<Xy>> = rings.iter().map(|ring| places(ring).collect()).collect();
    let centre = Bounds::of(&rings[0]).centre()[1];
    let latitudes = rings.iter().flatten().map(|place| place[1]);
    let below = latitudes.clone().filter(|y| *y <= centre).reduce(f64::max)?;
    let y = below.midpoint(latitudes.filter(|y| *y > centre).reduce(f64::min)?);
    let edges = rings.iter().flat_map(|ring| ring.iter().zip(&ring[1..])).filter(|(a, b)| (a[1] > y) != (b[1] > y));
    let mut crossings: Vec<f64> = edges.map(|(a, b)| a[0] + (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1])).collect();
    crossings.sort_by(f64::total_cmp);
    let widest = crossings.chunks_exact(2).max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
    Some([widest[0].midpoint(widest[1]), y])
}

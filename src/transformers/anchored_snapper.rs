use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::join::{Assembled, Assembler, Found, Index, JoinInputs, JoinPort, Matcher};
use super::proximity::{Neighbours, Proximity, Search};
use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;
use crate::feature::{Batch, DatumShift, Schema};
use crate::geometry::{Bounds, Dimensions, Geometries, Geometry, GeometryBuilder, Kind, Role, Xy, edges};
use crate::notes::Notes;

/// Moves the candidates' vertices onto anchors nearby. The anchors stay where they are, and do not leave.
///
/// Each vertex goes to the nearest anchor within the tolerance; of those equally near, to the first in
/// the input. A candidate leaves by `snapped` if any vertex moved, and otherwise by `untouched`. Rings
/// stay closed, and Z and M stay as they were. No vertex is added or removed, so a tolerance wider than
/// a feature's detail can make it invalid, which a GeometryValidator will find.
///
/// A line or ring that snaps across 180° gets a longitude past 180°. In a projected system it does not
/// snap across the edge of the map.
#[derive(Deserialize, JsonSchema)]
pub struct AnchoredSnapper {
    /// How far a vertex may move, such as "0.5 m". A bare number is in the system's unit, or metres on longitude and latitude.
    tolerance: String,
    /// Which vertices may move: all, or only points and the ends of lines.
    #[serde(default)]
    vertices: Vertices,
    /// Where they go: to an anchor's nearest vertex, or to the nearest place on its edges.
    #[serde(default)]
    snap_to: Target,
    #[serde(flatten)]
    shift: DatumShift,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Vertices {
    #[default]
    All,
    Ends,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Target {
    #[default]
    Vertex,
    Edge,
}

impl Transformer for AnchoredSnapper {
    const NAME: &'static str = "AnchoredSnapper";
    const INPUTS: &'static [&'static str] = &["anchor", "candidate"];
    const OUTPUTS: &'static [&'static str] = &["snapped", "untouched"];
    const EXAMPLE: &'static str =
        "anchor = \"hydrants\"\ncandidate = \"pipes\"\ntolerance = \"0.5 m\"\nvertices = \"ends\"";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let mut inputs = JoinInputs::new(context, JoinPort::measuring(Self::INPUTS, 1), &self.shift)?;
        inputs.sides[1].keeps_vertices = matches!(self.snap_to, Target::Vertex);
        inputs.reports_matches = false;
        let proximity = self.tolerance.parse().and_then(|it| Proximity::new(Search::new(Some(it), inputs.crs())?));
        let proximity = proximity.map_err(|error| error.at_key("tolerance"))?;
        inputs.sides[0].assembler = Some(Box::new(Mover));
        let outputs = vec![Ok(Schema { extent: None, ..context.inputs[1].clone() }), Ok(context.inputs[1].clone())];
        Ok(inputs.plan(Box::new(Snapping { proximity, vertices: self.vertices, target: self.snap_to }), outputs))
    }

    fn matcher(spec: &Value) -> Result<Box<dyn Matcher>> {
        let (search, vertices, target) = Deserialize::deserialize(spec)?;
        Ok(Box::new(Snapping { proximity: Proximity::new(search)?, vertices, target }))
    }
}

/// A match is a move. Its measures are the vertex's position in its feature, and its new x and y.
#[derive(Clone)]
struct Snapping {
    proximity: Proximity,
    vertices: Vertices,
    target: Target,
}

impl Matcher for Snapping {
    fn spec(&self) -> Result<Value> {
        Ok(serde_json::to_value((self.proximity.spec()?, self.vertices, self.target))?)
    }

    fn fault(&self, geometry: Geometry<'_>) -> Option<&'static str> {
        self.proximity.fault(geometry)
    }

    fn bounds(&self, geometry: Geometry<'_>) -> Bounds {
        self.proximity.bounds(geometry)
    }

    fn search_box(&self, probe: &Bounds) -> Bounds {
        self.proximity.search_box(probe)
    }

    fn index(&self, anchors: Geometries) -> Box<dyn Index> {
        let (mut pieces, mut owners) = (GeometryBuilder::default(), Vec::new());
        for (row, anchor) in (0..).zip(anchors.iter()) {
            let xy = anchor.xy();
            match self.target {
                Target::Vertex => xy.iter().for_each(|vertex| push_piece(&[*vertex], &mut pieces)),
                Target::Edge => edges(anchor).for_each(|(from, to)| push_piece(&[xy[from], xy[to]], &mut pieces)),
            }
            owners.resize(pieces.len(), row);
        }
        let pieces = pieces.finish();
        Box::new(Anchors { snapping: self.clone(), index: self.proximity.neighbours(pieces.clone()), pieces, owners })
    }
}

fn push_piece(xy: &[Xy], into: &mut GeometryBuilder) {
    into.extend_xy(xy.iter().copied());
    into.end_path(Role::Line);
    into.end_geometry(Kind::LineString, Dimensions::XY);
}

struct Anchors {
    snapping: Snapping,
    /// Each vertex or edge on its own, in input order.
    pieces: Geometries,
    owners: Vec<u32>,
    index: Neighbours,
}

impl Index for Anchors {
    fn find(&self, candidate: Geometry<'_>, found: &mut Vec<u32>) {
        self.rank(candidate, found, &mut Vec::new());
    }

    fn rank(&self, candidate: Geometry<'_>, found: &mut Vec<u32>, moves: &mut Vec<f64>) -> bool {
        let Snapping { proximity, vertices, .. } = &self.snapping;
        let mut points = GeometryBuilder::with_capacity(candidate.xy().len(), candidate.xy().len());
        candidate.xy().iter().for_each(|vertex| push_piece(&[*vertex], &mut points));
        let (points, mut nearest, mut distances) = (points.finish(), Vec::new(), Vec::new());
        let roles = candidate
            .paths()
            .flat_map(|it| (1..=it.xy.len()).map(move |nth| (it.role, nth == 1 || nth == it.xy.len())));
        for (at, ((role, is_end), &vertex)) in roles.zip(candidate.xy()).enumerate() {
            if *vertices == Vertices::Ends && !(is_end && matches!(role, Role::Point | Role::Line)) {
                continue;
            }
            self.index.nearest(points.get(at), 1, &mut nearest, &mut distances);
            let Some((piece, _)) = nearest.pop().zip(distances.pop()).filter(|(_, distance)| *distance > 0.0) else {
                continue;
            };
            let ends = self.pieces.get(piece as usize).xy();
            let place = proximity.gauge.nearest_on([ends[0], ends[ends.len() - 1]], vertex);
            let place = match role {
                Role::Point => Some(place),
                _ => proximity.gauge.on_same_side(place, vertex, proximity.reach()),
            };
            if let Some([x, y]) = place.filter(|place| *place != vertex) {
                found.push(self.owners[piece as usize]);
                moves.extend([at as f64, x, y]);
            }
        }
        true
    }
}

struct Mover;

impl Assembler for Mover {
    fn assemble<'a>(&'a self, Found { features, matches, .. }: Found<'a>, _: &'a Notes) -> Assembled<'a> {
        let (mut xy, mut start) = (features.geometry.xy().to_vec(), 0);
        let mut rows = [Vec::new(), Vec::new()];
        for (row, geometry) in features.geometry.iter().enumerate() {
            let moves = matches.measures_of(row);
            moves.as_chunks().0.iter().for_each(|&[at, x, y]| xy[start + at as usize] = [x, y]);
            rows[usize::from(moves.is_empty())].push(row as u32);
            start += geometry.xy().len();
        }
        let moved = Batch { geometry: features.geometry.with_xy(xy), ..features };
        let ports = rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
        Box::new(ports.map(move |(port, rows)| Ok((port, moved.take(&rows)?))))
    }
}

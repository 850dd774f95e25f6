use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::join::{Assembled, Assembler, Found, Index, JoinInputs, JoinPort, Matcher};
use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;
use crate::feature::{Batch, DatumShift, Schema};
use crate::geometry::boolean::{Clipped, Stencil, clip, push_parts};
use crate::geometry::{Bounds, BoxTree, Family, Geometries, Geometry, GeometryBuilder, GeometryType};
use crate::notes::Notes;

/// Divides points, lines and areas between the inside and the outside of all clippers together.
///
/// A candidate that is not cut leaves by one port, unchanged. One that is cut leaves once by each,
/// with all its attributes and with its pieces as one multi-part geometry; pieces of areas are valid.
/// A point or a stretch of line on a clipper's boundary is inside. A line or an area that only
/// touches a clipper is outside, and so is a null or empty geometry.
///
/// Z and M are interpolated at cuts. Where a clipper's boundary runs through an area they change
/// evenly from one cut to the next, and a ring that meets no edge of the area is level with the
/// edge nearest to its start. Invalid clippers are taken by the even-odd rule, and an invalid
/// candidate loses no area. A clipper that is not an area is rejected.
#[derive(Deserialize, JsonSchema)]
pub struct Clipper {
    #[serde(flatten)]
    shift: DatumShift,
}

impl Transformer for Clipper {
    const NAME: &'static str = "Clipper";
    const INPUTS: &'static [&'static str] = &["clipper", "candidate"];
    const OUTPUTS: &'static [&'static str] = &["inside", "outside"];
    const EXAMPLE: &'static str = "clipper = \"parks\"\ncandidate = \"paths\"";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let mut ports = JoinPort::measuring(Self::INPUTS, 1);
        ports[1].family = Some(Family::Area);
        let mut inputs = JoinInputs::new(context, ports, &self.shift)?;
        inputs.reports_matches = false;
        inputs.sides[0].assembler = Some(Box::<Cutter>::default());
        let mut schema = Schema { extent: None, ..context.inputs[1].clone() };
        for family in [Family::Line, Family::Area] {
            if schema.geometry.allows(family.single()) || schema.geometry.allows(family.multi()) {
                schema.geometry = schema.geometry.union(GeometryType::of_family(family, schema.geometry.dimensions));
            }
        }
        Ok(inputs.plan(Box::new(BoxesMeet), vec![Ok(schema.clone()), Ok(schema)]))
    }

    fn matcher(_: &Value) -> Result<Box<dyn Matcher>> {
        Ok(Box::new(BoxesMeet))
    }
}

/// Cutting makes the exact test anyway.
struct BoxesMeet;

impl Matcher for BoxesMeet {
    fn spec(&self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn index(&self, clippers: Geometries) -> Box<dyn Index> {
        let boxes: Vec<Bounds> = clippers.iter().map(Geometry::bounds).collect();
        Box::new(Boxes { tree: BoxTree::new(&boxes), boxes })
    }
}

struct Boxes {
    boxes: Vec<Bounds>,
    tree: BoxTree,
}

impl Index for Boxes {
    fn find(&self, candidate: Geometry<'_>, found: &mut Vec<u32>) {
        let bounds = candidate.bounds();
        // The tree's near misses differ from tile to tile.
        self.tree.search(&bounds, |row| found.extend(self.boxes[row as usize].intersects(&bounds).then_some(row)));
    }
}

/// Keeps a stencil for each clipper that has been used, by row id.
#[derive(Default)]
struct Cutter(OnceLock<Vec<OnceLock<Box<Stencil>>>>);

impl Assembler for Cutter {
    fn assemble<'a>(&'a self, found: Found<'a>, notes: &'a Notes) -> Assembled<'a> {
        let stencils = self.0.get_or_init(|| (0..found.other_shapes.len()).map(|_| OnceLock::new()).collect());
        let clipper = |id: &u32| {
            let (area, kept) = (found.other_shapes.geometry(*id), &stencils[*id as usize]);
            (area, &**kept.get_or_init(|| Box::new(Stencil::new(area))))
        };
        let mut sides: [(Vec<u32>, GeometryBuilder); 2] = Default::default();
        let (mut clippers, mut cut) = (Vec::new(), 0);
        for ((row, candidate), ids) in (0..).zip(found.features.geometry.iter()).zip(found.matches.iter()) {
            clippers.clear();
            clippers.extend(ids.iter().map(clipper));
            match clip(candidate, &clippers) {
                Clipped::Cut(pieces) => {
                    cut += 1;
                    for ((rows, shapes), parts) in sides.iter_mut().zip(pieces) {
                        rows.push(row);
                        push_parts(&parts, candidate, shapes);
                    }
                }
                whole => {
                    let (rows, shapes) = &mut sides[usize::from(matches!(whole, Clipped::Outside))];
                    rows.push(row);
                    shapes.push(candidate);
                }
            }
        }
        notes.count("cut, and so in both outputs", cut);
        let attributes = Batch { geometry: Geometries::nulls(found.features.len()), ..found.features };
        Box::new(sides.into_iter().enumerate().map(move |(port, (rows, shapes))| {
            Ok((port, Batch { geometry: shapes.finish(), ..attributes.take(&rows)? }))
        }))
    }
}

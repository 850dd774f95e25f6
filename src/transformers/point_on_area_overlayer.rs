use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::join::{Index, JoinInputs, JoinPort, Matcher};
use super::merge::{Merge, MergeOptions, MergeTo};
use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;
use crate::feature::DatumShift;
use crate::geometry::{AreaLocator, Bounds, BoxTree, Family, Geometries, Geometry, Location};

/// Finds the areas that each point is in, and the points in each area.
///
/// Every feature leaves once, in input order, with its number of matches and the attributes of the
/// first. Multi-part features stay whole, and match if any part does. Invalid polygons are tested by
/// the even-odd rule. A null or empty geometry matches nothing; one of the wrong kind is rejected.
#[derive(Deserialize, JsonSchema)]
pub struct PointOnAreaOverlayer {
    /// Which areas a point on a boundary matches: all whose boundary it is on, none of them, or the first.
    #[serde(default)]
    boundary: Boundary,
    /// The attribute that receives the number of matches.
    #[serde(default = "default_attribute")]
    attribute: String,
    #[serde(flatten)]
    merge: MergeOptions,
    #[serde(flatten)]
    shift: DatumShift,
}

fn default_attribute() -> String {
    "_overlaps".into()
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Boundary {
    #[default]
    Include,
    Exclude,
    First,
}

impl Transformer for PointOnAreaOverlayer {
    const NAME: &'static str = "PointOnAreaOverlayer";
    const INPUTS: &'static [&'static str] = &["point", "area"];
    const OUTPUTS: &'static [&'static str] = &["point", "area"];
    const EXAMPLE: &'static str = "point = \"addresses\"\narea = \"zones\"\nattributes = [\"ZONE\"]";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let port =
            |name, input, family, outputs| JoinPort { name, input, family: Some(family), outputs, keeps_system: false };
        let ports = [port("point", 0, Family::Point, &[0]), port("area", 1, Family::Area, &[1])];
        let (mut inputs, mut outputs) = (JoinInputs::new(context, ports, &self.shift)?, Vec::new());
        self.merge.check(&[&context.inputs[0], &context.inputs[1]])?;
        for (own, other) in [(0, 1), (1, 0)] {
            let merge = Merge::plan(
                &context.inputs[own],
                &context.inputs[other],
                Self::INPUTS[other],
                &self.attribute,
                &self.merge,
            );
            outputs.push(merge.as_ref().map(|merge| merge.schema.clone()).map_err(Clone::clone));
            inputs.sides[own].assembler = merge.ok().map(|merge| Box::new(MergeTo(merge, own)) as _);
        }
        Ok(inputs.plan(Box::new(self.boundary), outputs))
    }

    fn matcher(spec: &Value) -> Result<Box<dyn Matcher>> {
        Ok(Box::new(Boundary::deserialize(spec)?))
    }
}

impl Matcher for Boundary {
    fn spec(&self) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    fn index(&self, areas: Geometries) -> Box<dyn Index> {
        let tree = BoxTree::new(&areas.iter().map(Geometry::bounds).collect::<Vec<_>>());
        let locators = areas.iter().map(|_| AreaLocator::default()).collect();
        Box::new(Areas { areas, tree, locators, boundary: *self })
    }
}

struct Areas {
    areas: Geometries,
    tree: BoxTree,
    locators: Vec<AreaLocator>,
    boundary: Boundary,
}

impl Index for Areas {
    fn find(&self, points: Geometry<'_>, found: &mut Vec<u32>) {
        for point in points.xy() {
            let mut first_touched = u32::MAX;
            self.tree.search(&Bounds::at(*point), |area| {
                match (self.locators[area as usize].locate(self.areas.get(area as usize), *point), self.boundary) {
                    (Location::Inside, _) | (Location::Boundary, Boundary::Include) => found.push(area),
                    (Location::Boundary, Boundary::First) => first_touched = first_touched.min(area),
                    _ => {}
                }
            });
            found.extend((first_touched != u32::MAX).then_some(first_touched));
        }
    }
}

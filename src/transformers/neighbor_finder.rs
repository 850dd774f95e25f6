use std::num::NonZeroU32;
use std::sync::Arc;

use arrow_array::Float64Array;
use arrow_schema::DataType;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::join::{Assembled, Assembler, Found, JoinInputs, JoinPort, Matcher};
use super::merge::{Merge, MergeOptions};
use super::proximity::{self, Proximity, Search};
use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::{Error, Result};
use crate::feature::{DatumShift, Field, Length};
use crate::notes::Notes;

/// Finds the candidates that are nearest to each base feature.
///
/// A base leaves by `matched` once for each of its neighbours, nearest first, with their distance and
/// that candidate's attributes. Of candidates equally near, the earlier in the input comes first. A base
/// with no neighbour, or no geometry, leaves by `unmatched` as it came.
///
/// The distance is the least between the two geometries, without Z, and 0 if they meet. It is in the
/// unit of the bases' system. It is in metres on the ground, across 180° and the poles too, if that
/// system is longitude and latitude, if `max_distance` has any unit, or with `metres = true`.
#[derive(Deserialize, JsonSchema)]
pub struct NeighborFinder {
    /// How many neighbours to find for each base.
    #[serde(default = "one")]
    count: NonZeroU32,
    /// Leave out candidates that are farther than this, such as 500 or "2 km". Default: no limit.
    max_distance: Option<String>,
    /// Measure in metres on the ground, whatever the coordinate system.
    #[serde(default)]
    metres: bool,
    /// Where both ports take the same stream, do not count a feature as its own neighbour.
    #[serde(default)]
    ignore_self: bool,
    /// The attribute that receives the distance.
    #[serde(default = "default_attribute")]
    attribute: String,
    /// The attribute that receives the number of neighbours found.
    #[serde(default = "default_count_attribute")]
    count_attribute: String,
    /// Take only these attributes from the candidates. Default: all.
    attributes: Option<Vec<String>>,
    #[serde(flatten)]
    shift: DatumShift,
}

fn one() -> NonZeroU32 {
    NonZeroU32::MIN
}

fn default_attribute() -> String {
    "_distance".into()
}

fn default_count_attribute() -> String {
    "_neighbors".into()
}

impl Transformer for NeighborFinder {
    const NAME: &'static str = "NeighborFinder";
    const INPUTS: &'static [&'static str] = &["base", "candidate"];
    const OUTPUTS: &'static [&'static str] = &["matched", "unmatched"];
    const EXAMPLE: &'static str = "base = \"addresses\"\ncandidate = \"hydrants\"\nmax_distance = \"150 m\"";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let mut inputs = JoinInputs::new(context, JoinPort::measuring(Self::INPUTS, 0), &self.shift)?;
        if self.ignore_self && !context.has_one_stream {
            return Err(Error::usage("ignore_self needs the same stream on both ports")
                .help("give base and candidate the same step")
                .at_key("ignore_self"));
        }
        inputs.ignores_self = self.ignore_self;
        let search = || {
            let mut search =
                Search::new(self.max_distance.as_deref().map(str::parse::<Length>).transpose()?, inputs.crs())?;
            search.has_unit |= self.metres;
            search.count = Some(self.count.get() as usize + usize::from(self.ignore_self));
            Proximity::new(search)
        };
        let key = if self.max_distance.is_some() { "max_distance" } else { "metres" };
        let proximity = search().map_err(|error| error.at_key(key))?;
        if proximity.gauge.is_in_metres() {
            context.notes.say(format!("\"{}\" is in metres on the ground", self.attribute));
        }

        let (bases, candidates) = (&context.inputs[0], &context.inputs[1]);
        let options = MergeOptions::deserialize(json!({ "attributes": self.attributes, "matches": "all" }))?;
        options.check(&[candidates])?;
        // The distance joins the bases' own attributes, so that a candidate's of the same name is renamed.
        let mut own = bases.clone();
        own.add(Field::new(&self.attribute, DataType::Float64), "attribute")?;
        own.clone().add(Field::new(&self.count_attribute, DataType::Int32), "count_attribute")?;
        let merge = Merge::plan(&own, candidates, "candidate", &self.count_attribute, &options)?;
        let outputs = vec![Ok(merge.schema.clone()), Ok(bases.clone())];
        inputs.sides[0].assembler = Some(Box::new(WithDistance(merge)));
        Ok(inputs.plan(Box::new(proximity), outputs))
    }

    fn matcher(spec: &Value) -> Result<Box<dyn Matcher>> {
        proximity::from_spec(spec)
    }
}

struct WithDistance(Merge);

impl Assembler for WithDistance {
    fn assemble<'a>(&'a self, found: Found<'a>, notes: &'a Notes) -> Assembled<'a> {
        self.0.renames.iter().for_each(|rename| notes.say(rename));
        let Found { features, matches, others, .. } = found;
        let (unmatched, matched): (Vec<u32>, Vec<u32>) =
            (0..features.len() as u32).partition(|row| matches.of(*row as usize).is_empty());
        let mut bases = match features.take(&matched) {
            Ok(bases) => bases,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let (column, mut distances) = (bases.columns.len(), matches.measures().to_vec().into_iter());
        bases.columns.push(Arc::new(Float64Array::new_null(bases.len())));
        let merged = self.0.apply(&bases, matches.without_unmatched(), others).map(move |merged| {
            let (_, mut batch) = merged?;
            batch.columns[column] = Arc::new(Float64Array::from_iter_values(distances.by_ref().take(batch.len())));
            Ok((0, batch))
        });
        Box::new((!unmatched.is_empty()).then(|| Ok((1, features.take(&unmatched)?))).into_iter().chain(merged))
    }
}

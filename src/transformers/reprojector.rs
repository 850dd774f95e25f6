use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Emitted, Plan, PlanContext, Transformer, Work};
use crate::error::{Error, Result};
use crate::feature::{Batch, Crs, DatumShift, Faults, Reprojection, Schema, Screened};
use crate::notes::Notes;

/// Moves x and y into another coordinate system. Z and M stay as they are.
///
/// The summary names each operation used, and its accuracy. A feature that cannot be transformed is rejected.
#[derive(Deserialize, JsonSchema)]
pub struct Reprojector {
    /// The system to go to: a code such as "EPSG:4326", WKT or a PROJ string.
    to_crs: String,
    #[serde(flatten)]
    shift: DatumShift,
}

impl Transformer for Reprojector {
    const NAME: &'static str = "Reprojector";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["reprojected"];
    const EXAMPLE: &'static str = "input = \"addresses\"\nto_crs = \"EPSG:4326\"";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let (input, notes) = (&context.inputs[0], context.notes.clone());
        let target = Crs::parse(&self.to_crs).map_err(|error| error.at_key("to_crs"))?;
        let reprojection = towards(input, &target, &self.shift, &notes).map_err(|error| error.at_key("to_crs"))?;
        let work = move |batch, _| reprojected(batch, reprojection.as_ref(), Faults::default(), &notes);
        Ok(Plan {
            outputs: vec![Ok(Schema { crs: Some(target), extent: None, ..input.clone() })],
            rejected: Some(input.rejected()),
            dataset: None,
            work: Work::PerFeature(Box::new(work)),
        })
    }
}

/// Nothing if there is nothing to move.
pub(super) fn towards(
    schema: &Schema,
    target: &Crs,
    shift: &DatumShift,
    notes: &Notes,
) -> Result<Option<Reprojection>> {
    match &schema.crs {
        _ if schema.geometry.is_none() => Ok(None),
        None => Err(Error::usage("the input has no coordinate system to reproject from")
            .help("say which it is in with crs = \"EPSG:…\" on the reader (flag: --crs)")),
        Some(source) if source.same_as(target)? => Ok(None),
        Some(source) => {
            notes.say(format!("reprojected from {source} to {target}"));
            Reprojection::new(source, target, shift).map(Some)
        }
    }
}

/// Rejected features keep the coordinates that they came with.
pub(super) fn reprojected(
    batch: Batch,
    way: Option<&Reprojection>,
    mut faults: Faults,
    notes: &Notes,
) -> Result<Emitted> {
    let moved = way.map(|way| way.apply(&batch.geometry, &mut faults, notes)).transpose()?;
    let Screened { mut sound, rejected } = batch.screen(&faults)?;
    if let Some(moved) = moved {
        sound.geometry = faults.without_faulty(moved);
    }
    Ok(Emitted { outputs: vec![sound], rejected, filtered: 0 })
}

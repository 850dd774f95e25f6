use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Plan, PlanContext, Transformer, Work};
use crate::error::Result;
use crate::formats::{self, Dataset, DatasetName, Target, WriteOptions};

/// Writes a dataset. It appears only when the whole run has succeeded.
///
/// A value that the format cannot hold fails the run, and a change that the format forces is reported.
#[derive(Deserialize, JsonSchema)]
pub struct Writer {
    /// What to write. The extension gives the format, and missing folders are made.
    dataset: DatasetName,
    #[serde(flatten)]
    options: WriteOptions,
}

impl Transformer for Writer {
    const NAME: &'static str = "Writer";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "input = \"overlay.point\"\ndataset = \"zoned.shp\"";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let plan = |dataset: Dataset| {
            let (label, schema, notes) = (dataset.to_string(), context.inputs[0].clone(), context.notes.clone());
            let output =
                formats::create(Target { dataset, schema, options: self.options, existing: context.existing, notes })?;
            Ok(Plan { outputs: Vec::new(), rejected: None, dataset: Some(label), work: Work::Sink(output) })
        };
        Dataset::parse(&self.dataset.0, context.folder).and_then(plan).map_err(|error| error.at_key("dataset"))
    }
}

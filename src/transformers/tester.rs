use arrow_buffer::BooleanBuffer;
use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Emitted, Plan, PlanContext, Transformer, Work};
use crate::error::Result;
use crate::feature::{Batch, Expression, Sql};

/// Sends each feature to `passed` if a test is true, and to `failed` if it is false or null.
#[derive(Deserialize, JsonSchema)]
pub struct Tester {
    /// The test, in SQL.
    test: Sql,
}

impl Transformer for Tester {
    const NAME: &'static str = "Tester";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["passed", "failed"];
    const EXAMPLE: &'static str = "input = \"overlay.point\"\ntest = \"_overlaps > 0\"";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let schema = &context.inputs[0];
        let test = Expression::test(&self.test, context.parameters, schema).map_err(|error| error.at_key("test"))?;
        let work = move |batch: Batch, _| {
            let passes = test.passes(&batch)?;
            let select = |rows: &BooleanBuffer| batch.take(&rows.set_indices_u32().collect::<Vec<_>>());
            Ok(Emitted { outputs: vec![select(&passes)?, select(&!&passes)?], ..Emitted::default() })
        };
        let outputs = vec![Ok(schema.clone()), Ok(schema.clone())];
        Ok(Plan { outputs, rejected: None, dataset: None, work: Work::PerFeature(Box::new(work)) })
    }
}

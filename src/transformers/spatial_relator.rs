use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;

#[derive(Deserialize, JsonSchema)]
pub struct SpatialRelator {}

impl Transformer for SpatialRelator {
    const NAME: &'static str = "SpatialRelator";
    const INPUTS: &'static [&'static str] = &["requestor", "supplier"];
    const OUTPUTS: &'static [&'static str] = &["output"];
    const EXAMPLE: &'static str = "";

    fn plan(self, _: &PlanContext<'_>) -> Result<Plan> {
        todo!()
    }
}

use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;

#[derive(Deserialize, JsonSchema)]
pub struct Bufferer {}

impl Transformer for Bufferer {
    const NAME: &'static str = "Bufferer";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["buffered"];
    const EXAMPLE: &'static str = "";

    fn plan(self, _: &PlanContext<'_>) -> Result<Plan> {
        todo!()
    }
}

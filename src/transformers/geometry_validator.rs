use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;

#[derive(Deserialize, JsonSchema)]
pub struct GeometryValidator {}

impl Transformer for GeometryValidator {
    const NAME: &'static str = "GeometryValidator";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["passed", "failed", "repaired", "issues"];
    const EXAMPLE: &'static str = "";

    fn plan(self, _: &PlanContext<'_>) -> Result<Plan> {
        todo!()
    }
}

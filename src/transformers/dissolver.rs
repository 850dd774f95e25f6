use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;

#[derive(Deserialize, JsonSchema)]
pub struct Dissolver {}

impl Transformer for Dissolver {
    const NAME: &'static str = "Dissolver";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["area"];
    const EXAMPLE: &'static str = "";

    fn plan(self, _: &PlanContext<'_>) -> Result<Plan> {
        todo!()
    }
}

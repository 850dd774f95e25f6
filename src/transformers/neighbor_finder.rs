use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;

#[derive(Deserialize, JsonSchema)]
pub struct NeighborFinder {}

impl Transformer for NeighborFinder {
    const NAME: &'static str = "NeighborFinder";
    const INPUTS: &'static [&'static str] = &["base", "candidate"];
    const OUTPUTS: &'static [&'static str] = &["matched", "unmatched"];
    const EXAMPLE: &'static str = "";

    fn plan(self, _: &PlanContext<'_>) -> Result<Plan> {
        todo!()
    }
}

use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;

#[derive(Deserialize, JsonSchema)]
pub struct Clipper {}

impl Transformer for Clipper {
    const NAME: &'static str = "Clipper";
    const INPUTS: &'static [&'static str] = &["clipper", "candidate"];
    const OUTPUTS: &'static [&'static str] = &["inside", "outside"];
    const EXAMPLE: &'static str = "";

    fn plan(self, _: &PlanContext<'_>) -> Result<Plan> {
        todo!()
    }
}

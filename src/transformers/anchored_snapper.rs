use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Plan, PlanContext, Transformer};
use crate::error::Result;

#[derive(Deserialize, JsonSchema)]
pub struct AnchoredSnapper {}

impl Transformer for AnchoredSnapper {
    const NAME: &'static str = "AnchoredSnapper";
    const INPUTS: &'static [&'static str] = &["anchor", "candidate"];
    const OUTPUTS: &'static [&'static str] = &["snapped", "untouched"];
    const EXAMPLE: &'static str = "";

    fn plan(self, _: &PlanContext<'_>) -> Result<Plan> {
        todo!()
    }
}

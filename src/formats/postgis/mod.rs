//! PostGIS.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Format;

pub(super) const FORMAT: Format =
    Format { name: "PostGIS", extensions: &[], keys: &[], layers: |_| todo!(), open: |_| todo!(), writing: None };

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct PostgisReadOptions {}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct PostgisWriteOptions {}

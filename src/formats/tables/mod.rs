//! CSV and Excel.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Format;

pub(super) const CSV: Format = Format {
    name: "CSV",
    extensions: &["csv", "tsv", "txt"],
    keys: &[],
    layers: |_| todo!(),
    open: |_| todo!(),
    writing: None,
};

pub(super) const EXCEL: Format =
    Format { name: "XLSX", extensions: &["xlsx"], keys: &[], layers: |_| todo!(), open: |_| todo!(), writing: None };

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct TableReadOptions {}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct TableWriteOptions {}

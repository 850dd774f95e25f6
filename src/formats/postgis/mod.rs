//! PostGIS, in and out by binary COPY.

mod catalog;
mod connection;
mod decode;
mod encode;
mod filter;
mod geometry_column;
mod layout;
mod load;
mod names;
mod read;
mod selection;
mod settings;
mod srid;
mod write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::append::Append;
use super::{Format, Writing};

pub(super) const FORMAT: Format = Format {
    name: "PostGIS",
    extensions: &[],
    keys: &["query", "geometry_column", "keep_case"],
    layers: read::layers,
    open: read::open,
    writing: Some(Writing { create: write::create, append: Append::Itself, is_layered: true, keeps_styles: false }),
};

/// The signature, no flags, and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: &[u8] = &[0xff, 0xff];

/// PostgreSQL counts from 2000, and Arrow from 1970.
const EPOCH_DAYS: i32 = 10_957;
const DAY_MICROSECONDS: i64 = 86_400_000_000;
const EPOCH_MICROSECONDS: i64 = EPOCH_DAYS as i64 * DAY_MICROSECONDS;

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct PostgisReadOptions {
    /// PostGIS: a SELECT statement to read, in place of a table.
    query: Option<String>,
    /// PostGIS: the column with the features' geometry, where there are several. Default: the first.
    geometry_column: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct PostgisWriteOptions {
    /// PostGIS: keep the letter case of attribute names, which otherwise become lower case.
    #[serde(default)]
    keep_case: bool,
}

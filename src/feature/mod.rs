//! Features in batches, their schema and coordinate system, and expressions over them.

mod batch;
mod crs;
mod expression;
mod faithful;
mod proj_handle;
mod reprojection;
mod ruler;
mod schema;
mod table;
mod text;
mod unite;

pub use batch::{BATCH_BYTES, BATCH_ROWS, Batch, Faults, Screened, positioned};
pub use crs::Crs;
pub use expression::{Expression, Parameters, Sql};
pub use reprojection::{DatumShift, Reprojection};
pub use ruler::{Frame, Length, NEGLIGIBLE_DISTORTION, Ruler, earth_centred};
pub use schema::{Field, Schema, UTC, type_name};
pub use table::Table;
pub use text::as_text;
pub use unite::{Conform, require_one_crs, unite};

//! GIS batch work that splits itself across cores, with an answer that never depends on the split.
//!
//! ```
//! let folder = tempfile::tempdir()?;
//! let mut pipeline = tilework::Pipeline::from_file("examples/address-to-zone.toml")?;
//! pipeline.set("output", &folder.path().join("zoned.shp").to_string_lossy())?;
//! let report = tilework::run(&pipeline, &tilework::Options::default())?;
//! assert!(report.to_string().contains("points matched"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Large joins start worker processes. Either point [`Options::worker_program`] at an installed
//! `tilework` of the same version, or call [`serve`] when your program's first argument is `worker`.

#![warn(missing_docs)]

// Each module uses only those above it.
mod secrets;

mod error;
mod notes;
mod threads;

mod geometry;

mod feature;

mod scratch;

mod formats;

mod transformers;

mod pipeline;

mod partition;

mod runtime;

mod cli;

pub use cli::main;
pub use error::{Error, ErrorKind, Result};
pub use formats::Existing;
pub use partition::Tiles;
pub use pipeline::Pipeline;
pub use runtime::{Options, Report, Workers, check, run, serve};

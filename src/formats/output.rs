//! What a format is given for writing.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dataset, Publication};
use crate::error::{Error, Result};
use crate::feature::{Batch, Schema};
use crate::geometry::{Bounds, GeometryType};
use crate::notes::Notes;
use crate::scratch::{Held, Scratch};
use crate::threads::Threads;

/// How to write a dataset.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct WriteOptions {
    /// The format, where the extension does not give it: a GDAL driver's name, such as "GML".
    pub format: Option<String>,
    /// Cut text that is too long for the format, and write null for other values that it cannot hold.
    #[serde(default)]
    pub truncate: bool,
    #[serde(flatten)]
    pub(super) table: super::tables::TableWriteOptions,
    #[serde(flatten)]
    pub(super) postgis: super::postgis::PostgisWriteOptions,
    #[serde(flatten)]
    pub(super) ogr: super::ogr::OgrWriteOptions,
}

impl WriteOptions {
    pub fn lossy() -> Self {
        Self { truncate: true, ..Self::default() }
    }
}

/// What to do with an output layer that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Stop before any work is done.
    #[default]
    Refuse,
    /// Replace it, once the whole run has succeeded.
    Overwrite,
    /// Add to it, once the whole run has succeeded.
    Append,
}

impl Existing {
    /// Call it when `what` was found to exist.
    pub(super) fn permit(self, what: impl std::fmt::Display) -> Result<()> {
        match self {
            Existing::Refuse => Err(Error::failed(format!("{what} exists already"))
                .help("pass --overwrite to replace it, or --append to add to it")),
            Existing::Overwrite | Existing::Append => Ok(()),
        }
    }
}

/// A request to write.
#[derive(Clone)]
pub struct Target {
    pub dataset: Dataset,
    pub schema: Schema,
    pub options: WriteOptions,
    pub existing: Existing,
    pub notes: Notes,
}

/// A stream of batches, in order.
pub type Features<'a> = Box<dyn Iterator<Item = Result<Batch>> + 'a>;

/// What a run lends to its writers.
#[derive(Clone, Copy)]
pub struct WriteContext<'a> {
    pub threads: &'a Threads,
    pub scratch: &'a Scratch,
    pub publication: &'a Publication,
}

/// A layer that is ready to be written.
pub trait Output: Send {
    /// The same for all layers of one dataset, however it was spelled; and the layer, if the dataset can have several.
    /// Layers of one dataset are written one after another.
    fn identity(&self) -> (PathBuf, Option<String>);

    fn exists(&self) -> bool;

    /// Writes where users cannot see it yet, and leaves the last step to the context's publication.
    fn write(self: Box<Self>, features: Features<'_>, context: WriteContext<'_>) -> Result<()>;
}

/// An output whose stream passes through `adapt` first.
pub(super) fn adapted(
    output: Box<dyn Output>,
    adapt: impl for<'a> FnOnce(Features<'a>) -> Features<'a> + Send + 'static,
) -> Box<dyn Output> {
    struct Adapted<F>(Box<dyn Output>, F);

    impl<F: for<'a> FnOnce(Features<'a>) -> Features<'a> + Send> Output for Adapted<F> {
        fn identity(&self) -> (PathBuf, Option<String>) {
            self.0.identity()
        }

        fn exists(&self) -> bool {
            self.0.exists()
        }

        fn write(self: Box<Self>, features: Features<'_>, context: WriteContext<'_>) -> Result<()> {
            self.0.write(self.1(features), context)
        }
    }
    Box::new(Adapted(output, adapt))
}

/// A whole stream put aside, for formats that must know all of it before they start.
pub struct Spool {
    batches: Vec<Held>,
    /// The kinds and dimensions that occur.
    pub geometry: GeometryType,
    pub extent: Bounds,
}

impl Spool {
    pub fn new(features: Features<'_>, scratch: &Scratch) -> Result<Self> {
        let mut spool = Self { batches: Vec::new(), geometry: GeometryType::NONE, extent: Bounds::EMPTY };
        for batch in features {
            let batch = batch?;
            spool.geometry = spool.geometry.union(batch.geometry.geometry_type());
            spool.extent = spool.extent.union(batch.geometry.bounds());
            spool.batches.push(scratch.hold(batch)?);
        }
        Ok(spool)
    }

    /// The stream, as often as it is needed.
    pub fn features(&self) -> Features<'_> {
        Box::new(self.batches.iter().map(Held::batch))
    }
}

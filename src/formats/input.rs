//! What a format gives for reading.

use std::fs::File;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Dataset;
use super::encoding::Encoding;
use crate::error::{Error, Result};
use crate::feature::{Batch, Crs, Faults, Schema};
use crate::geometry::Bounds;
use crate::notes::Notes;

/// How to read a dataset.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct ReadOptions {
    /// The format, where the extension does not give it: a GDAL driver's name, such as "GML".
    pub format: Option<String>,
    /// The coordinate system that the data is in, such as "EPSG:26910", in place of what it declares. Nothing is moved.
    pub crs: Option<String>,
    /// The character encoding of the dataset's text, such as "windows-1252", in place of what it declares.
    pub encoding: Option<String>,
    #[serde(flatten)]
    pub(super) table: super::tables::TableReadOptions,
    #[serde(flatten)]
    pub(super) postgis: super::postgis::PostgisReadOptions,
    #[serde(flatten)]
    pub(super) ogr: super::ogr::OgrReadOptions,
}

impl ReadOptions {
    pub(super) fn encoding(&self) -> Result<Option<Encoding>> {
        let unknown =
            |name: &str| Error::usage(format!("\"{name}\" is not an encoding")).help("try utf-8 or windows-1252");
        self.encoding
            .as_deref()
            .map(|name| Encoding::named(name).ok_or_else(|| unknown(name).at_key("encoding")))
            .transpose()
    }

    pub(super) fn crs(&self) -> Result<Option<Crs>> {
        self.crs.as_deref().map(Crs::parse).transpose().map_err(|error| error.at_key("crs"))
    }
}

/// What the reader will drop in any case. A format may save itself the work, as long as it leaves out nothing else.
#[derive(Default)]
pub struct Hints {
    /// Only features for which this is true are wanted. Its parameters are bound, and its names not yet checked.
    pub filter: Option<sqlparser::ast::Expr>,
    /// Only features whose box meets this one are wanted.
    pub bbox: Option<Bounds>,
}

/// A request to read.
pub struct Source<'a> {
    pub dataset: &'a Dataset,
    pub options: &'a ReadOptions,
    pub hints: &'a Hints,
    pub notes: &'a Notes,
}

/// Decodes one batch, on any thread. A row with a fault has nulls where it could not be read, and is rejected.
pub type Chunk = Box<dyn FnOnce() -> Result<(Batch, Faults)> + Send>;

/// An open layer.
pub struct Input {
    pub schema: Schema,
    /// The iterator does what must be done in order, and leaves the rest to each chunk.
    /// It fails on a damaged file; it never just ends early.
    pub chunks: Box<dyn Iterator<Item = Result<Chunk>> + Send>,
}

impl Input {
    /// `crs` is easily taken for `to_crs`.
    pub(super) fn relabel(&mut self, crs: Crs, source: &Source<'_>) -> Result<()> {
        let latitude = self.schema.extent.map_or(0.0, |extent| extent.min[1].abs().min(extent.max[1].abs()));
        if latitude > 360.0 && crs.is_geographic()? {
            return Err(Error::usage(format!("{} cannot be in {crs}: it has a y of {latitude}", source.dataset))
                .help("crs says what the coordinates are; to reproject them, use to_crs (flag: --to-crs)")
                .at_key("crs"));
        }
        if let Some(declared) = self.schema.crs.as_ref().filter(|declared| !declared.same_as(&crs).unwrap_or(false)) {
            source.notes.say(format!("its coordinates are taken as {crs}, though it declares {declared}"));
        }
        self.schema.crs = Some(crs);
        Ok(())
    }

    /// Gives every field a name of its own, and every error the dataset's name.
    pub(super) fn tidied(mut self, source: &Source<'_>) -> Self {
        for at in 0..self.schema.fields.len() {
            let name = self.schema.fields[at].name.clone();
            if name.is_empty() || self.schema.names().take(at).any(|earlier| earlier == name) {
                let fresh =
                    self.schema.free_name(&if name.is_empty() { format!("field_{}", at + 1) } else { name.clone() });
                source.notes.say(format!(
                    "field {} is read as \"{fresh}\", since its name \"{name}\" is empty or taken",
                    at + 1
                ));
                self.schema.fields[at].name = fresh;
            }
        }
        let name = source.dataset.to_string();
        let chunks = self.chunks.map(move |chunk| {
            let (chunk, name) = (chunk.map_err(|error| error.within(&name))?, name.clone());
            let named = move || match chunk() {
                Ok((batch, faults)) => Ok((batch, faults.within(&name))),
                Err(error) => Err(error.within(&name)),
            };
            Ok(Box::new(named) as Chunk)
        });
        Self { schema: self.schema, chunks: Box::new(chunks) }
    }
}

pub(super) fn mapped(file: &File) -> Result<Bytes> {
    // SAFETY: only another program changing the file could break the map. Ours replace files by renaming.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file) }?))
}

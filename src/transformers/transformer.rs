//! What a transformer tells the planner. It holds no parallel code: its [`Work`] says how far a result reaches.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Join, Matcher, Parameter};
use crate::error::{Error, Result};
use crate::feature::{Batch, Parameters, Schema, Table};
use crate::formats::{Existing, Output};
use crate::notes::Notes;
use crate::threads::Threads;

/// The output port that every step has.
pub const REJECTED: &str = "rejected";

/// The type's fields are the step's keys, and their doc comments the help.
pub trait Transformer: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const INPUTS: &'static [&'static str];
    /// Without [`REJECTED`].
    const OUTPUTS: &'static [&'static str];
    /// The keys of a typical step, after `type`.
    const EXAMPLE: &'static str;

    /// Checks the step against its inputs, before any feature is read.
    fn plan(self, context: &PlanContext<'_>) -> Result<Plan>;

    /// For a join, the test that worker processes run, from its [`Matcher::spec`].
    fn matcher(_spec: &Value) -> Result<Box<dyn Matcher>> {
        Err(Error::failed(format!("{} is not a join", Self::NAME)))
    }
}

pub struct PlanContext<'a> {
    /// One for each input port.
    pub inputs: &'a [Schema],
    /// Whether all its input ports are fed by the same stream.
    pub has_one_stream: bool,
    pub parameters: &'a Parameters,
    /// What the step's dataset is relative to.
    pub folder: &'a Path,
    pub existing: Existing,
    pub notes: &'a Notes,
}

pub struct Plan {
    /// One for each output port. An error counts only if its port is connected.
    pub outputs: Vec<Result<Schema>>,
    /// Nothing if the step never rejects.
    pub rejected: Option<Schema>,
    /// For the summary: the dataset that is read or written.
    pub dataset: Option<String>,
    pub work: Work,
}

/// What became of one batch.
#[derive(Default)]
pub struct Emitted {
    /// One for each output port.
    pub outputs: Vec<Batch>,
    pub rejected: Option<Batch>,
    /// Features left out on purpose.
    pub filtered: usize,
}

pub type Deferred = Box<dyn FnOnce() -> Result<Emitted> + Send>;

/// Takes the input, the pool, and where to send results, in order.
pub type WholeWork = dyn FnOnce(&Table, &Threads, &dyn Fn(Emitted) -> Result<()>) -> Result<()> + Send;

pub enum Work {
    /// Makes features. The iterator runs in order, and what it defers on any thread.
    /// Also has the identities of the datasets that it reads.
    Source(Box<dyn Iterator<Item = Result<Deferred>> + Send>, Vec<PathBuf>),
    /// A result depends on its feature alone, and its position. Takes a batch and the position of its first row.
    PerFeature(Box<dyn Fn(Batch, usize) -> Result<Emitted> + Send + Sync>),
    /// A result depends on the other input's features nearby.
    Join(Box<Join>),
    /// A result depends on the whole input, which waits within the memory budget. It runs off the pool, and may use it.
    Whole(Box<WholeWork>),
    Sink(Box<dyn Output>),
}

/// A transformer, with its type erased.
pub struct Entry {
    pub name: &'static str,
    pub inputs: &'static [&'static str],
    pub outputs: &'static [&'static str],
    pub example: &'static str,
    schema: fn() -> Value,
    /// Takes the step's keys, without `type` and the ports.
    pub plan: fn(&Value, &PlanContext<'_>) -> Result<Plan>,
    pub matcher: fn(&Value) -> Result<Box<dyn Matcher>>,
}

impl Entry {
    pub(super) const fn of<T: Transformer>() -> Self {
        fn parse<T: Transformer>(keys: &Value) -> Result<T> {
            T::deserialize(keys).map_err(|error| Error::usage(error.to_string()))
        }
        fn schema<T: Transformer>() -> Value {
            let settings = schemars::generate::SchemaSettings::default().with(|it| it.inline_subschemas = true);
            settings.into_generator().into_root_schema_for::<T>().to_value()
        }
        Self {
            name: T::NAME,
            inputs: T::INPUTS,
            outputs: T::OUTPUTS,
            example: T::EXAMPLE,
            schema: schema::<T>,
            plan: |keys, context| parse::<T>(keys)?.plan(context),
            matcher: T::matcher,
        }
    }

    pub fn description(&self) -> String {
        (self.schema)()["description"].as_str().unwrap_or_default().to_owned()
    }

    pub fn parameters(&self) -> Vec<Parameter> {
        Parameter::all(&(self.schema)())
    }
}

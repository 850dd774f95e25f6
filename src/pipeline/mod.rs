//! From a TOML file to a checked graph of steps.

mod file;
mod graph;
mod step;

pub use file::Pipeline;
pub use graph::{Graph, Node, OutputRules};

//! How a step's work is split, and put back into input order.

mod grid;
mod join;
mod task;
mod tiled;

pub use grid::Tiles;
pub use join::{JoinRun, JoinSummary, describe_split};
pub use task::{Task, TaskRunner};

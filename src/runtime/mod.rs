//! Runs a checked pipeline: streaming, worker processes, and the report.

mod check;
mod engine;
mod options;
mod ports;
mod report;
mod worker;
mod worker_pool;

pub use check::check;
pub use engine::run;
pub use options::{Options, Workers};
pub use report::Report;
pub use worker::serve;

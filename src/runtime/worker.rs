//! The worker's end of the protocol: a line of JSON in for each task, and a line out.

use std::io::{BufRead, Write};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::partition::Task;
use crate::threads::without_panic;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub struct Request<T> {
    pub version: String,
    pub task: T,
}

/// The reply: done, or a message.
pub type Reply = Result<(), String>;

/// Runs tasks from standard input until it closes, as it does when the parent ends for any reason.
pub fn serve() -> Result<()> {
    for line in std::io::stdin().lock().lines() {
        let request: Request<serde_json::Value> = serde_json::from_str(&line?)?;
        let reply: Reply = without_panic(|| {
            if request.version != VERSION {
                return Err(Error::failed(format!(
                    "the worker is tilework {VERSION}, and the run is {}",
                    request.version
                )));
            }
            serde_json::from_value::<Task>(request.task)?.execute()
        })
        .map_err(|error| error.to_string());
        writeln!(std::io::stdout(), "{}", serde_json::to_string(&reply)?)?;
    }
    Ok(())
}

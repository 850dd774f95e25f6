//! What a step has to tell the user in the summary.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

/// A step's notes. Clones share them, and their order does not depend on which thread came first.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<Said>>);

#[derive(Default)]
struct Said {
    lines: BTreeSet<String>,
    counts: BTreeMap<String, u64>,
}

impl Notes {
    /// Says something once, however often it is called.
    pub fn say(&self, line: impl Into<String>) {
        self.0.lock().unwrap().lines.insert(line.into());
    }

    /// Adds to the number of features for which `what` holds. Zero is not mentioned.
    pub fn count(&self, what: &str, features: usize) {
        if features > 0 {
            *self.0.lock().unwrap().counts.entry(what.to_owned()).or_default() += features as u64;
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let said = self.0.lock().unwrap();
        let counts = said.counts.iter().map(|(what, count)| format!("{what}: {}", counted(*count, "feature")));
        said.lines.iter().cloned().chain(counts).collect()
    }
}

/// `1234567` as `1,234,567`.
pub fn thousands(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// `1 point`, `2,000 points`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

//! What a run did: as the summary for people, and as JSON.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::notes::{Notes, counted, thousands};
use crate::partition::JoinSummary;

/// What a run did. It displays as the summary.
#[derive(Serialize)]
pub struct Report {
    pub(super) version: &'static str,
    pub(super) seconds: f64,
    pub(super) threads: usize,
    pub(super) worker_processes: usize,
    pub(super) spilled_bytes: u64,
    pub(super) steps: Vec<StepReport>,
}

#[derive(Serialize)]
pub(super) struct StepReport {
    pub name: String,
    pub r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    pub finished_after_seconds: f64,
    #[serde(serialize_with = "as_object")]
    pub inputs: Vec<(&'static str, u64)>,
    #[serde(serialize_with = "as_object")]
    pub outputs: Vec<(&'static str, u64)>,
    pub filtered: u64,
    pub rejected: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join: Option<JoinSummary>,
    #[serde(serialize_with = "as_lines")]
    pub notes: Notes,
}

fn as_object<S: Serializer>(counts: &[(&str, u64)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(counts.iter().copied())
}

fn as_lines<S: Serializer>(notes: &Notes, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(notes.lines())
}

impl Report {
    /// The report as `--report` writes it.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("all keys are text") + "\n"
    }
}

impl StepReport {
    fn lines(&self, threads: usize) -> Vec<String> {
        let taken: u64 = self.inputs.iter().map(|(_, count)| count).sum();
        let given: u64 = self.outputs.iter().map(|(_, count)| count).sum();
        let ports: Vec<String> =
            self.outputs.iter().map(|(port, count)| format!("{} {port}", thousands(*count))).collect();
        let mut headline = match (&self.dataset, &self.join, &self.inputs[..]) {
            (Some(dataset), _, []) => {
                format!("{} from {dataset}", counted(given + self.filtered + self.rejected, "feature"))
            }
            (Some(dataset), ..) => format!("{} → {dataset}", counted(taken, "feature")),
            (_, Some(join), inputs) => {
                let sizes: Vec<String> = inputs.iter().map(|(port, count)| counted(*count, port)).collect();
                let split = match join.tiles {
                    Some(tiles) => format!("{} in worker processes", counted(tiles as u64, "tile")),
                    None => format!("{}s shared, {}", join.candidates, counted(threads as u64, "thread")),
                };
                format!("{}; {split}", sizes.join(", "))
            }
            _ => format!("{}: {}", counted(taken, "feature"), ports.join(", ")),
        };
        for (count, what) in [(self.filtered, "filtered out"), (self.rejected, "rejected")] {
            if count > 0 {
                headline += &format!("; {} {what}", thousands(count));
            }
        }
        let tallies = self.join.iter().flat_map(|join| &join.sides).map(ToString::to_string);
        let untallied = self.join.as_ref().filter(|join| join.sides.is_empty()).map(|_| ports.join(", "));
        std::iter::once(headline).chain(tallies).chain(untallied).chain(self.notes.lines()).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.steps.iter().map(|step| step.name.chars().count()).max().unwrap_or(0) + 3;
        for step in &self.steps {
            for (number, line) in step.lines(self.threads).iter().enumerate() {
                writeln!(out, "{:width$}{line}", if number == 0 { step.name.as_str() } else { "" })?;
            }
        }
        write!(out, "done in {:.2} s", self.seconds)?;
        if self.steps.iter().all(|step| step.r#type != "Writer") {
            write!(out, "; nothing was written, since no step is a Writer")?;
        }
        if self.spilled_bytes > 0 {
            write!(out, "; {} waited on disk", bytesize::ByteSize(self.spilled_bytes))?;
        }
        Ok(())
    }
}

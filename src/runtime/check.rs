//! Says what a run would do.

use super::Options;
use crate::error::Result;
use crate::partition::describe_split;
use crate::pipeline::{Graph, Pipeline};
use crate::transformers::{REJECTED, Work};

/// Checks a pipeline as [`crate::run`] does, and describes each port's schema and each step's split.
pub fn check(pipeline: &Pipeline, options: &Options) -> Result<String> {
    let (graph, mut lines) = (Graph::new(pipeline, &options.output_rules())?, Vec::new());
    for (number, node) in graph.nodes.iter().enumerate() {
        let dataset = node.dataset.as_ref().map(|dataset| format!(" {dataset}")).unwrap_or_default();
        lines.push(format!("{}: {}{dataset}", node.name, node.entry.name));
        lines.extend(match &node.work {
            Work::Join(join) => Some(format!("  split: {}", describe_split(join, options.tiles))),
            Work::PerFeature(_) => Some("  split: batches stream over threads".into()),
            Work::Whole(_) => Some("  split: waits for its whole input, then works on threads".into()),
            Work::Source(..) | Work::Sink(_) => None,
        });
        lines.extend(node.notes.lines().iter().map(|note| format!("  note: {note}")));
        for (port, (name, schema)) in node.outputs.iter().enumerate() {
            match schema {
                Ok(schema) if graph.is_connected(number, port) => {
                    lines.push(format!("  → {name}: {}; {}", schema.geometry, schema.crs_name()));
                    lines.extend(schema.field_lines().iter().map(|field| format!("      {field}")));
                }
                _ if *name != REJECTED => lines.push(format!("  → {name}: not connected")),
                _ => {}
            }
        }
    }
    Ok(lines.join("\n"))
}

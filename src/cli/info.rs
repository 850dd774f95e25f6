//! `tilework info`: what a dataset holds, found by reading it.

use std::path::Path;

use clap::{Arg, ArgMatches, Command};

use super::step_flags::StepFlags;
use crate::error::Result;
use crate::formats::{self, Dataset, DatasetName, Hints, ReadOptions, Source};
use crate::geometry::{Bounds, GeometryType};
use crate::notes::{Notes, thousands};
use crate::runtime::Workers;
use crate::threads::Threads;

fn flags() -> StepFlags {
    let mut flags = StepFlags::of("Reader", "Reading");
    let options = schemars::schema_for!(ReadOptions).to_value();
    flags.flags.retain(|(_, parameter)| options["properties"].get(&parameter.name).is_some());
    flags
}

pub fn command() -> Command {
    Command::new("info")
        .about("Show a dataset's layers, counts, fields, coordinate system and extent")
        .arg(Arg::new("DATASET").required(true))
        .args(flags().args())
}

pub fn describe(matches: &ArgMatches) -> Result<String> {
    let options: ReadOptions = serde_json::from_value(flags().keys(matches)?.into())?;
    let name = DatasetName(matches.get_one::<String>("DATASET").expect("it is required").clone());
    let (threads, mut layers) = (Threads::new(Workers::default().0.get())?, Vec::new());
    let hints = &Hints::default();
    for dataset in Dataset::expand(&[name], Path::new(""))?.0 {
        let names = formats::layers(&Source { dataset: &dataset, options: &options, hints, notes: &Notes::default() })?;
        let each = |name: String| dataset.with_layer(name);
        let chosen = if dataset.layer.is_none() && names.len() > 1 {
            names.into_iter().map(each).collect()
        } else {
            vec![dataset]
        };
        for dataset in &chosen {
            layers.push(describe_layer(
                &Source { dataset, options: &options, hints, notes: &Notes::default() },
                &threads,
            )?);
        }
    }
    Ok(layers.join("\n\n"))
}

fn describe_layer(source: &Source<'_>, threads: &Threads) -> Result<String> {
    let input = formats::open(source)?;
    let (mut count, mut geometry, mut extent) = (0, GeometryType::NONE, Bounds::EMPTY);
    threads.map_in_order(
        input.chunks,
        |chunk| {
            let (batch, faults) = chunk()?;
            source.notes.count("cannot be read whole, and would be rejected", faults.len());
            Ok((batch.len(), batch.geometry.geometry_type(), batch.geometry.bounds()))
        },
        |(rows, kinds, bounds)| {
            (count, geometry, extent) = (count + rows, geometry.union(kinds), extent.union(bounds));
            Ok(())
        },
    )?;
    let schema = &input.schema;
    let mut lines = vec![
        source.dataset.to_string(),
        format!("  features  {}", thousands(count as u64)),
        format!("  geometry  {}", if geometry.is_none() { schema.geometry } else { geometry }),
        format!("  system    {}", schema.crs_name()),
    ];
    if !extent.is_empty() {
        let [west, south, east, north] = extent.edges();
        lines.push(format!("  extent    x {west} to {east}, y {south} to {north}"));
    }
    let labels = std::iter::once("fields").chain(std::iter::repeat(""));
    lines.extend(labels.zip(schema.field_lines()).map(|(label, field)| format!("  {label:10}{field}")));
    lines.extend(source.notes.lines().iter().map(|note| format!("  note      {note}")));
    Ok(lines.join("\n"))
}

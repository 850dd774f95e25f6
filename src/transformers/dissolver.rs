mod summary;

use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use self::summary::{Summary, SummaryOptions};
use super::transformer::{Emitted, Plan, PlanContext, Transformer, Work};
use crate::error::{Error, Result};
use crate::feature::{BATCH_ROWS, Batch, Faults, Schema, Table};
use crate::geometry::boolean::{clusters, push_polygons, union};
use crate::geometry::{Dimensions, Family, Geometry, GeometryBuilder, GeometryType};
use crate::notes::Notes;
use crate::threads::Threads;

/// A task takes clusters until it has about this many coordinates.
const TASK_COORDINATES: usize = 1 << 16;

/// Merges areas that touch or overlap, directly or through others.
///
/// Each connected group of two or more becomes one valid feature, in the place of its first member and with that
/// member's attributes; the other members' attributes survive only in sums and the list. A shared
/// corner connects, and gives a multi-part result. A multi-part feature stays whole, so it connects
/// all that any part meets, and is counted once. There is no tolerance: the least gap keeps areas apart.
///
/// A feature that meets no other, or has no geometry, leaves unchanged, even if invalid, with a count of 1. Merged
/// features lose Z and M. Rings may be wound either way, and invalid polygons lose no area.
/// Points, lines and coordinates that are not finite are rejected.
#[derive(Deserialize, JsonSchema)]
pub struct Dissolver {
    #[serde(flatten)]
    summary: SummaryOptions,
}

impl Transformer for Dissolver {
    const NAME: &'static str = "Dissolver";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["area"];
    const EXAMPLE: &'static str = "input = \"parcels\"\nsum = [\"VALUE\"]";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let input = &context.inputs[0];
        if input.geometry.families().all(|family| family != Family::Area) && input.rows != Some(0) {
            return Err(Error::usage(format!("the port \"input\" takes areas, but its input has {}", input.geometry))
                .help("a Bufferer makes areas of points and lines")
                .at_key("input"));
        }
        let (summary, notes) = (Summary::plan(input, &self.summary)?, context.notes.clone());
        Ok(Plan {
            outputs: vec![Ok(dissolved_schema(input, &summary))],
            rejected: Some(input.rejected()),
            dataset: None,
            work: Work::Whole(Box::new(move |table, threads, emit| dissolve(table, &summary, threads, &notes, emit))),
        })
    }
}

pub(super) fn dissolved_schema(input: &Schema, summary: &Summary) -> Schema {
    let geometry = input.geometry.union(GeometryType::of_family(Family::Area, Dimensions::XY));
    Schema { fields: summary.fields.clone(), geometry, ..input.clone() }
}

/// Emits the merged areas on the first port, and rejects whatever is not a finite area. Call it off the pool.
pub(super) fn dissolve(
    table: &Table,
    summary: &Summary,
    threads: &Threads,
    notes: &Notes,
    emit: &dyn Fn(Emitted) -> Result<()>,
) -> Result<()> {
    let mut sound = Table::default();
    threads.map_in_order(
        table.batches().map(Ok),
        |(start, batch)| batch.clone().screen(&faults(batch, start as usize)),
        |screened| {
            sound.push(screened.sound)?;
            screened.rejected.map_or(Ok(()), |it| emit(Emitted { rejected: Some(it), ..Emitted::default() }))
        },
    )?;
    let areas: Vec<Geometry<'_>> = sound.batches().flat_map(|(_, batch)| batch.geometry.iter()).collect();
    let firsts = threads.install(|| clusters(&areas));
    let mut ids: Vec<u32> = (0..areas.len() as u32).collect();
    ids.sort_by_key(|id| firsts[*id as usize]);
    let mut groups = ids.chunk_by(|a, b| firsts[*a as usize] == firsts[*b as usize]);
    let tasks = std::iter::from_fn(|| {
        let (mut task, mut coordinates) = (Vec::new(), 0);
        while coordinates < TASK_COORDINATES
            && task.len() < BATCH_ROWS
            && let Some(group) = groups.next()
        {
            coordinates += group.iter().map(|id| areas[*id as usize].xy().len()).sum::<usize>();
            task.push(group);
        }
        (!task.is_empty()).then_some(Ok(task))
    });
    let merge = |task: Vec<&[u32]>| {
        let mut shapes = GeometryBuilder::default();
        for group in &task {
            if let [alone] = group {
                shapes.push(areas[*alone as usize]);
                continue;
            }
            let members: Vec<Geometry<'_>> = group.iter().map(|id| areas[*id as usize]).collect();
            notes.count(
                "Z and M dropped in merging",
                members.iter().filter(|it| it.dimensions() != Dimensions::XY).count(),
            );
            push_polygons(&union(&members), &mut shapes);
        }
        notes.count("merged into an earlier feature", task.iter().map(|group| group.len() - 1).sum());
        Ok(Batch { columns: summary.columns(&sound, &task)?, geometry: shapes.finish() })
    };
    threads.map_in_order(tasks, merge, |batch| emit(Emitted { outputs: vec![batch], ..Emitted::default() }))
}

fn faults(batch: &Batch, position: usize) -> Faults {
    let mut faults = Faults::default();
    for (row, geometry) in batch.geometry.iter().enumerate() {
        let number = position + row + 1;
        if !geometry.is_of(Family::Area) {
            faults.add(row, format!("feature {number} is a {:?}, and only areas can be dissolved", geometry.kind()));
        } else if !geometry.is_finite() {
            faults.add(row, format!("feature {number} has a coordinate that is not a finite number"));
        }
    }
    faults
}

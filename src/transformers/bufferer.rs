mod distance;
mod globe;
mod ground;

use distance::Distance;
use ground::Ground;
use schemars::JsonSchema;
use serde::Deserialize;

use super::dissolver::{Summary, SummaryOptions, dissolve, dissolved_schema};
use super::transformer::{Emitted, Plan, PlanContext, Transformer, Work};
use crate::error::{Error, Result};
use crate::feature::{Batch, Faults, Schema, Screened, Sql, Table};
use crate::geometry::boolean::push_polygons;
use crate::geometry::buffer::{Cap, Join, Style};
use crate::geometry::{Dimensions, Family, GeometryBuilder, GeometryType, Kind};
use crate::notes::Notes;

const MOST_SEGMENTS: i64 = 1000;

/// Replaces each geometry by the area within a distance of it. Results are valid, and have no Z or M.
///
/// A bare number is in the unit of the coordinate system, or in metres on longitude and latitude. A distance with a
/// unit is true on the ground to 1%, in any projection, and can reach 9,000 km. Such buffers are split at 180°, and an
/// edge that spans over 180° of longitude goes the short way round. One that its projection cannot show is rejected.
///
/// A negative distance shrinks areas. A feature of which nothing is left stays, with an empty geometry, and is counted.
/// A null distance is rejected. An invalid polygon covers what the even-odd rule gives it.
#[derive(Deserialize, JsonSchema)]
pub struct Bufferer {
    /// A number, a number with a unit ("25 m", "80 ft"), or an expression that gives either ("WIDTH / 2 || ' m'").
    distance: Sql,
    /// The shape of the ends of lines, and of points. With flat caps, nothing is left of a point.
    #[serde(default)]
    caps: Cap,
    /// The shape of outer corners.
    #[serde(default)]
    corners: Join,
    /// A mitre is cut off this many distances from its corner, also where a line doubles back.
    #[serde(default = "default_mitre_limit")]
    mitre_limit: f64,
    /// Edges in a quarter circle, up to 1000.
    #[serde(default = "default_segments")]
    segments: i64,
    /// Merge buffers that touch or overlap, as the Dissolver does. The keys that follow apply only then.
    #[serde(default)]
    dissolve: bool,
    #[serde(flatten)]
    summary: SummaryOptions,
}

fn default_mitre_limit() -> f64 {
    5.0
}

fn default_segments() -> i64 {
    8
}

impl Transformer for Bufferer {
    const NAME: &'static str = "Bufferer";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["buffered"];
    const EXAMPLE: &'static str = "input = \"hydrants\"\ndistance = \"25 m\"";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let (input, notes) = (&context.inputs[0], context.notes.clone());
        if input.geometry.is_none() {
            return Err(Error::usage("the input has no geometry to buffer"));
        }
        if !(1..=MOST_SEGMENTS).contains(&self.segments) {
            return Err(Error::usage(format!("segments must be from 1 to {MOST_SEGMENTS}")).at_key("segments"));
        }
        if self.mitre_limit < 1.0 {
            return Err(Error::usage("mitre_limit must be at least 1").at_key("mitre_limit"));
        }
        let style =
            Style { cap: self.caps, join: self.corners, mitre_limit: self.mitre_limit, segments: self.segments as u32 };
        let at_distance = |error: Error| error.at_key("distance");
        let distance = Distance::new(&self.distance, context.parameters, input).map_err(at_distance)?;
        let ground = |has_unit| Ground::new(input.crs.as_ref(), has_unit).map_err(at_distance);
        let grounds = match distance {
            Distance::Fixed(length) => vec![Ok(ground(length.has_unit)?)],
            Distance::Computed(_) => vec![Ok(ground(false)?), ground(true)],
        };
        let is_in_degrees = input.crs.as_ref().map_or(Ok(false), |crs| crs.is_geographic())?;
        let buffering = Buffering { is_in_degrees, distance, grounds, style, notes };
        let geometry = GeometryType::of_family(Family::Area, Dimensions::XY);
        let buffered = Schema { geometry, extent: None, ..input.clone() };
        let summary = Summary::plan(&buffered, &self.summary);
        let (output, work) = if self.dissolve {
            let summary = summary?;
            (dissolved_schema(&buffered, &summary), buffering.dissolving(summary))
        } else if summary.is_ok_and(|summary| summary.fields.len() > buffered.fields.len() + 1) {
            return Err(
                Error::usage("sums and lists are of merged buffers").help("add dissolve = true (flag: --dissolve)")
            );
        } else {
            (buffered, Work::PerFeature(Box::new(move |batch, _| buffering.apply(batch))))
        };
        Ok(Plan { outputs: vec![Ok(output)], rejected: Some(input.rejected()), dataset: None, work })
    }
}

struct Buffering {
    distance: Distance,
    /// The first is for bare numbers, and the last for those with a unit. An error counts only once a feature needs it.
    grounds: Vec<Result<Ground>>,
    style: Style,
    is_in_degrees: bool,
    notes: Notes,
}

impl Buffering {
    fn dissolving(self, summary: Summary) -> Work {
        Work::Whole(Box::new(move |table, threads, emit| {
            let mut buffers = Table::default();
            let keep = |mut emitted: Emitted| {
                emitted.outputs.drain(..).try_for_each(|batch| buffers.push(batch))?;
                if emitted.rejected.is_some() { emit(emitted) } else { Ok(()) }
            };
            threads.map_in_order(table.batches().map(Ok), |(_, batch)| self.apply(batch.clone()), keep)?;
            dissolve(&buffers, &summary, threads, &self.notes, emit)
        }))
    }

    fn apply(&self, batch: Batch) -> Result<Emitted> {
        let (mut faults, mut vanished, mut flattened) = (Faults::default(), 0, 0);
        let lengths = self.distance.lengths(&batch, &mut faults)?;
        let coordinates = batch.geometry.xy().len() * 2 + batch.len() * 5 * self.style.segments.min(16) as usize;
        let mut buffers = GeometryBuilder::with_capacity(batch.len(), coordinates);
        for (row, (geometry, length)) in batch.geometry.iter().zip(lengths).enumerate() {
            let Some(length) = length else { continue };
            let ground = self.grounds[if length.has_unit { self.grounds.len() - 1 } else { 0 }]
                .as_ref()
                .map_err(Error::clone)?;
            match ground.buffer(geometry, length.value, &self.style) {
                Err(reason) => faults.add(row, reason),
                Ok(_) if geometry.kind() == Kind::Null => buffers.push_null(),
                Ok(region) => {
                    vanished += usize::from(region.is_empty() && !geometry.is_empty());
                    flattened += usize::from(geometry.dimensions() != Dimensions::XY);
                    push_polygons(&region, &mut buffers);
                }
            }
        }
        self.notes.count("nothing left, so the geometry is empty", vanished);
        let is_wide = |edge: &[[f64; 2]]| (180.0..359.0).contains(&(edge[1][0] - edge[0][0]).abs());
        let wide = batch
            .geometry
            .iter()
            .filter(|it| self.is_in_degrees && it.paths().any(|path| path.xy.windows(2).any(is_wide)));
        self.notes.count("an edge spans over 180° of longitude, and is taken the short way round", wide.count());
        self.notes.count("Z and M dropped", flattened);
        let Screened { mut sound, rejected } = batch.screen(&faults)?;
        sound.geometry = buffers.finish();
        Ok(Emitted { outputs: vec![sound], rejected, filtered: 0 })
    }
}

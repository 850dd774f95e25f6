use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow_array::{Float64Array, StringArray, UInt32Array};
use arrow_schema::DataType;
use schemars::JsonSchema;
use serde::Deserialize;

use super::transformer::{Emitted, Plan, PlanContext, Transformer, Work};
use crate::error::{Error, Result};
use crate::feature::{Batch, Field, Frame, Ruler};
use crate::geometry::validity::{self, Check, Issue, Problem, Rules};
use crate::geometry::{Dimensions, Geometries, Geometry, GeometryBuilder, GeometryType, Kind, Role};
use crate::notes::{Notes, counted, thousands};

/// What a Shapefile's text field holds.
const LONGEST_TEXT: usize = 254;
const SPIKE_DEGREES: f64 = 5.0;

/// Finds what is wrong with each geometry, and repairs it if asked.
///
/// A feature leaves by `passed`, `failed` or `repaired`, and also by `all`, in input order. `issues` has a point for
/// each issue, with the feature's attributes. By default a feature fails if PostGIS, or QGIS with GEOS, would call it
/// invalid. Null and empty geometry passes, and a coordinate that is not finite fails any check. Open or short rings
/// hide the other OGC issues, and crossings hide wrong nesting. The search ends at 10,000 crossings in one feature.
///
/// A repair keeps both halves of a bow-tie, merges parts that overlap, and makes a part of a hole outside its shell.
/// It closes rings, and leaves out non-finite vertices, parts without length or area, and the repeated points and
/// spikes that were checked for. Z and M are kept. The result is valid and passes the checks; otherwise, as for a line
/// that is not simple or an area that collapses, the feature goes to `failed` unchanged.
#[derive(Deserialize, JsonSchema)]
pub struct GeometryValidator {
    /// Any of: ogc (the default: valid by the OGC's rules), simple (no line meets itself, and no point is there twice),
    /// finite, repeated_points, degenerate (a line without length, or a ring without area), spikes.
    checks: Option<Vec<Check>>,
    /// A corner sharper than this many degrees is a spike: 5 by default. Giving it adds spikes to the checks.
    spike_angle: Option<f64>,
    /// Repair the features that fail. The others stay as they are.
    #[serde(default)]
    repair: bool,
    /// The attribute that says "passed", "failed" or "repaired".
    #[serde(default = "verdict_attribute")]
    verdict_attribute: String,
    /// The attribute that lists the issues found, in at most 254 characters. It is null if there are none.
    #[serde(default = "issues_attribute")]
    issues_attribute: String,
    /// The attribute of an issue's point that names its kind.
    #[serde(default = "kind_attribute")]
    kind_attribute: String,
    /// With repair, the attribute for the area after it less the area before: in the system's unit, or in square
    /// metres on longitude and latitude.
    #[serde(default = "change_attribute")]
    change_attribute: String,
}

fn verdict_attribute() -> String {
    "_verdict".into()
}

fn issues_attribute() -> String {
    "_issues".into()
}

fn kind_attribute() -> String {
    "_issue".into()
}

fn change_attribute() -> String {
    "_area_diff".into()
}

impl Transformer for GeometryValidator {
    const NAME: &'static str = "GeometryValidator";
    const INPUTS: &'static [&'static str] = &["input"];
    const OUTPUTS: &'static [&'static str] = &["passed", "failed", "repaired", "issues", "all"];
    const EXAMPLE: &'static str = "input = \"parcels\"\nchecks = [\"ogc\", \"spikes\"]\nrepair = true";

    fn plan(self, context: &PlanContext<'_>) -> Result<Plan> {
        let mut checks = self.checks.unwrap_or(vec![Check::Ogc]);
        checks.extend(self.spike_angle.map(|_| Check::Spikes).filter(|spikes| !checks.contains(spikes)));
        if checks.is_empty() {
            let help = "name at least one, or leave the key out to check OGC validity";
            return Err(Error::usage("the list of checks is empty").help(help).at_key("checks"));
        }
        let spike_angle = self.spike_angle.unwrap_or(SPIKE_DEGREES);
        if spike_angle <= 0.0 || spike_angle >= 90.0 {
            let message = format!("spike_angle must be between 0 and 90 degrees, not {spike_angle}");
            return Err(Error::usage(message).at_key("spike_angle"));
        }

        let mut unchanged = context.inputs[0].clone();
        unchanged.add(Field::new(self.verdict_attribute, DataType::Utf8), "verdict_attribute")?;
        unchanged.add(Field::new(self.issues_attribute, DataType::Utf8), "issues_attribute")?;
        if self.repair {
            unchanged.add(Field::new(self.change_attribute, DataType::Float64), "change_attribute")?;
        }
        let (mut changed, mut points) = (unchanged.clone(), unchanged.clone());
        if self.repair && changed.geometry.allows(Kind::Polygon) {
            changed.geometry = changed.geometry.union(GeometryType::of(&[Kind::MultiPolygon], Dimensions::XY));
        }
        (points.geometry, points.rows) = (GeometryType::of(&[Kind::Point], Dimensions::XY), None);
        let points = points.add(Field::new(self.kind_attribute, DataType::Utf8), "kind_attribute").map(|()| points);

        let ruler = Ruler::new(unchanged.crs.as_ref(), false)?;
        let area_unit = if matches!(ruler, Ruler::Plain) { "square units" } else { "square metres" };
        let summary = Summary { notes: context.notes.clone(), area_unit, totals: Mutex::default() };
        let validator = Validator { checks, spike_angle, repair: self.repair, ruler, summary };
        let outputs = vec![Ok(unchanged.clone()), Ok(unchanged), Ok(changed.clone()), points, Ok(changed)];
        let work = Work::PerFeature(Box::new(move |batch, _| validator.apply(batch)));
        Ok(Plan { outputs, rejected: None, dataset: None, work })
    }
}

struct Validator {
    checks: Vec<Check>,
    spike_angle: f64,
    repair: bool,
    ruler: Ruler,
    summary: Summary,
}

/// A feature that did not pass.
struct Finding {
    issues: Vec<Issue>,
    repaired: Option<Geometries>,
    /// Unknown where a coordinate was not finite.
    area_change: Option<f64>,
}

impl Finding {
    fn by_problem(&self) -> impl Iterator<Item = &[Issue]> {
        self.issues.chunk_by(|a, b| a.problem == b.problem)
    }

    /// Each kind of issue, with its first place.
    fn in_words(&self) -> String {
        let describe = |issues: &[Issue]| {
            let place = issues[0].place.map(|[x, y]| format!(" at {} {}", short(x, 10), short(y, 10)));
            let more = (issues.len() > 1).then(|| format!(" and {} more", thousands(issues.len() as u64 - 1)));
            [issues[0].problem.name(), &place.unwrap_or_default(), &more.unwrap_or_default()].concat()
        };
        let mut kinds: Vec<String> = self.by_problem().map(describe).collect();
        while kinds.join("; ").len() > LONGEST_TEXT {
            kinds.splice(kinds.len() - 2.., ["...".to_owned()]);
        }
        kinds.join("; ")
    }
}

/// Rounded to significant digits, and with an exponent if it would be long without.
fn short(number: f64, digits: usize) -> String {
    let rounded: f64 = format!("{number:.*e}", digits - 1).parse().unwrap_or(number);
    format!("{:?}", rounded + 0.0).trim_end_matches(".0").to_owned()
}

impl Validator {
    fn examine(&self, geometry: Geometry<'_>) -> Option<Finding> {
        // The lengths of a unit of x and of y, which differ on longitude and latitude.
        let scale = || {
            let Frame([[x, _], [_, y]]) = self.ruler.frame_at(geometry.bounds().centre()).unwrap_or(Frame::IDENTITY);
            [x, y]
        };
        let [x, y] = if self.checks.contains(&Check::Spikes) { scale() } else { [1.0; 2] };
        let rules = Rules { checks: &self.checks, spike_angle: self.spike_angle, aspect: x / y };
        let issues = Some(validity::issues(geometry, &rules)).filter(|issues| !issues.is_empty())?;
        let repaired = self.repair.then(|| validity::repaired(geometry, &rules)).flatten();
        let change = |after: &Geometries| validity::area(after.get(0)) - validity::area(geometry);
        let area_change = repaired.as_ref().map(|after| change(after) * scale().iter().product::<f64>());
        Some(Finding { issues, repaired, area_change: area_change.filter(|change| change.is_finite()) })
    }

    fn apply(&self, mut batch: Batch) -> Result<Emitted> {
        let findings: Vec<Option<Finding>> = batch.geometry.iter().map(|geometry| self.examine(geometry)).collect();
        self.summary.add(findings.iter().flatten());
        // A verdict is the name of its port.
        let port = |row: usize| findings[row].as_ref().map_or(0, |it| 1 + usize::from(it.repaired.is_some()));
        let verdicts = (0..batch.len()).map(|row| GeometryValidator::OUTPUTS[port(row)]);
        batch.columns.push(Arc::new(StringArray::from_iter_values(verdicts)));
        let words = findings.iter().map(|finding| finding.as_ref().map(Finding::in_words));
        batch.columns.push(Arc::new(words.collect::<StringArray>()));
        if self.repair {
            let changes = findings.iter().map(|finding| finding.as_ref()?.area_change);
            batch.columns.push(Arc::new(changes.collect::<Float64Array>()));
        }
        let mut rows: [Vec<u32>; 3] = Default::default();
        (0..batch.len()).for_each(|row| rows[port(row)].push(row as u32));
        let [passed, failed, repaired] = &rows;
        if !repaired.is_empty() {
            let repair = |row: usize| Some(findings[row].as_ref()?.repaired.as_ref()?.get(0));
            let best = |row: usize| repair(row).unwrap_or(batch.geometry.get(row));
            batch.geometry = Geometries::gather((0..batch.len()).map(best));
        }
        let points = issue_points(&batch, &findings)?;
        let outputs = vec![batch.take(passed)?, batch.take(failed)?, batch.take(repaired)?, points, batch];
        Ok(Emitted { outputs, ..Emitted::default() })
    }
}

fn issue_points(batch: &Batch, findings: &[Option<Finding>]) -> Result<Batch> {
    let (mut rows, mut kinds, mut points) = (Vec::new(), Vec::new(), GeometryBuilder::default());
    for (row, finding) in (0..).zip(findings) {
        for issue in finding.iter().flat_map(|finding| &finding.issues) {
            rows.push(row);
            kinds.push(issue.problem.name());
            let Some(place) = issue.place else {
                points.push_null();
                continue;
            };
            points.extend_xy([place]);
            points.end_path(Role::Point);
            points.end_geometry(Kind::Point, Dimensions::XY);
        }
    }
    // `Batch::take` would copy a large geometry once for each of its issues.
    let mut columns = arrow_select::take::take_arrays(&batch.columns, &UInt32Array::from(rows), None)?;
    columns.push(Arc::new(StringArray::from(kinds)));
    Ok(Batch { columns, geometry: points.finish() })
}

/// Totals over all batches, which go into the notes when the step ends and drops its work.
struct Summary {
    notes: Notes,
    area_unit: &'static str,
    totals: Mutex<Totals>,
}

#[derive(Default)]
struct Totals {
    issues_and_features: BTreeMap<Problem, (u64, u64)>,
    area_changes: Vec<f64>,
}

impl Summary {
    fn add<'a>(&self, findings: impl Iterator<Item = &'a Finding>) {
        let mut totals = self.totals.lock().unwrap();
        for finding in findings {
            totals.area_changes.extend(finding.area_change);
            for alike in finding.by_problem() {
                let (issues, features) = totals.issues_and_features.entry(alike[0].problem).or_default();
                (*issues, *features) = (*issues + alike.len() as u64, *features + 1);
            }
        }
    }
}

impl Drop for Summary {
    fn drop(&mut self) {
        let Ok(Totals { issues_and_features, area_changes }) = self.totals.get_mut() else { return };
        for (problem, (issues, features)) in issues_and_features {
            let (issues, features) = (counted(*issues, "issue"), counted(*features, "feature"));
            self.notes.say(format!("{}: {issues} in {features}", problem.name()));
        }
        if !area_changes.is_empty() {
            // Sorted, the sums do not depend on which batch came first.
            area_changes.sort_by(f64::total_cmp);
            let (losses, gains) = area_changes.split_at(area_changes.partition_point(|change| *change < 0.0));
            let [added, removed] = [gains, losses].map(|changes| short(changes.iter().sum::<f64>().abs(), 6));
            self.notes.say(format!("repairs added {added} and removed {removed} {} of area", self.area_unit));
        }
    }
}

//! What is wrong with a geometry, and where.
//!
//! Validity and simplicity are the OGC's, with the verdicts of GEOS. They are exact, and look at x and y only.
//! Null and empty geometry is valid, and the members of a collection are judged one by one.
//! A fault that makes later tests meaningless hides them: first a coordinate that is not finite, then an open or
//! short ring, then rings that cross.

mod areas;
mod contacts;
mod issue;
mod repair;
mod simplicity;
mod source;
#[cfg(test)]
mod tests;
mod tidy;
mod vertices;

pub use issue::{Issue, Problem};
pub use repair::{area, repaired};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Family, Geometry, Kind, Path, Role};

/// A scribble has a quadratic number of crossings, so the search for them ends here.
const MOST_CROSSINGS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Ogc,
    Simple,
    Finite,
    RepeatedPoints,
    Degenerate,
    Spikes,
}

#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// A coordinate that is not finite fails any of them.
    pub checks: &'a [Check],
    /// In degrees. A sharper corner is a spike.
    pub spike_angle: f64,
    /// The length of a unit of x, in units of y.
    pub aspect: f64,
}

impl Rules<'_> {
    fn has(&self, check: Check) -> bool {
        self.checks.contains(&check)
    }
}

pub fn is_valid(geometry: Geometry<'_>) -> bool {
    let mut found = Vec::new();
    geometry.is_finite() && {
        check_ogc(geometry, 1, &mut found);
        found.is_empty()
    }
}

/// Each once, in order of problem and then of place.
pub fn issues(geometry: Geometry<'_>, rules: &Rules<'_>) -> Vec<Issue> {
    let mut found = Vec::new();
    if !geometry.is_finite() {
        vertices::check_finite(geometry, &mut found);
    } else {
        for check in rules.checks {
            let paths = geometry.paths();
            match check {
                Check::Ogc => check_ogc(geometry, MOST_CROSSINGS, &mut found),
                Check::Simple => each_member(geometry, |member| simplicity::check(member, &mut found)),
                Check::Finite => {}
                Check::RepeatedPoints => paths.for_each(|path| vertices::check_repeats(path, &mut found)),
                Check::Degenerate => paths.for_each(|path| vertices::check_collapse(path, &mut found)),
                Check::Spikes => paths.for_each(|path| vertices::check_spikes(path, rules, &mut found)),
            }
        }
    }
    found.sort_by(|a, b| a.partial_cmp(b).expect("places are finite"));
    found.dedup();
    found
}

fn check_ogc(geometry: Geometry<'_>, most_crossings: usize, found: &mut Vec<Issue>) {
    let (earlier, mut rings, mut last_ring) = (found.len(), 0, None);
    for path in geometry.paths() {
        vertices::check_size(path, found);
        if is_ring(path) {
            (rings, last_ring) = (rings + 1, Some(path));
        }
    }
    let Some(ring) = last_ring.filter(|_| found.len() == earlier) else { return };
    if rings > 1 || !contacts::is_small_and_simple(ring.xy) {
        each_member(geometry, |member| {
            if is_ring(member[0]) {
                areas::check(member, most_crossings, found);
            }
        });
    }
}

fn is_ring(path: Path<'_>) -> bool {
    path.role.family() == Some(Family::Area)
}

/// Visits the paths of each point, line, polygon or multi-part form of them, and each `Open` and `Close` alone.
fn each_member<'a>(geometry: Geometry<'a>, visit: impl FnMut(&[Path<'a>])) {
    let paths: Vec<Path<'_>> = geometry.paths().collect();
    let mut is_multi = geometry.kind() != Kind::GeometryCollection;
    let are_together = |before: &Path<'_>, path: &Path<'_>| {
        match before.role {
            Role::Open(kind) => is_multi = kind != Kind::GeometryCollection,
            Role::Close => is_multi = false,
            _ => return path.role == Role::Hole || (is_multi && path.role != Role::Close),
        }
        false
    };
    paths.chunk_by(are_together).for_each(visit);
}

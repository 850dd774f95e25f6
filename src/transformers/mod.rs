//! The kinds of step. A new one is a file here and a line in [`REGISTRY`]; its keys, flags and help come from that file.

mod join;
mod merge;
mod parameters;
mod point_on_area_overlayer;
mod reader;
mod reprojector;
mod tester;
mod transformer;
mod writer;

pub use join::{Index, Join, Matcher, Matches};
pub use parameters::{Parameter, ValueKind};
pub use transformer::{Emitted, Entry, Plan, PlanContext, REJECTED, Work};

use crate::error::{Error, Result};

pub const REGISTRY: &[Entry] = &[
    Entry::of::<reader::Reader>(),
    Entry::of::<writer::Writer>(),
    Entry::of::<tester::Tester>(),
    Entry::of::<reprojector::Reprojector>(),
    Entry::of::<point_on_area_overlayer::PointOnAreaOverlayer>(),
];

/// In any letter case.
pub fn find(name: &str) -> Result<&'static Entry> {
    REGISTRY.iter().find(|entry| entry.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        Error::usage(format!("there is no transformer \"{name}\""))
            .suggest(name, REGISTRY.iter().map(|entry| entry.name))
    })
}

//! The kinds of step. A new one is a file here and a line in [`REGISTRY`]; its keys, flags and help come from that file.

mod anchored_snapper;
mod bufferer;
mod clipper;
mod dissolver;
mod gauge;
mod geometry_validator;
mod join;
mod matches;
mod merge;
mod neighbor_finder;
mod parameters;
mod point_on_area_overlayer;
mod proximity;
mod reader;
mod reprojector;
mod spatial_relator;
mod tester;
mod tiler;
mod transformer;
mod writer;

pub use join::{Assembled, Assembler, Found, Index, Join, Matcher, Nearest};
pub use matches::Matches;
pub use parameters::{Parameter, ValueKind};
pub use transformer::{Emitted, Entry, Plan, PlanContext, REJECTED, Work};

use crate::error::{Error, Result};

pub const REGISTRY: &[Entry] = &[
    Entry::of::<reader::Reader>(),
    Entry::of::<writer::Writer>(),
    Entry::of::<tester::Tester>(),
    Entry::of::<reprojector::Reprojector>(),
    Entry::of::<point_on_area_overlayer::PointOnAreaOverlayer>(),
    Entry::of::<spatial_relator::SpatialRelator>(),
    Entry::of::<bufferer::Bufferer>(),
    Entry::of::<tiler::Tiler>(),
    Entry::of::<dissolver::Dissolver>(),
    Entry::of::<geometry_validator::GeometryValidator>(),
    Entry::of::<clipper::Clipper>(),
    Entry::of::<neighbor_finder::NeighborFinder>(),
    Entry::of::<anchored_snapper::AnchoredSnapper>(),
];

/// In any letter case.
pub fn find(name: &str) -> Result<&'static Entry> {
    REGISTRY.iter().find(|entry| entry.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        Error::usage(format!("there is no transformer \"{name}\""))
            .suggest(name, REGISTRY.iter().map(|entry| entry.name))
    })
}

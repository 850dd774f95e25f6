//! Whole runs of the real program, checked through GDAL. One binary, to keep builds quick.

mod docs;
mod failures;
mod overlay;
mod pipelines;
mod reprojection;
mod shapefiles;
mod splits;
mod support;
mod vancouver;

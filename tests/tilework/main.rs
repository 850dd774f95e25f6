//! Whole runs of the real program, checked through GDAL. One binary, to keep builds quick.

mod conformance;
mod docs;
mod failures;
mod gdal_formats;
mod geopackage;
mod geoparquet;
mod osm;
mod overlay;
mod pipelines;
mod postgis;
mod reprojection;
mod round_trips;
mod shapefiles;
mod splits;
mod support;
mod tables;
mod vancouver;

//! Whole runs of the real program, checked through GDAL. One binary, to keep builds quick.

mod bufferer;
mod clipper;
mod conformance;
mod dissolver;
mod docs;
mod failures;
mod gdal_formats;
mod geopackage;
mod geoparquet;
mod neighbours;
mod osm;
mod overlay;
mod pipelines;
mod postgis;
mod relator;
mod reprojection;
mod round_trips;
mod shapefiles;
mod splits;
mod support;
mod tables;
mod tiler;
mod validator;
mod vancouver;

//! gdal_formats

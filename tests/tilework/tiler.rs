//! tiler

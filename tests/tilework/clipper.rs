//! clipper

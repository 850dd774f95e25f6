//! bufferer

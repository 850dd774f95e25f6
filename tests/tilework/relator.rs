//! relator

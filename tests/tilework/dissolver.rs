//! dissolver

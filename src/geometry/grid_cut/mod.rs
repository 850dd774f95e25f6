//! grid_cut

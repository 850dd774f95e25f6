//! postgis

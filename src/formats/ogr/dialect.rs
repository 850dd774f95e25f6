//! What a format holds, and what it changes without a word.

use arrow_schema::DataType;
use gdal::{Driver, Metadata};

use super::drivers::{GEODATABASE, MAPINFO};
use crate::error::Error;

#[derive(Clone)]
pub struct Dialect {
    /// Its name in messages.
    pub noun: String,
    /// Whether all that it changes is stated here. If not, what was written is read back.
    pub is_known: bool,
    /// The field types and subtypes that it has, by GDAL's names.
    types: String,
    /// The finest time that it keeps, in microseconds.
    pub tick: i64,
    pub keeps_zones: bool,
    pub keeps_nulls: bool,
    pub keeps_z: bool,
    pub keeps_m: bool,
    /// Reals are written in 15 digits, and must be finite.
    pub prints_reals: bool,
    pub is_xml: bool,
    pub escapes_newlines: bool,
    pub needs_wgs84: bool,
    /// The extensions of the files that go with the main one, or describe it.
    pub companions: &'static [&'static str],
}

impl Dialect {
    pub fn of(driver: &Driver, is_mif: bool) -> Self {
        let stated = |item| driver.metadata_item(item, "").unwrap_or_default();
        let unknown = Self {
            noun: driver.short_name(),
            is_known: false,
            types: format!(
                "Integer Real {} {}",
                stated("DMD_CREATIONFIELDDATATYPES"),
                stated("DMD_CREATIONFIELDDATASUBTYPES")
            ),
            tick: 1000,
            keeps_zones: true,
            keeps_nulls: true,
            keeps_z: true,
            keeps_m: true,
            prints_reals: false,
            is_xml: false,
            escapes_newlines: false,
            needs_wgs84: false,
            companions: &[],
        };
        // The types are those of the oldest GDAL that we take, whose files every program reads.
        let known = |noun: &str, types: &str| Self {
            noun: noun.into(),
            is_known: true,
            types: format!("Integer Real {types}"),
            ..unknown.clone()
        };
        let xml = |dialect| Self { keeps_m: false, prints_reals: true, is_xml: true, ..dialect };
        match unknown.noun.as_str() {
            MAPINFO => Self {
                keeps_zones: false,
                keeps_nulls: false,
                keeps_z: false,
                keeps_m: false,
                prints_reals: is_mif,
                escapes_newlines: is_mif,
                companions: if is_mif { &["mif", "mid"] } else { &["tab", "dat", "map", "id", "ind"] },
                ..known("MapInfo", "Date Time DateTime")
            },
            GEODATABASE => Self { tick: 1_000_000, ..known("a File Geodatabase", "DateTime Binary Int16 Float32") },
            "GML" => {
                Self { companions: &["xsd", "gfs"], ..xml(known("GML", "Integer64 Date Time DateTime Boolean Int16")) }
            }
            "KML" => Self { needs_wgs84: true, ..xml(known("KML", "")) },
            "GeoJSON" => Self { keeps_m: false, ..unknown },
            "GeoJSONSeq" | "LIBKML" | "GPX" => Self { keeps_m: false, needs_wgs84: true, ..unknown },
            "FlatGeobuf" => {
                Self { is_known: false, ..known("FlatGeobuf", "Integer64 DateTime Binary Boolean Int16 Float32") }
            }
            _ => unknown,
        }
    }

    pub fn has(&self, data_type: &DataType) -> bool {
        let name = match data_type {
            DataType::Boolean => "Boolean",
            DataType::Int16 => "Int16",
            DataType::Int32 => "Integer",
            DataType::Int64 => "Integer64",
            DataType::Float32 => "Float32",
            DataType::Float64 => "Real",
            DataType::Date32 => "Date",
            DataType::Time64(_) => "Time",
            DataType::Timestamp(..) => "DateTime",
            DataType::Binary => "Binary",
            other => return other == &DataType::Utf8,
        };
        self.types.split(' ').any(|known| known == name)
    }

    pub fn cannot_hold(&self, what: &str) -> Error {
        Error::failed(format!("{what}, which {} cannot hold", self.noun))
            .help("write another format, or accept the loss with truncate = true (flag: --truncate)")
    }
}

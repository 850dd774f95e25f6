//! The file's `geo` metadata, which says what its geometry column is.

use parquet::basic::LogicalType;
use parquet::file::metadata::{FileMetaData, KeyValue};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::feature::Crs;
use crate::geometry::{Bounds, Dimensions, GeometryType, Kind};

const KEY: &str = "geo";
const DEFAULT_CRS: &str = "OGC:CRS84";

pub struct GeometryColumn {
    pub name: String,
    /// The kind of a GeoArrow encoding, or nothing for WKB.
    pub native: Option<Kind>,
    pub geometry: GeometryType,
    pub crs: Option<Crs>,
    pub extent: Option<Bounds>,
    pub is_spherical: bool,
    /// A column that only repeats each geometry's box, and would go stale.
    pub covering: Option<String>,
}

fn kind_named(name: &str) -> Option<Kind> {
    Kind::ALL.into_iter().skip(1).find(|kind| format!("{kind:?}").eq_ignore_ascii_case(name))
}

fn value<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    file.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

impl GeometryColumn {
    pub fn of(file: &FileMetaData) -> Result<Option<Self>> {
        let Some(text) = value(file, KEY) else { return Ok(Self::of_logical_type(file)) };
        let geo: Value = serde_json::from_str(text).map_err(|error| Error::from(error).within("its geo metadata"))?;
        let name = geo["primary_column"].as_str().unwrap_or("geometry");
        let column = &geo["columns"][name];
        let native = match column["encoding"].as_str().unwrap_or("WKB") {
            "WKB" => None,
            other => Some(
                kind_named(other)
                    .ok_or_else(|| Error::failed(format!("the geometry encoding \"{other}\" is unknown")))?,
            ),
        };
        let declared = |name: &Value| {
            let (kind, suffix) = name.as_str().map(|name| name.split_once(' ').unwrap_or((name, "")))?;
            Some(GeometryType::of(
                &[kind_named(kind)?],
                Dimensions { z: suffix.contains('Z'), m: suffix.contains('M') },
            ))
        };
        let types =
            column["geometry_types"].as_array().and_then(|all| all.iter().map(declared).collect::<Option<Vec<_>>>());
        let edges: Vec<f64> = column["bbox"].as_array().into_iter().flatten().filter_map(Value::as_f64).collect();
        let extent = matches!(edges.len(), 4 | 6)
            .then(|| Bounds { min: [edges[0], edges[1]], max: [0, 1].map(|at| edges[edges.len() / 2 + at]) });
        Ok(Some(Self {
            name: name.to_owned(),
            native,
            geometry: types
                .and_then(|all| all.into_iter().reduce(GeometryType::union))
                .unwrap_or(GeometryType::any(Dimensions::XYZM)),
            crs: match column.get("crs") {
                None => Some(Crs::declared(DEFAULT_CRS)),
                Some(Value::Null) => None,
                Some(Value::String(text)) => Some(Crs::declared(text)),
                Some(projjson) => Some(Crs::declared(&projjson.to_string())),
            },
            extent: extent.filter(|extent| !extent.is_empty()),
            is_spherical: column["edges"] == "spherical",
            covering: column["covering"]["bbox"]["xmin"][0].as_str().map(String::from),
        }))
    }

    /// Parquet's own geometry types, which need no `geo` metadata.
    fn of_logical_type(file: &FileMetaData) -> Option<Self> {
        file.schema_descr().columns().iter().find_map(|column| {
            let (crs, is_spherical) = match column.logical_type_ref()? {
                LogicalType::Geometry(planar) => (planar.crs.as_deref(), false),
                LogicalType::Geography(spherical) => (spherical.crs.as_deref(), true),
                _ => return None,
            };
            let crs = match crs.map(|text| text.split_once(':').unwrap_or_default()) {
                Some(("srid", "0")) => None,
                Some(("srid", code)) => Some(format!("EPSG:{code}")),
                Some(("projjson", key)) => value(file, key).map(String::from),
                _ => Some(crs.unwrap_or(DEFAULT_CRS).to_owned()),
            };
            let (name, geometry, crs) =
                (column.name().to_owned(), GeometryType::any(Dimensions::XYZM), crs.as_deref().map(Crs::declared));
            Some(Self { name, native: None, geometry, crs, extent: None, is_spherical, covering: None })
        })
    }
}

/// For a WKB column. `types` has each kind with each of the dimensions that it occurs in.
pub fn describe(name: &str, types: &[(Kind, Dimensions)], extent: Bounds, crs: &Value) -> KeyValue {
    let names = types.iter().map(|(kind, dimensions)| format!("{kind:?}{}", if dimensions.z { " Z" } else { "" }));
    // This version has no names for types with M, and an empty list means that they are not stated.
    let mut names: Vec<String> = names.filter(|_| types.iter().all(|(_, dimensions)| !dimensions.m)).collect();
    names.sort();
    let mut column = json!({ "encoding": "WKB", "geometry_types": names, "crs": crs });
    if extent.edges().iter().all(|edge| edge.is_finite()) {
        column["bbox"] = json!(extent.edges());
    }
    KeyValue::new(
        KEY.into(),
        json!({ "version": "1.1.0", "primary_column": name, "columns": { name: column } }).to_string(),
    )
}

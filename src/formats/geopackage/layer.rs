//! What a GeoPackage declares about its layers.

use arrow_schema::{DataType, TimeUnit};
use rusqlite::{Connection, OptionalExtension};

use super::database::{has_table, list};
use crate::error::{Error, Result};
use crate::feature::Field;
use crate::geometry::{Bounds, Dimensions, Family, GeometryType, Kind};

pub struct Layer {
    pub name: String,
    pub is_view: bool,
    /// The column of feature ids.
    pub key: Option<String>,
    pub geometry: Option<GeometryColumn>,
    /// All but the geometry and an id that only numbers the rows.
    pub columns: Vec<Column>,
}

pub struct GeometryColumn {
    pub name: String,
    pub type_name: String,
    pub srs_id: i32,
    /// For Z and M: 0 is never, 1 is always, and 2 is sometimes.
    pub ordinates: [u8; 2],
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub declared: String,
}

/// The tables of features or attributes, but for those in which QGIS keeps its settings.
pub fn names(connection: &Connection) -> Result<Vec<String>> {
    let sql = "SELECT table_name FROM gpkg_contents WHERE lower(data_type) IN ('features', 'attributes', 'aspatial')
        AND table_name NOT IN ('layer_styles', 'qgis_projects', 'ogr_empty_table')
        AND lower(table_name) IN (SELECT lower(name) FROM sqlite_master) ORDER BY rowid";
    list(connection, sql, [])
}

impl Layer {
    /// The table or view of that name, in any letter case.
    pub fn find(connection: &Connection, name: &str) -> Result<Option<Self>> {
        let sql =
            "SELECT name, type = 'view' FROM sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE";
        let found = connection.query_row(sql, [name], |row| <(String, bool)>::try_from(row)).optional()?;
        let Some((name, is_view)) = found else { return Ok(None) };
        let sql = "SELECT 1 FROM gpkg_contents WHERE table_name = ? COLLATE NOCASE
            AND lower(data_type) NOT IN ('features', 'attributes', 'aspatial')";
        if connection.prepare(sql)?.exists([&name])? {
            return Err(Error::usage(format!("\"{name}\" holds tiles, not features")).help("name another layer"));
        }
        let mut query =
            connection.prepare("SELECT name, upper(type), pk FROM pragma_table_xinfo(?) WHERE hidden != 1")?;
        let all =
            query.query_map([&name], |row| Ok((Column { name: row.get(0)?, declared: row.get(1)? }, row.get(2)?)))?;
        let all: Vec<(Column, bool)> = all.collect::<Result<_, _>>()?;
        let keys: Vec<_> = all.iter().filter(|(_, is_key)| *is_key).collect();
        let key = match keys[..] {
            [only] => Some(only),
            _ => all.first().filter(|(first, _)| is_view && is_row_number(&first.name)),
        };
        let key = key.filter(|(column, _)| column.declared == "INTEGER").map(|(column, _)| column.name.clone());
        let geometry = GeometryColumn::of(connection, &name)?;
        let is_geometry =
            |column: &Column| geometry.as_ref().is_some_and(|it| it.name.eq_ignore_ascii_case(&column.name));
        if geometry.is_some() && !all.iter().any(|(column, _)| is_geometry(column)) {
            return Err(Error::failed(format!("\"{name}\" lacks the geometry column that is declared for it")));
        }
        let is_id = |column: &Column| key.as_ref() == Some(&column.name) && is_row_number(&column.name);
        let columns = all.into_iter().map(|(column, _)| column).filter(|it| !is_geometry(it) && !is_id(it)).collect();
        Ok(Some(Self { name, is_view, key, geometry, columns }))
    }

    pub fn extent(&self, connection: &Connection) -> Option<Bounds> {
        let sql = "SELECT min_x, min_y, max_x, max_y FROM gpkg_contents WHERE table_name = ? COLLATE NOCASE";
        let (west, south, east, north) = connection.query_row(sql, [&self.name], |row| row.try_into()).ok()?;
        Some(Bounds { min: [west, south], max: [east, north] }).filter(|extent| !extent.is_empty())
    }
}

/// A key by any other name, such as `parcel_id`, is the user's data.
fn is_row_number(key: &str) -> bool {
    let lower = key.to_lowercase();
    ["fid", "ogc_fid", "objectid"].contains(&lower.trim_end_matches(|it: char| it == '_' || it.is_ascii_digit()))
}

impl GeometryColumn {
    fn of(connection: &Connection, table: &str) -> Result<Option<Self>> {
        if !has_table(connection, "gpkg_geometry_columns")? {
            return Ok(None);
        }
        let sql = "SELECT column_name, upper(geometry_type_name), srs_id, z, m FROM gpkg_geometry_columns
            WHERE table_name = ? COLLATE NOCASE";
        let found = connection.query_row(sql, [table], |row| row.try_into()).optional()?;
        Ok(found.map(|(name, type_name, srs_id, z, m)| Self { name, type_name, srs_id, ordinates: [z, m] }))
    }

    /// Nothing for `GEOMETRY` and for curves.
    pub fn kind(&self) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| type_name(Some(*kind)) == self.type_name)
    }

    pub fn declared_type(&self) -> GeometryType {
        let dimensions = Dimensions { z: self.ordinates[0] > 0, m: self.ordinates[1] > 0 };
        self.kind().map_or(GeometryType::any(dimensions), |kind| GeometryType::of(&[kind], dimensions))
    }
}

pub fn type_name(kind: Option<Kind>) -> String {
    kind.map_or("GEOMETRY".into(), |kind| format!("{kind:?}").to_uppercase())
}

/// The kind in which all of `geometry` can be stored, if there is one.
pub fn common_kind(geometry: GeometryType) -> Option<Kind> {
    match Kind::ALL.into_iter().filter(|kind| geometry.allows(*kind)).collect::<Vec<_>>()[..] {
        [only] => Some(only),
        [single, multi] if Family::ALL.iter().any(|it| (it.single(), it.multi()) == (single, multi)) => Some(multi),
        _ => None,
    }
}

impl Column {
    /// The type is `Null` where only the values can tell, as in a view's computed column.
    pub fn field(&self) -> Field {
        let (base, size) = self.declared.split_once('(').unwrap_or((&self.declared, ""));
        let data_type = match base.trim() {
            "BOOLEAN" => DataType::Boolean,
            "TINYINT" | "SMALLINT" => DataType::Int16,
            "MEDIUMINT" => DataType::Int32,
            "INT" | "INTEGER" | "BIGINT" => DataType::Int64,
            "FLOAT" => DataType::Float32,
            "DOUBLE" | "REAL" => DataType::Float64,
            "TEXT" | "VARCHAR" | "CHAR" => DataType::Utf8,
            "BLOB" => DataType::Binary,
            "DATE" => DataType::Date32,
            "DATETIME" | "TIMESTAMP" => DataType::Timestamp(TimeUnit::Microsecond, None),
            _ => DataType::Null,
        };
        let width = size.trim_end_matches(')').trim().parse().ok().filter(|it| *it > 0 && data_type == DataType::Utf8);
        Field { width, ..Field::new(&self.name, data_type) }
    }
}

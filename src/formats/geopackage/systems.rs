//! Coordinate systems, in the table `gpkg_spatial_ref_sys`.

use rusqlite::{Connection, OptionalExtension, params};

use super::database::list;
use crate::error::Result;
use crate::feature::Crs;

const UNDEFINED: &str = "undefined";
const UNDEFINED_CARTESIAN: i32 = -1;
const COLUMNS: &str = "srs_name, srs_id, organization, organization_coordsys_id, definition, description";

fn create_table(connection: &Connection, more_columns: &str) -> Result<()> {
    Ok(connection.execute_batch(&format!(
        "CREATE TABLE IF NOT EXISTS gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY,
            organization TEXT NOT NULL, organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL,
            description TEXT{more_columns})"
    ))?)
}

/// Makes the table, with the three rows that every GeoPackage has.
pub fn create(connection: &Connection) -> Result<()> {
    create_table(connection, "")?;
    connection.execute_batch(
        "INSERT INTO gpkg_spatial_ref_sys VALUES ('Undefined Cartesian SRS', -1, 'NONE', -1, 'undefined', NULL),
            ('Undefined geographic SRS', 0, 'NONE', 0, 'undefined', NULL)",
    )?;
    register(connection, Some(&wgs84())).map(drop)
}

fn wgs84() -> Crs {
    Crs::declared("EPSG:4326")
}

fn has_wkt2(connection: &Connection) -> Result<bool> {
    let sql = "SELECT 1 FROM pragma_table_info('gpkg_spatial_ref_sys') WHERE name = 'definition_12_063'";
    Ok(connection.prepare(sql)?.exists([])?)
}

/// As in GDAL, an EPSG code counts for more than the definition beside it.
pub fn read(connection: &Connection, srs_id: i32) -> Result<Option<Crs>> {
    let wkt2 = if has_wkt2(connection)? { "definition_12_063" } else { "NULL" };
    let sql = format!(
        "SELECT CASE upper(organization) WHEN 'EPSG' THEN 'EPSG:' || organization_coordsys_id END, {wkt2}, definition
        FROM gpkg_spatial_ref_sys WHERE srs_id = ? AND lower(srs_name) NOT LIKE 'undefined%srs'"
    );
    let row = connection.query_row(&sql, [srs_id], |row| row.try_into()).optional()?;
    let (code, wkt2, wkt1): (Option<String>, Option<String>, Option<String>) = row.unwrap_or_default();
    let is_defined = |text: &String| !text.trim().is_empty() && !text.trim().eq_ignore_ascii_case(UNDEFINED);
    let defined = || [wkt2, wkt1].into_iter().flatten().find(is_defined).map(|wkt| Crs::declared(&wkt));
    Ok(code.and_then(|code| Crs::parse(&code).ok()).or_else(defined))
}

/// The system's id in this file, to which it is added if need be.
pub fn register(connection: &Connection, crs: Option<&Crs>) -> Result<i32> {
    let Some(crs) = crs else { return Ok(UNDEFINED_CARTESIAN) };
    let code = crs.epsg();
    let crs = code.map_or_else(|| crs.clone(), |code| Crs::declared(&format!("EPSG:{code}")));
    let wkt1 = crs.to_wkt1()?;
    if wkt1.is_none() && !has_wkt2(connection)? {
        add_wkt2_extension(connection)?;
    }
    let wkt2 = has_wkt2(connection)?.then(|| crs.to_wkt()).transpose()?;
    let (column, definition) = if wkt1.is_some() { ("definition", &wkt1) } else { ("definition_12_063", &wkt2) };
    let sql = format!(
        "SELECT srs_id FROM gpkg_spatial_ref_sys WHERE upper(organization) = 'EPSG' AND organization_coordsys_id = ?1
        OR ?1 IS NULL AND {column} = ?2"
    );
    if let Some(known) = list(connection, &sql, params![code, definition])?.first() {
        return Ok(*known);
    }
    let taken: Vec<i32> = list(connection, "SELECT srs_id FROM gpkg_spatial_ref_sys", [])?;
    let mut choices = code.and_then(|code| i32::try_from(code).ok()).into_iter().chain(100_000..);
    let srs_id = choices.find(|id| !taken.contains(id)).expect("numbers do not run out");
    let name = definition.as_deref().and_then(|wkt| wkt.split('"').nth(1)).unwrap_or("unknown");
    let (organization, number) = code.map_or(("NONE", i64::from(srs_id)), |code| ("EPSG", code.into()));
    let values = params![name, srs_id, organization, number, wkt1.as_deref().unwrap_or(UNDEFINED), wkt2];
    let (column, value, count) = if wkt2.is_some() { (", definition_12_063", ", ?", 6) } else { ("", "", 5) };
    let sql = format!("INSERT INTO gpkg_spatial_ref_sys ({COLUMNS}{column}) VALUES (?, ?, ?, ?, ?, NULL{value})");
    connection.execute(&sql, &values[..count])?;
    Ok(srs_id)
}

/// The new column may have neither nulls nor a default, which ALTER TABLE cannot do.
fn add_wkt2_extension(connection: &Connection) -> Result<()> {
    connection.execute_batch(&format!(
        "CREATE TEMP TABLE systems AS SELECT {COLUMNS} FROM gpkg_spatial_ref_sys; DROP TABLE gpkg_spatial_ref_sys"
    ))?;
    create_table(connection, ", definition_12_063 TEXT NOT NULL")?;
    let sql = "INSERT INTO gpkg_spatial_ref_sys SELECT *, iif(srs_id = 4326, ?, 'undefined') FROM temp.systems";
    connection.execute(sql, [wgs84().to_wkt()?])?;
    Ok(connection.execute_batch(
        "DROP TABLE temp.systems; INSERT INTO gpkg_extensions VALUES ('gpkg_spatial_ref_sys', 'definition_12_063',
            'gpkg_crs_wkt', 'http://www.geopackage.org/spec120/#extension_crs_wkt', 'read-write')",
    )?)
}

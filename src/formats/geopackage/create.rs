//! Makes a layer's table and its rows in the catalogue, and removes them.

use rusqlite::{Connection, params};

use super::database::{has_table, quoted};
use super::layer::{GeometryColumn, Layer, common_kind, type_name};
use super::write::{Incoming, Table};
use super::{encode, rtree, systems};
use crate::error::{Error, Result};
use crate::feature::Schema;
use crate::formats::Target;

pub const CATALOGUE: &str = "
    CREATE TABLE IF NOT EXISTS gpkg_contents (table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL,
        identifier TEXT UNIQUE, description TEXT DEFAULT '',
        last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
        min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER,
        CONSTRAINT fk_gc_r_srs_id FOREIGN KEY (srs_id) REFERENCES gpkg_spatial_ref_sys(srs_id));
    CREATE TABLE IF NOT EXISTS gpkg_geometry_columns (table_name TEXT NOT NULL, column_name TEXT NOT NULL,
        geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL, z TINYINT NOT NULL, m TINYINT NOT NULL,
        CONSTRAINT pk_geom_cols PRIMARY KEY (table_name, column_name), CONSTRAINT uk_gc_table_name UNIQUE (table_name),
        CONSTRAINT fk_gc_tn FOREIGN KEY (table_name) REFERENCES gpkg_contents(table_name),
        CONSTRAINT fk_gc_srs FOREIGN KEY (srs_id) REFERENCES gpkg_spatial_ref_sys (srs_id));
    CREATE TABLE IF NOT EXISTS gpkg_extensions (table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL,
        definition TEXT NOT NULL, scope TEXT NOT NULL,
        CONSTRAINT ge_tce UNIQUE (table_name, column_name, extension_name));";

/// The tables that say something about a layer, by its `table_name`.
const DESCRIPTIONS: [&str; 6] = [
    "gpkg_metadata_reference",
    "gpkg_data_columns",
    "gpkg_extensions",
    "gpkg_ogr_contents",
    "gpkg_geometry_columns",
    "gpkg_contents",
];

pub fn table(connection: &Connection, name: &str, target: &Target, incoming: &Incoming) -> Result<Table> {
    let schema = &target.schema;
    let (key, mut taken) = (schema.free_name("fid"), Schema::default());
    let new_column = |(field, longest): (_, &usize)| encode::new_column(field, *longest, &mut taken, &target.notes);
    let columns: Vec<_> = schema.fields.iter().zip(&incoming.longest).map(new_column).collect();
    let stored = if incoming.spool.geometry.is_none() { schema.geometry } else { incoming.spool.geometry };
    let geometry = if stored.is_none() {
        None
    } else {
        let (type_name, srs_id) = (type_name(common_kind(stored)), systems::register(connection, schema.crs.as_ref())?);
        // A source of unknown type may have Z and M, but does not say that it has.
        let declared =
            [stored.dimensions.z, stored.dimensions.m].map(|has| u8::from(has) << u8::from(stored.is_mixed()));
        Some(GeometryColumn {
            name: schema.free_name("geom"),
            type_name,
            srs_id,
            // GeoPandas cannot open a column of any kind whose Z is mandatory.
            ordinates: incoming
                .ordinates
                .unwrap_or(declared)
                .map(|it| if it == 1 && incoming.spool.geometry.is_mixed() { 2 } else { it }),
        })
    };
    let definitions =
        geometry.iter().map(|it| (&it.name, &it.type_name)).chain(columns.iter().map(|it| (&it.name, &it.declared)));
    let definitions: String = definitions.map(|(name, declared)| format!(", {} {declared}", quoted(name))).collect();
    forget(connection, name)?;
    connection.execute_batch(&format!(
        "CREATE TABLE {} ({} INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL{definitions})",
        quoted(name),
        quoted(&key)
    ))?;
    connection.execute(
        "INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
        VALUES (?1, iif(?2 IS NULL, 'attributes', 'features'), iif(?1 IN (SELECT identifier FROM gpkg_contents), NULL, ?1), ?2)",
        params![name, geometry.as_ref().map(|column| column.srs_id)],
    )?;
    let mut triggers = Vec::new();
    if let Some(GeometryColumn { name: column, type_name, srs_id, ordinates: [z, m] }) = &geometry {
        let sql = "INSERT INTO gpkg_geometry_columns VALUES (?, ?, ?, ?, ?, ?)";
        connection.execute(sql, params![name, column, type_name, srs_id, z, m])?;
        let sql = "INSERT INTO gpkg_extensions VALUES (?, ?, 'gpkg_rtree_index',
            'http://www.geopackage.org/spec120/#extension_rtree', 'write-only')";
        connection.execute(sql, [name, column])?;
        let index = quoted(&rtree::name(name, column));
        connection.execute_batch(&format!("CREATE VIRTUAL TABLE {index} USING rtree(id, minx, maxx, miny, maxy)"))?;
        triggers.push(rtree::triggers(name, column, &key));
    }
    let layer = Layer { name: name.into(), is_view: false, key: Some(key), geometry, columns };
    Ok(Table { layer, first_id: 1, triggers })
}

/// Fails if other tables point at the layer's features by ids that replacing it would give to others.
pub fn check_removal(connection: &Connection, layer: &Layer) -> Result<()> {
    let sql = "SELECT 1 FROM gpkgext_relations
        WHERE lower(?) IN (lower(base_table_name), lower(related_table_name), lower(mapping_table_name))";
    if has_table(connection, "gpkgext_relations")? && connection.prepare(sql)?.exists([&layer.name])? {
        return Err(Error::failed("its features are related to another table's, and replacing them would break that")
            .help("write another layer, or remove the relationship first"));
    }
    Ok(())
}

/// QGIS's styles stay, and apply to the next layer of that name.
pub fn remove(connection: &Connection, layer: &Layer) -> Result<()> {
    if let Some(column) = &layer.geometry {
        connection
            .execute_batch(&format!("DROP TABLE IF EXISTS {}", quoted(&rtree::name(&layer.name, &column.name))))?;
    }
    Ok(connection.execute_batch(&format!(
        "DROP {} {}",
        if layer.is_view { "VIEW" } else { "TABLE" },
        quoted(&layer.name)
    ))?)
}

/// Deletes what the catalogue says of a table that is gone.
fn forget(connection: &Connection, name: &str) -> Result<()> {
    if has_table(connection, "gpkg_metadata")? && has_table(connection, "gpkg_metadata_reference")? {
        let sql = "DELETE FROM gpkg_metadata WHERE id IN (
            SELECT md_file_id FROM gpkg_metadata_reference WHERE table_name = ?1 COLLATE NOCASE
            EXCEPT SELECT md_file_id FROM gpkg_metadata_reference WHERE table_name IS NOT ?1 COLLATE NOCASE
            EXCEPT SELECT md_parent_id FROM gpkg_metadata_reference WHERE table_name IS NOT ?1 COLLATE NOCASE)";
        connection.execute(sql, [name])?;
    }
    for table in DESCRIPTIONS {
        if has_table(connection, table)? {
            connection.execute(&format!("DELETE FROM {table} WHERE table_name = ? COLLATE NOCASE"), [name])?;
        }
    }
    Ok(())
}

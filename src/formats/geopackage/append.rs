//! Fits a layer that exists to the features that are added to it.

use rusqlite::{Connection, params};

use super::database::{has_table, list, quoted};
use super::layer::{Column, GeometryColumn, Layer, common_kind, type_name};
use super::write::{Incoming, Table};
use super::{blob, encode, systems};
use crate::error::{Error, Result};
use crate::feature::{self, Field, Schema};
use crate::formats::Target;
use crate::formats::append::require_same_crs;
use crate::formats::ogr::read_wkb;
use crate::geometry::{GeometryBuilder, GeometryType, Kind};
use crate::notes::Notes;

pub fn check(connection: &Connection, layer: &Layer, target: &Target) -> Result<()> {
    let refuse = |why: &str| Err(Error::usage(why).help("write another layer, or replace this one with --overwrite"));
    if layer.is_view || layer.key.is_none() {
        return refuse("features can only be added to a table with an integer primary key");
    }
    let Some(column) = &layer.geometry else {
        return if target.schema.geometry.is_none() {
            Ok(())
        } else {
            refuse("it has no geometry, and the new data has")
        };
    };
    let (crs, extent) = (systems::read(connection, column.srs_id)?, layer.extent(connection));
    let old = Schema { geometry: column.declared_type(), crs, extent, ..Schema::default() };
    require_same_crs("the layer".into(), &old, &target.schema, &target.notes)
}

pub fn table(connection: &Connection, mut layer: Layer, target: &Target, incoming: &Incoming) -> Result<Table> {
    let (table, notes) = (quoted(&layer.name), &target.notes);
    // These call functions that only GDAL has, or count the rows one at a time.
    let ours = "FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE
        AND (name GLOB 'rtree_*' OR name GLOB 'trigger_insert_feature_count_*')";
    let triggers = list(connection, &format!("SELECT sql {ours}"), [&layer.name])?;
    for trigger in list::<String>(connection, &format!("SELECT name {ours}"), [&layer.name])? {
        connection.execute_batch(&format!("DROP TRIGGER {}", quoted(&trigger)))?;
    }
    layer.columns = fit_columns(connection, &layer, target, incoming)?;
    if let (Some(column), Some(ordinates)) = (&mut layer.geometry, incoming.ordinates) {
        fit_geometry(connection, &layer.name, column, incoming.spool.geometry, notes)?;
        let [z, m] = [0, 1].map(|at| if column.ordinates[at] == ordinates[at] { ordinates[at] } else { 2 });
        let sql =
            "UPDATE gpkg_geometry_columns SET geometry_type_name = ?, z = ?, m = ? WHERE table_name = ? COLLATE NOCASE";
        connection.execute(sql, params![column.type_name, z, m, layer.name])?;
    }
    let key = quoted(layer.key.as_deref().expect("it was checked"));
    let mut used: Vec<i64> = list(connection, &format!("SELECT ifnull(max({key}), 0) FROM {table}"), [])?;
    if has_table(connection, "sqlite_sequence")? {
        used.extend(list::<i64>(connection, "SELECT seq FROM sqlite_sequence WHERE name = ?", [&layer.name])?);
    }
    let last_id = used.into_iter().max().filter(|last| last.checked_add(incoming.rows as i64 + 1).is_some());
    Ok(Table { layer, first_id: last_id.ok_or_else(|| Error::failed("its feature ids are used up"))? + 1, triggers })
}

/// The column for each incoming field.
fn fit_columns(connection: &Connection, layer: &Layer, target: &Target, incoming: &Incoming) -> Result<Vec<Column>> {
    let (notes, mut chosen) = (&target.notes, Vec::<Column>::new());
    let mut free: Vec<&Column> = layer.columns.iter().filter(|it| Some(&it.name) != layer.key.as_ref()).collect();
    let own: Vec<&String> = layer.key.iter().chain(layer.geometry.as_ref().map(|column| &column.name)).collect();
    let named = |name: &String| Field::new(name, arrow_schema::DataType::Null);
    let mut taken = Schema { fields: own.iter().copied().map(named).collect(), ..Schema::default() };
    for (field, longest) in target.schema.fields.iter().zip(&incoming.longest) {
        // Fields are renamed before they are matched, so that each append takes them to the same column.
        let said = Notes::default();
        let new = encode::new_column(field, *longest, &mut taken, &said);
        let exact = free.iter().position(|column| column.name == new.name);
        let loose = || free.iter().position(|column| column.name.to_lowercase() == new.name.to_lowercase());
        let Some(at) = exact.or_else(loose) else {
            said.lines().into_iter().for_each(|line| notes.say(line));
            notes.say(format!("\"{}\" is a new field, and null in the features that were there", new.name));
            let (table, name) = (quoted(&layer.name), quoted(&new.name));
            connection.execute_batch(&format!("ALTER TABLE {table} ADD COLUMN {name} {}", new.declared))?;
            chosen.push(new);
            continue;
        };
        let mut column = free.remove(at).clone();
        let old = column.field();
        if new.name != field.name {
            notes.say(format!("\"{}\" is now \"{}\"", field.name, old.name));
        }
        let (ours, theirs) = (feature::type_name(&field.data_type), feature::type_name(&old.data_type));
        if old.data_type.is_null() {
            column.declared = new.declared;
        } else if !ours.starts_with(theirs) && !theirs.starts_with(ours) {
            notes.say(format!("\"{}\" is {ours}, and is written as {theirs} like the layer's", field.name));
        }
        if old.width.is_some_and(|width| width < *longest) {
            redeclare(connection, &layer.name, &old.name, &format!("TEXT({longest})"))?;
            notes.say(format!("\"{}\" is widened to {longest} characters", old.name));
        }
        chosen.push(column);
    }
    Ok(chosen)
}

fn fit_geometry(
    connection: &Connection,
    table: &str,
    column: &mut GeometryColumn,
    new: GeometryType,
    notes: &Notes,
) -> Result<()> {
    let kind = common_kind(column.declared_type().union(new));
    if column.type_name == type_name(kind) {
        return Ok(());
    }
    notes.say(format!("the layer's type was {}, and is now {}", column.type_name, type_name(kind)));
    column.type_name = type_name(kind);
    redeclare(connection, table, &column.name, &column.type_name)?;
    kind.map_or(Ok(()), |multi| promote(connection, table, column, multi, notes))
}

/// Stores the features that were there as multi-part, like the new ones.
fn promote(connection: &Connection, table: &str, column: &GeometryColumn, multi: Kind, notes: &Notes) -> Result<()> {
    let (table, name) = (quoted(table), quoted(&column.name));
    let mut query = connection.prepare(&format!("SELECT _rowid_, {name} FROM {table} WHERE {name} NOTNULL"))?;
    let mut update = connection.prepare(&format!("UPDATE {table} SET {name} = ? WHERE _rowid_ = ?"))?;
    for row in query.query_map([], |row| <(i64, Vec<u8>)>::try_from(row))? {
        let ((id, old), mut builder, mut new) = (row?, GeometryBuilder::default(), Vec::new());
        read_wkb(blob::wkb_of(&old)?, &mut builder, notes)?;
        let geometries = builder.finish();
        if common_kind(geometries.geometry_type().union(column.declared_type())) == Some(multi) {
            blob::write(geometries.get(0), multi, column.srs_id, &mut new);
            update.execute((new, id))?;
        }
    }
    Ok(())
}

/// Changes a column's type where that changes no stored value. SQLite's way to do so is to edit the definition.
fn redeclare(connection: &Connection, table: &str, column: &str, declared: &str) -> Result<()> {
    let sql = "SELECT sql, info.type FROM sqlite_master AS master, pragma_table_info(?1) AS info
        WHERE master.type = 'table' AND master.name = ?1 AND info.name = ?2 COLLATE NOCASE";
    let current = || connection.query_row(sql, [table, column], |row| <(String, String)>::try_from(row));
    let (definition, old) = current()?;
    let lower = definition.to_ascii_lowercase();
    let is_after_name = |at: &usize| {
        let unquoted = lower[..*at].trim_end().trim_end_matches(['"', '\'', '`', ']']);
        let before = unquoted
            .strip_suffix(column.to_ascii_lowercase().replace('"', "\"\"").trim_end_matches(['"', '\'', '`', ']']));
        before.is_some_and(|it| it.trim_end_matches(['"', '\'', '`', '[']).trim_end().ends_with([',', '(']))
    };
    if let Some(at) = lower.match_indices(&old.to_ascii_lowercase()).map(|(at, _)| at).find(is_after_name) {
        connection.execute_batch("PRAGMA writable_schema = ON")?;
        let edited = [&definition[..at], declared, &definition[at + old.len()..]].concat();
        connection.execute("UPDATE sqlite_master SET sql = ? WHERE type = 'table' AND name = ?", [&edited, table])?;
        connection.execute_batch("PRAGMA writable_schema = RESET")?;
    }
    if current()?.1 != declared {
        return Err(Error::failed(format!("\"{column}\" is {old}, and cannot be made {declared} for the new data"))
            .help("convert both to a new layer"));
    }
    Ok(())
}

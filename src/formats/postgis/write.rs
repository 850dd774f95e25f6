//! Creates, overwrites or appends to a table, in the run's one transaction on its database.

use std::path::PathBuf;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::DataType;
use postgres::Client;

use super::catalog::Table;
use super::connection::connect;
use super::geometry_column::GeometryColumn;
use super::layout::{self, KEY, Layout};
use super::load::load;
use super::names::{TableName, literal, quoted};
use crate::error::{Error, Result};
use crate::formats::publication::Transaction;
use crate::formats::{Existing, Features, Output, Spool, Target, WriteContext};
use crate::geometry::{Dimensions, GeometryType, Kind};

struct TableWriter {
    target: Target,
    /// Always with its schema.
    name: TableName,
    database: PathBuf,
    sql: String,
    exists: bool,
    /// Whether the write will lock readers out of a table that exists.
    locks_out: bool,
}

/// Closing the connection rolls it back.
struct Session(Client);

impl Transaction for Session {
    fn commit(&mut self) -> Result<()> {
        Ok(self.0.batch_execute("COMMIT")?)
    }
}

pub fn create(target: Target) -> Result<Box<dyn Output>> {
    let dataset = target.dataset.clone();
    Ok(Box::new(TableWriter::check(target).map_err(|error| error.within(dataset))?))
}

impl Output for TableWriter {
    fn identity(&self) -> (PathBuf, Option<String>) {
        (self.database.clone(), Some(self.sql.clone()))
    }

    fn exists(&self) -> bool {
        self.exists
    }

    fn write(self: Box<Self>, features: Features<'_>, context: WriteContext<'_>) -> Result<()> {
        self.write_table(features, context).map_err(|error| error.within(&self.target.dataset))
    }
}

impl TableWriter {
    fn check(target: Target) -> Result<Self> {
        let unnamed =
            || Error::usage("no table is named").help("add it to the URL, as in postgresql://host/db#parcels");
        let mut name = TableName::parse(target.dataset.layer.as_deref().ok_or_else(unnamed)?)?;
        let client = &mut connect(&target.dataset)?;
        // Host names differ for one server, but the moment at which it started does not.
        let facts = client.query_one(
            "SELECT format('database %s as %s (up since %s UTC)', current_database(), current_user,
                           pg_postmaster_start_time() AT TIME ZONE 'UTC'),
                    (SELECT nspname FROM pg_namespace
                     WHERE nspname IN (coalesce($1::text, current_schema()), CASE WHEN NOT $2 THEN lower($1) END)
                     ORDER BY nspname = $1 DESC LIMIT 1),
                    to_regtype('geometry') IS NOT NULL",
            &[&name.schema, &name.is_quoted],
        )?;
        let Some(schema) = facts.get::<_, Option<String>>(1) else {
            let which = name.schema.map_or("on the search path".into(), |it| quoted(&it));
            return Err(Error::failed(format!("there is no schema {which}")).help("make it with CREATE SCHEMA"));
        };
        if !facts.get::<_, bool>(2) && !target.schema.geometry.is_none() {
            return Err(Error::failed("the database has no PostGIS").help("run CREATE EXTENSION postgis in it"));
        }
        name.schema = Some(schema.clone());
        let (table, mut locks_out) = (Table::find(client, &name)?, false);
        let lower = name.table.to_lowercase();
        if table.is_none() && !name.is_quoted && !target.options.postgis.keep_case && lower != name.table {
            target.notes.say(format!("the table is named \"{lower}\""));
            name.table = lower;
        }
        let mut sql = format!("{}.{}", quoted(&schema), quoted(&name.table));
        if let Some(table) = &table {
            target.existing.permit("the table")?;
            (sql, locks_out) = (table.sql.clone(), true);
            if target.existing == Existing::Append {
                let columns = table.columns(client)?;
                let (places, geometry) = layout::pair(&columns, &target);
                geometry.map(|at| layout::geometry_to_match(client, table, &columns[at], &target)).transpose()?;
                locks_out = places.contains(&None) || geometry.is_none() != target.schema.geometry.is_none();
            } else if !table.is_table {
                return Err(Error::failed("it is not a table, so it cannot be overwritten").help("choose another name"));
            }
        }
        Ok(Self { target, name, database: facts.get::<_, &str>(0).into(), sql, exists: table.is_some(), locks_out })
    }

    fn write_table(&self, features: Features<'_>, context: WriteContext<'_>) -> Result<()> {
        let (target, declared) = (&self.target, self.target.schema.geometry);
        let is_key = |at: &usize| {
            let field = &target.schema.fields[*at];
            field.name == KEY
                && field.native_type.is_none()
                && matches!(field.data_type, DataType::Int32 | DataType::Int64)
        };
        let mut key = (0..target.schema.fields.len()).find(is_key);
        let depends_on_data = declared.is_mixed()
            || declared.dimensions != Dimensions::XY
            || (declared.allows(Kind::Point) && declared.allows(Kind::MultiPoint));
        let mut shape = GeometryColumn {
            kind: GeometryColumn::kind_for(declared),
            dimensions: Some(declared.dimensions),
            ..Default::default()
        };
        // The input may come from the very table, so it must have ended before that is locked.
        let spool;
        let mut occurring = declared;
        let features = if self.locks_out || depends_on_data || key.is_some() {
            spool = Spool::new(features, context.scratch)?;
            (shape, occurring) = (shape_of(&spool, declared, shape)?, spool.geometry);
            key = key.map_or(Ok(None), |at| Ok::<_, Error>(counts_up(&spool, at)?.then_some(at)))?;
            spool.features()
        } else {
            features
        };
        let shape = Some(shape).filter(|_| !declared.is_none());

        let session = context.publication.transaction(&self.database, || {
            let mut client = connect(&target.dataset)?;
            // Enough to sort a million rows for an index without files.
            client.batch_execute(
                "BEGIN; SELECT set_config(name, '256MB', true) FROM pg_settings
                 WHERE name = 'maintenance_work_mem' AND setting::bigint < 262144",
            )?;
            Ok(Session(client))
        })?;
        let client = &mut session.lock().unwrap().0;
        let layout = self.prepare(client, shape, key)?;
        layout.report_renames(target);
        if let Some(kind) = layout.geometry.as_ref().and_then(|(_, column)| column.kind)
            && Kind::ALL.into_iter().any(|other| other != kind && occurring.allows(other))
        {
            target.notes.say(format!("each geometry is stored as a {kind:?}"));
        }
        load(client, &layout, target, features, context.threads)?;
        finish(client, &layout, target.existing)
    }

    fn prepare(&self, client: &mut Client, shape: Option<GeometryColumn>, key: Option<usize>) -> Result<Layout> {
        let target = &self.target;
        if let Some(table) = Table::find(client, &self.name)? {
            target.existing.permit("the table")?;
            if target.existing == Existing::Append {
                return Layout::adapt(client, &table, target, shape, false);
            }
            client.batch_execute(&format!("LOCK {}", table.sql))?;
            if !table.is_bare(client)? {
                // Tables that inherit from it are not ours to empty, but its partitions are.
                let only = if table.is_partitioned { "" } else { "ONLY" };
                let restart = if table.is_ours { "RESTART IDENTITY" } else { "" };
                client.batch_execute(&format!("TRUNCATE {only} {} {restart}", table.sql))?;
                target.notes.say("the table is emptied and refilled, so its views, grants and indexes stay");
                return Layout::adapt(client, &table, target, shape, true);
            }
            client.batch_execute(&format!("DROP TABLE {}", table.sql))?;
        }
        Layout::create(client, self.sql.clone(), target, shape, key)
    }
}

/// The column for the geometries that occur. Where their dimensions differ, it declares nothing.
fn shape_of(spool: &Spool, declared: GeometryType, fallback: GeometryColumn) -> Result<GeometryColumn> {
    let (seen, mut is_uniform) = (spool.geometry, true);
    if seen.is_none() {
        return Ok(if declared.is_mixed() { GeometryColumn::default() } else { fallback });
    }
    for batch in spool.features().take_while(|_| seen.dimensions != Dimensions::XY) {
        is_uniform &= batch?.geometry.iter().all(|it| it.is_empty() || it.dimensions() == seen.dimensions);
    }
    let kind = GeometryColumn::kind_for(seen).filter(|_| is_uniform);
    Ok(GeometryColumn { kind, dimensions: is_uniform.then_some(seen.dimensions), ..fallback })
}

/// Whether a field, as the primary key, would keep the features in their order.
fn counts_up(spool: &Spool, field: usize) -> Result<bool> {
    let mut last = None;
    for batch in spool.features() {
        let numbers = arrow_cast::cast(&batch?.columns[field], &DataType::Int64)?;
        if !numbers.as_primitive::<Int64Type>().iter().all(|number| std::mem::replace(&mut last, number) < number) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn finish(client: &mut Client, layout: &Layout, existing: Existing) -> Result<()> {
    let (table, mut steps) = (&layout.table, Vec::new());
    let supplied = layout.attributes.iter().filter(|(_, it)| it.has_default && it.sql_type.contains("int"));
    for name in layout.numbered.iter().chain(supplied.map(|(_, column)| &column.name)) {
        let column = quoted(name);
        if layout.is_new {
            steps.push(format!("ALTER TABLE {table} ADD PRIMARY KEY ({column})"));
        }
        // Later rows are numbered from where these end.
        steps.push(format!(
            "SELECT setval(counter, last) FROM (SELECT max({column})::bigint FROM {table}) AS rows (last),
                 pg_get_serial_sequence({}, {}) AS counter
             WHERE CASE WHEN has_sequence_privilege(counter, 'UPDATE')
                 THEN last > coalesce(pg_sequence_last_value(counter), 0) END",
            literal(table),
            literal(name)
        ));
    }
    if let Some((name, _)) = layout.geometry.as_ref().filter(|_| layout.is_new || existing == Existing::Overwrite) {
        let lacks_index = "SELECT pg_has_role(relowner, 'USAGE') AND NOT EXISTS (
                SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
                WHERE indrelid = c.oid AND attname = $2::text)
            FROM pg_class c WHERE oid = $1::text::regclass";
        if client.query_one(lacks_index, &[table, name])?.get(0) {
            steps.push(format!("CREATE INDEX ON {table} USING gist ({})", quoted(name)));
        }
    }
    // Deferred constraints fail here, and not after other outputs are published.
    steps.push(format!("SET CONSTRAINTS ALL IMMEDIATE; ANALYZE {table}"));
    Ok(client.batch_execute(&steps.join(";"))?)
}

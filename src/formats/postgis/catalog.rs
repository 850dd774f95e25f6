//! What the database says about its tables.

use postgres::Client;

use super::names::{TableName, layer_name, quoted};
use crate::error::Result;

/// A table or a view that exists.
pub struct Table {
    pub oid: u32,
    /// Qualified and quoted.
    pub sql: String,
    pub is_table: bool,
    /// COPY cannot fill a view, nor a table with row security.
    pub takes_copy: bool,
    pub is_ours: bool,
    pub is_partitioned: bool,
}

#[derive(Clone, Default)]
pub struct Column {
    pub name: String,
    /// As in `CREATE TABLE`.
    pub sql_type: String,
    /// Its place in the primary key.
    pub key_rank: Option<i32>,
    pub has_default: bool,
    pub is_computed: bool,
}

/// Every table and view that the user may read, except those of the system and its extensions.
pub fn layers(client: &mut Client) -> Result<Vec<String>> {
    let rows = client.query(
        "SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relispopulated AND NOT relispartition
           AND nspname !~ '^pg_' AND nspname <> 'information_schema'
           AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
           AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
         ORDER BY 1, 2",
        &[],
    )?;
    Ok(rows.iter().map(|row| layer_name(row.get(0), row.get(1))).collect())
}

impl Table {
    /// A name without a schema is looked for along the search path.
    pub fn find(client: &mut Client, name: &TableName) -> Result<Option<Self>> {
        let row = client.query_opt(
            "SELECT c.oid, nspname, relname, relkind IN ('r', 'p'), relkind <> 'v' AND NOT relrowsecurity,
                    pg_has_role(relowner, 'USAGE'), relkind = 'p'
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
             WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND (relname = $2::text OR (NOT $3 AND relname = lower($2)))
               AND coalesce(nspname = $1::text OR (NOT $3 AND nspname = lower($1)), pg_table_is_visible(c.oid))
             ORDER BY nspname = $1 DESC, relname = $2 DESC LIMIT 1",
            &[&name.schema, &name.table, &name.is_quoted],
        )?;
        Ok(row.map(|row| Self {
            oid: row.get(0),
            sql: format!("{}.{}", quoted(row.get(1)), quoted(row.get(2))),
            is_table: row.get(3),
            takes_copy: row.get(4),
            is_ours: row.get(5),
            is_partitioned: row.get(6),
        }))
    }

    pub fn columns(&self, client: &mut Client) -> Result<Vec<Column>> {
        let rows = client.query(
            "SELECT attname, format_type(atttypid, atttypmod), array_position(conkey, attnum),
                    atthasdef OR attidentity <> '', attgenerated <> ''
             FROM pg_attribute LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
             WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            &[&self.oid],
        )?;
        let column = |row: &postgres::Row| Column {
            name: row.get(0),
            sql_type: row.get(1),
            key_rank: row.get(2),
            has_default: row.get(3),
            is_computed: row.get(4),
        };
        Ok(rows.iter().map(column).collect())
    }

    /// Whether it has nothing that a new table of ours would lack: no view, grant, trigger, comment, other index…
    pub fn is_bare(&self, client: &mut Client) -> Result<bool> {
        let row = client.query_one(
            "SELECT relkind = 'r' AND relacl IS NULL AND pg_get_userbyid(relowner) = current_user
               AND NOT (relrowsecurity OR relhassubclass) AND reloptions IS NULL AND reltablespace = 0
               AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
               AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL)
               AND NOT EXISTS (SELECT FROM pg_description WHERE classoid = c.tableoid AND objoid = c.oid)
               AND NOT EXISTS (SELECT FROM pg_constraint WHERE c.oid IN (conrelid, confrelid) AND contype NOT IN ('p', 'n'))
               AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = c.tableoid AND refobjid = c.oid
                   AND classid::regclass::text NOT IN ('pg_class', 'pg_type', 'pg_constraint', 'pg_attrdef'))
               AND NOT EXISTS (SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am a ON a.oid = i.relam
                   WHERE indrelid = c.oid AND NOT indisprimary AND amname <> 'gist')
             FROM pg_class c WHERE oid = $1",
            &[&self.oid],
        )?;
        Ok(row.get(0))
    }
}

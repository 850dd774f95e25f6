//! Makes a table ready for the data, and says which column takes what.

use postgres::Client;
use postgres::error::SqlState;

use super::catalog::{Column, Table};
use super::encode::{like_type, sql_type};
use super::geometry_column::GeometryColumn;
use super::names::{claim_column, quoted};
use super::srid;
use crate::error::{Error, Result};
use crate::feature::{Field, Schema, type_name};
use crate::formats::Target;
use crate::formats::append::require_same_crs;

pub const KEY: &str = "fid";
const GEOMETRY: &str = "geom";

pub struct Layout {
    /// Qualified and quoted.
    pub table: String,
    pub is_new: bool,
    pub takes_copy: bool,
    /// The column that takes each feature's number.
    pub numbered: Option<String>,
    /// Each field that is written, by its position.
    pub attributes: Vec<(usize, Column)>,
    pub geometry: Option<(String, GeometryColumn)>,
}

/// The columns that a table has, or is about to.
struct Columns<'a> {
    client: &'a mut Client,
    target: &'a Target,
    taken: Vec<String>,
}

impl Columns<'_> {
    fn type_for(&mut self, field: &Field) -> Result<String> {
        let own = sql_type(&field.data_type);
        if let Some(native) = &field.native_type {
            // This also proves that it is nothing but a type's name.
            if self.client.query_one("SELECT to_regtype($1) IS NOT NULL", &[native])?.get(0) {
                return Ok(native.clone());
            }
            self.target.notes.say(format!("\"{}\" is now {own}, since this database has no {native}", field.name));
        } else if like_type(&field.data_type).is_none() {
            self.target.notes.say(format!("\"{}\" was {}, and is now {own}", field.name, type_name(&field.data_type)));
        }
        Ok(own)
    }

    fn for_field(&mut self, field: &Field) -> Result<Column> {
        let name = claim_column(&wanted_name(field, self.target), &mut self.taken);
        Ok(Column { name, sql_type: self.type_for(field)?, ..Column::default() })
    }

    fn located(&mut self, shape: GeometryColumn) -> Result<GeometryColumn> {
        let crs = self.target.schema.crs.as_ref();
        let srid = srid::srid_of(self.client, crs, &self.target.notes)?;
        Ok(GeometryColumn { is_geography: crs.is_some_and(crate::feature::Crs::is_of_geography), srid, ..shape })
    }

    fn alter(&mut self, table: &Table, change: String) -> Result<()> {
        Ok(self.client.batch_execute(&format!("ALTER TABLE {} {change}", table.sql))?)
    }

    /// Gives a column of an empty table another type, unless a view or the like needs the one that it has.
    fn retype(&mut self, table: &Table, column: &mut Column, sql_type: String) -> Result<()> {
        if column.sql_type == sql_type || column.is_computed || !table.is_ours {
            return Ok(());
        }
        let change = format!("ALTER {} TYPE {sql_type} USING NULL", quoted(&column.name));
        match self
            .client
            .batch_execute(&format!("SAVEPOINT retype; ALTER TABLE {} {change}; RELEASE retype", table.sql))
        {
            Ok(()) => {
                self.target.notes.say(format!("\"{}\" was {}, and is now {sql_type}", column.name, column.sql_type));
                column.sql_type = sql_type;
            }
            Err(error) if error.code().is_none_or(|code| *code == SqlState::LOCK_NOT_AVAILABLE) => {
                return Err(error.into());
            }
            Err(_) => self.client.batch_execute("ROLLBACK TO retype")?,
        }
        Ok(())
    }
}

fn wanted_name(field: &Field, target: &Target) -> String {
    if target.options.postgis.keep_case { field.name.clone() } else { field.name.to_lowercase() }
}

/// For each field, the column that has its name, or that an earlier write of it made. And the geometry's column.
pub fn pair(columns: &[Column], target: &Target) -> (Vec<Option<usize>>, Option<usize>) {
    let (fields, has_geometry) = (&target.schema.fields, !target.schema.geometry.is_none());
    let is_a_field = |name: &str| fields.iter().any(|it| it.name == name && it.native_type.is_some());
    let spatial = (0..columns.len()).filter(|at| GeometryColumn::parse(&columns[*at].sql_type).is_some());
    let geometry = spatial.filter(|at| has_geometry && !columns[*at].is_computed).min_by_key(|at| {
        let name = &columns[*at].name;
        (is_a_field(name), name != GEOMETRY)
    });
    let mut taken: Vec<String> = geometry.iter().map(|at| columns[*at].name.clone()).collect();
    let stored: Vec<String> = fields.iter().map(|it| claim_column(&wanted_name(it, target), &mut taken)).collect();
    type Rule<'a> = &'a dyn Fn(usize, &str) -> bool;
    let rules: [Rule<'_>; 3] = [&|at, name| stored[at] == name, &|at, name| fields[at].name == name, &|at, name| {
        fields[at].name.to_lowercase() == name.to_lowercase()
    }];
    // Names that differ only by case are told apart if the table does so too.
    let order = if columns.iter().any(|it| it.name != it.name.to_lowercase()) { [1, 0, 2] } else { [0, 1, 2] };
    let mut places = vec![None; fields.len()];
    for rule in order.map(|at| rules[at]) {
        for at in 0..fields.len() {
            let is_free = |place: &usize| geometry != Some(*place) && !places.contains(&Some(*place));
            places[at] =
                places[at].or_else(|| (0..columns.len()).filter(is_free).find(|it| rule(at, &columns[*it].name)));
        }
    }
    (places, geometry)
}

/// The column as new rows must fit it. It fails if its coordinate system is not the data's.
pub fn geometry_to_match(
    client: &mut Client,
    table: &Table,
    column: &Column,
    target: &Target,
) -> Result<Option<GeometryColumn>> {
    let mut declared = GeometryColumn::parse(&column.sql_type).unwrap_or_default();
    if declared.srid == 0 {
        let name = quoted(&column.name);
        let sample = format!("SELECT ST_SRID({name}) FROM {} WHERE {name} IS NOT NULL LIMIT 1", table.sql);
        let Some(row) = client.query_opt(&sample, &[])? else { return Ok(None) };
        declared.srid = row.get(0);
    }
    let theirs = Schema { crs: srid::crs_of(client, declared.srid, false)?, ..target.schema.clone() };
    let ours = Schema { extent: None, ..target.schema.clone() };
    require_same_crs("the table".into(), &theirs, &ours, &target.notes)?;
    Ok(Some(declared))
}

impl Layout {
    /// `key` is the field that can serve as the primary key. Keys and indexes come after the rows.
    pub fn create(
        client: &mut Client,
        table: String,
        target: &Target,
        shape: Option<GeometryColumn>,
        key: Option<usize>,
    ) -> Result<Self> {
        let mut columns = Columns { client, target, taken: shape.iter().map(|_| GEOMETRY.into()).collect() };
        let attributes = target.schema.fields.iter().map(|it| columns.for_field(it)).collect::<Result<Vec<_>>>()?;
        let numbered = key.is_none().then(|| claim_column(KEY, &mut columns.taken));
        let geometry = shape.map(|shape| columns.located(shape)).transpose()?.map(|it| (GEOMETRY.to_owned(), it));

        const IDENTITY: &str = " GENERATED BY DEFAULT AS IDENTITY";
        let mut definitions: Vec<String> =
            numbered.iter().map(|it| format!("{} bigint{IDENTITY}", quoted(it))).collect();
        let mut attributes: Vec<(usize, Column)> = attributes.into_iter().enumerate().collect();
        for (at, column) in &mut attributes {
            column.has_default = key == Some(*at);
            let identity = if column.has_default { IDENTITY } else { "" };
            definitions.push(format!("{} {}{identity}", quoted(&column.name), column.sql_type));
        }
        definitions.extend(geometry.iter().map(|(name, column)| format!("{name} {column}")));
        client.batch_execute(&format!("CREATE TABLE {table} ({})", definitions.join(", ")))?;
        numbered.iter().for_each(|name| target.notes.say(format!("\"{name}\" is added as the primary key")));
        Ok(Self { table, is_new: true, takes_copy: true, numbered, attributes, geometry })
    }

    /// Adds the columns that `table` lacks. One that was emptied also loses, or retypes, those that the data does not share.
    pub fn adapt(
        client: &mut Client,
        table: &Table,
        target: &Target,
        shape: Option<GeometryColumn>,
        was_emptied: bool,
    ) -> Result<Self> {
        let (mut old, notes) = (table.columns(client)?, &target.notes);
        let (places, geometry_place) = pair(&old, target);
        let mut columns = Columns { client, target, taken: old.iter().map(|it| it.name.clone()).collect() };
        for (at, column) in old.iter().enumerate() {
            let fills_itself = column.has_default || column.is_computed;
            if was_emptied && !places.contains(&Some(at)) && geometry_place != Some(at) && !fills_itself {
                columns.alter(table, format!("DROP {}", quoted(&column.name)))?;
                notes.say(format!("the column \"{}\" is dropped, since the data has no such field", column.name));
            }
        }
        let mut attributes = Vec::new();
        for (at, (field, place)) in target.schema.fields.iter().zip(places).enumerate() {
            match place.map(|place| &mut old[place]) {
                Some(column) if column.is_computed => notes.say(format!("\"{}\" is computed by the table", field.name)),
                Some(column) => {
                    if was_emptied {
                        let sql_type = columns.type_for(field)?;
                        columns.retype(table, column, sql_type)?;
                    }
                    attributes.push((at, column.clone()));
                }
                None => {
                    let column = columns.for_field(field)?;
                    columns.alter(table, format!("ADD {} {}", quoted(&column.name), column.sql_type))?;
                    notes.say(format!("\"{}\" is a new column, and null in any rows that were there", column.name));
                    attributes.push((at, column));
                }
            }
        }
        let geometry = match (shape, geometry_place.map(|place| &mut old[place])) {
            (None, _) => None,
            (Some(shape), None) => {
                let (name, column) = (claim_column(GEOMETRY, &mut columns.taken), columns.located(shape)?);
                columns.alter(table, format!("ADD {} {column}", quoted(&name)))?;
                notes.say(format!("\"{name}\" is a new column, and null in any rows that were there"));
                Some((name, column))
            }
            (Some(shape), Some(column)) => {
                if was_emptied {
                    let wanted = columns.located(shape)?.to_string();
                    columns.retype(table, column, wanted)?;
                }
                let declared = GeometryColumn::parse(&column.sql_type).unwrap_or_default();
                let fitted = match geometry_to_match(columns.client, table, column, target)? {
                    Some(fitted) => fitted,
                    None => GeometryColumn { srid: columns.located(shape)?.srid, ..declared },
                };
                Some((column.name.clone(), fitted))
            }
        };
        if attributes.is_empty() && geometry.is_none() {
            return Err(Error::failed("the data has nothing for the table's columns"));
        }
        Ok(Self {
            table: table.sql.clone(),
            is_new: false,
            takes_copy: table.takes_copy,
            numbered: None,
            attributes,
            geometry,
        })
    }

    pub fn report_renames(&self, target: &Target) {
        let mut lowered = Vec::new();
        for (at, Column { name, .. }) in &self.attributes {
            match &target.schema.fields[*at].name {
                own if own == name => {}
                own if own.to_lowercase() == *name => lowered.push(format!("\"{name}\"")),
                own => target.notes.say(format!("\"{own}\" is now \"{name}\"")),
            }
        }
        if !lowered.is_empty() {
            target.notes.say(format!("names are now in lower case: {}", lowered.join(", ")));
        }
    }
}

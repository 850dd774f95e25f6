//! How each column of a table or query is asked for, and what it becomes.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use postgres::Client;
use postgres::types::{Kind, Type};

use super::encode::sql_type;
use crate::error::{Error, Result};
use crate::feature::{Field, UTC};
use crate::notes::Notes;

/// A `SELECT`, with its columns renamed by number, since a query's names may repeat.
pub struct Relation {
    /// What follows `FROM`.
    pub from: String,
    pub columns: Vec<SourceColumn>,
}

pub struct SourceColumn {
    pub name: String,
    pub alias: String,
    pub sql_type: String,
    wire_type: Type,
    modifier: i32,
}

/// An attribute, and the SQL that gives its values.
pub struct Selected {
    pub field: Field,
    pub sql: String,
}

impl Relation {
    pub fn describe(client: &mut Client, select: &str) -> Result<Self> {
        let statement = client.prepare(select)?;
        if statement.columns().is_empty() {
            return Err(Error::usage("it has no columns"));
        }
        let (oids, modifiers): (Vec<u32>, Vec<i32>) =
            statement.columns().iter().map(|column| (column.type_().oid(), column.type_modifier())).unzip();
        let names = "SELECT format_type(id, modifier) FROM unnest($1::oid[], $2::int[]) AS types (id, modifier)";
        let types = client.query(names, &[&oids, &modifiers])?;
        let describe = |(at, column): (usize, &postgres::Column)| SourceColumn {
            name: column.name().to_owned(),
            alias: format!("c{at}"),
            sql_type: types[at].get(0),
            wire_type: column.type_().clone(),
            modifier: column.type_modifier(),
        };
        let columns: Vec<SourceColumn> = statement.columns().iter().enumerate().map(describe).collect();
        let aliases: Vec<&str> = columns.iter().map(|column| column.alias.as_str()).collect();
        // The line break ends a last comment.
        Ok(Self { from: format!("({select}\n) AS source ({})", aliases.join(", ")), columns })
    }

    /// Where the declared type does not settle it, the values are looked at.
    pub fn select(&self, client: &mut Client, column: &SourceColumn, notes: &Notes) -> Result<Selected> {
        let SourceColumn { name, alias, wire_type, modifier, .. } = column;
        let as_text = |why: &str| {
            notes.say(format!("\"{name}\" {why}, so it is read as text"));
            (DataType::Utf8, "::text")
        };
        let (data_type, cast) = match wire_type.kind() {
            Kind::Array(item) => {
                let is_odd = format!("array_ndims({alias}) > 1 OR array_lower({alias}, 1) <> 1");
                match client.query_opt(&format!("SELECT FROM {} WHERE {is_odd} LIMIT 1", self.from), &[])? {
                    Some(_) => as_text("has arrays that are not plain lists"),
                    None => {
                        let item = arrow_type(item, *modifier).unwrap_or(DataType::Utf8);
                        (DataType::new_list(item.clone(), true), if is_sent_as_text(&item) { "::text[]" } else { "" })
                    }
                }
            }
            _ => {
                let data_type = match arrow_type(wire_type, *modifier) {
                    None if *wire_type == Type::NUMERIC => {
                        self.fitting_decimal(client, alias)?.unwrap_or_else(|| as_text("has over 38 digits or NaN").0)
                    }
                    known => known.unwrap_or(DataType::Utf8),
                };
                (data_type.clone(), if is_sent_as_text(&data_type) { "::text" } else { "" })
            }
        };
        let mut field = Field::new(name, data_type);
        field.native_type = Some(column.sql_type.clone()).filter(|it| *it != sql_type(&field.data_type));
        match field.data_type {
            DataType::Decimal128(digits, scale) => {
                (field.width, field.decimals) = (Some(digits.into()), Some(scale as usize));
            }
            _ if [Type::VARCHAR, Type::BPCHAR].contains(wire_type) => field.width = (modifier - 4).try_into().ok(),
            _ => {}
        }
        Ok(Selected { field, sql: format!("{alias}{cast}") })
    }

    fn fitting_decimal(&self, client: &mut Client, alias: &str) -> Result<Option<DataType>> {
        // NaN and the infinities have no scale.
        let sizes = format!(
            "SELECT coalesce(length(trunc(max(abs({alias})))::text), 1), coalesce(max(coalesce(scale({alias}), 99)), 0)
             FROM {} WHERE {alias} IS NOT NULL",
            self.from
        );
        let row = client.query_one(&sizes, &[])?;
        Ok(decimal(row.get::<_, i32>(0) + row.get::<_, i32>(1), row.get(1)))
    }
}

impl SourceColumn {
    pub fn is_spatial(&self) -> bool {
        matches!(self.wire_type.name(), "geometry" | "geography")
    }
}

fn is_sent_as_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::Decimal128(..))
}

fn decimal(digits: i32, scale: i32) -> Option<DataType> {
    (scale <= digits && digits <= DECIMAL128_MAX_PRECISION.into())
        .then_some(DataType::Decimal128(digits as u8, scale as i8))
}

fn arrow_type(wire_type: &Type, modifier: i32) -> Option<DataType> {
    Some(match *wire_type {
        Type::BOOL => DataType::Boolean,
        Type::INT2 => DataType::Int16,
        Type::INT4 => DataType::Int32,
        Type::INT8 => DataType::Int64,
        Type::FLOAT4 => DataType::Float32,
        Type::FLOAT8 => DataType::Float64,
        Type::NUMERIC if modifier >= 4 => decimal((modifier - 4) >> 16, (modifier - 4) & 0xffff)?,
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date32,
        Type::TIME => DataType::Time64(TimeUnit::Microsecond),
        Type::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TIMESTAMPTZ => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        _ => return None,
    })
}

//! What the features of a stream have in common, known before any is read.

use arrow_schema::DataType;

use super::Crs;
use crate::error::{Error, Result};
use crate::geometry::{Bounds, GeometryType};

/// The zone of every timestamp that has one.
pub const UTC: &str = "+00:00";

const STYLE: &str = "\0style";

/// An attribute. Any value may be null.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
    /// As the source declared it. Writers keep it, and widen it where a value needs more.
    pub width: Option<usize>,
    pub decimals: Option<usize>,
    /// Its type in the database that it came from, such as `uuid`, where `data_type` says less.
    pub native_type: Option<String>,
}

impl Field {
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type, width: None, decimals: None, native_type: None }
    }

    /// MapInfo's drawing style, as GDAL spells it. It travels as an attribute that users do not see.
    pub fn style() -> Self {
        Self::new(STYLE, DataType::Utf8)
    }

    pub fn is_style(&self) -> bool {
        self.name == STYLE
    }

    pub fn renamed(&self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    pub fn to_arrow(&self) -> arrow_schema::Field {
        arrow_schema::Field::new(&self.name, self.data_type.clone(), true)
    }
}

/// A type as the manual calls it.
pub fn type_name(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Null => "null",
        DataType::Boolean => "boolean",
        DataType::Int64 | DataType::UInt32 | DataType::UInt64 => "integer64",
        integer if integer.is_integer() => "integer",
        real if real.is_floating() => "real",
        decimal if decimal.is_numeric() => "decimal",
        DataType::Utf8 => "text",
        DataType::Binary => "binary",
        DataType::Date32 => "date",
        DataType::Time32(_) | DataType::Time64(_) => "time",
        DataType::Timestamp(_, None) => "timestamp",
        DataType::Timestamp(_, Some(_)) => "timestamp (UTC)",
        DataType::List(_) => "list",
        DataType::Struct(_) | DataType::Map(..) => "record",
        _ => "other",
    }
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub fields: Vec<Field>,
    pub geometry: GeometryType,
    pub crs: Option<Crs>,
    /// A box that the source declares around all features. Only for checks: no result depends on it.
    pub extent: Option<Bounds>,
    /// At most this many features, where the source says. Likewise only for checks.
    pub rows: Option<usize>,
}

impl Schema {
    pub fn crs_name(&self) -> String {
        self.crs.as_ref().map_or("no coordinate system".into(), ToString::to_string)
    }

    /// Each field's name and type, aligned.
    pub fn field_lines(&self) -> Vec<String> {
        let width = self.names().map(|name| name.chars().count()).max().unwrap_or(0);
        let line = |field: &Field| {
            let size = match (field.width, field.decimals) {
                (Some(digits), Some(decimals @ 1..)) => format!("({digits},{decimals})"),
                (Some(length), _) => format!("({length})"),
                (None, _) => String::new(),
            };
            format!("{:width$}  {}{size}", field.name, type_name(&field.data_type))
        };
        self.fields.iter().filter(|field| !field.is_style()).map(line).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    fn alike(&self, name: &str) -> Vec<usize> {
        let lower = name.to_lowercase();
        (0..self.fields.len()).filter(|at| self.fields[*at].name.to_lowercase() == lower).collect()
    }

    /// The attribute of that name, or else the first that has it in another letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.names().position(|ours| ours == name).or_else(|| self.alike(name).first().copied())
    }

    /// The attribute that a user means by `name`.
    pub fn find(&self, name: &str) -> Result<usize> {
        let Some(at) = self.position(name) else {
            return Err(Error::usage(format!("there is no attribute \"{name}\"")).suggest(name, self.names()));
        };
        match self.alike(name)[..] {
            [first, second, ..] if self.fields[at].name != name => Err(Error::usage(format!(
                "\"{name}\" could mean \"{}\" or \"{}\"",
                self.fields[first].name, self.fields[second].name
            ))
            .help("write it in its own letter case")),
            _ => Ok(at),
        }
    }

    /// The attributes that a user listed, each once.
    pub fn find_all(&self, names: &[String]) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for name in names {
            let at = self.find(name)?;
            if !positions.contains(&at) {
                positions.push(at);
            }
        }
        Ok(positions)
    }

    /// Adds an attribute whose name comes from the step's `key`. It never replaces one.
    pub fn add(&mut self, field: Field, key: &str) -> Result<()> {
        if field.name.is_empty() {
            return Err(Error::usage("an attribute needs a name").at_key(key));
        }
        if self.position(&field.name).is_some() {
            return Err(Error::usage(format!("the attribute \"{}\" exists already", field.name))
                .help(format!("give the new one another name with {key} = \"…\" (flag: --{})", key.replace('_', "-")))
                .at_key(key));
        }
        self.fields.push(field);
        Ok(())
    }

    /// `name`, or the first of `name_2`, `name_3`, … that is free.
    pub fn free_name(&self, name: &str) -> String {
        let mut choices = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
        choices.find(|choice| self.position(choice).is_none()).expect("numbers do not run out")
    }

    /// The schema of the `rejected` port for these features: the reason comes last.
    pub fn rejected(&self) -> Self {
        let mut schema = self.clone();
        schema.fields.push(Field::new(self.free_name("_rejection"), DataType::Utf8));
        // What was rejected for its geometry need not be of the declared type.
        if !schema.geometry.is_none() {
            schema.geometry = GeometryType::any(schema.geometry.dimensions);
        }
        schema
    }
}

//! Several streams as one, with their fields united by name.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use super::{Batch, Field, Schema, as_text, type_name};
use crate::error::{Error, Result};
use crate::geometry::Bounds;
use crate::notes::Notes;

/// Unites fields and geometry types. The coordinate system is the first that any has: the caller compares them.
pub fn unite(schemas: &[&Schema], notes: &Notes) -> (Schema, Vec<Conform>) {
    let mut united = Schema {
        crs: schemas.iter().find_map(|schema| schema.crs.clone()),
        extent: schemas.iter().map(|schema| schema.extent).collect::<Option<Bounds>>(),
        rows: schemas.iter().map(|schema| schema.rows).sum(),
        ..Schema::default()
    };
    let mut places: Vec<Vec<usize>> = Vec::new();
    for schema in schemas {
        united.geometry = united.geometry.union(schema.geometry);
        let mut ours = Vec::new();
        for (number, field) in schema.fields.iter().enumerate() {
            // Two fields of one input never merge, even where only their letter case differs.
            let is_free = |at: &usize| {
                let theirs = &united.fields[*at].name;
                !ours.contains(at) && (*theirs == field.name || schema.names().all(|name| name != theirs))
            };
            let in_step = united.fields.get(number).is_some_and(|known| known.name == field.name).then_some(number);
            match in_step.or_else(|| united.position(&field.name)).filter(is_free) {
                Some(at) => {
                    widen(&mut united.fields[at], field, notes);
                    ours.push(at);
                }
                None => {
                    ours.push(united.fields.len());
                    united.fields.push(field.clone());
                }
            }
        }
        places.push(ours);
    }
    let conform = |ours: &Vec<usize>| {
        let source = |(at, field): (usize, &Field)| (ours.iter().position(|place| *place == at), field.clone());
        Conform(united.fields.iter().enumerate().map(source).collect())
    };
    let conforms = places.iter().map(conform).collect();
    (united, conforms)
}

/// Fails unless all named inputs that have a coordinate system have the same.
pub fn require_one_crs<'a>(inputs: impl Iterator<Item = (String, &'a Schema)>, notes: &Notes) -> Result<()> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        inputs.filter(|(_, schema)| !schema.geometry.is_none()).partition(|(_, schema)| schema.crs.is_some());
    let mut systems = known.iter().filter_map(|(name, schema)| Some((name, schema.crs.as_ref()?))).collect::<Vec<_>>();
    systems.dedup_by_key(|(_, crs)| *crs);
    let Some(((first, ours), others)) = systems.split_first() else { return Ok(()) };
    for (other, theirs) in others {
        if !ours.same_as(theirs)? {
            return Err(Error::usage(format!("{first} is in {ours}, but {other} is in {theirs}")));
        }
    }
    // Sheets lie side by side, so one without a system may be as far off as all the others are wide.
    let around = known
        .iter()
        .map(|(_, schema)| schema.extent)
        .collect::<Option<Bounds>>()
        .map(|all| all.grown([all.size()[0].max(all.size()[1]); 2]));
    for (name, schema) in unknown.iter().filter(|(_, schema)| schema.rows != Some(0)) {
        let doubt = match around.zip(schema.extent) {
            Some((around, extent)) if around.intersects(&extent) => None,
            Some(_) => Some("lies far from"),
            None => Some("cannot be shown to lie near"),
        };
        if let Some(doubt) = doubt {
            return Err(Error::failed(format!(
                "{name} has no coordinate system, and {doubt} {first}, which is in {ours}"
            ))
            .help("say which system it is in, with a .prj file or with crs = \"EPSG:…\" on its Reader (flag: --crs)"));
        }
        notes.say(format!("{name} has no coordinate system, and is taken to share the others'"));
    }
    Ok(())
}

fn widen(field: &mut Field, other: &Field, notes: &Notes) {
    let is_plain_number = |data_type: &DataType| data_type.is_integer() || data_type.is_floating();
    let wider = match (&field.data_type, &other.data_type) {
        (ours, theirs) if ours == theirs => ours.clone(),
        (DataType::Null, known) | (known, DataType::Null) => known.clone(),
        (ours, theirs) if ours.is_integer() && theirs.is_integer() => DataType::Int64,
        (ours, theirs) if is_plain_number(ours) && is_plain_number(theirs) => DataType::Float64,
        (ours, theirs) => {
            let (name, ours, theirs) = (&field.name, type_name(ours), type_name(theirs));
            notes.say(format!("\"{name}\" is {ours} in one input and {theirs} in another, so it is text"));
            DataType::Utf8
        }
    };
    field.width = field.width.zip(other.width).map(|(ours, theirs)| ours.max(theirs));
    field.decimals = field.decimals.max(other.decimals).filter(|_| wider.is_numeric());
    field.native_type.take_if(|ours| other.native_type.as_ref() != Some(ours) || wider != field.data_type);
    field.data_type = wider;
}

/// Brings one input's batches into the united schema.
#[derive(Clone)]
pub struct Conform(Vec<(Option<usize>, Field)>);

impl Conform {
    pub fn apply(&self, batch: &Batch) -> Result<Batch> {
        let column = |(source, field): &(Option<usize>, Field)| match source {
            None => Ok(new_null_array(&field.data_type, batch.len())),
            Some(at) => widened(&batch.columns[*at], field),
        };
        Ok(Batch { columns: self.0.iter().map(column).collect::<Result<_>>()?, geometry: batch.geometry.clone() })
    }
}

fn widened(column: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    if column.data_type() == &field.data_type {
        return Ok(column.clone());
    }
    if field.data_type == DataType::Utf8 {
        return Ok(Arc::new(as_text(column)?));
    }
    let wider = cast_with_options(column, &field.data_type, &CastOptions { safe: false, ..Default::default() })?;
    if column.data_type().is_integer() && &arrow_cast::cast(&wider, column.data_type())? != column {
        let name = &field.name;
        return Err(Error::failed(format!(
            "\"{name}\" is real in one input, and another has integers too large for that"
        ))
        .help("give it one type in all inputs, or leave it out with columns = […]"));
    }
    Ok(wider)
}

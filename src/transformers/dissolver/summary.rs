//! The attributes of a feature that stands for several.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type};
use arrow_array::{ArrayRef, Decimal128Array, Float64Array, Int32Array, ListArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, Fields};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::feature::{Field, Schema, Table, type_name};

const DECIMAL_DIGITS: u8 = 38;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct SummaryOptions {
    /// The attribute that receives the number of members.
    attribute: String,
    /// Attributes to add up over the members, nulls left out. Integers and decimals are exact; reals are added in input order.
    sum: Vec<String>,
    /// What follows an attribute's name in the name of its sum.
    sum_suffix: String,
    /// Also add a list attribute of this name, with the attributes of all members in input order.
    list: Option<String>,
    /// Put only these attributes in the list. Default: all.
    list_attributes: Option<Vec<String>>,
}

impl Default for SummaryOptions {
    fn default() -> Self {
        Self {
            attribute: "_count".into(),
            sum: Vec::new(),
            sum_suffix: "_sum".into(),
            list: None,
            list_attributes: None,
        }
    }
}

/// An attribute of the input, by position and type.
type Source = (usize, DataType);

/// The output has the first member's attributes, the count, the sums, and the list.
pub struct Summary {
    pub fields: Vec<Field>,
    own: Vec<Source>,
    sums: Vec<(Source, Field)>,
    list: Option<(Fields, Vec<Source>)>,
}

impl Summary {
    pub fn plan(input: &Schema, options: &SummaryOptions) -> Result<Self> {
        let source = |at: usize| (at, input.fields[at].data_type.clone());
        let (mut output, mut sums, mut list) = (input.clone(), Vec::new(), None);
        output.add(Field::new(&options.attribute, DataType::Int32), "attribute")?;
        for at in input.find_all(&options.sum).map_err(|error| error.at_key("sum"))? {
            let field =
                Field::new(format!("{}{}", input.fields[at].name, options.sum_suffix), sum_type(&input.fields[at])?);
            output.add(field.clone(), "sum_suffix")?;
            sums.push((source(at), field));
        }
        if let Some(name) = &options.list {
            let listed = match &options.list_attributes {
                Some(names) => input.find_all(names).map_err(|error| error.at_key("list_attributes"))?,
                None => (0..input.fields.len()).filter(|at| !input.fields[*at].is_style()).collect(),
            };
            if listed.is_empty() {
                return Err(Error::usage("there are no attributes to list").at_key("list"));
            }
            let members: Fields = listed.iter().map(|at| input.fields[*at].to_arrow()).collect();
            output.add(Field::new(name, DataType::new_list(DataType::Struct(members.clone()), true)), "list")?;
            list = Some((members, listed.into_iter().map(source).collect()));
        } else if options.list_attributes.is_some() {
            return Err(Error::usage("list_attributes needs a list")
                .help("name one with list = \"…\"")
                .at_key("list_attributes"));
        }
        Ok(Self { fields: output.fields, own: (0..input.fields.len()).map(source).collect(), sums, list })
    }

    /// A row for each group of row ids.
    pub fn columns(&self, table: &Table, groups: &[&[u32]]) -> Result<Vec<ArrayRef>> {
        let (members, sizes) =
            (groups.iter().copied().flatten().copied().map(Some), groups.iter().map(|ids| ids.len()));
        let mut columns = table.gather(&self.own, groups.iter().map(|ids| Some(ids[0])))?;
        columns.push(Arc::new(Int32Array::from_iter_values(sizes.clone().map(|size| size as i32))));
        for (source, field) in &self.sums {
            let values = table.gather(std::slice::from_ref(source), members.clone())?;
            columns.push(sum(&values[0], sizes.clone(), field)?);
        }
        if let Some((fields, sources)) = &self.list {
            let items: ArrayRef =
                Arc::new(StructArray::try_new(fields.clone(), table.gather(sources, members)?, None)?);
            let item = Arc::new(arrow_schema::Field::new_list_field(items.data_type().clone(), true));
            columns.push(Arc::new(ListArray::try_new(item, OffsetBuffer::from_lengths(sizes), items, None)?));
        }
        Ok(columns)
    }
}

fn sum_type(field: &Field) -> Result<DataType> {
    match &field.data_type {
        integer if integer.is_integer() => Ok(DataType::Int64),
        DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
            Ok(DataType::Decimal128(DECIMAL_DIGITS, *scale))
        }
        real if real.is_floating() || real.is_null() => Ok(DataType::Float64),
        other => Err(Error::usage(format!("\"{}\" is {}, and cannot be added up", field.name, type_name(other)))
            .help("list its values instead, with list = \"…\"")
            .at_key("sum")),
    }
}

/// The sum of each run of values; null where all are.
fn sum(values: &ArrayRef, sizes: impl Iterator<Item = usize>, field: &Field) -> Result<ArrayRef> {
    let scale = match field.data_type {
        DataType::Float64 => {
            let reals = cast(values, &DataType::Float64)?;
            let mut reals = reals.as_primitive::<Float64Type>().iter();
            let sums = sizes.map(|size| reals.by_ref().take(size).flatten().reduce(|sum, value| sum + value));
            return Ok(Arc::new(sums.collect::<Float64Array>()));
        }
        DataType::Decimal128(_, scale) => scale,
        _ => 0,
    };
    let too_large = || Error::failed(format!("a sum is too large for the attribute \"{}\"", field.name));
    let exact = cast(values, &DataType::Decimal128(DECIMAL_DIGITS, scale))?;
    let mut exact = exact.as_primitive::<Decimal128Type>().iter();
    let sums = sizes.map(|size| {
        let mut run = exact.by_ref().take(size).flatten();
        run.next().map(|first| run.try_fold(first, i128::checked_add).ok_or_else(too_large)).transpose()
    });
    let sums = sums.collect::<Result<Decimal128Array>>()?.with_precision_and_scale(DECIMAL_DIGITS, scale)?;
    sums.validate_decimal_precision(DECIMAL_DIGITS)
        .and_then(|()| cast_with_options(&sums, &field.data_type, &CastOptions { safe: false, ..Default::default() }))
        .map_err(|_| too_large())
}

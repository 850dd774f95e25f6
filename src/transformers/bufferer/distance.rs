//! The distance of each feature.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;

use crate::error::Result;
use crate::feature::{Batch, Expression, Faults, Length, Parameters, Schema, Sql};

pub enum Distance {
    Fixed(Length),
    Computed(Expression),
}

impl Distance {
    pub fn new(sql: &Sql, parameters: &Parameters, schema: &Schema) -> Result<Self> {
        // Parameters are spliced only to read a length. In SQL they stay values.
        let text = parameters.fill(sql.text())?;
        let is_meant_as_length = text.trim_start_matches([' ', '-']).starts_with(|it: char| it.is_ascii_digit())
            && !text.contains(['+', '*', '/', '|', '(', '%']);
        text.parse().map(Self::Fixed).or_else(|not_a_length| {
            let expression = Expression::number_or_text(sql, parameters, schema);
            expression.map(Self::Computed).map_err(|error| if is_meant_as_length { not_a_length } else { error })
        })
    }

    /// A row that has none gets a fault.
    pub fn lengths(&self, batch: &Batch, faults: &mut Faults) -> Result<Vec<Option<Length>>> {
        let values = match self {
            Self::Fixed(length) => return Ok(vec![Some(*length); batch.len()]),
            Self::Computed(expression) => expression.values(batch)?,
        };
        let length = |row| match values.as_string_opt::<i32>() {
            _ if values.is_null(row) => Err("the distance is null".to_owned()),
            Some(texts) => texts.value(row).parse().map_err(|_| format!("\"{}\" is not a distance", texts.value(row))),
            None => match values.as_primitive::<Float64Type>().value(row) {
                value if value.is_finite() => Ok(Length { value, has_unit: false }),
                value => Err(format!("the distance is {value}")),
            },
        };
        Ok((0..batch.len()).map(|row| length(row).map_err(|reason| faults.add(row, reason)).ok()).collect())
    }
}

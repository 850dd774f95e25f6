//! A typed piece of an expression, and the rules by which types meet.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Datum, UInt32Array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};

use crate::error::{Error, Result};
use crate::feature::{Batch, UTC, as_text, type_name};

/// A value for each row, or one for all of them.
#[derive(Clone)]
pub struct Values {
    pub array: ArrayRef,
    pub is_constant: bool,
}

impl Datum for Values {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_constant)
    }
}

impl Values {
    pub fn spread(self, rows: usize) -> Result<ArrayRef> {
        if !self.is_constant {
            return Ok(self.array);
        }
        Ok(arrow_select::take::take(&self.array, &UInt32Array::from(vec![0; rows]), None)?)
    }
}

type Evaluate = dyn Fn(&Batch) -> Result<Values> + Send + Sync;

#[derive(Clone)]
enum Body {
    Constant(ArrayRef),
    Computed(Arc<Evaluate>),
}

#[derive(Clone)]
pub struct Term {
    pub data_type: DataType,
    /// How messages refer to it.
    pub label: String,
    body: Body,
}

impl Term {
    pub fn constant(value: ArrayRef) -> Self {
        Self { data_type: value.data_type().clone(), label: String::new(), body: Body::Constant(value) }
    }

    pub fn computed(data_type: DataType, evaluate: impl Fn(&Batch) -> Result<Values> + Send + Sync + 'static) -> Self {
        Self { data_type, label: String::new(), body: Body::Computed(Arc::new(evaluate)) }
    }

    pub fn labelled(self, label: String) -> Self {
        Self { label, ..self }
    }

    pub fn as_constant(&self) -> Option<&ArrayRef> {
        match &self.body {
            Body::Constant(value) => Some(value),
            Body::Computed(_) => None,
        }
    }

    pub fn evaluate(&self, batch: &Batch) -> Result<Values> {
        match &self.body {
            Body::Constant(value) => Ok(Values { array: value.clone(), is_constant: true }),
            Body::Computed(evaluate) => evaluate(batch),
        }
    }

    /// Applies a kernel to its values; to a constant, at once.
    pub fn map(
        self,
        data_type: DataType,
        kernel: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Self> {
        let label = self.label.clone();
        let mapped = match self.as_constant() {
            Some(value) => Self::constant(kernel(value)?),
            None => Self::computed(data_type, move |batch| {
                let values = self.evaluate(batch)?;
                Ok(Values { array: kernel(&values.array)?, ..values })
            }),
        };
        Ok(mapped.labelled(label))
    }

    /// Applies a kernel to its values and another term's.
    pub fn zip(
        self,
        other: Self,
        data_type: DataType,
        kernel: impl Fn(Values, Values) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self::computed(data_type, move |batch| {
            let (left, right) = (self.evaluate(batch)?, other.evaluate(batch)?);
            let is_constant = left.is_constant && right.is_constant;
            Ok(Values { array: kernel(left, right)?, is_constant })
        })
    }

    pub fn cast(self, to: &DataType) -> Result<Self> {
        if &self.data_type == to {
            return Ok(self);
        }
        let (target, label) = (to.clone(), self.label.clone());
        let cast = self.map(to.clone(), move |values| {
            // By way of its digits, a single-precision 0.1 equals the 0.1 that the user typed.
            let is_single = values.data_type() == &DataType::Float32;
            let values = if is_single { Arc::new(as_text(values)?) } else { values.clone() };
            Ok(cast_with_options(&values, &target, &CastOptions { safe: false, ..Default::default() })?)
        });
        cast.map_err(|_| {
            let error = Error::usage(format!("{label} is not a valid {}", type_name(to)));
            if to.is_temporal() {
                error.help("write dates and times as '2024-12-31' or '2024-12-31 23:59:00'")
            } else {
                error
            }
        })
    }

    /// The term as `wanted`, which only a null may be turned into.
    pub fn require(self, wanted: &DataType, purpose: &str) -> Result<Self> {
        if &self.data_type != wanted && self.data_type != DataType::Null {
            let (wanted, found) = (type_name(wanted), type_name(&self.data_type));
            return Err(Error::usage(format!("{purpose} must be {wanted}, but {} is {found}", self.label)));
        }
        self.cast(wanted)
    }

    fn is_quoted_text(&self) -> bool {
        self.data_type == DataType::Utf8 && self.as_constant().is_some()
    }

    /// The term as a 64-bit integer or real. Quoted text may spell one, as a parameter's value does.
    pub fn number(self) -> Result<Self> {
        match &self.data_type {
            _ if self.is_quoted_text() => {
                self.clone().cast(&DataType::Int64).or_else(|_| self.cast(&DataType::Float64))
            }
            whole if whole.is_integer() || whole == &DataType::Null => self.cast(&DataType::Int64),
            other if other.is_numeric() => self.cast(&DataType::Float64),
            other => Err(Error::usage(format!("{} is {}, not a number", self.label, type_name(other)))),
        }
    }

    /// Arrow orders -0 before 0, and NaNs by their sign. SQL does neither.
    pub fn comparable(self) -> Result<Self> {
        if self.data_type != DataType::Float64 {
            return Ok(self);
        }
        let plain = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
        self.map(DataType::Float64, move |values| {
            Ok(Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(plain)))
        })
    }
}

/// Casts terms to the one type in which they can be compared or combined.
pub fn unify(mut terms: Vec<Term>) -> Result<Vec<Term>> {
    let is_firm = |term: &&Term| term.data_type != DataType::Null && !term.is_quoted_text();
    let Some(lead) = terms.iter().find(is_firm).cloned() else {
        return terms.into_iter().map(|term| term.cast(&DataType::Utf8)).collect();
    };
    let is_moment = |data_type: &DataType| matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
    let fits = |other: &DataType| {
        (other == &lead.data_type && !other.is_nested())
            || (other.is_numeric() && lead.data_type.is_numeric())
            || (is_moment(other) && is_moment(&lead.data_type))
    };
    if let Some(misfit) = terms.iter().filter(is_firm).find(|term| !fits(&term.data_type)) {
        let [a, b] = [&lead, misfit].map(|term| format!("{} ({})", term.label, type_name(&term.data_type)));
        let error = Error::usage(format!("{a} and {b} cannot be compared"));
        let has_text = [&lead, misfit].iter().any(|term| term.data_type == DataType::Utf8);
        return Err(if has_text { error.help("put a value for a text attribute in 'single quotes'") } else { error });
    }
    let common = if lead.data_type.is_numeric() {
        terms = terms.into_iter().map(Term::number).collect::<Result<_>>()?;
        if terms.iter().all(|term| term.data_type == DataType::Int64) { DataType::Int64 } else { DataType::Float64 }
    } else if is_moment(&lead.data_type) {
        DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))
    } else {
        lead.data_type
    };
    terms.into_iter().map(|term| term.cast(&common)).collect()
}

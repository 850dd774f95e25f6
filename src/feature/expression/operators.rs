//! SQL's operators on Arrow's kernels. Null means unknown, and spreads as it does in SQL.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_arith::{boolean, numeric};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Datum, Int64Array, Scalar};
use arrow_ord::cmp;
use arrow_schema::{ArrowError, DataType};
use sqlparser::ast::BinaryOperator;

use super::compile::unsupported;
use super::term::{Term, Values, unify};
use crate::error::{Error, Result};
use crate::feature::as_text;

type Kernel<Output> = fn(&dyn Datum, &dyn Datum) -> Result<Output, ArrowError>;

pub fn binary(left: Term, operator: &BinaryOperator, right: Term) -> Result<Term> {
    match operator {
        BinaryOperator::Eq => compare(left, right, cmp::eq),
        BinaryOperator::NotEq => compare(left, right, cmp::neq),
        BinaryOperator::Lt => compare(left, right, cmp::lt),
        BinaryOperator::LtEq => compare(left, right, cmp::lt_eq),
        BinaryOperator::Gt => compare(left, right, cmp::gt),
        BinaryOperator::GtEq => compare(left, right, cmp::gt_eq),
        BinaryOperator::And => logic(left, right, boolean::and_kleene),
        BinaryOperator::Or => logic(left, right, boolean::or_kleene),
        BinaryOperator::Plus => arithmetic(left, right, numeric::add),
        BinaryOperator::Minus => arithmetic(left, right, numeric::sub),
        BinaryOperator::Multiply => arithmetic(left, right, numeric::mul),
        BinaryOperator::Divide => arithmetic(left.number()?.cast(&DataType::Float64)?, divisor(right)?, numeric::div),
        BinaryOperator::Modulo => arithmetic(left, divisor(right)?, numeric::rem),
        BinaryOperator::StringConcat => concatenate(left, right),
        other => Err(unsupported(format!("the operator {other}"))),
    }
}

fn unified_pair(left: Term, right: Term) -> Result<[Term; 2]> {
    Ok(unify(vec![left, right])?.try_into().ok().expect("two in, two out"))
}

/// For kernels that take two arrays of one length.
fn side_by_side(left: Values, right: Values) -> Result<[ArrayRef; 2]> {
    let rows = if left.is_constant { right.array.len() } else { left.array.len() };
    Ok([left.spread(rows)?, right.spread(rows)?])
}

fn verdicts(left: Term, right: Term, kernel: Kernel<BooleanArray>) -> Term {
    left.zip(right, DataType::Boolean, move |left, right| Ok(Arc::new(kernel(&left, &right)?)))
}

pub fn compare(left: Term, right: Term, kernel: Kernel<BooleanArray>) -> Result<Term> {
    let [left, right] = unified_pair(left, right)?;
    Ok(verdicts(left.comparable()?, right.comparable()?, kernel))
}

pub fn like(text: Term, pattern: Term, kernel: Kernel<BooleanArray>) -> Result<Term> {
    let [text, pattern] = [text, pattern].map(|term| term.require(&DataType::Utf8, "each side of LIKE"));
    Ok(verdicts(text?, pattern?, kernel))
}

fn logic(
    left: Term,
    right: Term,
    kernel: fn(&BooleanArray, &BooleanArray) -> Result<BooleanArray, ArrowError>,
) -> Result<Term> {
    let [left, right] = [left, right].map(|term| term.require(&DataType::Boolean, "each side of AND and OR"));
    Ok(left?.zip(right?, DataType::Boolean, move |left, right| {
        let [left, right] = side_by_side(left, right)?;
        Ok(Arc::new(kernel(left.as_boolean(), right.as_boolean())?))
    }))
}

pub fn not(term: Term) -> Result<Term> {
    let term = term.require(&DataType::Boolean, "what follows NOT")?;
    term.map(DataType::Boolean, |values| Ok(Arc::new(boolean::not(values.as_boolean())?)))
}

pub fn is_null(term: Term) -> Result<Term> {
    term.map(DataType::Boolean, |values| Ok(Arc::new(boolean::is_null(values)?)))
}

pub fn is(term: Term, flag: bool) -> Result<Term> {
    compare(term, Term::constant(Arc::new(BooleanArray::from(vec![flag]))), cmp::not_distinct)
}

fn arithmetic(left: Term, right: Term, kernel: Kernel<ArrayRef>) -> Result<Term> {
    let [left, right] = unified_pair(left.number()?, right.number()?)?;
    let data_type = left.data_type.clone();
    Ok(left.zip(right, data_type, move |left, right| {
        kernel(&left, &right).map_err(|error| Error::from(error).help("multiply by 1.0 first to compute with reals"))
    }))
}

pub fn negative(term: Term) -> Result<Term> {
    let term = term.number()?;
    let data_type = term.data_type.clone();
    term.map(data_type, |values| Ok(numeric::neg(values)?))
}

/// Division by zero gives null, as in QGIS.
fn divisor(term: Term) -> Result<Term> {
    let term = term.number()?.comparable()?;
    let zero = Scalar::new(arrow_cast::cast(&Int64Array::from(vec![0]), &term.data_type)?);
    let data_type = term.data_type.clone();
    term.map(data_type, move |values| Ok(arrow_select::nullif::nullif(values, &cmp::eq(values, &zero)?)?))
}

fn concatenate(left: Term, right: Term) -> Result<Term> {
    Ok(left.zip(right, DataType::Utf8, |left, right| {
        let [left, right] = side_by_side(left, right)?;
        Ok(Arc::new(arrow_string::concat_elements::concat_elements_utf8(&as_text(&left)?, &as_text(&right)?)?))
    }))
}

pub fn is_in(value: Term, list: Vec<Term>) -> Result<Term> {
    let terms = unify(std::iter::once(value).chain(list).collect())?;
    let mut list: Vec<Term> = terms.into_iter().map(Term::comparable).collect::<Result<_>>()?;
    let value = list.remove(0);
    // Lists of ids can be long, so those of text and integers are hashed.
    let constants: Option<Vec<&ArrayRef>> =
        list.iter().map(|term| term.as_constant().filter(|it| it.is_valid(0))).collect();
    match (constants, &value.data_type) {
        (Some(constants), DataType::Utf8) => {
            let set: HashSet<String> = constants.iter().map(|it| it.as_string::<i32>().value(0).to_owned()).collect();
            value.map(DataType::Boolean, move |values| {
                Ok(Arc::new(BooleanArray::from_unary(values.as_string::<i32>(), |text| set.contains(text))))
            })
        }
        (Some(constants), DataType::Int64) => {
            let set: HashSet<i64> = constants.iter().map(|it| it.as_primitive::<Int64Type>().value(0)).collect();
            value.map(DataType::Boolean, move |values| {
                Ok(Arc::new(BooleanArray::from_unary(values.as_primitive::<Int64Type>(), |number| {
                    set.contains(&number)
                })))
            })
        }
        _ => Ok(Term::computed(DataType::Boolean, move |batch| {
            let values = value.evaluate(batch)?.spread(batch.len())?;
            let mut found = BooleanArray::from(vec![false; batch.len()]);
            for term in &list {
                found = boolean::or_kleene(&found, &cmp::eq(&values, &term.evaluate(batch)?)?)?;
            }
            Ok(Values { array: Arc::new(found), is_constant: false })
        })),
    }
}

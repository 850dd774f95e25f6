//! From SQL's syntax tree to typed terms.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, NullArray, StringArray};
use sqlparser::ast::{BinaryOperator, Expr, InTarget, UnaryOperator, Value};

use super::operators;
use super::term::{Term, Values};
use crate::error::{Error, Result};
use crate::feature::Schema;

pub fn compile(expression: &Expr, schema: &Schema) -> Result<Term> {
    // A chain such as `a OR b OR c` nests to the left, as deep as it is long, so it is walked in a loop.
    let (mut first, mut rest) = (expression, Vec::new());
    while let Expr::BinaryOp { left, op, right } = first {
        rest.push((op, right));
        first = left;
    }
    let mut term = operand(first, schema)?.labelled(first.to_string());
    for (operator, right) in rest.into_iter().rev() {
        let right = compile(right, schema)?;
        let label = format!("{} {operator} {}", term.label, right.label);
        term = operators::binary(term, operator, right)?.labelled(label);
    }
    Ok(term)
}

fn operand(expression: &Expr, schema: &Schema) -> Result<Term> {
    let term = |inner: &Expr| compile(inner, schema);
    let negate_if = |negated: bool, term: Term| if negated { operators::not(term) } else { Ok(term) };
    match expression {
        Expr::Nested(inner) => term(inner),
        Expr::Identifier(name) => attribute(&name.value, schema),
        Expr::Value(value) => literal(&value.value),
        Expr::TypedString(typed) => literal(&typed.value.value),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => operators::not(term(expr)?),
        Expr::UnaryOp { op: UnaryOperator::Plus, expr } => term(expr)?.number(),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => operators::negative(term(expr)?),
        Expr::IsNull(inner) => operators::is_null(term(inner)?),
        Expr::IsNotNull(inner) => operators::not(operators::is_null(term(inner)?)?),
        Expr::IsTrue(inner) => operators::is(term(inner)?, true),
        Expr::IsFalse(inner) => operators::is(term(inner)?, false),
        Expr::IsNotTrue(inner) => operators::not(operators::is(term(inner)?, true)?),
        Expr::IsNotFalse(inner) => operators::not(operators::is(term(inner)?, false)?),
        Expr::IsDistinctFrom(left, right) => operators::compare(term(left)?, term(right)?, arrow_ord::cmp::distinct),
        Expr::IsNotDistinctFrom(left, right) => {
            operators::compare(term(left)?, term(right)?, arrow_ord::cmp::not_distinct)
        }
        Expr::In { expr, target: InTarget::List(list), negated, global: false } => {
            negate_if(*negated, operators::is_in(term(expr)?, list.iter().map(term).collect::<Result<_>>()?)?)
        }
        Expr::Between { expr, negated, low, high } => {
            let value = term(expr)?;
            let above = operators::binary(value.clone(), &BinaryOperator::GtEq, term(low)?)?;
            let below = operators::binary(value, &BinaryOperator::LtEq, term(high)?)?;
            negate_if(*negated, operators::binary(above, &BinaryOperator::And, below)?)
        }
        Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
            negate_if(*negated, operators::like(term(expr)?, term(pattern)?, arrow_string::like::like)?)
        }
        Expr::ILike { negated, any: false, expr, pattern, escape_char: None } => {
            negate_if(*negated, operators::like(term(expr)?, term(pattern)?, arrow_string::like::ilike)?)
        }
        // A field may be called USER or CURRENT_DATE, which SQL takes for functions.
        Expr::Function(_) if schema.position(&expression.to_string()).is_some() => {
            attribute(&expression.to_string(), schema)
        }
        other => Err(unsupported(other)),
    }
}

pub fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::usage(format!("expressions cannot use {what}"))
        .help("they have comparisons, AND, OR, NOT, arithmetic, ||, IS NULL, IN, BETWEEN, LIKE and ILIKE")
}

fn attribute(name: &str, schema: &Schema) -> Result<Term> {
    let at = schema.find(name)?;
    let values =
        move |batch: &crate::feature::Batch| Ok(Values { array: batch.columns[at].clone(), is_constant: false });
    Ok(Term::computed(schema.fields[at].data_type.clone(), values))
}

fn literal(value: &Value) -> Result<Term> {
    let array: ArrayRef = match value {
        Value::Null => Arc::new(NullArray::new(1)),
        Value::Boolean(flag) => Arc::new(BooleanArray::from(vec![*flag])),
        Value::SingleQuotedString(text) => Arc::new(StringArray::from(vec![text.as_str()])),
        Value::Number(digits, _) => match (digits.parse::<i64>(), digits.parse::<f64>()) {
            (Ok(whole), _) => Arc::new(Int64Array::from(vec![whole])),
            (_, Ok(real)) => Arc::new(Float64Array::from(vec![real])),
            _ => return Err(unsupported(digits)),
        },
        other => return Err(unsupported(other)),
    };
    Ok(Term::constant(array))
}

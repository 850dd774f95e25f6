//! SQL expressions: parsed by `sqlparser`, checked against a schema, evaluated a column at a time.

mod compile;
mod operators;
mod parameters;
mod term;

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
pub use parameters::Parameters;
use schemars::JsonSchema;
use serde::Deserialize;
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};
use term::Term;

use super::{Batch, Schema};
use crate::error::{Error, Result};

/// Each operator is a level of recursion. Values in an `IN` list do not count.
const MOST_WORDS: usize = 2000;

/// The text of an expression. Its `${parameters}` are bound as values when it is compiled.
#[derive(Clone, Deserialize)]
pub struct Sql(String);

impl Sql {
    /// As it was written.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// The syntax tree, with parameters bound.
    pub fn parse(&self, parameters: &Parameters) -> Result<sqlparser::ast::Expr> {
        parse(&self.0, parameters)
    }
}

impl JsonSchema for Sql {
    fn schema_name() -> Cow<'static, str> {
        "Sql".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "format": "expression" })
    }
}

/// An expression whose names and types have been checked.
pub struct Expression(Term);

impl Expression {
    /// Compiles an expression that is true, false or null for each feature.
    pub fn test(sql: &Sql, parameters: &Parameters, schema: &Schema) -> Result<Self> {
        let term = compile::compile(&sql.parse(parameters)?, schema)?;
        Ok(Self(term.require(&DataType::Boolean, "a test")?))
    }

    /// Compiles an expression whose values are reals, or text if it gives that.
    pub fn number_or_text(sql: &Sql, parameters: &Parameters, schema: &Schema) -> Result<Self> {
        let term = compile::compile(&sql.parse(parameters)?, schema)?;
        let is_text = term.data_type == DataType::Utf8 && term.as_constant().is_none();
        Ok(Self(if is_text { term } else { term.number()?.cast(&DataType::Float64)? }))
    }

    /// One for each row.
    pub fn values(&self, batch: &Batch) -> Result<ArrayRef> {
        self.0.evaluate(batch)?.spread(batch.len())
    }

    /// For a test, the rows where it is true. Null is not true.
    pub fn passes(&self, batch: &Batch) -> Result<BooleanBuffer> {
        let verdicts = self.values(batch)?;
        let verdicts: &BooleanArray = verdicts.as_boolean();
        Ok(verdicts.nulls().map_or_else(|| verdicts.values().clone(), |known| verdicts.values() & known.inner()))
    }
}

fn parse(text: &str, parameters: &Parameters) -> Result<sqlparser::ast::Expr> {
    let invalid = |cause: String| {
        let cause = cause.trim_start_matches("sql parser error: ").replace("Line: 1, Column:", "column");
        Error::usage(format!("the expression is not valid SQL: {cause}"))
    };
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
    let tokens = parameters.bind(tokens.map_err(|error| invalid(error.to_string()))?)?;
    let is_listed = |token: &Token| {
        matches!(token, Token::Whitespace(_) | Token::Comma | Token::Number(..) | Token::SingleQuotedString(_))
    };
    if tokens.iter().filter(|token| !is_listed(&token.token)).count() > MOST_WORDS {
        return Err(Error::usage(format!("the expression has over {MOST_WORDS} names and operators"))
            .help("test for many values with IN (…)"));
    }
    let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
    let expression = parser.parse_expr().map_err(|error| invalid(error.to_string()))?;
    match parser.next_token().token {
        Token::EOF => Ok(expression),
        extra => Err(invalid(format!("it should end before {extra}"))
            .help("text goes in 'single quotes', and a name with spaces in \"double quotes\"")),
    }
}

#[cfg(test)]
mod tests;

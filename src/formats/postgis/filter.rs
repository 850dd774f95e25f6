//! A reader's `where` as the server's SQL. Only what means the same on both sides is sent.

use arrow_array::types::{ArrowTimestampType, TimestampMicrosecondType};
use arrow_array::{StringArray, cast::AsArray};
use arrow_schema::DataType;
use sqlparser::ast::{BinaryOperator as Operator, Expr, InTarget, UnaryOperator, Value};

use super::names::literal;
use crate::feature::{Schema, UTC};

/// A test that every wanted row passes. `values` has the SQL for each field of `schema`.
pub fn translate(test: &Expr, schema: &Schema, values: &[String], is_unicode: bool) -> Option<String> {
    Translator { schema, values, is_unicode }.loosely(test)
}

struct Translator<'a> {
    schema: &'a Schema,
    values: &'a [String],
    /// In other encodings the order differs, and a value may not exist.
    is_unicode: bool,
}

impl Translator<'_> {
    fn loosely(&self, test: &Expr) -> Option<String> {
        match test {
            Expr::Nested(inner) => self.loosely(inner),
            Expr::BinaryOp { left, op: op @ (Operator::And | Operator::Or), right } => {
                match (self.loosely(left), self.loosely(right)) {
                    (Some(left), Some(right)) => Some(format!("({left} {op} {right})")),
                    (left, right) => left.or(right).filter(|_| *op == Operator::And),
                }
            }
            _ => self.exactly(test),
        }
    }

    fn exactly(&self, test: &Expr) -> Option<String> {
        let negate_if = |negated: bool, sql: String| if negated { format!("NOT ({sql})") } else { sql };
        let sql = match test {
            Expr::Nested(inner) => self.exactly(inner)?,
            Expr::Identifier(_) => self.column(test).filter(|(_, it)| **it == DataType::Boolean)?.0.to_owned(),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => negate_if(true, self.exactly(expr)?),
            Expr::IsNull(inner) => format!("{} IS NULL", self.column(inner)?.0),
            Expr::IsNotNull(inner) => format!("{} IS NOT NULL", self.column(inner)?.0),
            Expr::IsTrue(inner) => format!("{} IS TRUE", self.exactly(inner)?),
            Expr::IsFalse(inner) => format!("{} IS FALSE", self.exactly(inner)?),
            Expr::IsNotTrue(inner) => format!("{} IS NOT TRUE", self.exactly(inner)?),
            Expr::IsNotFalse(inner) => format!("{} IS NOT FALSE", self.exactly(inner)?),
            Expr::IsDistinctFrom(left, right) => self.compare(left, "IS DISTINCT FROM", &[right])?,
            Expr::IsNotDistinctFrom(left, right) => self.compare(left, "IS NOT DISTINCT FROM", &[right])?,
            Expr::BinaryOp { left, op: op @ (Operator::And | Operator::Or), right } => {
                format!("{} {op} {}", self.exactly(left)?, self.exactly(right)?)
            }
            Expr::BinaryOp { left, op, right } => {
                let mirrored = match op {
                    Operator::Eq => "=",
                    Operator::NotEq => "<>",
                    Operator::Lt => ">",
                    Operator::LtEq => ">=",
                    Operator::Gt => "<",
                    Operator::GtEq => "<=",
                    _ => return None,
                };
                self.compare(left, &op.to_string(), &[right]).or_else(|| self.compare(right, mirrored, &[left]))?
            }
            Expr::Between { expr, negated, low, high } => {
                let (above, below) = (self.compare(expr, ">=", &[low])?, self.compare(expr, "<=", &[high])?);
                negate_if(*negated, format!("{above} AND {below}"))
            }
            Expr::In { expr, target: InTarget::List(list), negated, global: false } => {
                negate_if(*negated, self.compare(expr, "IN", &list.iter().collect::<Vec<_>>())?)
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                self.column(expr).filter(|(_, it)| **it == DataType::Utf8)?;
                text(pattern).filter(|it| !it.contains('\\'))?;
                negate_if(*negated, self.compare(expr, "LIKE", &[pattern])?)
            }
            _ => return None,
        };
        Some(format!("({sql})"))
    }

    fn column(&self, expression: &Expr) -> Option<(&str, &DataType)> {
        let Expr::Identifier(name) = expression else { return None };
        let at = self.schema.find(&name.value).ok()?;
        Some((&self.values[at], &self.schema.fields[at].data_type))
    }

    fn compare(&self, column: &Expr, operator: &str, constants: &[&Expr]) -> Option<String> {
        let (column, data_type) = self.column(column)?;
        let test = |cast: &str, spell: &dyn Fn(&Expr) -> Option<String>| {
            let constants = constants.iter().map(|it| spell(it)).collect::<Option<Vec<_>>>()?;
            (!constants.is_empty()).then(|| format!("{column}{cast} {operator} ({})", constants.join(", ")))
        };
        let is_equality = matches!(operator, "=" | "IN");
        let real =
            |it: &Expr| Some(format!("'{:e}'::float8", number(it)?.parse::<f64>().ok().filter(|it| it.is_finite())?));
        match data_type {
            DataType::Boolean => test("", &|it| matches!(value(it)?, Value::Boolean(_)).then(|| it.to_string())),
            DataType::Int16 | DataType::Int32 | DataType::Int64 => {
                // Another input may make the field text, where only equality keeps its meaning.
                let digits = |it: &Expr| number(it).or_else(|| text(it).filter(|_| is_equality).map(String::from));
                let whole = |it: &Expr| digits(it).filter(|it| it.parse().is_ok_and(|n: i64| n.to_string() == *it));
                test("", &whole).or_else(|| test("::float8", &real).filter(|_| *data_type != DataType::Int64))
            }
            DataType::Float64 => test("", &real),
            DataType::Float32 => test("::text::float8", &real),
            // With more digits, the two sides may round to different reals.
            DataType::Decimal128(..=15, _) => test("::float8", &real),
            DataType::Utf8 if self.is_unicode => {
                let spell = |it: &Expr| text(it).filter(|it| !it.contains('\0')).map(literal);
                let by_code_point = test(" COLLATE \"C\"", &spell)?;
                // An index serves only the column's own collation.
                Some(if is_equality { format!("{} AND {by_code_point}", test("", &spell)?) } else { by_code_point })
            }
            DataType::Date32 | DataType::Timestamp(_, None) => {
                test("", &|it| Some(format!("timestamp '{}'", moment(it)?)))
            }
            DataType::Timestamp(..) => test("", &|it| Some(format!("timestamptz '{}+00'", moment(it)?))),
            _ => None,
        }
    }
}

fn value(expression: &Expr) -> Option<&Value> {
    match expression {
        Expr::Value(value) => Some(&value.value),
        Expr::TypedString(typed) => Some(&typed.value.value),
        _ => None,
    }
}

fn text(expression: &Expr) -> Option<&str> {
    if let Value::SingleQuotedString(text) = value(expression)? { Some(text) } else { None }
}

fn number(expression: &Expr) -> Option<String> {
    match (expression, value(expression)) {
        (Expr::UnaryOp { op: UnaryOperator::Minus, expr }, _) => Some(format!("-{}", number(expr)?)),
        (_, Some(Value::Number(digits, _))) => Some(digits.clone()),
        _ => None,
    }
}

/// In UTC, parsed as expressions parse it.
fn moment(expression: &Expr) -> Option<chrono::NaiveDateTime> {
    let in_utc = DataType::Timestamp(TimestampMicrosecondType::UNIT, Some(UTC.into()));
    let parsed = arrow_cast::cast(&StringArray::from(vec![text(expression)?]), &in_utc).ok()?;
    let moment =
        chrono::DateTime::from_timestamp_micros(parsed.as_primitive::<TimestampMicrosecondType>().iter().next()??)?;
    Some(moment.naive_utc()).filter(|it| chrono::Datelike::year(it) > 0)
}

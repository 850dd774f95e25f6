//! A transformer's parameters as its JSON Schema describes them, for pipeline files, flags and the reference.

use serde_json::Value;

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum ValueKind {
    Flag,
    Integer,
    Number,
    Text,
    /// SQL, in which `${parameters}` are bound and not spliced.
    Expression,
    Dataset,
    Choice(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub help: String,
    pub kind: ValueKind,
    /// A single value is taken as a list of one.
    pub is_list: bool,
    pub is_required: bool,
    pub default: Option<Value>,
}

/// A schema, and those of its alternatives and items.
fn variants(schema: &Value) -> Vec<&Value> {
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    std::iter::once(schema).chain(alternatives.chain(schema.get("items")).flat_map(variants)).collect()
}

fn has(schemas: &[&Value], key: &str, word: &str) -> bool {
    schemas
        .iter()
        .any(|schema| schema[key] == word || schema[key].as_array().is_some_and(|all| all.contains(&word.into())))
}

impl Parameter {
    pub(super) fn all(schema: &Value) -> Vec<Self> {
        let describe = |(name, property): (&String, &Value)| {
            let schemas = variants(property);
            let choices =
                schemas.iter().flat_map(|it| it["enum"].as_array().into_iter().flatten().chain(it.get("const")));
            let choices: Vec<String> = choices.filter_map(Value::as_str).map(String::from).collect();
            let kinds = [
                ("format", "expression", ValueKind::Expression),
                ("format", "dataset", ValueKind::Dataset),
                ("type", "boolean", ValueKind::Flag),
                ("type", "integer", ValueKind::Integer),
                ("type", "number", ValueKind::Number),
            ];
            let plain = if choices.is_empty() { ValueKind::Text } else { ValueKind::Choice(choices) };
            Self {
                name: name.clone(),
                help: property["description"].as_str().unwrap_or_default().replace('\n', " "),
                kind: kinds.into_iter().find(|(key, word, _)| has(&schemas, key, word)).map_or(plain, |it| it.2),
                is_list: has(&schemas, "type", "array"),
                is_required: has(&[schema], "required", name),
                default: property.get("default").filter(|it| !it.is_null()).cloned(),
            }
        };
        schema["properties"].as_object().into_iter().flatten().map(describe).collect()
    }

    /// What a value has to be, in words.
    pub fn expected(&self) -> String {
        let one = match &self.kind {
            ValueKind::Flag => "true or false".into(),
            ValueKind::Integer => "a whole number".into(),
            ValueKind::Number => "a number".into(),
            ValueKind::Text => "text".into(),
            ValueKind::Expression => "an expression".into(),
            ValueKind::Dataset => "a dataset".into(),
            ValueKind::Choice(choices) => format!("\"{}\"", choices.join("\" or \"")),
        };
        if self.is_list { format!("{one}, or a list of them") } else { one }
    }

    /// The value in the form that the transformer takes. Text may spell a number or a flag, as `--set` and flags do.
    pub fn accept(&self, value: &Value) -> Result<Value> {
        let accepted = match (value, self.is_list) {
            (Value::Array(items), true) => items.iter().map(|item| self.accept_one(item)).collect(),
            (one, true) => self.accept_one(one).map(|item| vec![item].into()),
            (one, false) => self.accept_one(one),
        };
        accepted.ok_or_else(|| {
            Error::usage(format!("{} must be {}, not {value}", self.name, self.expected())).at_key(&self.name)
        })
    }

    fn accept_one(&self, value: &Value) -> Option<Value> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return None,
        };
        match &self.kind {
            ValueKind::Flag => text.trim().to_lowercase().parse::<bool>().ok().map(Value::from),
            ValueKind::Integer => text.trim().parse::<i64>().ok().map(Value::from),
            ValueKind::Number => text.trim().parse::<f64>().ok().filter(|it| it.is_finite()).map(Value::from),
            ValueKind::Choice(choices) => {
                choices.iter().find(|it| it.eq_ignore_ascii_case(&text)).cloned().map(Value::from)
            }
            ValueKind::Text | ValueKind::Expression | ValueKind::Dataset => Some(text.into()),
        }
    }
}

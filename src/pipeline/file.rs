//! A pipeline file, and where in it each thing stands.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use codespan_reporting::diagnostic::{Diagnostic, Label};
use serde_json::{Map, Value};
use toml::de::{DeTable, DeValue};

use crate::error::{Error, InFile, Result};
use crate::feature::Parameters;

/// A pipeline, parsed and not yet checked.
pub struct Pipeline {
    text: String,
    /// Nothing for a pipeline that the user has not seen, whose lines would mean nothing in a message.
    name: Option<String>,
    folder: PathBuf,
    /// Each step's keys by its name, in the file's order.
    pub(super) steps: Map<String, Value>,
    pub(super) parameters: Parameters,
    overridden: BTreeSet<String>,
}

impl Pipeline {
    /// Reads a pipeline file. Its paths are relative to its folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).in_file(path).map_err(|error| Error::usage(error.to_string()))?;
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(
                Error::usage(format!("{} is not {} text", path.display(), encoding.name())).help("save it as UTF-8")
            );
        }
        Self::parse(&text, Some(path.display().to_string()), path.parent().unwrap_or(Path::new("")))
    }

    /// Parses a pipeline whose paths are relative to the current folder.
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::parse(text, Some("pipeline".into()), Path::new(""))
    }

    pub(crate) fn generated(text: &str) -> Result<Self> {
        Self::parse(text, None, Path::new(""))
    }

    fn parse(text: &str, name: Option<String>, folder: &Path) -> Result<Self> {
        let (steps, parameters, overridden) = Default::default();
        let mut pipeline =
            Self { text: text.to_owned(), name, folder: folder.to_owned(), steps, parameters, overridden };
        let sections: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let invalid = Error::usage(format!("the pipeline is not valid TOML: {}", error.message()));
            let invalid = if error.message().contains("escape") {
                invalid.help("put text with \\ in 'single quotes'")
            } else {
                invalid
            };
            invalid.with_excerpt(error.span().and_then(|span| pipeline.excerpt(span)))
        })?;
        for (section, content) in sections {
            match (section.to_lowercase().as_str(), to_json(content)) {
                ("steps", Value::Object(steps)) => pipeline.steps.extend(steps),
                ("parameters", Value::Object(values)) => pipeline.parameters.0.extend(values),
                _ => {
                    let error = Error::usage(format!("\"{section}\" is not a section of a pipeline"));
                    return Err(pipeline.locate(error.suggest(&section, ["parameters", "steps"]), &[&section]));
                }
            }
        }
        if let Some((name, _)) = pipeline.parameters.0.iter().find(|(_, value)| value.is_array() || value.is_object()) {
            let error = Error::usage(format!("the parameter \"{name}\" must be text, a number, or true or false"));
            return Err(pipeline.locate(error, &["parameters", name]));
        }
        if pipeline.steps.is_empty() {
            return Err(Error::usage("the pipeline has no steps").help("start one with [steps.NAME]"));
        }
        Ok(pipeline)
    }

    /// Gives a parameter a value, of its default's type if it has one. A path in it is relative to the current folder.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let wrong =
            |expected: &str| Error::usage(format!("the parameter \"{name}\" must be {expected}, not \"{value}\""));
        let value = match self.parameters.0.get(name) {
            Some(Value::Number(_)) => Value::Number(value.trim().parse().map_err(|_| wrong("a number"))?),
            Some(Value::Bool(_)) => {
                Value::Bool(value.trim().to_lowercase().parse().map_err(|_| wrong("true or false"))?)
            }
            None if !self.text.contains(&format!("${{{name}}}")) => {
                let error = Error::usage(format!("the pipeline has no parameter \"{name}\""));
                return Err(error.suggest(name, self.parameters.0.keys()));
            }
            _ => value.into(),
        };
        self.parameters.0.insert(name.to_owned(), value);
        self.overridden.insert(name.to_owned());
        Ok(())
    }

    /// What a dataset is relative to: the current folder if the user's own value starts it, and else the file's.
    pub(super) fn folder_of(&self, unfilled: &str) -> &Path {
        let leading = unfilled.strip_prefix("${").and_then(|rest| rest.split_once('}'));
        if leading.is_some_and(|(name, _)| self.overridden.contains(name)) { Path::new("") } else { &self.folder }
    }

    /// Makes an error point at the step's key that it names, or else at the step.
    pub(super) fn locate_in_step(&self, error: Error, step: &str) -> Error {
        let key = error.key().unwrap_or_default().to_owned();
        let error = if self.name.is_some() { error.within(format!("step \"{step}\"")) } else { error };
        self.locate(error, &["steps", step, &key])
    }

    /// Points at as much of a path of keys as exists.
    fn locate(&self, error: Error, path: &[&str]) -> Error {
        let root = DeTable::parse(&self.text).ok();
        let (mut table, mut span) = (root.as_ref().map(|root| root.get_ref()), None);
        for name in path {
            let entries = || table.into_iter().flatten();
            let loosely = || entries().find(|(key, _)| key.get_ref().eq_ignore_ascii_case(name));
            let Some((key, value)) = entries().find(|(key, _)| key.get_ref() == name).or_else(loosely) else { break };
            table = value.get_ref().as_table();
            span = Some(if let DeValue::Table(_) = value.get_ref() {
                key.span()
            } else {
                key.span().start..value.span().end
            });
        }
        error.with_excerpt(span.and_then(|span| self.excerpt(span)))
    }

    fn excerpt(&self, span: Range<usize>) -> Option<String> {
        let file = codespan_reporting::files::SimpleFile::new(self.name.as_ref()?, &self.text);
        let diagnostic = Diagnostic::error().with_label(Label::primary((), span));
        let text = codespan_reporting::term::emit_into_string(&Default::default(), &file, &diagnostic).ok()?;
        Some(text.split_once('\n')?.1.trim_end().to_owned())
    }
}

fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(moment) => moment.to_string().into(),
    }
}

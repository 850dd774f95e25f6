//! A transformer's parameters as flags.

use clap::{Arg, ArgAction, ArgMatches};
use serde_json::{Map, Value};

use crate::error::Result;
use crate::transformers::{self, Parameter, ValueKind};

/// The flags for one step of a command.
pub struct StepFlags {
    pub heading: String,
    /// Each parameter with its flag's name.
    pub flags: Vec<(String, Parameter)>,
}

/// Whether it is true by default, so that its flag turns it off.
fn is_on(parameter: &Parameter) -> bool {
    parameter.default == Some(Value::Bool(true))
}

impl StepFlags {
    /// Datasets are left out: they are the command's arguments.
    pub fn of(transformer: &str, heading: impl Into<String>) -> Self {
        let parameters = transformers::find(transformer).expect("commands name real transformers").parameters();
        let named = |it: Parameter| (if is_on(&it) { "no-" } else { "" }.to_owned() + &it.name.replace('_', "-"), it);
        let flags = parameters.into_iter().filter(|it| it.kind != ValueKind::Dataset).map(named);
        Self { heading: heading.into(), flags: flags.collect() }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|(name, _)| name == flag)
    }

    /// Puts `prefix-` before the flags for which `applies` holds.
    pub fn prefixed(mut self, prefix: &str, applies: impl Fn(&str) -> bool) -> Self {
        self.flags
            .iter_mut()
            .filter(|(name, _)| applies(name))
            .for_each(|(name, _)| *name = format!("{prefix}-{name}"));
        self
    }

    pub fn args(&self) -> impl Iterator<Item = Arg> {
        self.flags.iter().map(|(name, parameter)| {
            let default = parameter.default.as_ref().and_then(Value::as_str).map(|it| format!(" [default: {it}]"));
            let help = parameter.help.trim_end_matches('.').to_owned() + &default.unwrap_or_default();
            let help = if is_on(parameter) { format!("Set {} to false. {help}", parameter.name) } else { help };
            let arg = Arg::new(name.clone()).long(name.clone()).help(help).help_heading(self.heading.clone());
            let arg =
                arg.required(parameter.is_required).visible_aliases((name == "predicates").then_some("predicate"));
            match &parameter.kind {
                ValueKind::Flag => arg.action(ArgAction::SetTrue),
                ValueKind::Choice(choices) if !parameter.is_list => arg.value_name(choices.join("|")),
                ValueKind::Expression => arg.value_name("SQL").allow_hyphen_values(true),
                _ if parameter.is_list => {
                    arg.value_name("A,B").value_delimiter(',').action(ArgAction::Append).allow_hyphen_values(true)
                }
                _ => arg.value_name("VALUE").allow_negative_numbers(true),
            }
        })
    }

    /// The step's keys, for the flags that were given.
    pub fn keys(&self, matches: &ArgMatches) -> Result<Map<String, Value>> {
        let mut keys = Map::new();
        for (name, parameter) in &self.flags {
            let value = match parameter.kind {
                ValueKind::Flag => matches.get_flag(name).then_some(Value::Bool(!is_on(parameter))),
                _ if parameter.is_list => matches
                    .get_many::<String>(name)
                    .map(|all| all.map(|it| it.trim()).filter(|it| !it.is_empty()).collect()),
                _ => matches.get_one::<String>(name).map(|text| text.as_str().into()),
            };
            if let Some(value) = value {
                keys.insert(parameter.name.clone(), parameter.accept(&value)?);
            }
        }
        Ok(keys)
    }
}

//! One step's keys, checked against its transformer.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::Pipeline;
use crate::error::{Error, Result};
use crate::transformers::{self, Entry, Parameter, ValueKind};

pub struct Step {
    pub name: String,
    pub entry: &'static Entry,
    /// For each input port, what feeds it.
    pub links: Vec<Vec<Link>>,
    /// The transformer's own keys, with parameters filled in.
    pub keys: Value,
    /// What its dataset is relative to.
    pub folder: PathBuf,
}

/// `step` or `step.port`.
pub struct Link {
    pub step: usize,
    pub port: Option<String>,
}

impl Step {
    pub fn parse(pipeline: &Pipeline, name: &str, table: &Value) -> Result<Self> {
        if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || "_- ".contains(it)) {
            return Err(Error::usage("a step's name may have letters, digits, spaces, _ and -"));
        }
        let table =
            table.as_object().ok_or_else(|| Error::usage("a step is a table").help("start one with [steps.NAME]"))?;
        let mut given = Map::new();
        for (key, value) in table {
            if given.insert(key.to_lowercase(), value.clone()).is_some() {
                return Err(Error::usage(format!("the key \"{key}\" is given twice")).at_key(key));
            }
        }
        let entry = match given.remove("type") {
            Some(Value::String(kind)) => transformers::find(&kind).map_err(|error| error.at_key("type"))?,
            _ => {
                return Err(Error::usage("it needs type = \"…\"")
                    .help("`tilework transformers` lists the types")
                    .at_key("type"));
            }
        };
        let parameters = entry.parameters();
        let known = || entry.inputs.iter().copied().chain(parameters.iter().map(|parameter| parameter.name.as_str()));
        if let Some(key) = given.keys().find(|key| known().all(|name| name != *key)) {
            return Err(Error::usage(format!("{} has no key \"{key}\"", entry.name)).suggest(key, known()).at_key(key));
        }
        let links =
            entry.inputs.iter().map(|port| links(pipeline, port, given.get(*port)).map_err(|it| it.at_key(port)));
        let links = links.collect::<Result<_>>()?;
        let (mut keys, mut folder) = (Map::new(), PathBuf::new());
        for parameter in &parameters {
            let Some(value) = given.get(&parameter.name) else {
                if parameter.is_required {
                    return Err(Error::usage(format!("it needs {} = …", parameter.name)).help(&parameter.help));
                }
                continue;
            };
            if parameter.kind == ValueKind::Dataset {
                folder = dataset_folder(pipeline, value).map_err(|error| error.at_key(&parameter.name))?;
            }
            let filled = fill(pipeline, parameter, value).map_err(|error| error.at_key(&parameter.name))?;
            keys.insert(parameter.name.clone(), parameter.accept(&filled)?);
        }
        Ok(Self { name: name.to_owned(), entry, links, keys: keys.into(), folder })
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn dataset_folder(pipeline: &Pipeline, datasets: &Value) -> Result<PathBuf> {
    let mut folders: Vec<_> =
        items(datasets).iter().map(|it| pipeline.folder_of(it.as_str().unwrap_or_default())).collect();
    folders.dedup();
    if folders.len() > 1 {
        return Err(Error::usage("the list mixes paths from the command line with paths from the file")
            .help("give each its own Reader, and list both readers on the next step's input"));
    }
    Ok(folders.first().map(PathBuf::from).unwrap_or_default())
}

fn fill(pipeline: &Pipeline, parameter: &Parameter, value: &Value) -> Result<Value> {
    match value {
        Value::String(text) if parameter.kind != ValueKind::Expression => Ok(pipeline.parameters.fill(text)?.into()),
        Value::Array(items) => items.iter().map(|item| fill(pipeline, parameter, item)).collect(),
        other => Ok(other.clone()),
    }
}

fn links(pipeline: &Pipeline, port: &str, value: Option<&Value>) -> Result<Vec<Link>> {
    let texts: Option<Vec<&str>> = value.map(items).unwrap_or_default().iter().map(Value::as_str).collect();
    let Some(texts) = texts.filter(|texts| !texts.is_empty()) else {
        return Err(Error::usage(format!("its port \"{port}\" needs an input"))
            .help(format!("write {port} = \"STEP\", \"STEP.PORT\" or a list of them")));
    };
    let link = |text: &str| {
        let (step, port) =
            text.split_once('.').map_or((text, None), |(step, port)| (step, Some(port.trim().to_owned())));
        let (step, names) = (step.trim(), || pipeline.steps.keys());
        let loosely = || names().position(|name| name.to_lowercase() == step.to_lowercase());
        let unknown = || Error::usage(format!("there is no step \"{step}\"")).suggest(step, names());
        Ok(Link { step: names().position(|name| name == step).or_else(loosely).ok_or_else(unknown)?, port })
    };
    texts.into_iter().map(link).collect()
}

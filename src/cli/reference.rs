//! `tilework transformers`, in Markdown, so that the same text is the reference page.

use crate::error::Result;
use crate::transformers::{self, Entry, Parameter, REGISTRY};

pub fn describe(name: Option<&String>) -> Result<String> {
    let Some(name) = name else {
        let width = REGISTRY.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
        let summary = |entry: &Entry| entry.description().split("\n\n").next().unwrap_or_default().replace('\n', " ");
        let lines: Vec<String> =
            REGISTRY.iter().map(|entry| format!("{:width$}  {}", entry.name, summary(entry))).collect();
        return Ok(lines.join("\n"));
    };
    Ok(page(transformers::find(name)?))
}

fn page(entry: &Entry) -> String {
    let ports = |ports: &[&str]| if ports.is_empty() { "none".into() } else { format!("`{}`", ports.join("`, `")) };
    let key = |parameter: &Parameter| {
        let default = parameter.default.as_ref().map(|value| format!("; default {value}"));
        let rule = if parameter.is_required { "; required".into() } else { default.unwrap_or_default() };
        format!("- `{}` ({}{rule}): {}\n", parameter.name, parameter.expected(), parameter.help)
    };
    format!(
        "## {name}\n\n{description}\n\nInputs: {inputs}. Outputs: {outputs}.\n\n{keys}\n```toml\n[steps.example]\ntype = \"{name}\"\n{example}\n```",
        name = entry.name,
        description = entry.description(),
        inputs = ports(entry.inputs),
        outputs = ports(entry.outputs),
        keys = entry.parameters().iter().map(key).collect::<String>(),
        example = entry.example,
    )
}

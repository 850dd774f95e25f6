//! Orders the steps, and checks each against what feeds it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Pipeline;
use super::step::{Link, Step};
use crate::error::{Error, Result};
use crate::feature::{Conform, Schema, require_one_crs, unite};
use crate::formats::{self, Dataset, Existing, Target, WriteOptions};
use crate::notes::Notes;
use crate::transformers::{self, Entry, Plan, PlanContext, REJECTED, Work};

/// What the run as a whole says about outputs.
pub struct OutputRules<'a> {
    pub existing: Existing,
    /// The dataset for rejects from ports that are not connected.
    pub rejects: Option<&'a str>,
}

/// A checked pipeline. Every node comes after those that feed it.
pub struct Graph {
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub name: String,
    pub entry: &'static Entry,
    /// For each input port, its feeds in order.
    pub inputs: Vec<Vec<Feed>>,
    /// The transformer's output ports, then `rejected`.
    pub outputs: Vec<(&'static str, Result<Schema>)>,
    pub can_reject: bool,
    /// A writer that `--rejects` added, which stays out of sight unless it gets features.
    pub collects_rejects: bool,
    pub dataset: Option<String>,
    pub notes: Notes,
    pub work: Work,
}

pub struct Feed {
    pub node: usize,
    pub port: usize,
    /// Where the port has several feeds.
    pub conform: Option<Conform>,
}

impl Graph {
    pub fn new(pipeline: &Pipeline, rules: &OutputRules<'_>) -> Result<Self> {
        let parse = |(name, keys): (&String, &Value)| {
            Step::parse(pipeline, name, keys).map_err(|it| pipeline.locate_in_step(it, name))
        };
        let steps: Vec<Step> = pipeline.steps.iter().map(parse).collect::<Result<_>>()?;
        let (mut graph, mut node_of) = (Self { nodes: Vec::new() }, vec![0; steps.len()]);
        for number in in_order(&steps).map_err(|(step, error)| pipeline.locate_in_step(error, &steps[step].name))? {
            node_of[number] = graph.nodes.len();
            let step = &steps[number];
            graph
                .add(step, &node_of, pipeline, rules.existing)
                .map_err(|error| pipeline.locate_in_step(error, &step.name))?;
        }
        if let Some(rejects) = rules.rejects {
            graph.collect_rejects(rejects, rules.existing).map_err(|error| error.within("--rejects"))?;
        }
        for writer in &graph.nodes {
            graph.check_not_read_back(writer).map_err(|error| pipeline.locate_in_step(error, &writer.name))?;
        }
        Ok(graph)
    }

    /// Running `*.shp` into `all.shp` a second time would double the data.
    fn check_not_read_back(&self, writer: &Node) -> Result<()> {
        let Work::Sink(output) = &writer.work else { return Ok(()) };
        let (file, mut lists) = (output.identity().0, self.nodes.iter().map(Node::reads));
        if lists.any(|files| files.contains(&file) && files.iter().any(|other| *other != file)) {
            return Err(Error::usage(format!(
                "the output {} is one of the files that are read",
                writer.dataset.as_deref().unwrap_or_default()
            ))
            .help("write it to another folder, or add the others to it with --append")
            .at_key("dataset"));
        }
        Ok(())
    }

    pub fn is_connected(&self, node: usize, port: usize) -> bool {
        self.nodes.iter().flat_map(|it| it.inputs.iter().flatten()).any(|feed| (feed.node, feed.port) == (node, port))
    }

    fn add(&mut self, step: &Step, node_of: &[usize], pipeline: &Pipeline, existing: Existing) -> Result<()> {
        let (notes, mut inputs, mut schemas) = (Notes::default(), Vec::new(), Vec::new());
        for (port, links) in step.entry.inputs.iter().zip(&step.links) {
            let (feeds, schema) = self.connect(links, node_of, pipeline, &notes).map_err(|error| error.at_key(port))?;
            inputs.push(feeds);
            schemas.push(schema);
        }
        let sources = |feeds: &Vec<Feed>| feeds.iter().map(|feed| (feed.node, feed.port)).collect::<Vec<_>>();
        let has_one_stream = inputs.windows(2).all(|pair| sources(&pair[0]) == sources(&pair[1]));
        let context = PlanContext {
            inputs: &schemas,
            has_one_stream,
            parameters: &pipeline.parameters,
            folder: &step.folder,
            existing,
            notes: &notes,
        };
        let Plan { outputs, rejected, dataset, work } = (step.entry.plan)(&step.keys, &context)?;
        let can_reject = rejected.is_some();
        let rejected = rejected.unwrap_or_else(|| schemas[0].rejected());
        let outputs = step.entry.outputs.iter().copied().zip(outputs).chain([(REJECTED, Ok(rejected))]).collect();
        let (name, entry) = (step.name.clone(), step.entry);
        self.push(Node { name, entry, inputs, outputs, can_reject, collects_rejects: false, dataset, notes, work })
    }

    fn push(&mut self, node: Node) -> Result<()> {
        if let Work::Sink(ours) = &node.work
            && let Some(other) = self
                .nodes
                .iter()
                .find(|it| matches!(&it.work, Work::Sink(theirs) if theirs.identity() == ours.identity()))
        {
            return Err(Error::usage(format!(
                "step \"{}\" writes {} too",
                other.name,
                node.dataset.unwrap_or_default()
            ))
            .help("give one Writer a list of inputs")
            .at_key("dataset"));
        }
        self.nodes.push(node);
        Ok(())
    }

    fn connect(
        &self,
        links: &[Link],
        node_of: &[usize],
        pipeline: &Pipeline,
        notes: &Notes,
    ) -> Result<(Vec<Feed>, Schema)> {
        let (mut feeds, mut sources) = (Vec::new(), Vec::new());
        for link in links {
            let source = &self.nodes[node_of[link.step]];
            let port = source.port(link.port.as_deref())?;
            let (name, schema) = &source.outputs[port];
            let schema = schema.as_ref().map_err(|error| pipeline.locate_in_step(error.clone(), &source.name))?;
            sources.push((format!("{}.{name}", source.name), schema));
            feeds.push(Feed { node: node_of[link.step], port, conform: None });
        }
        if let [(_, only)] = sources[..] {
            return Ok((feeds, only.clone()));
        }
        require_one_crs(sources.iter().cloned(), notes)
            .map_err(|error| error.help("put a Reprojector before one of them"))?;
        let (schema, conforms) = unite(&sources.iter().map(|(_, schema)| *schema).collect::<Vec<_>>(), notes);
        feeds.iter_mut().zip(conforms).for_each(|(feed, conform)| feed.conform = Some(conform));
        Ok((feeds, schema))
    }

    fn collect_rejects(&mut self, dataset: &str, existing: Existing) -> Result<()> {
        let dataset = Dataset::parse(dataset, Path::new(""))?;
        for node in 0..self.nodes.len() {
            let (source, notes) = (&self.nodes[node], Notes::default());
            let port = source.outputs.len() - 1;
            if !source.can_reject || self.is_connected(node, port) {
                continue;
            }
            let (dataset, schema) = (formats::layer_of(&dataset, &source.name), source.outputs[port].1.clone()?);
            // What was rejected is often what a format cannot hold, and the run is to go on.
            let (label, options) = (dataset.to_string(), WriteOptions::lossy());
            let output = formats::create(Target { dataset, schema, options, existing, notes: notes.clone() })?;
            self.push(Node {
                name: format!("{}.{REJECTED}", source.name),
                entry: transformers::find("Writer")?,

                inputs: vec![vec![Feed { node, port, conform: None }]],
                outputs: Vec::new(),
                can_reject: false,
                collects_rejects: true,
                dataset: Some(label),
                notes,
                work: Work::Sink(output),
            })?;
        }
        Ok(())
    }
}

impl Node {
    /// The identities of the datasets that it reads.
    pub fn reads(&self) -> &[PathBuf] {
        if let Work::Source(_, datasets) = &self.work { datasets } else { &[] }
    }

    /// The output port of that name. It may be left out where there is only one.
    fn port(&self, name: Option<&str>) -> Result<usize> {
        let (step, names) = (&self.name, self.outputs.iter().map(|(name, _)| *name));
        match (name, self.entry.outputs) {
            (_, []) => Err(Error::usage(format!("step \"{step}\" is a {}, and has no output", self.entry.name))),
            (None, [_]) => Ok(0),
            (None, ports) => Err(Error::usage(format!("step \"{step}\" has several outputs"))
                .help(format!("write \"{step}.{}\"", ports.join(&format!("\" or \"{step}."))))),
            (Some(name), _) => (names.clone().position(|ours| ours.eq_ignore_ascii_case(name)))
                .ok_or_else(|| Error::usage(format!("step \"{step}\" has no output \"{name}\"")).suggest(name, names)),
        }
    }
}

/// The file's order, as far as the links allow. Fails with a step that is on a loop.
fn in_order(steps: &[Step]) -> Result<Vec<usize>, (usize, Error)> {
    let (mut order, mut is_placed) = (Vec::new(), vec![false; steps.len()]);
    while let Some(first) = is_placed.iter().position(|is_placed| !is_placed) {
        let mut path = vec![first];
        while let Some(&step) = path.last() {
            let Some(link) = steps[step].links.iter().flatten().find(|link| !is_placed[link.step]) else {
                is_placed[step] = true;
                order.extend(path.pop());
                continue;
            };
            if let Some(start) = path.iter().position(|earlier| *earlier == link.step) {
                let ring: Vec<&str> =
                    path[start..].iter().chain([&link.step]).rev().map(|it| &*steps[*it].name).collect();
                return Err((link.step, Error::usage(format!("the steps form a loop: {}", ring.join(" → ")))));
            }
            path.push(link.step);
        }
    }
    Ok(order)
}

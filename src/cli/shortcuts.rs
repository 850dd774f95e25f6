//! The one-line commands. Each writes a small pipeline, which runs like any other.

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};

use super::run_flags;
use super::step_flags::StepFlags;
use crate::error::{Error, Result};
use crate::formats::Existing;
use crate::transformers;

pub struct Shortcut {
    pub name: &'static str,
    about: &'static str,
    example: &'static str,
    /// The readers' names, in the order of the transformer's input ports.
    inputs: &'static [&'static str],
    transformer: Option<&'static str>,
    /// The output port that is written. With one for each input, `--keep` chooses.
    ports: &'static [&'static str],
}

pub const ALL: &[Shortcut] = &[
    Shortcut {
        name: "convert",
        about: "Copy datasets into one, in any format",
        example: "tilework convert Zones.tab zones.shp --to-crs EPSG:4326 --where \"ZONE LIKE 'RS%'\"",
        inputs: &["input"],
        transformer: None,
        ports: &[],
    },
    Shortcut {
        name: "overlay",
        about: "Give points the attributes of the areas that they are in, or areas their number of points",
        example: "tilework overlay addresses.shp Zones.tab zoned.shp",
        inputs: &["points", "areas"],
        transformer: Some("PointOnAreaOverlayer"),
        ports: &["point", "area"],
    },
    Shortcut {
        name: "relate",
        about: "Give features the attributes of those that they intersect, contain or lie near",
        example: "tilework relate buildings.shp Zones.tab zoned.shp --predicate within",
        inputs: &["requestors", "suppliers"],
        transformer: Some("SpatialRelator"),
        ports: &["output"],
    },
    Shortcut {
        name: "buffer",
        about: "Grow or shrink features by a distance",
        example: "tilework buffer hydrants.shp covered.shp --distance '80 ft' --dissolve",
        inputs: &["input"],
        transformer: Some("Bufferer"),
        ports: &["buffered"],
    },
    Shortcut {
        name: "tile",
        about: "Cut features along a grid",
        example: "tilework tile parcels.shp tiled.shp --size 500",
        inputs: &["input"],
        transformer: Some("Tiler"),
        ports: &["tiled"],
    },
    Shortcut {
        name: "validate",
        about: "Write every feature with a verdict on its geometry, repaired if you ask",
        example: "tilework validate parcels.shp checked.gpkg --repair",
        inputs: &["input"],
        transformer: Some("GeometryValidator"),
        ports: &["all"],
    },
];

/// The flags of each reader, of the transformer, and of the writer.
struct Flags {
    readers: Vec<StepFlags>,
    transformer: Option<StepFlags>,
    writer: StepFlags,
}

impl Shortcut {
    /// The transformer has first claim on a flag's name, then the first reader, then the writer.
    fn flags(&self) -> Flags {
        let transformer = self.transformer.map(|name| StepFlags::of(name, name));
        let is_taken = |flag: &str| transformer.as_ref().is_some_and(|flags| flags.has(flag));
        let reader = |(number, name): (usize, &&str)| {
            StepFlags::of("Reader", format!("Reading {}", name.to_uppercase()))
                .prefixed(name, |flag| number > 0 || is_taken(flag))
        };
        let readers: Vec<StepFlags> = self.inputs.iter().enumerate().map(reader).collect();
        let writer =
            StepFlags::of("Writer", "Writing").prefixed("output", |flag| is_taken(flag) || readers[0].has(flag));
        Flags { readers, transformer, writer }
    }

    pub fn command(&self) -> Command {
        let Flags { readers, transformer, writer } = self.flags();
        let dataset = |name: &&str| {
            let arg = Arg::new(name.to_uppercase()).required(true).help("A dataset to read, or a 'pattern*' of them");
            if self.transformer.is_none() { arg.num_args(1..) } else { arg }
        };
        let keep = Arg::new("keep").long("keep").value_parser(self.inputs.to_vec()).default_value(self.inputs[0]);
        // `--points-crs` is as good as `--crs`, to go with `--areas-crs`.
        let aliased = |arg: Arg| {
            let alias = format!("{}-{}", self.inputs[0], arg.get_id());
            arg.alias(alias)
        };
        let print = Arg::new("print-pipeline").long("print-pipeline").action(ArgAction::SetTrue);
        Command::new(self.name)
            .about(self.about)
            .after_help(format!("Example:\n  {}", self.example))
            .args(self.inputs.iter().map(dataset))
            .arg(Arg::new("OUTPUT").required(true).help("The dataset to write"))
            .args((self.ports.len() > 1).then(|| keep.help("Which input's features to write")))
            .arg(print.help("Print this command as a pipeline file, and run nothing"))
            .args(transformer.iter().flat_map(StepFlags::args))
            .args(readers[0].args().map(aliased))
            .args(readers[1..].iter().chain([&writer]).flat_map(StepFlags::args))
            .args(run_flags::all())
    }

    /// The pipeline as TOML.
    pub fn pipeline(&self, matches: &ArgMatches) -> Result<String> {
        let (flags, mut steps) = (self.flags(), Map::new());
        let mut add = |name: &str, kind: &str, first: Vec<(&str, Value)>, flags: &StepFlags| {
            let first = [("type", kind.into())].into_iter().chain(first).map(|(key, value)| (key.to_owned(), value));
            steps.insert(
                name.to_owned(),
                first.chain(flags.keys(matches)?).map(|(key, value)| (key, literal(value))).collect(),
            );
            Ok::<_, Error>(())
        };
        let datasets = |name: &str| match matches.get_many::<String>(name).into_iter().flatten().collect::<Vec<_>>()[..]
        {
            [only] => Value::from(only.as_str()),
            ref all => all.iter().map(|it| it.as_str()).collect(),
        };
        // `convert *.shp` makes the last input the output, and "pass --overwrite" would be bad advice.
        if let (Some(last), true) = (datasets("OUTPUT").as_str(), datasets(&self.inputs[0].to_uppercase()).is_array())
            && std::path::Path::new(last).exists()
            && run_flags::options(matches).existing == Existing::Refuse
        {
            return Err(Error::failed(format!("the last name, {last}, is taken as the output, and exists already"))
                .help("add the output's name if you left it out; otherwise pass --overwrite or --append"));
        }
        let (mut sources, mut readings) = (Vec::new(), Vec::new());
        let ignores_self = matches.try_get_one::<bool>("ignore-self").ok().flatten() == Some(&true);
        for (name, reader) in self.inputs.iter().zip(&flags.readers) {
            let reading = (datasets(&name.to_uppercase()), reader.keys(matches)?);
            // A feature is known to be itself only where one reader feeds both ports.
            if ignores_self && readings.contains(&reading) {
                sources.push(self.inputs[0]);
                continue;
            }
            add(name, "Reader", vec![("dataset", reading.0.clone())], reader)?;
            sources.push(name);
            readings.push(reading);
        }
        let mut last = self.inputs[0].to_owned();
        if let Some((kind, transformer)) = self.transformer.zip(flags.transformer.as_ref()) {
            let ports = transformers::find(kind)?.inputs.iter().zip(&sources);
            add(self.name, kind, ports.map(|(port, reader)| (*port, (*reader).into())).collect(), transformer)?;
            let kept = matches.try_get_one::<String>("keep").ok().flatten();
            let port = self.inputs.iter().position(|name| kept.is_some_and(|kept| kept == name)).unwrap_or(0);
            last = format!("{}.{}", self.name, self.ports[port]);
        }
        add("write", "Writer", vec![("input", last.into()), ("dataset", datasets("OUTPUT"))], &flags.writer)?;
        toml::to_string(&serde_json::json!({ "steps": steps })).map_err(|error| Error::usage(error.to_string()))
    }
}

/// Keeps a `${` that the user typed from being taken for a parameter.
fn literal(value: Value) -> Value {
    match value {
        Value::String(text) => text.replace("${", "$${").into(),
        Value::Array(items) => items.into_iter().map(literal).collect(),
        other => other,
    }
}

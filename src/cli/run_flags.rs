//! The flags of every command that runs.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Arg, ArgAction, ArgMatches, value_parser};

use crate::formats::Existing;
use crate::partition::Tiles;
use crate::runtime::{Options, Workers};

pub fn all() -> Vec<Arg> {
    let flag = |name: &'static str, help: &'static str| Arg::new(name).long(name).help(help).help_heading("Run");
    let switch = |name, help| flag(name, help).action(ArgAction::SetTrue);
    let json_file = |text: &str| {
        let is_json = text.to_lowercase().ends_with(".json");
        if is_json { Ok(PathBuf::from(text)) } else { Err("the report's name must end in .json") }
    };
    vec![
        flag("workers", "A number, or none (1), minimal, moderate, aggressive, extreme (½, 1, 1½, 2 times the cores)")
            .value_name("N")
            .value_parser(value_parser!(Workers))
            .default_value("moderate"),
        flag("tiles", "How spatial steps are split: auto, none, or a grid such as 5x5. The output is the same")
            .value_name("SPLIT")
            .value_parser(value_parser!(Tiles))
            .default_value("auto"),
        flag(
            "memory",
            "Features that wait go to disk past half of this, such as 2GiB [default: half of the machine's]",
        )
        .value_name("SIZE")
        .value_parser(value_parser!(ByteSize)),
        switch("overwrite", "Replace outputs that exist"),
        switch("append", "Add to outputs that exist").conflicts_with("overwrite"),
        flag("rejects", "Write rejected features here, a layer a step, and go on").value_name("DATASET"),
        flag("report", "Write the summary as JSON").value_name("FILE.json").value_parser(json_file),
        switch("quiet", "Print no summary"),
    ]
}

pub fn options(flags: &ArgMatches) -> Options {
    Options {
        workers: flags.get_one("workers").copied().unwrap_or_default(),
        tiles: flags.get_one("tiles").copied().unwrap_or_default(),
        memory: flags.get_one::<ByteSize>("memory").map(|size| size.as_u64() as usize),
        existing: match (flags.get_flag("overwrite"), flags.get_flag("append")) {
            (true, _) => Existing::Overwrite,
            (_, true) => Existing::Append,
            _ => Existing::Refuse,
        },
        rejects: flags.get_one("rejects").cloned(),
        report: flags.get_one("report").cloned(),
        ..Options::default()
    }
}

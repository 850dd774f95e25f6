//! The `tilework` command.

mod info;
mod reference;
mod run_flags;
mod shortcuts;
mod step_flags;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::Pipeline;
use crate::{runtime, secrets};

fn command() -> Command {
    let with_pipeline = |command: Command| {
        let set = Arg::new("set").long("set").value_name("NAME=VALUE").action(ArgAction::Append);
        let pipeline = Arg::new("PIPELINE").required(true).value_parser(value_parser!(PathBuf)).help("A TOML file");
        command.arg(pipeline).arg(set.help("Give a parameter a value")).args(run_flags::all())
    };
    Command::new("tilework")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(with_pipeline(Command::new("run").about("Run a pipeline file")))
        .subcommand(with_pipeline(
            Command::new("check").about("Check a pipeline file; print each port's schema and the split"),
        ))
        .subcommand(info::command())
        .subcommand(Command::new("transformers").about("List the transformers, or describe one").arg(Arg::new("NAME")))
        .subcommands(shortcuts::ALL.iter().map(shortcuts::Shortcut::command))
        .subcommand(Command::new("worker").hide(true))
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let parsed = command().try_get_matches();
    secrets::hide_from_process_list();
    let matches = match parsed {
        Ok(matches) => matches,
        Err(usage) if usage.use_stderr() => {
            write!(std::io::stderr(), "{}", secrets::masked(&usage.to_string())).ok();
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    let Err(error) = dispatch(&matches) else { return ExitCode::SUCCESS };
    writeln!(std::io::stderr(), "error: {error}").ok();
    ExitCode::from(if error.kind() == ErrorKind::Usage { 2 } else { 1 })
}

fn dispatch(matches: &ArgMatches) -> Result<()> {
    match matches.subcommand().expect("a subcommand is required") {
        ("worker", _) => runtime::serve(),
        ("info", flags) => print(&info::describe(flags)?),
        ("transformers", flags) => print(&reference::describe(flags.get_one::<String>("NAME"))?),
        ("check", flags) => print(&runtime::check(&pipeline_file(flags)?, &run_flags::options(flags))?),
        ("run", flags) => run(&pipeline_file(flags)?, flags),
        (name, flags) => {
            let shortcut = shortcuts::ALL.iter().find(|shortcut| shortcut.name == name).expect("clap knows no other");
            let toml = shortcut.pipeline(flags)?;
            if flags.get_flag("print-pipeline") {
                print(&secrets::masked(toml.trim_end()))
            } else {
                run(&Pipeline::generated(&toml)?, flags)
            }
        }
    }
}

fn pipeline_file(flags: &ArgMatches) -> Result<Pipeline> {
    let mut pipeline = Pipeline::from_file(flags.get_one::<PathBuf>("PIPELINE").expect("it is required"))?;
    for setting in flags.get_many::<String>("set").into_iter().flatten() {
        let (name, value) = setting.split_once('=').ok_or_else(|| Error::usage("--set takes NAME=VALUE"))?;
        pipeline.set(name, value)?;
    }
    Ok(pipeline)
}

fn run(pipeline: &Pipeline, flags: &ArgMatches) -> Result<()> {
    let options = run_flags::options(flags);
    for signal in [SIGINT, SIGTERM].into_iter().chain(heeds_hangup().then_some(SIGHUP)) {
        // A second signal ends the process at once.
        signal_hook::flag::register_conditional_default(signal, options.stop.clone())?;
        signal_hook::flag::register(signal, options.stop.clone())?;
    }
    let report = runtime::run(pipeline, &options)?;
    if !flags.get_flag("quiet") {
        writeln!(std::io::stderr(), "{report}").ok();
    }
    Ok(())
}

/// Under `nohup` it does not, and a handler would undo that.
fn heeds_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask >> (SIGHUP - 1) & 1 == 0)
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

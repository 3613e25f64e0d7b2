//! The `mrjob` command: its arguments, its help and its exit codes.

mod follow;

use std::{
    ffi::OsString,
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Result, anyhow, bail, ensure};
use howdah_client::Client;
use howdah_wire::{proto::worker::Submission, settings::GenericOptions};
use tokio::signal::unix::{SignalKind, signal};

use crate::{Counters, Runner, Settings, programs::COMMANDS};

const USAGE_ERROR: u8 = 2;
/// What shells report for a command that SIGINT ended.
const INTERRUPTED: u8 = 130;

const HELP: &str = "\
Runs MapReduce jobs on a Howdah cluster.

Usage: mrjob JOB [OPTION]... ARGUMENT...

Jobs:
  wordcount IN... OUT   Counts how often each word occurs

IN is a file, a directory, a quoted glob, or several of them with commas between.
Names that start with _ or . are skipped.
Files that end in .gz, .bz2, .zst, .snappy, .lz4 or .deflate are decompressed.
OUT is a directory that does not exist yet. It gets part-r-00000 and _SUCCESS.
Paths are in HDFS, and relative ones start at /user/<your name>.

Options, which follow the job's name:
  -D KEY=VALUE    Sets one of Hadoop's settings
  -fs URI         Names the cluster [default: HADOOP_CONF_DIR's, or hdfs://localhost:9000]
  -conf FILE      Reads settings from an XML file
  --secret-file F Proves the cluster's secret, from another host or user
  -h, --help      Prints this help
  -V, --version   Prints the version

Useful settings:
  mapreduce.job.reduces                                 Parts of output [default: 1]
  mapreduce.input.fileinputformat.split.maxsize         Bytes for each map [default: a block]
  mapreduce.input.fileinputformat.input.dir.recursive   Reads nested directories [default: false]

Progress and counters go to standard error. Ctrl-C kills the job.
The exit code is 0 after success, 1 after failure, 2 for bad arguments and 130 after Ctrl-C.

Example:
  dfs -put books books
  mrjob wordcount -D mapreduce.job.reduces=2 books counts
  dfs -cat 'counts/part-*'
";

#[derive(Debug, PartialEq, Eq)]
enum Command {
    Help,
    Version,
    Run { program: usize, options: GenericOptions, paths: Vec<String> },
}

/// Runs `mrjob` with `arguments`, which do not include the program's own name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    if arguments.is_empty() {
        say(HELP.trim_end());
        return USAGE_ERROR.into();
    }
    match parse(arguments).map(execute) {
        Ok(Ok(code)) => code,
        Ok(Err(error)) if error.is::<follow::Interrupted>() => INTERRUPTED.into(),
        Ok(Err(error)) => {
            say(format_args!("mrjob: {error:#}"));
            ExitCode::FAILURE
        }
        Err(error) => {
            say(format_args!("mrjob: {error}; see `mrjob --help`"));
            USAGE_ERROR.into()
        }
    }
}

/// Prints a line on standard error. A job does not depend on whether anybody is reading.
fn say(line: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn parse(mut arguments: Vec<OsString>) -> Result<Command> {
    let program = match arguments.remove(0).to_string_lossy().as_ref() {
        "-h" | "-help" | "--help" | "help" => return Ok(Command::Help),
        "-V" | "-version" | "--version" => return Ok(Command::Version),
        name if let Some(program) = COMMANDS.iter().position(|command| command.name == name) => program,
        option if option.starts_with('-') => bail!("The job's name comes first, and {option:?} after it"),
        name => bail!("There is no job called {name:?}"),
    };
    let mut options = Vec::new();
    let mut paths = Vec::new();
    // Hadoop would take an option after a path for another path. Nobody means that.
    loop {
        options.push(GenericOptions::take(&mut arguments)?);
        if arguments.is_empty() {
            break;
        }
        let path = arguments.remove(0).into_string().map_err(|path| anyhow!("The path {path:?} is not UTF-8"))?;
        if matches!(path.as_str(), "-h" | "-help" | "--help") {
            return Ok(Command::Help);
        }
        ensure!(!path.starts_with('-'), "There is no option {path:?} (write ./ before a name that starts with a dash)");
        paths.push(path);
    }
    let options = options.into_iter().fold(GenericOptions::default(), |mut all, more| {
        all.files.extend(more.files);
        all.definitions.extend(more.definitions);
        GenericOptions { file_system: more.file_system.or(all.file_system), ..all }
    });
    ensure!(paths.len() > 1, "{} needs an input and an output path", COMMANDS[program].name);
    Ok(Command::Run { program, options, paths })
}

/// How a job is submitted.
#[derive(Debug, Clone, Default)]
pub struct RunOptions {
    pub detach: bool,
    pub overwrite: bool,
}

pub(crate) async fn run_job(
    client: &Client,
    settings: &Settings,
    submission: Submission,
    executable: Option<&std::path::Path>,
    _: &RunOptions,
) -> Result<Counters> {
    ensure!(executable.is_none(), "This cluster runs only built-in jobs");
    follow::run(crate::submit(client, settings, submission), signal(SignalKind::interrupt())?).await
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Help => io::stdout().write_all(HELP.as_bytes())?,
        Command::Version => writeln!(io::stdout(), "mrjob {}", env!("CARGO_PKG_VERSION"))?,
        Command::Run { program, options, paths } => {
            let settings = options.settings()?;
            let plan = (COMMANDS[program].plan)(&paths, &settings)?;
            Runner::cluster(settings).run(plan)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> Result<Command> {
        parse(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn options_may_stand_anywhere_after_the_jobs_name() {
        let definitions = vec![("a".into(), "1".into()), ("b".into(), "2".into())];
        let options = GenericOptions { files: Vec::new(), file_system: Some("host:1".into()), definitions };
        let expected = Command::Run { program: 0, options, paths: vec!["x".into(), "y".into(), "z".into()] };
        assert_eq!(parse_line("wordcount -D a=1 -fs host:1 x y z -Db=2").unwrap(), expected);
        assert_eq!(parse_line("wordcount x --help").unwrap(), Command::Help);
    }

    #[test]
    fn mistakes_are_named() {
        for (line, cause) in [
            ("wordcounts a b", "no job called"),
            ("-D a=1 wordcount a b", "name comes first"),
            ("wordcount a", "an input and an output"),
            ("wordcount -files f a b", "no option \"-files\""),
            ("wordcount -D a b", "key=value"),
        ] {
            assert!(parse_line(line).unwrap_err().to_string().contains(cause), "{line}");
        }
    }
}

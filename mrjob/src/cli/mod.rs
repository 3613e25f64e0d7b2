//! The `mrjob` command: its arguments, its help and its exit codes.

mod completion;
mod control;
mod follow;
mod json;
mod terminal;

use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use follow::{Interrupted, RunOptions};
pub(crate) use follow::{ReadyJob, format_counters, run_jobs};
use howdah_client::Client;
use howdah_wire::settings::{GenericOptions, Settings};
pub(crate) use terminal::{Interrupts, SILENT_WAIT, say, waiting_for};

use self::control::Control;
use crate::{Runner, input::Missing, output::OutputExists, programs::COMMANDS, streaming};

const USAGE_ERROR: u8 = 2;
/// What shells report for a command that SIGINT ended.
const INTERRUPTED: u8 = 130;
const STREAMING_OUTPUT_EXISTS: u8 = 4;
const STREAMING_INPUT_MISSING: u8 = 5;

const HELP_BEFORE_JOBS: &str = "\
Runs MapReduce jobs on a Howdah cluster.

Usage: mrjob COMMAND [OPTION]... ARGUMENT...

Jobs:
";
const HELP_AFTER_JOBS: &str = "
Job control, each with --json:
  list                        Lists running and finished jobs, newest first
  status JOB [--wait]         Shows a job's progress, counters and attempts, after its end with --wait
  logs JOB|TASK|ATTEMPT       Prints what tasks wrote to their standard error
  kill JOB                    Ends a job and removes what it wrote

`mrjob completion bash|fish|zsh` prints a script that makes Tab complete commands and options.

IN is a file, a directory, a quoted glob, or several of them with commas between.
Names that start with _ or . are skipped.
Files that end in .gz, .bz2, .zst, .snappy, .lz4 or .deflate are decompressed.
OUT is a directory that does not exist yet. It gets part-r-00000 and _SUCCESS.
Paths are in HDFS, and relative ones start at /user/<your name>. Local ones start with file:///.

Options, which follow the command:
";
const HELP_OF_OPTIONS: &str = "  -D KEY=VALUE       Sets one of Hadoop's settings
  -fs URI            Names the cluster [default: HADOOP_CONF_DIR's, or hdfs://localhost:9000]
  -conf FILE         Reads settings from an XML file
  -files A,B#NAME    Puts files into each task's directory
  -archives A#NAME   Unpacks zip, jar, tar or tar.gz archives there
  --overwrite        Replaces an earlier job's OUT, once this job has succeeded
  --detach           Prints the job's id, and leaves it running
  --local            Runs the job in this process, over local files
  --secret-file F    Proves the cluster's secret, from another host or user
  --                 Ends the options
  -h, --help         Prints this help
";
const HELP_AT_THE_END: &str = "  -V, --version      Prints the version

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

/// A command line, after the command's name. Options may stand anywhere: Hadoop would take one that follows a path
/// for another path, and nobody means that.
#[derive(Debug, Default, PartialEq, Eq)]
struct Arguments {
    generic: GenericOptions,
    /// Those of `-files` and `-archives`, each with the setting that it adds to.
    side_files: Vec<(&'static str, String)>,
    run: RunOptions,
    as_json: bool,
    wait: bool,
    is_local: bool,
    wants_help: bool,
    /// All else, in order.
    operands: Vec<String>,
    /// The first operand before any `--` that looks like an option.
    unknown_option: Option<String>,
}

impl Arguments {
    fn parse(mut words: Vec<OsString>) -> Result<Self> {
        let text = |word: OsString| word.into_string().map_err(|word| anyhow!("The argument {word:?} is not UTF-8"));
        let mut parsed = Self::default();
        loop {
            let GenericOptions { files, file_system, definitions } = GenericOptions::take(&mut words)?;
            parsed.generic.files.extend(files);
            parsed.generic.definitions.extend(definitions);
            parsed.generic.file_system = file_system.or(parsed.generic.file_system);
            if words.is_empty() {
                return Ok(parsed);
            }
            let word = text(words.remove(0))?;
            match word.strip_prefix('-').map(|name| name.strip_prefix('-').unwrap_or(name)) {
                Some("h" | "help" | "info") => parsed.wants_help = true,
                Some("overwrite") => parsed.run.overwrite = true,
                Some("detach" | "background") => parsed.run.detach = true,
                Some("local") => parsed.is_local = true,
                Some("jt") if words.first().is_some_and(|next| next == "local") => words[0] = "--local".into(),
                Some("json") => parsed.as_json = true,
                Some("wait") => parsed.wait = true,
                Some(name @ ("files" | "archives")) => {
                    ensure!(!words.is_empty(), "{word} needs paths, with commas between");
                    let key = if name == "files" { "tmpfiles" } else { "tmparchives" };
                    parsed.side_files.push((key, text(words.remove(0))?));
                }
                Some(_) if word == "--" => {
                    parsed.operands.extend(words.drain(..).map(text).collect::<Result<Vec<_>>>()?)
                }
                Some(_) => {
                    parsed.unknown_option.get_or_insert_with(|| word.clone());
                    parsed.operands.push(word);
                }
                None => parsed.operands.push(word),
            }
        }
    }

    fn settings(&self) -> Result<Settings> {
        let mut settings = self.generic.settings()?;
        for (key, paths) in &self.side_files {
            settings.set(key, settings.raw(key).map_or_else(|| paths.clone(), |others| format!("{others},{paths}")));
        }
        Ok(settings)
    }

    fn runner(&self) -> Result<Runner> {
        let runner = Runner::cluster(self.settings()?).with(self.run);
        Ok(if self.is_local { runner.locally() } else { runner })
    }
}

/// The arguments are at fault.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub(crate) struct Usage(pub(crate) anyhow::Error);

/// Runs `mrjob` with `arguments`, which do not include the program's own name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    if arguments.is_empty() {
        say(help().trim_end());
        return USAGE_ERROR.into();
    }
    let is_streaming = arguments[0] == streaming::NAME;
    match execute(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_streaming => report_as_streaming(&error),
        Err(error) => report("mrjob", &error),
    }
}

/// Scripts look for Hadoop Streaming's own exit codes.
fn report_as_streaming(error: &anyhow::Error) -> ExitCode {
    let usual = report("mrjob streaming", error);
    match error {
        _ if error.is::<Usage>() => ExitCode::FAILURE,
        _ if error.is::<OutputExists>() => STREAMING_OUTPUT_EXISTS.into(),
        _ if error.is::<Missing>() => STREAMING_INPUT_MISSING.into(),
        _ => usual,
    }
}

/// The command line of a job's own executable: `mrjob`'s options, and operands that `usage` describes.
pub(crate) fn drive(
    words: Vec<OsString>,
    usage: &str,
    run: impl FnOnce(Runner, Vec<String>) -> Result<()>,
) -> ExitCode {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    let drive = || {
        let arguments = Arguments::parse(words).map_err(Usage)?;
        if arguments.wants_help {
            return Ok(write!(io::stdout(), "Usage: {program} [OPTION]... {usage}\n\nOptions:\n{HELP_OF_OPTIONS}")?);
        }
        check_options(&program, &arguments, true).map_err(Usage)?;
        run(arguments.runner()?, arguments.operands)
    };
    drive().map_or_else(|error| report(&program, &error), |()| ExitCode::SUCCESS)
}

/// Says why `program` failed, and returns its exit code.
fn report(program: &str, error: &anyhow::Error) -> ExitCode {
    // Nobody is told that `head` has seen enough.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        let hint = if error.is::<Usage>() { format!("; see `{program} --help`") } else { String::new() };
        say(format_args!("{program}: {error:#}{hint}"));
    }
    match error {
        _ if error.is::<Usage>() => USAGE_ERROR.into(),
        _ if error.is::<Interrupted>() => INTERRUPTED.into(),
        _ => ExitCode::FAILURE,
    }
}

fn help() -> String {
    let jobs = COMMANDS.iter().map(|job| format!("  {:27} {}\n", format!("{} {}", job.name, job.arguments), job.about));
    [HELP_BEFORE_JOBS, &jobs.collect::<String>(), HELP_AFTER_JOBS, HELP_OF_OPTIONS, HELP_AT_THE_END].concat()
}

fn execute(mut words: Vec<OsString>) -> Result<()> {
    let name = words.remove(0).to_string_lossy().into_owned();
    let job = COMMANDS.iter().find(|job| job.name == name);
    match name.as_str() {
        "-h" | "-help" | "--help" | "help" => return Ok(io::stdout().write_all(help().as_bytes())?),
        "-V" | "-version" | "--version" => return Ok(writeln!(io::stdout(), "mrjob {}", env!("CARGO_PKG_VERSION"))?),
        completion::NAME => return Ok(io::stdout().write_all(completion::script(&words).map_err(Usage)?.as_bytes())?),
        name if job.is_some() || Control::NAMES.contains(&name) => {}
        option if option.starts_with('-') => bail!(Usage(anyhow!("The command comes first, and {option:?} after it"))),
        name => bail!(Usage(anyhow!("There is no job called {name:?}"))),
    }
    let arguments = Arguments::parse(words).map_err(Usage)?;
    if arguments.wants_help {
        let help = if name == streaming::NAME { streaming::HELP.into() } else { help() };
        return Ok(io::stdout().write_all(help.as_bytes())?);
    }
    check_options(&name, &arguments, job.is_some()).map_err(Usage)?;
    if let Some(job) = job {
        let runner = arguments.runner()?;
        return runner.run((job.plan)(&arguments.operands, runner.settings()).map_err(Usage)?).map(drop);
    }
    let settings = arguments.settings()?;
    let control = Control::parse(&name, &arguments.operands, arguments.wait).map_err(Usage)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("Cannot start")?;
    runtime.block_on(control.run(&Client::new(&settings)?, &settings, arguments.as_json))
}

fn check_options(name: &str, arguments: &Arguments, is_job: bool) -> Result<()> {
    // Streaming has options of its own.
    if let Some(option) = arguments.unknown_option.as_ref().filter(|_| name != streaming::NAME) {
        bail!("There is no option {option:?} (write -- before an argument that starts with a dash)");
    }
    let is_for_jobs = arguments.run != RunOptions::default() || arguments.is_local || !arguments.side_files.is_empty();
    ensure!(
        is_job || !is_for_jobs,
        "{name} runs no job, so it takes no --detach, --overwrite, --local, -files or -archives"
    );
    ensure!(!(arguments.is_local && arguments.run.detach), "A --local job runs in this process, so it cannot --detach");
    ensure!(
        !is_job || !(arguments.as_json || arguments.wait),
        "--json and --wait go with `mrjob status`, not with a job"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn options_may_stand_anywhere_before_a_double_dash() {
        let line = "-D a=1 -fs host:1 x -files f y --detach -Dtmpfiles=e -files g#h -- --overwrite";
        let arguments = Arguments::parse(words(line)).unwrap();
        assert_eq!(arguments.operands, ["x", "y", "--overwrite"]);
        assert_eq!((arguments.run, &arguments.unknown_option), (RunOptions { detach: true, overwrite: false }, &None));
        let settings = arguments.settings().unwrap();
        assert_eq!([settings.raw("a"), settings.raw("tmpfiles")], [Some("1"), Some("e,f,g#h")]);
    }

    #[test]
    fn mistakes_are_named() {
        for (line, cause) in [
            ("wordcounts a b", "no job called"),
            ("-D a=1 wordcount a b", "comes first"),
            ("wordcount a", "an input and an output"),
            ("wordcount -libjars f a b", "no option \"-libjars\""),
            ("wordcount -D a b", "key=value"),
            ("wordcount a b -files", "needs paths"),
            ("wordcount a b --json", "mrjob status"),
            ("list --detach", "runs no job"),
            ("kill", "one job's id"),
        ] {
            let error = execute(words(line)).unwrap_err();
            assert!(error.is::<Usage>() && error.to_string().contains(cause), "{line}: {error}");
        }
    }
}

//! `mrjob streaming` on the client: its help, and the plan for its arguments.

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::Result;
use howdah_wire::settings::Settings;

use super::{NAME, Streaming, arguments::Arguments};
use crate::Plan;

pub const HELP: &str = "\
Runs any programs as a job: each reads lines on standard input, and writes lines of a key, a tab and a value.

Usage: mrjob streaming -input PATH... -output DIRECTORY [OPTION]...

Options, in any order:
  -input PATH...          Files, directories or quoted globs; may be repeated
  -output DIRECTORY       Must not exist yet. It gets part-00000 and _SUCCESS
  -mapper COMMAND         Quoted if it has arguments. No shell reads it
  -combiner COMMAND       Reduces each map's output before it is sent
  -reducer COMMAND        Reads the lines in the order of their keys. Also `aggregate`, or NONE for no reduces
  -numReduceTasks N       Parts of output [default: 1]. With 0, the maps write the output
  -files A,B#NAME         Ships local or hdfs:// files to each task's directory. -file A B does too
  -archives A,B#NAME      The same for .zip, .jar, .tar, .tar.gz and .tgz, which are unpacked
  -cmdenv NAME=VALUE      Sets a variable for the commands; may be repeated
  -partitioner CLASS      org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
  -inputformat CLASS      TextInputFormat, KeyValueTextInputFormat, NLineInputFormat, SequenceFileAsTextInputFormat, …
  -outputformat CLASS     TextOutputFormat, SequenceFileOutputFormat or NullOutputFormat
  -lazyOutput             Writes no empty parts
  -io FORM                text, keyonlytext or rawbytes
  -D KEY=VALUE            Sets one of Hadoop's settings. Also -fs URI and -conf FILE
  -background, --detach   Prints the job's id, and leaves it running
  --overwrite             Replaces the output, once the job has succeeded
  -verbose                Prints the job's settings

The exit code is 0 after success, 4 if the output exists, 5 if an input is missing, and otherwise 1.

Example:
  mrjob streaming -files mapper.py,reducer.py -mapper mapper.py -reducer reducer.py -input books -output counts
";

/// Whatever can be refused without the cluster is refused here.
pub(crate) fn plan(words: &[String], base: &Settings) -> Result<Plan> {
    let (arguments, mut settings) = (Arguments::parse(words)?, base.clone());
    arguments.first("additionalconfspec").map(|file| settings.add_file(Path::new(file))).transpose()?;
    arguments.apply(&mut settings)?;
    Streaming::new(&settings)?;
    if arguments.has("verbose") {
        let lines: String = settings.iter().map(|(key, value)| format!("STREAM: {key}={value}\n")).collect();
        io::stdout().write_all(lines.as_bytes())?;
    }
    let plan = arguments.all("input").fold(Plan::named(NAME), Plan::input);
    let plan = plan.output(arguments.first("output").unwrap_or_default());
    let added = settings.iter().filter(|&(key, value)| base.raw(key) != Some(value));
    Ok(added.fold(plan, |plan, (key, value)| plan.set(key, value)))
}

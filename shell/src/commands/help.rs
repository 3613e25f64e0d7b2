//! `-help`, `-usage` and `--version`, made from the table of commands.

use super::{COMMANDS, Command, MANY};
use crate::arguments::{Arguments, Syntax};
use crate::failure::{Failure, Result};
use crate::shell::Shell;

pub(super) const HELP: Command = Command {
    name: "help",
    usage: "[cmd ...]",
    summary: "Explain commands",
    details: "",
    syntax: Syntax::new(&[], 0..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(explain(shell, arguments, page, overview)),
};

pub(super) const USAGE: Command = Command {
    name: "usage",
    summary: "Print the flags and operands of commands",
    run: |shell, arguments| Box::pin(explain(shell, arguments, usage, every_usage)),
    ..HELP
};

pub(super) const VERSION: Command = Command {
    name: "version",
    usage: "",
    summary: "Print the version",
    syntax: Syntax::new(&[], 0..=0),
    run: |shell, _| Box::pin(async { shell.console.print(concat!("dfs ", env!("CARGO_PKG_VERSION"))) }),
    ..HELP
};

const AFTER_COMMANDS: &str = "
Generic options:
  -fs URI         The cluster, such as hdfs://localhost:9000, or file:/// for this machine
  -conf FILE      An XML file of settings
  -D KEY=VALUE    One setting, such as dfs.replication=1
  --secret-file F The cluster's secret, which admits another user or host

Environment:
  HADOOP_CONF_DIR     A cluster's conf directory. Without it the cluster is hdfs://localhost:9000
  HADOOP_USER_NAME    The user to act as
  HOWDAH_SECRET_FILE  Stands in for --secret-file

A path is absolute, relative to /user/NAME, or an hdfs:// or file:/// URI. Quote globs.
A command's dash is optional. `dfs -help COMMAND` explains its flags.
Most commands that print take --json, and those that destroy take --dry-run.

Examples:
  dfs -put books /books
  dfs -ls -h /books
  dfs -cat '/out/part-*' | head";

async fn explain(
    shell: &Shell<'_>,
    arguments: &Arguments,
    one: fn(&Command) -> String,
    all: fn() -> String,
) -> Result<()> {
    if arguments.operands.is_empty() {
        return shell.console.print_lines(&all());
    }
    for name in arguments.operands.iter().map(|name| name.to_string_lossy()) {
        let command = super::find(&name).map_err(|reason| Failure::Usage(format!("`{name}': {reason}")))?;
        shell.console.print_lines(&one(command))?;
    }
    Ok(())
}

fn synopsis(command: &Command) -> String {
    format!("-{} {}", command.name, command.usage).trim_end().to_owned()
}

pub(crate) fn usage(command: &Command) -> String {
    format!("Usage: dfs [generic options] {}", synopsis(command))
}

fn every_usage() -> String {
    let lines = COMMANDS.iter().map(|command| format!("\n\t[{}]", synopsis(command)));
    format!("Usage: dfs [generic options]{}", lines.collect::<String>())
}

pub(crate) fn overview() -> String {
    let lines = COMMANDS.iter().map(|command| format!("  -{:<16}{}\n", command.name, command.summary));
    format!(
        "The file system shell of Howdah and HDFS.\n\nUsage: dfs [generic options] -COMMAND [flags] [operands]\n\n\
         Commands:\n{}{AFTER_COMMANDS}",
        lines.collect::<String>()
    )
}

pub(crate) fn page(command: &Command) -> String {
    let width = command.syntax.flags.iter().map(|flag| flag.spelling().len()).max().unwrap_or(0);
    let flags = command.syntax.flags.iter().map(|flag| format!("\n  {:<width$}  {}", flag.spelling(), flag.help));
    let text = format!("{}.\n{}", command.summary, command.details);
    format!("{}\n\n{}\n{}", usage(command), text.trim_end(), flags.collect::<String>()).trim_end().to_owned()
}

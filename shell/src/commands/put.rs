//! `-put` and `-copyFromLocal`: from this machine, or standard input, into a cluster.

use super::{Command, DRY_RUN, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::copy::{self, Options, Preserve};
use crate::destination;
use crate::failure::Result;
use crate::pieces;
use crate::shell::{Shell, local_item};

pub(super) const OVERWRITE: Flag = Flag::new("-f", "Replace files that exist, each once its new copy is complete");
pub(super) const PRESERVE: Flag = Flag::new("-p", "Keep times, modes and owners");
pub(super) const AT_ONCE: Flag =
    Flag::with_value("-t", "N", "Copy N files at once, instead of 128 small or 4 large ones");
pub(super) const QUEUE: Flag =
    Flag::with_value("-q", "N", "Run at most N files ahead of an unfinished one, instead of 1024");
const LAZY: Flag = Flag::new("-l", "Keep only one replica");
pub(super) const DIRECT: Flag = Flag::new("-d", "Write a new file under its final name, instead of as NAME._COPYING_");

pub(super) const PUT: Command = Command {
    name: "put",
    usage: "[-f] [-p] [-l] [-d] [-t <thread count>] [-q <thread pool queue size>] <localsrc> ... <dst>",
    summary: "Copy local files and directories into the cluster",
    details: "A source of - is standard input. Without <dst>, the copy goes to your home directory.\n\
        A file gets its name only when it is complete.",
    syntax: Syntax::new(&[OVERWRITE, PRESERVE, LAZY, DIRECT, AT_ONCE, QUEUE, DRY_RUN], 1..=MANY),
    uses_all_cores: true,
    run: |shell, arguments| Box::pin(run(shell, arguments, false)),
};

pub(super) const COPY_FROM_LOCAL: Command = Command { name: "copyFromLocal", summary: "The same as -put", ..PUT };

pub(super) const MOVE_FROM_LOCAL: Command = Command {
    name: "moveFromLocal",
    usage: "[-f] [-p] [-l] [-d] <localsrc> ... <dst>",
    summary: "The same as -put, but delete each source once its copy is complete",
    details: "Directories are never merged. A link is removed, and what it leads to stays.",
    syntax: Syntax::new(&[OVERWRITE, PRESERVE, LAZY, DIRECT, QUEUE, DRY_RUN], 1..=MANY),
    run: |shell, arguments| Box::pin(run(shell, arguments, true)),
    ..PUT
};

/// The options that every copying command has.
pub(super) fn common_options(arguments: &Arguments) -> Result<Options> {
    Ok(Options {
        overwrite: arguments.has(OVERWRITE.name),
        preserve: arguments.text(PRESERVE.name)?.map(Preserve::parse).transpose()?.unwrap_or_default(),
        direct: arguments.has(DIRECT.name),
        dry_run: arguments.has(DRY_RUN.name),
        files_at_once: arguments.count(AT_ONCE.name)?,
        queue_length: arguments.count(QUEUE.name)?,
        ..Options::default()
    })
}

async fn run(shell: &Shell<'_>, arguments: &Arguments, remove_sources: bool) -> Result<()> {
    let replication = arguments.has(LAZY.name).then_some(1);
    let options = Options { replication, remove_sources, ..common_options(arguments)? };
    let (operands, destination) = destination::split(&arguments.operands);
    let destination = destination::expand(shell, destination).await?;
    if operands == ["-"] {
        let target = destination::of_standard_input(destination)?;
        return copy::store(shell.console, copy::STANDARD_INPUT, pieces::of_standard_input, target, options).await;
    }
    let mut sources = Vec::new();
    for operand in operands {
        sources.extend(shell.console.tolerate(local_item(operand).await)?);
    }
    copy::copy(shell, sources, destination, options).await
}

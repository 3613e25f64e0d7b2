//! `-cp`: copies between any two file systems.

use std::path::Path;

use super::put::{AT_ONCE, DIRECT, OVERWRITE, QUEUE, common_options};
use super::{Command, DRY_RUN, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::copy;
use crate::destination;
use crate::failure::Result;
use crate::item::Item;
use crate::shell::Shell;

const RAW_ROOT: &str = "/.reserved/raw";

const PRESERVE: Flag = Flag::with_suffix(
    "-p",
    "[topax]",
    "Keep times, owners, permissions, ACLs or xattrs; without letters, the first three",
);

pub(super) const CP: Command = Command {
    name: "cp",
    usage: "[-f] [-p | -p[topax]] [-d] [-t <thread count>] [-q <thread pool queue size>] <src> ... <dst>",
    summary: "Copy files and directories, within a cluster or between two",
    details: "A file gets its name only when it is complete.",
    syntax: Syntax::new(&[OVERWRITE, PRESERVE, DIRECT, AT_ONCE, QUEUE, DRY_RUN], 2..=MANY),
    uses_all_cores: true,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let mut options = common_options(arguments)?;
    let (operands, destination) = destination::split(&arguments.operands);
    let destination = destination::expand(shell, destination).await?;
    let sources = shell.expand_all(operands).await?;
    let is_raw = |item: &Item| Path::new(item.location.path()).starts_with(RAW_ROOT);
    options.preserve.raw_xattrs = is_raw(&destination);
    if let Some(odd) = sources.iter().find(|source| is_raw(source) != is_raw(&destination)) {
        return Err(odd.failure(&format!("Either both source and target must be in '{RAW_ROOT}' or neither")));
    }
    copy::copy(shell, sources, destination, options).await
}

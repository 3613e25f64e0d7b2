//! `-mv`: renames within one file system. It never replaces anything.

use super::{Command, DRY_RUN, MANY};
use crate::arguments::{Arguments, Syntax};
use crate::destination::{self, Destination};
use crate::failure::{EXISTS, Result};
use crate::item::Item;
use crate::shell::Shell;

pub(super) const MV: Command = Command {
    name: "mv",
    usage: "<src> ... <dst>",
    summary: "Rename files and directories, or move them into a directory",
    details: "Nothing is replaced, and nothing moves between file systems.",
    syntax: Syntax::new(&[DRY_RUN], 2..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (operands, destination) = destination::split(&arguments.operands);
    let destination = destination::expand(shell, destination).await?;
    let sources = shell.expand_all(operands).await?;
    let dry_run = arguments.has(DRY_RUN.name);
    let destination = Destination::prepare(destination, &sources, false, dry_run).await?;
    let work = async |source: &Item| {
        let target = vacant(source, destination.target(source)?).await?;
        if dry_run { Ok(target) } else { rename(source, &target).await.map(|()| target) }
    };
    let report = |source: &Item, target: Item| match dry_run {
        true => shell.console.print(format_args!("Would move {} to {}", source.shown, target.shown)),
        false => Ok(()),
    };
    shell.for_each(&sources, work, report).await
}

/// The target, if `source` can take its name.
async fn vacant(source: &Item, target: Item) -> Result<Item> {
    if source.location.file_system() != target.location.file_system() {
        return Err(source.failure("Does not match target filesystem"));
    }
    let target = target.looked_up().await?;
    if target.status.is_some() { Err(target.failure(EXISTS)) } else { Ok(target) }
}

async fn rename(source: &Item, target: &Item) -> Result<()> {
    let outcome = source.location.rename(&target.location, false).await;
    outcome.map_err(|fault| if fault.is_already_exists() { target.failure(EXISTS) } else { fault.at(&source.shown) })
}

//! `-mv`: renames within one file system. It never replaces anything.

use super::{Command, MANY};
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
    syntax: Syntax { flags: &[], operands: 2..=MANY },
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (operands, destination) = destination::split(&arguments.operands);
    let destination = destination::expand(shell, destination).await?;
    let sources = shell.expand_all(operands).await?;
    let destination = Destination::prepare(destination, &sources, false).await?;
    shell.for_each(&sources, async |source| rename(source, destination.target(source)?).await, Ok).await
}

async fn rename(source: &Item, target: Item) -> Result<()> {
    if source.location.file_system() != target.location.file_system() {
        return Err(source.failure("Does not match target filesystem"));
    }
    let target = target.looked_up().await?;
    if target.status.is_some() {
        return Err(target.failure(EXISTS));
    }
    let outcome = source.location.rename(&target.location, false).await;
    outcome.map_err(|fault| if fault.is_already_exists() { target.failure(EXISTS) } else { fault.at(&source.shown) })
}

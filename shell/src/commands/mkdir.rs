//! `-mkdir`.

use super::{Command, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{EXISTS, Failure, NOT_A_DIRECTORY, NOT_FOUND, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;
use crate::walk::silently;

const PARENTS: Flag = Flag::new("-p", "Make missing parents too, and accept a directory that exists");

pub(super) const MKDIR: Command = Command {
    name: "mkdir",
    usage: "[-p] <path> ...",
    summary: "Make directories",
    details: "Your home directory is made when it is first needed, even without -p.",
    syntax: Syntax::new(&[PARENTS], 1..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let items = shell.expand_all(&arguments.operands).await?;
    shell.for_each(&items, async |item| make(item, arguments.has(PARENTS.name)).await, silently).await
}

async fn make(item: &Item, with_parents: bool) -> Result<()> {
    match &item.status {
        Some(status) if status.kind != Kind::Directory => return Err(item.failure(NOT_A_DIRECTORY)),
        Some(_) if with_parents => return Ok(()),
        Some(_) => return Err(item.failure(EXISTS)),
        None => {}
    }
    if let Some(parent) = item.location.parent()
        && !(with_parents || item.location.is_home() || parent.is_home())
        && parent.status().await.map_err(item.blame())?.is_none()
    {
        return Err(Failure::at(parent.uri(), NOT_FOUND));
    }
    item.location.make_directories().await.map_err(item.blame())
}

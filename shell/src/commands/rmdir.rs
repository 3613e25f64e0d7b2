//! `-rmdir`.

use super::{Command, DRY_RUN, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{DECLINED, NOT_A_DIRECTORY, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;

const IGNORE_FULL: Flag =
    Flag::new("--ignore-fail-on-non-empty", "Leave directories that have entries, without complaint");

pub(super) const RMDIR: Command = Command {
    name: "rmdir",
    usage: "[--ignore-fail-on-non-empty] <dir> ...",
    summary: "Remove empty directories",
    details: "",
    syntax: Syntax::new(&[IGNORE_FULL, DRY_RUN], 1..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let dry_run = arguments.has(DRY_RUN.name);
    let remove = async |item: &Item| {
        if !item.is(Kind::Directory) {
            return Err(item.failure(NOT_A_DIRECTORY));
        }
        match item.location.is_empty().await.map_err(item.blame())? {
            false if arguments.has(IGNORE_FULL.name) => Ok(false),
            false => Err(item.failure("Directory is not empty")),
            true if dry_run || item.location.delete(false).await.map_err(item.blame())? => Ok(true),
            true => Err(item.failure(DECLINED)),
        }
    };
    let report = |item: &Item, is_removed| match dry_run && is_removed {
        true => shell.console.print(format_args!("Would delete {}", item.shown)),
        false => Ok(()),
    };
    shell.walk(shell.expand_all(&arguments.operands).await?, false, remove, report).await
}

//! `-rm`. A path that cannot be moved to the trash is left alone, never deleted instead.

use std::ffi::OsStr;

use super::{Command, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{DECLINED, Failure, IS_A_DIRECTORY, NOT_FOUND, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;

/// The most files that `-safely` deletes without asking, and Hadoop's default.
const SAFE_FILES_KEY: &str = "hadoop.shell.safely.delete.limit.num.files";
const SAFE_FILES_DEFAULT: u64 = 100;

const FORCE: Flag = Flag::new("-f", "Accept paths that do not exist");
const RECURSIVE: Flag = Flag::new("-r", "Remove directories, with all that they hold");
const RECURSIVE_TOO: Flag = Flag::new("-R", "The same as -r");
const SKIP_TRASH: Flag = Flag::new("-skipTrash", "Delete at once and for good");
const SAFELY: Flag = Flag::new("-safely", "Ask before deleting a directory of more than 100 files for good");

pub(super) const RM: Command = Command {
    name: "rm",
    usage: "[-f] [-r|-R] [-skipTrash] [-safely] <src> ...",
    summary: "Move files and directories to the trash",
    details: "The trash is .Trash in your home directory; -mv brings a file back from it.\n\
        Local files, and files that are in the trash already, are deleted for good.",
    syntax: Syntax { flags: &[FORCE, RECURSIVE, RECURSIVE_TOO, SKIP_TRASH, SAFELY], operands: 1..=MANY },
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

enum Removal {
    Trashed { from: String, to: String },
    Deleted(String),
    Nothing,
}

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let force = arguments.has(FORCE.name);
    let unmatched = |text: &OsStr| if force { Ok(()) } else { Err(Failure::at(text.display(), NOT_FOUND)) };
    let mut items = shell.expand_each(&arguments.operands, unmatched).await?;
    items.retain(|item| !force || item.status.is_some());

    let report = |removal| {
        match removal {
            Removal::Trashed { from, to } => shell.console.note(&format!("Moved: '{from}' to trash at: {to}")),
            // The work matters more than its report, so it goes on. The last flush still tells of a full disk.
            Removal::Deleted(shown) => {
                drop(shell.console.print(format_args!("Deleted {shown}")).and(shell.console.flush()))
            }
            Removal::Nothing => {}
        }
        Ok(())
    };
    // Questions must come in order.
    let batch_length = if arguments.has(SAFELY.name) { 1 } else { MANY };
    for batch in items.chunks(batch_length) {
        shell.for_each(batch, async |item| remove(shell, arguments, item).await, report).await?;
    }
    Ok(())
}

async fn remove(shell: &Shell<'_>, arguments: &Arguments, item: &Item) -> Result<Removal> {
    let recursive = arguments.has(RECURSIVE.name) || arguments.has(RECURSIVE_TOO.name);
    if item.found()?.kind == Kind::Directory && !recursive {
        return Err(item.failure(IS_A_DIRECTORY));
    }
    let vanished = || if arguments.has(FORCE.name) { Ok(Removal::Nothing) } else { Err(item.failure(NOT_FOUND)) };
    if !arguments.has(SKIP_TRASH.name) {
        match item.location.move_to_trash(shell.settings()?).await {
            Ok(Some(moved)) => return Ok(Removal::Trashed { from: item.location.uri(), to: moved.uri() }),
            Ok(None) => {}
            Err(Failure::Path(_)) if matches!(item.location.status().await, Ok(None)) => return vanished(),
            Err(Failure::Path(cause)) => {
                return Err(Failure::Path(format!("{cause}. Consider using -skipTrash option")));
            }
            Err(fatal) => return Err(fatal),
        }
    }
    if arguments.has(SAFELY.name) && !is_confirmed(shell, item).await? {
        shell.console.note("Delete aborted at user request.");
        return Ok(Removal::Nothing);
    }
    match item.location.delete(recursive).await.map_err(item.blame())? {
        true => Ok(Removal::Deleted(item.shown.clone())),
        false if item.location.parent().is_none() => Err(item.failure(DECLINED)),
        false => vanished(),
    }
}

async fn is_confirmed(shell: &Shell<'_>, item: &Item) -> Result<bool> {
    let limit = shell.settings()?.number(SAFE_FILES_KEY, SAFE_FILES_DEFAULT)?;
    let files = item.location.measure().await.map_err(item.blame())?.files;
    Ok(limit == 0 || files <= limit || shell.console.confirm(&format!("Proceed deleting {files} files?"))?)
}

//! `-rm`. A path that cannot be moved to the trash is left alone, never deleted instead.

use std::ffi::OsStr;

use super::{Command, DRY_RUN, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{DECLINED, Failure, IS_A_DIRECTORY, NOT_FOUND, Result};
use crate::format::counted;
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
    details: "The trash is .Trash in your home directory; -restore brings a file back from it.\n\
        Local files, and files that are in the trash already, are deleted for good.",
    syntax: Syntax::new(&[FORCE, RECURSIVE, RECURSIVE_TOO, SKIP_TRASH, SAFELY, DRY_RUN], 1..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments, !arguments.among(&[RECURSIVE, RECURSIVE_TOO]).is_empty())),
};

pub(super) const RMR: Command = Command {
    name: "rmr",
    usage: "",
    summary: "An old name for -rm -r",
    run: |shell, arguments| {
        shell.console.deprecate("-rm -r");
        Box::pin(run(shell, arguments, true))
    },
    ..RM
};

enum Removal {
    Trashed { to: String },
    Deleted,
    Foretold(String),
    Nothing,
}

async fn run(shell: &Shell<'_>, arguments: &Arguments, recursive: bool) -> Result<()> {
    let force = arguments.has(FORCE.name);
    let unmatched = |text: &OsStr| if force { Ok(()) } else { Err(Failure::at(text.display(), NOT_FOUND)) };
    let mut items = shell.expand_each(&arguments.operands, unmatched).await?;
    items.retain(|item| !force || item.status.is_some());

    let report = |item: &Item, removal| {
        match removal {
            Removal::Trashed { to } => {
                shell.console.note(&format!("Moved: '{}' to trash at: {to}", item.location.uri()))
            }
            Removal::Deleted => shell.console.announce(format_args!("Deleted {}", item.shown)),
            Removal::Foretold(line) => shell.console.print(line)?,
            Removal::Nothing => {}
        }
        Ok(())
    };
    // Questions must come in order.
    let batch_length = if arguments.has(SAFELY.name) { 1 } else { MANY };
    for batch in items.chunks(batch_length) {
        shell.for_each(batch, async |item| remove(shell, arguments, item, recursive).await, report).await?;
    }
    Ok(())
}

async fn remove(shell: &Shell<'_>, arguments: &Arguments, item: &Item, recursive: bool) -> Result<Removal> {
    let dry_run = arguments.has(DRY_RUN.name);
    if item.found()?.kind == Kind::Directory && !recursive {
        return Err(item.failure(IS_A_DIRECTORY));
    }
    let vanished = || if arguments.has(FORCE.name) { Ok(Removal::Nothing) } else { Err(item.failure(NOT_FOUND)) };
    if !arguments.has(SKIP_TRASH.name) {
        match item.location.move_to_trash(shell.settings()?, dry_run).await {
            Ok(Some(_)) if dry_run => return foretell(item, true).await.map(Removal::Foretold),
            Ok(Some(moved)) => return Ok(Removal::Trashed { to: moved.uri() }),
            Ok(None) => {}
            Err(Failure::Path(_)) if matches!(item.location.status().await, Ok(None)) => return vanished(),
            Err(Failure::Path(cause)) => {
                return Err(Failure::Path(format!("{cause}. Consider using -skipTrash option")));
            }
            Err(fatal) => return Err(fatal),
        }
    }
    if dry_run {
        return if item.location.parent().is_none() {
            Err(item.failure(DECLINED))
        } else {
            foretell(item, false).await.map(Removal::Foretold)
        };
    }
    if arguments.has(SAFELY.name) && !is_confirmed(shell, item).await? {
        shell.console.note("Delete aborted at user request.");
        return Ok(Removal::Nothing);
    }
    match item.location.delete(recursive).await.map_err(item.blame())? {
        true => Ok(Removal::Deleted),
        false if item.location.parent().is_none() => Err(item.failure(DECLINED)),
        false => vanished(),
    }
}

/// What `--dry-run` says of a removal.
pub(super) async fn foretell(item: &Item, goes_to_trash: bool) -> Result<String> {
    let size = if item.location.is_link() {
        "a link".to_owned()
    } else {
        let extent = item.measure().await?;
        format!("{}, {}", counted(extent.files, "file", "files"), counted(extent.bytes, "byte", "bytes"))
    };
    Ok(match goes_to_trash {
        true => format!("Would move {} to the trash ({size})", item.shown),
        false => format!("Would delete {} for good ({size})", item.shown),
    })
}

async fn is_confirmed(shell: &Shell<'_>, item: &Item) -> Result<bool> {
    let limit = shell.settings()?.number(SAFE_FILES_KEY, SAFE_FILES_DEFAULT)?;
    let files = item.measure().await?.files;
    Ok(limit == 0 || files <= limit || shell.console.confirm(&format!("Proceed deleting {files} files?"))?)
}

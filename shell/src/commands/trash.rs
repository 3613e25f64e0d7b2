//! `-expunge` and `-restore`: emptying the trash, and taking things back out of it.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use howdah_client::{Client, DfsPath, Glob, Trashed};

use super::{Command, DRY_RUN, MANY, rm};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{EXISTS, Failure, Result};
use crate::item::Item;
use crate::location::{Location, utf8};
use crate::operand::{self, Operand};
use crate::shell::Shell;

const FEATURE: &str = "Trash checkpoints";
const NOT_IN_TRASH: &str = "Not in the trash; `dfs -ls -R .Trash` shows what is";

const IMMEDIATE: Flag = Flag::new("-immediate", "Delete all that is in the trash, however new");
const FILE_SYSTEM: Flag = Flag::with_value("-fs", "URI", "The cluster whose trash is meant");

pub(super) const EXPUNGE: Command = Command {
    name: "expunge",
    usage: "[-immediate] [-fs <path>]",
    summary: "Delete what has been in your trash for longer than fs.trash.interval",
    details: "What was removed since the last time becomes a checkpoint, and starts to age.",
    syntax: Syntax::new(&[IMMEDIATE, FILE_SYSTEM, DRY_RUN], 0..=0),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(expunge(shell, arguments)),
};

pub(super) const RESTORE: Command = Command {
    name: "restore",
    usage: "<path> ...",
    summary: "Bring files and directories back from the trash",
    details: "Name a path or glob as you gave it to -rm, for its latest version, or a path inside the trash.\n\
        Missing parents are made, and nothing is replaced.",
    syntax: Syntax::new(&[DRY_RUN], 1..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(restore(shell, arguments)),
};

async fn expunge(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let root = match arguments.text(FILE_SYSTEM.name)? {
        None => "/",
        Some(uri) if Operand::parse(uri).scheme.is_some() => uri,
        // Falling back on the default cluster would empty the wrong trash.
        Some(_) => {
            return Err(Failure::Usage("-fs must be followed by a URI such as hdfs://localhost:9000".to_owned()));
        }
    };
    let root = shell.literal(root.as_ref()).await?;
    let (client, immediate) = (root.in_cluster(FEATURE)?.0, arguments.has(IMMEDIATE.name));
    if !arguments.has(DRY_RUN.name) {
        return Ok(client.expunge(immediate).await?);
    }
    for path in client.expired_checkpoints(immediate).await? {
        let checkpoint =
            Item { shown: path.to_string(), location: Location::Cluster(client.clone(), path), status: None };
        shell.console.print(rm::foretell(&checkpoint.looked_up().await?, false).await?)?;
    }
    Ok(())
}

async fn restore(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    for operand in &arguments.operands {
        let Some((client, paths)) = shell.console.tolerate(wanted(shell, operand).await)? else { continue };
        for path in paths {
            if let Some(line) =
                shell.console.tolerate(restore_one(&client, &path, arguments.has(DRY_RUN.name)).await)?
            {
                shell.console.announce(line);
            }
        }
    }
    Ok(())
}

/// The paths that an operand stands for. A glob is matched against what is in the trash, not against what is left.
async fn wanted(shell: &Shell<'_>, text: &OsStr) -> Result<(Client, BTreeSet<DfsPath>)> {
    let pattern = utf8(text)?;
    let literal = shell.literal(operand::unescape(pattern).as_ref()).await?;
    let (client, path) = literal.in_cluster(FEATURE)?;
    let pattern = Operand::parse(pattern).path;
    let trash = client.trash_root()?;
    let paths: BTreeSet<DfsPath> = if Glob::parse(pattern)?.is_literal() {
        [path.clone()].into()
    } else if path.starts_with(&trash) {
        client.glob(pattern).await?.into_iter().map(|found| found.path).collect()
    } else {
        let base = if pattern.starts_with('/') { String::new() } else { operand::escape(client.home()?.as_str()) };
        let found = client.glob(&format!("{}/*{base}/{pattern}", operand::escape(trash.as_str()))).await?;
        let original = |path: &DfsPath| {
            path.names().skip(trash.names().count() + 1).try_fold(DfsPath::root(), |path, name| path.child(name))
        };
        found.iter().map(|found| original(&found.path)).collect::<Result<_, _>>()?
    };
    if paths.is_empty() { Err(Failure::at(text.display(), NOT_IN_TRASH)) } else { Ok((client.clone(), paths)) }
}

async fn restore_one(client: &Client, path: &DfsPath, dry_run: bool) -> Result<String> {
    let Trashed { path: in_trash, original } = client.find_in_trash(path).await?;
    if client.try_stat(&original).await?.is_some() {
        return Err(Failure::at(original, format_args!("{EXISTS}; use -mv to give {in_trash} another name")));
    }
    if dry_run {
        return Ok(format!("Would restore {original} from {in_trash}"));
    }
    client.restore(path).await?;
    Ok(format!("Restored {original} from {in_trash}"))
}

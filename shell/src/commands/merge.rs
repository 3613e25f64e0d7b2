//! `-getmerge`, `-appendToFile` and `-concat`: several files made into one.

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::{Command, DRY_RUN, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::copy::{self, Options};
use crate::destination;
use crate::failure::{Failure, IS_A_DIRECTORY, Result};
use crate::item::{self, Item};
use crate::location::Kind;
use crate::pieces;
use crate::shell::{Shell, local_item};

const NEWLINE: Flag = Flag::new("-nl", "Add a line end after each file");
const SKIP_EMPTY: Flag = Flag::new("-skip-empty-file", "Add none after an empty file");
const NEW_BLOCK: Flag = Flag::new("-n", "Start a new block, instead of filling the last one");

pub(super) const GETMERGE: Command = Command {
    name: "getmerge",
    usage: "[-nl] [-skip-empty-file] <src> <localdst>",
    summary: "Join files, or the files of a directory, into one file on this machine",
    details: "<localdst> is replaced once the new file is complete.",
    syntax: Syntax::new(&[NEWLINE, SKIP_EMPTY, DRY_RUN], 2..=MANY),
    uses_all_cores: true,
    run: |shell, arguments| Box::pin(getmerge(shell, arguments)),
};

pub(super) const APPEND_TO_FILE: Command = Command {
    name: "appendToFile",
    usage: "[-n] <localsrc> ... <dst>",
    summary: "Add local files to the end of a file, which is created if need be",
    details: "A source of - is standard input. What was added before a failure or Ctrl-C stays.",
    syntax: Syntax::new(&[NEW_BLOCK], 0..=MANY),
    uses_all_cores: true,
    run: |shell, arguments| Box::pin(append(shell, arguments)),
};

pub(super) const CONCAT: Command = Command {
    name: "concat",
    usage: "<target path> <src path> <src path> ...",
    summary: "Move the blocks of files to the end of another in the same directory",
    details: "No data is copied, and the sources cease to exist.",
    syntax: Syntax::new(&[DRY_RUN], 0..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(concat(shell, arguments)),
};

async fn getmerge(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (operands, target) = destination::split(&arguments.operands);
    let target = local_item(target).await?;
    if target.is(Kind::Directory) {
        return Err(target.failure(IS_A_DIRECTORY));
    }
    let mut files = Vec::new();
    let files_of = async |source: &Item| {
        let mut files = if source.is(Kind::Directory) { source.entries().await? } else { vec![source.clone()] };
        files.retain(|file| !file.is(Kind::Directory));
        item::sort(&mut files);
        Ok(files)
    };
    let keep = |_: &Item, more| {
        files.extend(more);
        Ok(())
    };
    shell.walk(shell.expand_all(operands).await?, false, files_of, keep).await?;
    if shell.console.has_failed() {
        return Ok(());
    }

    let (adds_newline, skips_empty) = (arguments.has(NEWLINE.name), arguments.has(SKIP_EMPTY.name));
    let description = crate::format::counted(files.len() as u64, "file", "files");
    let joined = pieces::of_each(files, true).flat_map(move |(file, pieces)| {
        let is_skipped = skips_empty && file.status.is_some_and(|status| status.length_bytes == 0);
        pieces.chain(stream::iter((adds_newline && !is_skipped).then_some(Ok(Bytes::from_static(b"\n")))))
    });
    let options = Options { overwrite: true, dry_run: arguments.has(DRY_RUN.name), ..Options::default() };
    if let Some(directory) = target.location.parent().filter(|_| target.status.is_none() && !options.dry_run) {
        directory.make_directories().await.map_err(target.blame())?;
    }
    copy::store(shell.console, &description, || joined.boxed(), target, options).await
}

async fn append(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    if arguments.operands.len() < 2 {
        return Err(Failure::Path("missing destination argument".to_owned()));
    }
    let (operands, target) = destination::split(&arguments.operands);
    let target = destination::expand(shell, target).await?;
    if target.is(Kind::Directory) {
        return Err(target.failure(IS_A_DIRECTORY));
    }
    let (description, pieces) = if operands == ["-"] {
        (copy::STANDARD_INPUT, pieces::of_standard_input())
    } else if operands.iter().any(|operand| operand == "-") {
        return Err(Failure::Path("stdin (-) must be the sole input argument when present".to_owned()));
    } else {
        // An append cannot be repeated, so a bad source must show before the first byte is added.
        let mut sources = Vec::new();
        for operand in operands {
            let source = local_item(operand).await?;
            source.check_readable_file().await?;
            sources.push(source);
        }
        ("files", pieces::of_each(sources, true).flat_map(|(_, pieces)| pieces).boxed())
    };
    copy::append(description, pieces, &target, arguments.has(NEW_BLOCK.name)).await
}

async fn concat(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let items = shell.expand_all(&arguments.operands).await?;
    // Without a target that failed to expand, the first source would take its place.
    if shell.console.has_failed() {
        return Ok(());
    }
    let (target, sources) = match &items[..] {
        [] => return Err(Failure::Path(format!("Target path not specified. {}", CONCAT.usage))),
        [_] | [_, _] => {
            return Err(Failure::Path(format!("The number of source paths is less than 2. {}", CONCAT.usage)));
        }
        [target, sources @ ..] => (target, sources),
    };
    if let Some(index) = items.iter().position(|item| !item.is(Kind::File)) {
        let role = if index == 0 { "Target path " } else { "" };
        return Err(Failure::Path(format!("{role}{} does not exist or is not file.", items[index].location.uri())));
    }
    let (client, path) = target.in_cluster("Concatenations")?;
    let mut paths = Vec::new();
    for source in sources {
        if source.location.file_system() != target.location.file_system() {
            return Err(source.failure("Does not match target filesystem"));
        }
        paths.push(source.in_cluster("Concatenations")?.1.clone());
    }
    if arguments.has(DRY_RUN.name) {
        let foretell = |source: &Item| format!("Would add {} to {}, and remove it", source.shown, target.shown);
        return sources.iter().try_for_each(|source| shell.console.print(foretell(source)));
    }
    client.concat(path, &paths).await.map_err(target.blame())
}

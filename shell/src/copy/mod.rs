//! Copies between any two file systems, with a progress bar, and a clean end on signals.

mod draft;
mod file;
mod preserve;
mod progress;
mod rehearsal;
mod stop;
mod tree;

use std::sync::Arc;

use self::file::Copier;
pub(crate) use self::preserve::Preserve;
use self::progress::Progress;
use crate::console::Console;
use crate::destination::Destination;
use crate::failure::{EXISTS, Failure, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::pieces::Pieces;
use crate::shell::Shell;

/// The description of a stream that the user may be typing.
pub(crate) const STANDARD_INPUT: &str = "standard input";

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) overwrite: bool,
    pub(crate) preserve: Preserve,
    /// Delete each source once it has been copied.
    pub(crate) remove_sources: bool,
    pub(crate) dry_run: bool,
    /// Write a new file under its final name from the start.
    pub(crate) direct: bool,
    pub(crate) replication: Option<u16>,
    pub(crate) write_checksums: bool,
    pub(crate) ignore_checksums: bool,
    pub(crate) files_at_once: Option<usize>,
    pub(crate) queue_length: Option<usize>,
}

impl Options {
    fn check_vacant(&self, target: &Item) -> Result<()> {
        let is_taken = target.status.is_some() && (target.is(Kind::Directory) || !self.overwrite);
        if is_taken { Err(target.failure(EXISTS)) } else { Ok(()) }
    }

    /// Unlike a copy, a move never merges directories. And a file moved onto itself would be lost.
    fn check_move(&self, source: &Item, target: &Item) -> Result<()> {
        let Some(found) = target.status.as_ref().filter(|_| self.remove_sources) else { return Ok(()) };
        if found.kind == Kind::Directory {
            Err(target.failure(EXISTS))
        } else if source.location.file_system() == target.location.file_system()
            && source.found()?.identity == found.identity
        {
            Err(Failure::Path(format!("`{}' to `{}': are identical", source.shown, target.shown)))
        } else {
            Ok(())
        }
    }
}

/// Copies files and trees to `destination`, or into it.
pub(crate) async fn copy(shell: &Shell<'_>, sources: Vec<Item>, destination: Item, options: Options) -> Result<()> {
    let destination = Destination::prepare(destination, &sources, options.overwrite, options.dry_run).await?;
    if options.dry_run {
        return rehearsal::of_trees(shell, sources, &destination, options).await;
    }
    let copier = Arc::new(Copier::new(options, Progress::of_files(&sources))?);
    copier.supervise(tree::copy(shell.console, copier.clone(), sources, &destination)).await
}

/// Makes one file of a stream, which is opened only if it will be stored.
pub(crate) async fn store(
    console: &Console,
    description: &str,
    open: impl FnOnce() -> Pieces,
    target: Item,
    options: Options,
) -> Result<()> {
    let target = target.looked_up().await?;
    if options.dry_run {
        return console.print(rehearsal::of_file(description, &target, options)?);
    }
    options.check_vacant(&target)?;
    let copier = Copier::new(options, Progress::of_unknown_length(description == STANDARD_INPUT))?;
    copier.supervise(copier.store(open(), &target, None)).await
}

/// Adds a stream to the end of a file, which is created if it is missing.
pub(crate) async fn append(description: &str, pieces: Pieces, target: &Item, to_new_block: bool) -> Result<()> {
    let copier = Copier::new(Options::default(), Progress::of_unknown_length(description == STANDARD_INPUT))?;
    copier.supervise(copier.append(pieces, target, to_new_block)).await
}

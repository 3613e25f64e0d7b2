//! Where a copy or a move puts its sources: under the destination's name, or inside it.

use std::ffi::{OsStr, OsString};

use crate::failure::{EXISTS, Failure, NOT_A_DIRECTORY, NOT_FOUND, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::operand::names_a_directory;
use crate::shell::Shell;

pub(crate) struct Destination {
    item: Item,
    takes_sources_inside: bool,
}

/// Splits operands into sources and a destination, which is `.` if there is only one operand.
pub(crate) fn split(operands: &[OsString]) -> (&[OsString], &OsStr) {
    match operands {
        [sources @ .., destination] if !sources.is_empty() => (sources, destination),
        sources => (sources, ".".as_ref()),
    }
}

/// The one path that a destination stands for. It may be a glob.
pub(crate) async fn expand(shell: &Shell<'_>, text: &OsStr) -> Result<Item> {
    match <[Item; 1]>::try_from(shell.expand(text).await?) {
        Ok([only]) => Ok(only),
        Err(matches) => {
            Err(Failure::at(text.display(), if matches.is_empty() { NOT_FOUND } else { "Too many matches" }))
        }
    }
}

/// What standard input becomes. As in Hadoop, it is called `-` inside a directory, and makes the directories above it.
pub(crate) fn of_standard_input(item: Item) -> Result<Item> {
    if item.is(Kind::Directory) || item.location.is_home() {
        item.child("-".as_ref())
    } else if item.status.is_none() && names_a_directory(&item.shown) {
        Err(item.failure(NOT_FOUND))
    } else {
        Ok(item)
    }
}

impl Destination {
    /// Checks that `item` can take `sources`, and creates the user's home directory if that is all that is missing.
    pub(crate) async fn prepare(item: Item, sources: &[Item], overwrite: bool, dry_run: bool) -> Result<Self> {
        let several = sources.len() > 1;
        if item.status.is_some() {
            return match (item.is(Kind::Directory), several, overwrite) {
                (false, true, _) => Err(item.failure(NOT_A_DIRECTORY)),
                (false, false, false) => Err(item.failure(EXISTS)),
                (takes_sources_inside, ..) => Ok(Self { item, takes_sources_inside }),
            };
        }
        // Nobody means to store a file in place of their home directory.
        let is_for_home = item.location.is_home() && !sources.iter().any(|source| source.is(Kind::Directory));
        let goes_inside = several || is_for_home || names_a_directory(&item.shown);
        let directory = if goes_inside { Some(item.location.clone()) } else { item.location.parent() };
        let will_write = sources.iter().any(|source| source.status.is_some());
        match directory {
            Some(directory) if directory.status().await.map_err(item.blame())?.is_some() => {}
            // With nothing to write, the complaint to make is about the sources.
            Some(home) if home.is_home() && (dry_run || !will_write) => {}
            Some(home) if home.is_home() => home.make_directories().await.map_err(item.blame())?,
            _ if several => return Err(item.failure(NOT_FOUND)),
            _ => return Err(item.nowhere()),
        }
        Ok(Self { item, takes_sources_inside: goes_inside })
    }

    /// What `source` becomes, not yet looked up. A directory cannot go inside itself.
    pub(crate) fn target(&self, source: &Item) -> Result<Item> {
        source.found()?;
        let name = source.location.name();
        // The root has no name, so its entries go straight into the destination.
        let goes_inside = self.takes_sources_inside && !name.is_empty();
        let target = if goes_inside { self.item.child(name)? } else { self.item.clone() };
        let (from, to) = (&source.location, &target.location);
        if !source.is(Kind::Directory) || !to.is_within(from) {
            Ok(target)
        } else if from.is_within(to) {
            Err(Failure::Path(format!("`{}' to `{}': are identical", source.shown, to.uri())))
        } else {
            Err(Failure::Path(format!("`{}' to `{}': is a subdirectory of itself", source.shown, target.shown)))
        }
    }
}

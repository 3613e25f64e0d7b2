//! `-ls`: which entries are listed, and in what order.

mod table;

use std::cmp::Ordering;
use std::io::IsTerminal;

pub(super) use self::table::REPLICATED;
use self::table::{Style, Table};
use super::{Command, HUMAN, JSON, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::console::Console;
use crate::failure::Result;
use crate::format::{self, local_time_zone};
use crate::item::{self, Item};
use crate::location::Kind;
use crate::shell::Shell;

/// In a plain recursive listing, Hadoop fits its columns to this many entries of a directory at a time.
const RECURSIVE_GROUP_LENGTH: usize = 100;

const PATHS_ONLY: Flag = Flag::new("-C", "Print only the paths");
const DIRECTORIES: Flag = Flag::new("-d", "List directories themselves, not their entries");
const PRINTABLE: Flag = Flag::new("-q", "Print ? for characters that cannot be seen");
const RECURSIVE: Flag = Flag::new("-R", "List everything beneath, by name");
const BY_TIME: Flag = Flag::new("-t", "Sort by time, newest first");
const BY_SIZE: Flag = Flag::new("-S", "Sort by size, largest first");
const REVERSE: Flag = Flag::new("-r", "Reverse the order");
const ACCESS_TIME: Flag = Flag::new("-u", "Show and sort by the time of the last access");
const POLICY: Flag = Flag::new("-e", "Show the erasure coding policy");

pub(super) const LS: Command = Command {
    name: "ls",
    usage: "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [-e] [<path> ...]",
    summary: "List files and directories",
    details: "Without a path, lists your home directory.\n\
        The columns are mode, replicas, owner, group, bytes, time of the last change, and path.\n\
        A + after the mode marks an ACL.",
    syntax: Syntax::new(
        &[PATHS_ONLY, DIRECTORIES, HUMAN, PRINTABLE, RECURSIVE, BY_TIME, BY_SIZE, REVERSE, ACCESS_TIME, POLICY, JSON],
        0..=MANY,
    ),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments, arguments.has(RECURSIVE.name))),
};

pub(super) const LSR: Command = Command {
    name: "lsr",
    usage: "",
    summary: "An old name for -ls -R",
    run: |shell, arguments| {
        shell.console.deprecate("ls -R");
        Box::pin(run(shell, arguments, true))
    },
    ..LS
};

async fn run(shell: &Shell<'_>, arguments: &Arguments, recursive: bool) -> Result<()> {
    let style = Style {
        paths_only: arguments.has(PATHS_ONLY.name),
        human_sizes: arguments.has(HUMAN.name),
        access_times: arguments.has(ACCESS_TIME.name),
        policy: arguments.has(POLICY.name),
        hide_invisible: arguments.has(PRINTABLE.name),
        hide_controls: std::io::stdout().is_terminal(),
    };
    let mut listing = Listing { console: shell.console, arguments, table: Table::new(style, local_time_zone()) };
    for item in shell.expand_all(&arguments.operands_or(".")).await? {
        shell.console.tolerate(listing.list(item, recursive).await)?;
    }
    Ok(())
}

struct Listing<'a> {
    console: &'a Console,
    arguments: &'a Arguments,
    table: Table,
}

impl Listing<'_> {
    async fn list(&mut self, item: Item, recursive: bool) -> Result<()> {
        if item.found()?.kind != Kind::Directory || self.has(DIRECTORIES) {
            return self.print_all(&[item]);
        }
        if recursive {
            return self.list_tree(item).await;
        }
        let mut entries = item.entries().await?;
        if !entries.is_empty() && !self.has(PATHS_ONLY) && !self.has(JSON) {
            self.console.print(format_args!("Found {} items", entries.len()))?;
        }
        self.sort(&mut entries);
        self.print_all(&entries)
    }

    fn has(&self, flag: Flag) -> bool {
        self.arguments.has(flag.name)
    }

    /// Entries that tie stay in the order of their names, even in reverse.
    fn sort(&self, entries: &mut [Item]) {
        item::sort(entries);
        let (by_time, reverse) = (self.has(BY_TIME), self.has(REVERSE));
        if by_time || self.has(BY_SIZE) {
            let key = |entry: &Item| {
                entry
                    .status
                    .as_ref()
                    .map(|status| if by_time { self.table.time_ms(status) } else { status.length_bytes })
            };
            let direction = if reverse { std::convert::identity } else { Ordering::reverse };
            entries.sort_by(|left, right| direction(key(left).cmp(&key(right))));
        } else if reverse {
            entries.reverse();
        }
    }

    fn print_all(&mut self, items: &[Item]) -> Result<()> {
        self.table.fit(items.iter().filter_map(|item| item.status.as_ref()));
        items.iter().try_for_each(|item| self.print(item))
    }

    fn print(&mut self, item: &Item) -> Result<()> {
        if self.has(JSON) {
            return self.console.print(format::attributes(&item.shown, item.found()?));
        }
        self.console.write(self.table.row(&item.shown, item.found()?).as_bytes())
    }

    /// Lists depth first. As in Hadoop, the flags that sort only switch from the NameNode's order to that of names.
    async fn list_tree(&mut self, root: Item) -> Result<()> {
        let by_name = self.has(BY_TIME) || self.has(BY_SIZE) || self.has(REVERSE);
        let group_length = if by_name { MANY } else { RECURSIVE_GROUP_LENGTH };
        let mut levels = Vec::new();
        let mut next = Some(root);
        loop {
            if let Some(directory) = next.take()
                && let Some(mut entries) = self.console.tolerate(directory.entries().await)?
            {
                if by_name {
                    item::sort(&mut entries);
                }
                levels.push(Level { identity: directory.found()?.identity, entries: entries.into_iter(), listed: 0 });
            }
            let Some(level) = levels.last_mut() else { return Ok(()) };
            if level.listed % group_length == 0 {
                self.table
                    .fit(level.entries.as_slice().iter().take(group_length).filter_map(|item| item.status.as_ref()));
            }
            level.listed += 1;
            let Some(entry) = level.entries.next() else {
                levels.pop();
                continue;
            };
            self.print(&entry)?;
            // A local link may lead back to a directory above it.
            let identity = entry.found()?.identity;
            next = Some(entry)
                .filter(|entry| entry.is(Kind::Directory) && levels.iter().all(|level| level.identity != identity));
        }
    }
}

/// A directory that a recursive listing is in.
struct Level {
    identity: (u64, u64),
    entries: std::vec::IntoIter<Item>,
    listed: usize,
}

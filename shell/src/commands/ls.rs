//! `-ls`: which entries are listed, and in what order.

mod table;

use std::cmp::Ordering;
use std::io::IsTerminal;

use jiff::tz::TimeZone;

use self::table::{Style, Table};
use super::{Command, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::console::Console;
use crate::failure::Result;
use crate::item::{self, Item};
use crate::location::Kind;
use crate::shell::Shell;

/// In a plain recursive listing, Hadoop fits its columns to this many entries of a directory at a time.
const RECURSIVE_GROUP_LENGTH: usize = 100;

const PATHS_ONLY: Flag = Flag::new("-C", "Print only the paths");
const DIRECTORIES: Flag = Flag::new("-d", "List directories themselves, not their entries");
const HUMAN: Flag = Flag::new("-h", "Print sizes such as 1.5 M");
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
        The columns are mode, replicas, owner, group, bytes, time of the last change, and path.",
    syntax: Syntax {
        flags: &[PATHS_ONLY, DIRECTORIES, HUMAN, PRINTABLE, RECURSIVE, BY_TIME, BY_SIZE, REVERSE, ACCESS_TIME, POLICY],
        operands: 0..=MANY,
    },
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let style = Style {
        paths_only: arguments.has(PATHS_ONLY.name),
        human_sizes: arguments.has(HUMAN.name),
        access_times: arguments.has(ACCESS_TIME.name),
        policy: arguments.has(POLICY.name),
        hide_invisible: arguments.has(PRINTABLE.name),
        hide_controls: std::io::stdout().is_terminal(),
    };
    let mut listing = Listing { console: shell.console, arguments, table: Table::new(style, local_time_zone()) };
    let operands = if arguments.operands.is_empty() { &[".".into()][..] } else { &arguments.operands };
    for item in shell.expand_all(operands).await? {
        shell.console.tolerate(listing.list(item).await)?;
    }
    Ok(())
}

/// The library's own way first lists every zone that the machine knows, which takes longer than the rest of `-ls`.
fn local_time_zone() -> TimeZone {
    let from_file = || TimeZone::tzif("Local", &std::fs::read("/etc/localtime").ok()?).ok();
    std::env::var_os("TZ").is_none().then(from_file).flatten().unwrap_or_else(TimeZone::system)
}

struct Listing<'a> {
    console: &'a Console,
    arguments: &'a Arguments,
    table: Table,
}

impl Listing<'_> {
    async fn list(&mut self, item: Item) -> Result<()> {
        if item.found()?.kind != Kind::Directory || self.has(DIRECTORIES) {
            return self.print_all(&[item]);
        }
        if self.has(RECURSIVE) {
            return self.list_tree(item).await;
        }
        let mut entries = entries_of(&item).await?;
        if !entries.is_empty() && !self.has(PATHS_ONLY) {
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
                && let Some(mut entries) = self.console.tolerate(entries_of(&directory).await)?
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

/// Like Hadoop, leaves out local links that lead nowhere.
async fn entries_of(directory: &Item) -> Result<Vec<Item>> {
    let mut entries = directory.children().await?;
    entries.retain(|entry| entry.status.is_some());
    Ok(entries)
}

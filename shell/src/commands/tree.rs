//! `-tree`: a directory's hierarchy, drawn with lines.

use std::vec;

use super::{Command, HUMAN, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::console::without_controls;
use crate::failure::Result;
use crate::format::{self, counted};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;

const DIRECTORIES: Flag = Flag::new("-d", "Show only directories");
const DEPTH: Flag = Flag::with_value("-L", "N", "Go at most N levels down");

pub(super) const TREE: Command = Command {
    name: "tree",
    usage: "[-d] [-h] [-L <levels>] [<path> ...]",
    summary: "Draw what lies beneath directories, with the size of each file",
    details: "Without a path, draws your home directory.",
    syntax: Syntax::new(&[DIRECTORIES, HUMAN, DEPTH], 0..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

/// A directory that the drawing is in, and its entries that are yet to come.
struct Level {
    identity: (u64, u64),
    entries: vec::IntoIter<Item>,
}

#[derive(Default)]
struct Totals {
    directories: u64,
    files: u64,
    bytes: u64,
}

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let depth_max = arguments.count(DEPTH.name)?.unwrap_or(MANY);
    let mut totals = Totals::default();
    for root in shell.expand_all(&arguments.operands_or(".")).await? {
        shell.console.tolerate(draw(shell, arguments, root, depth_max, &mut totals).await)?;
    }
    if totals.directories + totals.files == 0 {
        return Ok(());
    }
    let directories = counted(totals.directories, "directory", "directories");
    shell.console.print("")?;
    shell.console.print(match arguments.has(DIRECTORIES.name) {
        true => directories,
        false => {
            format!("{directories}, {}, {}", counted(totals.files, "file", "files"), size(totals.bytes, arguments))
        }
    })
}

fn size(bytes: u64, arguments: &Arguments) -> String {
    if arguments.has(HUMAN.name) && bytes >= 1_024 {
        format::human_size(bytes)
    } else {
        counted(bytes, "byte", "bytes")
    }
}

async fn draw(
    shell: &Shell<'_>,
    arguments: &Arguments,
    root: Item,
    depth_max: usize,
    totals: &mut Totals,
) -> Result<()> {
    let mut levels: Vec<Level> = Vec::new();
    let mut next = Some(root);
    while let Some(item) = next {
        let status = item.found()?;
        let name = if levels.is_empty() { item.shown.as_str().into() } else { item.location.name().to_string_lossy() };
        let label = format!("{}{}", branches(&levels), without_controls(&name));
        if status.kind == Kind::Directory {
            totals.directories += 1;
            shell.console.print(format_args!("{}/", label.trim_end_matches('/')))?;
            // A local link may lead back to a directory above it.
            if levels.len() < depth_max
                && levels.iter().all(|level| level.identity != status.identity)
                && let Some(mut entries) = shell.console.tolerate(item.entries().await)?
            {
                entries.retain(|entry| entry.is(Kind::Directory) || !arguments.has(DIRECTORIES.name));
                levels.push(Level { identity: status.identity, entries: entries.into_iter() });
            }
        } else {
            totals.files += 1;
            totals.bytes += status.length_bytes;
            shell.console.print(format_args!("{label}  ({})", size(status.length_bytes, arguments)))?;
        }
        while levels.pop_if(|level| level.entries.len() == 0).is_some() {}
        next = levels.last_mut().and_then(|level| level.entries.next());
    }
    Ok(())
}

/// What comes before the name of the entry that was just taken from the last level.
fn branches(levels: &[Level]) -> String {
    let piece = |(index, level): (usize, &Level)| match (index + 1 == levels.len(), level.entries.len() == 0) {
        (true, true) => "└── ",
        (true, false) => "├── ",
        (false, true) => "    ",
        (false, false) => "│   ",
    };
    levels.iter().enumerate().map(piece).collect()
}

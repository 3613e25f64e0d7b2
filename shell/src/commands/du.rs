//! `-du` and `-df`: the space that paths and file systems take.

use serde_json::json;

use super::{Command, HUMAN, JSON, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::console::Console;
use crate::failure::Result;
use crate::format;
use crate::item::Item;
use crate::location::{Capacity, Extent, Kind};
use crate::shell::Shell;

const SUMMARY: Flag = Flag::new("-s", "Print a directory's total, instead of a line for each entry");
pub(super) const HEADER: Flag = Flag::new("-v", "Print the names of the columns");
pub(super) const WITHOUT_SNAPSHOTS: Flag =
    Flag::new("-x", "Accepted for Hadoop's sake; there are no snapshots to leave out");

pub(super) const DU: Command = Command {
    name: "du",
    usage: "[-s] [-h] [-v] [-x] <path> ...",
    summary: "Print the size of files and directories",
    details: "The columns are bytes, bytes with all replicas, and path.",
    syntax: Syntax::new(&[SUMMARY, HUMAN, HEADER, WITHOUT_SNAPSHOTS, JSON], 0..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(du(shell, arguments, arguments.has(SUMMARY.name))),
};

pub(super) const DUS: Command = Command {
    name: "dus",
    usage: "",
    summary: "An old name for -du -s",
    run: |shell, arguments| {
        shell.console.deprecate("du -s");
        Box::pin(du(shell, arguments, true))
    },
    ..DU
};

pub(super) const DF: Command = Command {
    name: "df",
    usage: "[-h] [<path> ...]",
    summary: "Print the size of the file system, and how much is used and free",
    details: "",
    syntax: Syntax::new(&[HUMAN, JSON], 0..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(df(shell, arguments)),
};

async fn du(shell: &Shell<'_>, arguments: &Arguments, only_totals: bool) -> Result<()> {
    let size = |bytes: u64| format::size(bytes, arguments.has(HUMAN.name));
    let mut rows = Vec::new();
    let mut report = |item: &Item, Extent { bytes, consumed_bytes, .. }| {
        if arguments.has(JSON.name) {
            return shell.console.print(json!({ "path": item.shown, "length": bytes, "consumed": consumed_bytes }));
        }
        rows.push([size(bytes), size(consumed_bytes), item.shown.clone()]);
        Ok(())
    };
    let operands = shell.expand_all(&arguments.operands_or(".")).await?;
    if only_totals {
        shell.walk(operands, false, Item::measure, &mut report).await?;
    } else {
        for operand in operands {
            let items = if operand.is(Kind::Directory) { operand.entries().await } else { Ok(vec![operand]) };
            shell.walk(shell.console.tolerate(items)?.unwrap_or_default(), false, Item::measure, &mut report).await?;
        }
    }
    let header = ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"];
    print_table(shell.console, arguments.has(HEADER.name).then_some(header), rows, &[])
}

async fn df(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let size = |bytes: u64| format::size(bytes, arguments.has(HUMAN.name));
    let mut rows = Vec::new();
    let report = |item: &Item, Capacity { total_bytes, used_bytes, free_bytes }| {
        let name = match item.location.file_system() {
            "file:" => "file:///",
            name => name,
        };
        if arguments.has(JSON.name) {
            let line = json!({ "file_system": name, "size": total_bytes, "used": used_bytes, "available": free_bytes });
            return shell.console.print(line);
        }
        let percentage = (100.0 * used_bytes as f64 / total_bytes as f64).round();
        rows.push([name.to_owned(), size(total_bytes), size(used_bytes), size(free_bytes), format!("{percentage}%")]);
        Ok(())
    };
    let capacity = async |item: &Item| item.location.capacity().await.map_err(item.blame());
    shell.walk(shell.expand_all(&arguments.operands_or("/")).await?, false, capacity, report).await?;
    print_table(shell.console, Some(["Filesystem", "Size", "Used", "Available", "Use%"]), rows, &[1, 2, 3, 4])
}

/// A table without rows has no header either.
fn print_table<const N: usize>(
    console: &Console,
    header: Option<[&str; N]>,
    mut rows: Vec<[String; N]>,
    flush_right: &[usize],
) -> Result<()> {
    if let Some(header) = header.filter(|_| !rows.is_empty()) {
        rows.insert(0, header.map(String::from));
    }
    format::table(&rows, flush_right).try_for_each(|line| console.print(line))
}

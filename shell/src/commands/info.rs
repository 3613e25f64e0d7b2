//! `-info`: all about a path, down to where its replicas are.

use howdah_client::BlockLocation;
use howdah_wire::mode;
use serde_json::{Value, json};

use super::{Command, JSON, MANY, RECURSIVE};
use crate::arguments::{Arguments, Syntax};
use crate::console::Console;
use crate::failure::Result;
use crate::format::{self, counted};
use crate::item::Item;
use crate::location::{Extent, Kind};
use crate::shell::Shell;

pub(super) const INFO: Command = Command {
    name: "info",
    usage: "[-R] <path> ...",
    summary: "Print a file's attributes, blocks and replicas, or a directory's totals",
    details: "A block is healthy, under-replicated, corrupt (every replica is damaged) or missing.",
    syntax: Syntax::new(&[RECURSIVE, JSON], 1..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

enum Details {
    File { is_open: bool, blocks: Vec<BlockLocation> },
    Directory(Extent),
}

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let report = |item: &Item, details| match arguments.has(JSON.name) {
        true => shell.console.print(to_json(item, &details)?),
        false => print(shell.console, item, &details),
    };
    shell.walk(shell.expand_all(&arguments.operands).await?, arguments.has(RECURSIVE.name), fetch, report).await
}

async fn fetch(item: &Item) -> Result<Details> {
    if item.is(Kind::Directory) {
        return item.measure().await.map(Details::Directory);
    }
    let (client, path) = item.in_cluster("Blocks")?;
    let (is_closed, blocks) =
        tokio::try_join!(client.is_file_closed(path), client.block_locations(path)).map_err(item.blame())?;
    Ok(Details::File { is_open: !is_closed, blocks })
}

fn health(block: &BlockLocation, replication: u16) -> &'static str {
    match block.replicas.len() {
        0 => "missing",
        _ if block.corrupt => "corrupt",
        count if count < replication.into() => "under-replicated",
        _ => "healthy",
    }
}

fn to_json(item: &Item, details: &Details) -> Result<Value> {
    let status = item.found()?;
    let mut object = format::attributes(&item.shown, status);
    match details {
        Details::Directory(extent) => object["contents"] = format::extent(extent),
        Details::File { is_open, blocks } => {
            let block = |block: &BlockLocation| {
                let replicas = block.replicas.iter().map(|replica| {
                    json!({ "address": replica.address, "host": replica.host_name, "rack": replica.rack, "node": replica.node_uuid })
                });
                json!({
                    "id": block.id,
                    "generation_stamp": block.generation_stamp,
                    "offset": block.offset_bytes,
                    "length": block.length_bytes,
                    "health": health(block, status.replication),
                    "replicas": replicas.collect::<Value>(),
                })
            };
            object["open"] = (*is_open).into();
            object["blocks"] = blocks.iter().map(block).collect();
        }
    }
    Ok(object)
}

fn print(console: &Console, item: &Item, details: &Details) -> Result<()> {
    let status = item.found()?;
    let row = |name: &str, value: String| console.print(format_args!("  {name:<13}{value}"));
    let size = |bytes: u64| match bytes {
        ..1_024 => counted(bytes, "byte", "bytes"),
        _ => format!("{bytes} bytes ({})", format::human_size(bytes)),
    };
    console.print(&item.shown)?;
    let acl = if status.has_acl { ", with an ACL" } else { "" };
    row("Owner", format!("{}:{}", status.owner, status.group))?;
    row("Mode", format!("{} ({:o}){acl}", mode::symbolic(status.mode), status.mode))?;
    row("Modified", format::timestamp(status.modified_ms).strftime("%Y-%m-%d %H:%M:%S UTC").to_string())?;
    match details {
        Details::Directory(extent) => {
            let directories = counted(extent.directories.saturating_sub(1), "directory", "directories");
            row("Holds", format!("{directories}, {}", counted(extent.files, "file", "files")))?;
            row("Length", size(extent.bytes))?;
            row("Consumes", size(extent.consumed_bytes))?;
            extent.name_quota.map_or(Ok(()), |quota| row("Name quota", quota.to_string()))?;
            extent.space_quota_bytes.map_or(Ok(()), |quota| row("Space quota", size(quota)))
        }
        Details::File { is_open, blocks } => {
            row("Length", size(status.length_bytes) + if *is_open { ", and open for writing" } else { "" })?;
            row("Block size", size(status.block_size_bytes))?;
            row("Replication", status.replication.to_string())?;
            blocks.iter().enumerate().try_for_each(|(index, block)| {
                let BlockLocation { id, generation_stamp, offset_bytes, length_bytes, .. } = block;
                let (length, health) = (counted(*length_bytes, "byte", "bytes"), health(block, status.replication));
                row(
                    &format!("Block {index}"),
                    format!("blk_{id}_{generation_stamp}, {length} at {offset_bytes}, {health}"),
                )?;
                block.replicas.iter().try_for_each(|replica| {
                    row("", format!("  {}  {}  {}", replica.address, replica.host_name, replica.rack))
                })
            })
        }
    }
}

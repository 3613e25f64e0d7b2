//! Listing the DataNodes, and following one through a change of its duty.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use howdah_client::{DatanodeStatus, Duty};
use howdah_web::format::{self, size, visible};
use serde_json::json;

use crate::report::{Inquiry, count, table};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Between two lines of progress.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn list(inquiry: &Inquiry) -> Result<()> {
    let nodes = inquiry.client()?.brief_status().await?.datanodes;
    let volumes = nodes.iter().flat_map(|node| node.volumes().iter().map(move |volume| (node, volume)));
    let volumes = volumes.map(|(node, volume)| {
        let state = match volume.is_full {
            _ if volume.has_failed() => format!("failed: {}", volume.failure),
            true => "full".to_owned(),
            false => "ok".to_owned(),
        };
        let [used, free] = [volume.used_bytes, volume.remaining_bytes].map(size);
        [&node.address, &volume.path, &format::count(volume.replica_count), &used, &free, &state].map(visible)
    });
    let volumes = table(["DataNode", "Volume", "Replicas", "Used", "Free", "State"], volumes, &[2, 3, 4]);
    let names = nodes.iter().map(|node| [&node.address, &node.uuid, &node.http_address].map(visible));
    let names = table(["DataNode", "Uuid", "HTTP"], names, &[]);
    inquiry.tell(&json!({ "datanodes": nodes }), format!("{}\n{volumes}\n{names}", overview(&nodes)))
}

/// A line for each node.
pub(crate) fn overview<'a>(nodes: impl IntoIterator<Item = &'a DatanodeStatus>) -> String {
    let rows = nodes.into_iter().map(|node| {
        let [replicas, used, free] = node.usage.as_ref().map_or([""; 3].map(String::from), |usage| {
            [format::count(usage.replica_count), size(usage.used_bytes), size(usage.remaining_bytes)]
        });
        [&node.address, &node.rack, &node.state(), &replicas, &used, &free, &work(node)].map(visible)
    });
    table(["DataNode", "Rack", "State", "Replicas", "Used", "Free", ""], rows, &[3, 4, 5])
}

/// What the node is busy with, or waits for.
fn work(node: &DatanodeStatus) -> String {
    let is_draining = matches!(node.duty(), Duty::Retiring | Duty::EnteringMaintenance);
    let repairs = node.repairs_queued + node.repairs_under_way;
    let parts = [
        node.blocks_to_drain.filter(|_| is_draining).map(|blocks| format!("{} to go", count(blocks, "block"))),
        (is_draining && node.open_blocks > 0).then(|| format!("{} being written", count(node.open_blocks, "block"))),
        node.maintenance_until_ms.map(|until_ms| format!("until {}", format::time(until_ms))),
        (repairs > 0).then(|| format!("{} to make", count(repairs, "repair"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Says what has become of a node, and with `wait` first sees its draining through.
pub(super) async fn follow(inquiry: &Inquiry, mut node: DatanodeStatus, wait: bool) -> Result<()> {
    let (client, mut last_line) = (inquiry.client()?, Instant::now());
    let goal = match node.duty() {
        Duty::Retiring => Duty::Retired,
        Duty::EnteringMaintenance => Duty::InMaintenance,
        settled => settled,
    };
    while wait && node.duty() != goal {
        tokio::time::sleep(POLL_INTERVAL).await;
        let (duty, status) = (node.duty(), client.brief_status().await?);
        let pause = if status.is_in_safe_mode { "; nothing is copied while safe mode is on" } else { "" };
        node = status
            .datanodes
            .into_iter()
            .find(|other| other.uuid == node.uuid)
            .context("a new DataNode has replaced it")?;
        ensure!([duty, goal].contains(&node.duty()), "gave up waiting: the DataNode is now {}", node.state());
        if last_line.elapsed() >= PROGRESS_INTERVAL {
            eprintln!("{}: {}{pause}", visible(&node.address), work(&node));
            last_line = Instant::now();
        }
    }
    let until = format::time(node.maintenance_until_ms());
    let news = match node.duty() {
        Duty::InService => "is in service".to_owned(),
        Duty::Retiring => "is retiring. Keep it running until `howdah admin nodes` says retired".to_owned(),
        Duty::Retired => "is retired, and can be stopped and removed".to_owned(),
        Duty::EnteringMaintenance => {
            "is entering maintenance. Keep it running until `howdah admin nodes` says in maintenance".to_owned()
        }
        Duty::InMaintenance => format!("is in maintenance until {until}, and can be stopped"),
    };
    inquiry.tell(&node, format!("The DataNode {} {news}.\n", visible(&node.address)))
}

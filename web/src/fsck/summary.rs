//! The totals at the end of a report, laid out as Hadoop's `fsck` does, because scripts search for them.

use std::collections::BTreeSet;

use howdah_client::{CheckTotals, ClusterStatus};

const STARS: &str = "\n  ********************************";

/// Always the same, since no file is erasure coded.
const ERASURE_CODED: &str = "
Erasure Coded Block Groups:
 Total size:\t0 B
 Total files:\t0
 Total block groups (validated):\t0
 Minimally erasure-coded block groups:\t0
 Over-erasure-coded block groups:\t0
 Under-erasure-coded block groups:\t0
 Unsatisfactory placement block groups:\t0
 Average block group size:\t0.0
 Missing block groups:\t\t0
 Corrupt block groups:\t\t0
 Missing internal blocks:\t0
 Blocks queued for replication:\t0
";

/// To Hadoop, a tree is healthy while it can be read.
pub(super) fn verdict(totals: &CheckTotals) -> &'static str {
    if totals.missing_blocks == 0 { "HEALTHY" } else { "CORRUPT" }
}

pub(super) fn of(totals: &CheckTotals, status: &ClusterStatus, default_replication: u32) -> String {
    let nodes = || status.datanodes.iter().filter(|node| node.live);
    let racks: BTreeSet<_> = nodes().map(|node| &node.rack).collect();
    let of_blocks = |count| share(count, totals.blocks);
    let aside = |number: u64, before: &str, after: &str| unless_zero(number, format!("{before}{number}{after}"));
    let wanted_replicas = if totals.replicas == 0 { 0 } else { totals.wanted_replicas };
    let average_bytes = totals.length_bytes.checked_div(totals.blocks);
    [
        format!("\nStatus: {}", verdict(totals)),
        format!("\n Number of data-nodes:\t{}", nodes().count()),
        format!("\n Number of racks:\t\t{}", racks.len()),
        format!("\n Total dirs:\t\t\t{}", totals.directories),
        "\n Total symlinks:\t\t0\n\nReplicated Blocks:".to_owned(),
        format!("\n Total size:\t{} B", totals.length_bytes),
        aside(totals.skipped_bytes, " (Total open files size: ", " B)"),
        format!("\n Total files:\t{}", totals.files),
        aside(totals.skipped_files, " (Files currently being written: ", ")"),
        format!("\n Total blocks (validated):\t{}", totals.blocks),
        average_bytes.map_or(String::new(), |bytes| format!(" (avg. block size {bytes} B)")),
        aside(totals.skipped_blocks, " (Total open file blocks (not validated): ", ")"),
        unless_zero(totals.missing_blocks, losses(totals)),
        format!("\n Minimally replicated blocks:\t{}", of_blocks(totals.blocks - totals.missing_blocks)),
        format!("\n Over-replicated blocks:\t{}", of_blocks(totals.over_replicated_blocks)),
        format!("\n Under-replicated blocks:\t{}", of_blocks(totals.under_replicated_blocks)),
        format!("\n Mis-replicated blocks:\t\t{}", of_blocks(totals.misplaced_blocks)),
        format!("\n Default replication factor:\t{default_replication}"),
        format!("\n Average block replication:\t{:?}", totals.replicas as f32 / totals.blocks.max(1) as f32),
        format!("\n Missing blocks:\t\t{}", totals.missing_blocks - totals.corrupt_blocks),
        format!("\n Corrupt blocks:\t\t{}", totals.corrupt_blocks),
        format!("\n Missing replicas:\t\t{}", share(totals.lacking_replicas, wanted_replicas)),
        aside(totals.retiring_replicas, "\n DecommissioningReplicas:\t", ""),
        aside(totals.maintenance_replicas, "\n InMaintenanceReplicas:\t", ""),
        "\n Blocks queued for replication:\t0\n".to_owned(),
        ERASURE_CODED.to_owned(),
    ]
    .concat()
}

fn losses(totals: &CheckTotals) -> String {
    let CheckTotals { corrupt_blocks, corrupt_bytes, .. } = *totals;
    let (blocks, bytes) = (totals.missing_blocks - corrupt_blocks, totals.missing_bytes - corrupt_bytes);
    [
        format!("{STARS}\n  UNDER MIN REPL'D BLOCKS:\t{}", share(totals.missing_blocks, totals.blocks)),
        format!("\n  MINIMAL BLOCK REPLICATION:\t1\n  CORRUPT FILES:\t{}", totals.unreadable_files),
        unless_zero(blocks, format!("\n  MISSING BLOCKS:\t{blocks}\n  MISSING SIZE:\t\t{bytes} B")),
        unless_zero(
            corrupt_blocks,
            format!("\n  CORRUPT BLOCKS: \t{corrupt_blocks}\n  CORRUPT SIZE:\t\t{corrupt_bytes} B"),
        ),
        STARS.to_owned(),
    ]
    .concat()
}

/// Such as `1 (33.333332 %)`.
fn share(part: u64, whole: u64) -> String {
    part.to_string() + &unless_zero(whole, format!(" ({:?} %)", (part * 100) as f32 / whole as f32))
}

fn unless_zero(number: u64, text: String) -> String {
    if number == 0 { String::new() } else { text }
}

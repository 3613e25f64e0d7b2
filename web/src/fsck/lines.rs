//! The lines about files and blocks, in the words of Hadoop's `fsck`, because scripts search for them.

use howdah_client::{Duty, FileHealth, Health};
use howdah_wire::proto::howdah::{BlockHealth, ReplicaHealth};

use crate::format::visible;

/// Hadoop names a replica's disk here, which the NameNode does not know.
const STORAGE: &str = "DS-0,DISK";

/// How much the flags ask to see.
pub(super) struct Style {
    pub(super) files: bool,
    pub(super) open_files: bool,
    blocks: bool,
    locations: bool,
    racks: bool,
    replica_details: bool,
    upgrade_domains: bool,
    maintenance: bool,
    pool: String,
}

impl Style {
    pub(super) fn new(has: impl Fn(&str) -> bool, pool: String) -> Style {
        Style {
            files: has("files"),
            open_files: has("openforwrite"),
            blocks: has("blocks"),
            locations: ["locations", "racks", "replicadetails", "upgradedomains"].into_iter().any(&has),
            racks: has("racks"),
            replica_details: has("replicadetails"),
            upgrade_domains: has("upgradedomains"),
            maintenance: has("maintenance"),
            pool,
        }
    }

    pub(super) fn file(&self, file: &FileHealth) -> String {
        let path = visible(&file.path);
        if file.is_directory {
            return if self.files { format!("{path} <dir>\n") } else { String::new() };
        }
        let mut text = String::new();
        if self.files || file.is_open {
            let (bytes, replication, count) = (file.length_bytes, file.replication, file.blocks.len());
            let ending = if file.is_open { ", OPENFORWRITE" } else { "" };
            text = format!("{path} {bytes} bytes, replicated: replication={replication}, {count} block(s){ending}: ");
        }
        text.extend(file.blocks.iter().map(|block| self.complaints(&path, block)));
        for (word, is_corrupt) in [("MISSING", false), ("CORRUPT", true)] {
            let lost = file.blocks.iter().filter(|block| block.is_missing && has_damage(block) == is_corrupt);
            let (count, bytes) = lost.fold((0, 0), |(count, bytes), block| (count + 1, bytes + block.length_bytes));
            let loss = format!("{word} {count} blocks of total size {bytes} B");
            match (count, self.files) {
                (0, _) => {}
                (_, true) => text += &format!(" {loss}\n"),
                (_, false) => text += &format!("\n{path}: {loss}."),
            }
        }
        if self.files && file.missing_blocks + file.under_replicated_blocks + file.misplaced_blocks == 0 {
            text += " OK\n";
        }
        if self.files && self.blocks {
            text.extend(file.blocks.iter().enumerate().map(|(number, block)| self.block(number, block)));
            text += "\n";
        }
        text
    }

    fn complaints(&self, path: &str, block: &BlockHealth) -> String {
        let (mut text, name) = (String::new(), self.name(block));
        let lead = if self.files { String::new() } else { format!("\n{path}: ") };
        if block.is_missing && has_damage(block) {
            text += &format!("\n{path}: CORRUPT blockpool {} block blk_{}\n", self.pool, block.id);
        }
        if block.is_under_replicated {
            let [retired, retiring, entering, maintained] = by_duty(block);
            text += &format!(
                "{lead} Under replicated {name}. Target Replicas is {} but found {} live replica(s), \
                 {retired} decommissioned replica(s), {retiring} decommissioning replica(s)",
                block.wanted, block.good
            );
            if self.maintenance {
                text +=
                    &format!(", {entering} entering maintenance replica(s) and {maintained} in maintenance replica(s)");
            }
            text += ".\n";
        }
        if block.is_misplaced {
            text += &format!(
                "{lead} Replica placement policy is violated for {name}. \
                 Block should be additionally replicated on 1 more rack(s).\n"
            );
        }
        text
    }

    fn block(&self, number: usize, block: &BlockHealth) -> String {
        let head = format!("{number}. {} len={}", self.name(block), block.length_bytes);
        let replicas: Vec<_> = block.replicas.iter().map(|replica| self.replica(replica)).collect();
        let places = if self.locations { format!("  [{}]", replicas.join(", ")) } else { String::new() };
        if block.is_open {
            format!("\nUnder Construction Block:\n{head} Expected_repl={}{places}", replicas.len())
        } else if block.is_missing && !has_damage(block) {
            format!("{head} MISSING!\n")
        } else {
            format!("{head} Live_repl={}{places}\n", block.good)
        }
    }

    fn replica(&self, replica: &ReplicaHealth) -> String {
        let mut text = match self.racks {
            true => format!("{}/{}", replica.rack, replica.address),
            false => format!("DatanodeInfoWithStorage[{},{STORAGE}]", replica.address),
        };
        if self.upgrade_domains {
            text += "(ud=undefined)";
        }
        if self.replica_details {
            let ordinary = if replica.health() == Health::Stale { "STALE_NODE" } else { "LIVE" };
            text += &format!("({})", exception(replica, self.maintenance).unwrap_or(ordinary));
        }
        visible(text)
    }

    fn name(&self, block: &BlockHealth) -> String {
        format!("{}:blk_{}_{}", self.pool, block.id, block.generation_stamp)
    }
}

fn has_damage(block: &BlockHealth) -> bool {
    block.replicas.iter().any(|replica| replica.is_damaged)
}

/// How many sound replicas are on nodes that are retired, retiring, entering maintenance, and in it.
fn by_duty(block: &BlockHealth) -> [usize; 4] {
    [Duty::Retired, Duty::Retiring, Duty::EnteringMaintenance, Duty::InMaintenance]
        .map(|duty| block.replicas.iter().filter(|replica| !replica.is_damaged && replica.duty() == duty).count())
}

fn exception(replica: &ReplicaHealth, shows_maintenance: bool) -> Option<&'static str> {
    match replica.duty() {
        _ if replica.is_damaged => Some("CORRUPT"),
        Duty::Retired => Some("DECOMMISSIONED"),
        Duty::Retiring => Some("DECOMMISSIONING"),
        Duty::EnteringMaintenance if shows_maintenance => Some("ENTERING MAINTENANCE"),
        Duty::InMaintenance if shows_maintenance => Some("IN MAINTENANCE"),
        _ => None,
    }
}

/// For `-list-corruptfileblocks`.
pub(super) fn missing_blocks(file: &FileHealth) -> String {
    let missing = file.blocks.iter().filter(|block| block.is_missing);
    missing.map(|block| format!("blk_{}\t{}\t{}\n", block.id, file.replication, visible(&file.path))).collect()
}

/// For `-blockId`. The file comes with that block alone.
pub(super) fn block_by_id(name: &str, file: &FileHealth, shows_maintenance: bool) -> String {
    let mut text = format!("\nBlock Id: {}\nBlock belongs to: {}\n", visible(name), visible(&file.path));
    for block in &file.blocks {
        let count = |wanted: fn(&ReplicaHealth) -> bool| block.replicas.iter().filter(|it| wanted(it)).count();
        let [retired, retiring, entering, maintained] = by_duty(block);
        let mut counts = vec![
            ("Expected", block.wanted as usize),
            ("live", block.good as usize),
            ("excess", block.good.saturating_sub(block.wanted) as usize),
            ("stale", count(|replica| replica.health() == Health::Stale)),
            ("decommissioned", retired),
            ("decommissioning", retiring),
        ];
        if shows_maintenance {
            counts.extend([("entering maintenance", entering), ("in maintenance", maintained)]);
        }
        counts.push(("corrupted", count(|replica| replica.is_damaged)));
        text.extend(counts.iter().map(|(kind, count)| format!("No. of {kind} Replica: {count}\n")));
        for replica in &block.replicas {
            let ordinary = if replica.health() == Health::Stale { "STALE" } else { "HEALTHY" };
            let state = exception(replica, shows_maintenance).unwrap_or(ordinary);
            let place = visible(format!("{}{}", replica.host_name, replica.rack));
            text += &format!("Block replica on datanode/rack: {place} is {state}\n");
        }
    }
    text
}

//! Hadoop's own client appends, truncates, recovers leases, replaces nodes and changes replication.

use howdah_client::BlockLocation;
use howdah_integration::{ApacheCluster, Cluster, Site, block_on, eventually};

use super::{STREAM_BYTES, Writer, assert_holds, stored_bytes};
use crate::client::path;

const MIB: usize = 1 << 20;

fn blocks(cluster: &Cluster, file: &str) -> Vec<BlockLocation> {
    block_on(cluster.client().block_locations(&path(file))).unwrap()
}

#[test]
fn appends_truncates_and_recoveries_on_one_node() {
    let cluster = Cluster::builder().datanodes(1).start();
    let writer = Writer::start(&cluster);
    writer.run(&["create /f 3", "close"]);
    for length in [0, 1, 510, 2, 600] {
        writer.run(&["append /f", &format!("write {length}"), "close"]);
    }
    writer.run(&["read /f -> 1113", "append /f", "close", "read /f -> 1113"]);
    assert_eq!(blocks(&cluster, "/f").len(), 1);
    writer.run(&["append-block /f", "write 10", "close", "read /f -> 1123"]);
    assert_eq!(blocks(&cluster, "/f").len(), 2);

    // Through a packed block, on a block's edge, through a plain block, and on a chunk's edge.
    for length in [1_118, 1_113, 700, 512, 1, 0] {
        writer.run(&[&format!("truncate /f {length} -> true"), &format!("read /f -> {length}")]);
    }
    writer.run(&["append /f", "write 900", "close", "truncate /f 600 -> true", "append /f", "write 1", "hsync"]);
    writer.run(&["read /f -> 601", "write 1", "hflush", "read /f -> 602", "write 5", "closed /f -> false"]);
    writer.run(&["recover /f -> true", "read /f -> 602"]);
    assert_ne!(writer.0.ask("hflush"), "done", "the old writer went on");
    writer.run(&["read /f -> 602", "create /empty 3", "recover /empty -> true", "read /empty -> 0"]);
}

#[test]
fn a_dead_writers_file_is_readable_after_a_crash_and_appendable_once_recovered() {
    let mut cluster = Cluster::start();
    let dead = Writer::start(&cluster);
    dead.run(&["create /one 3", "write 4", "hsync", "create /many 3"]);
    (0..20).for_each(|_| dead.run(&["write 100", "hsync"]));
    dead.run(&["create /old 3", "write 700", "close", "append /old", "write 1", "hflush"]);
    drop(dead);
    cluster.kill();
    cluster.restart();

    let heir = Writer::start(&cluster);
    for (file, length) in [("/one", 4), ("/many", 2_000), ("/old", 701)] {
        heir.run(&[&format!("read {file} -> {length}")]);
        assert!(heir.0.ask(&format!("append {file}")).contains("AlreadyBeingCreatedException"));
        heir.run(&[&format!("recover {file} -> true"), &format!("append {file}"), "write 4", "close"]);
        assert_holds(&cluster, file, length + 4);
        assert_eq!(blocks(&cluster, file)[0].replicas.len(), 3);
    }
}

#[test]
fn a_lease_that_is_not_renewed_is_taken_over_or_ends_by_itself() {
    // The limits are short only once the writer is gone, so that a slow machine cannot take its lease.
    let mut cluster = Cluster::start();
    Writer::start(&cluster).run(&["create /taken 3", "write 700", "hflush", "create /left 3", "write 9", "hflush"]);
    let client = cluster.client();

    cluster.stop();
    cluster.set("howdah.namenode.lease-soft-limit-sec", "200ms");
    cluster.restart();
    eventually("the lease lapsed", || block_on(async { client.append(&path("/taken")).await?.close().await }).is_ok());
    assert_holds(&cluster, "/taken", 700);
    assert!(!block_on(client.is_file_closed(&path("/left"))).unwrap());

    cluster.stop();
    cluster.set("dfs.namenode.lease-hard-limit-sec", "400ms");
    cluster.restart();
    eventually("the lease expired", || block_on(client.is_file_closed(&path("/left"))).unwrap());
    assert_eq!(block_on(client.stat(&path("/left"))).unwrap().length_bytes, 9);
}

#[test]
fn each_node_of_a_pipeline_is_replaced_in_turn() {
    let mut cluster = Cluster::builder().separate_roles().datanodes(6).start();
    let (writer, write) = (Writer::start(&cluster), format!("write {STREAM_BYTES}"));
    writer.run(&["create /f 3", "write 700", "hsync"]);
    let first = writer.pipeline(&cluster);
    cluster.kill_datanode(first[1]);
    writer.run(&["write 1", "hsync", "read /f -> 701", &write]);
    cluster.kill_datanode(first[0]);
    writer.run(&[&write, "close"]);
    cluster.kill_datanode(first[2]);
    writer.run(&["append /f", "write 1", "close"]);

    // None of the three that are left was there at the start, and any one of them has it all.
    assert_eq!(blocks(&cluster, "/f")[0].replicas.len(), 3);
    (1..=6).filter(|number| !first.contains(number)).take(2).for_each(|number| cluster.kill_datanode(number));
    assert_holds(&cluster, "/f", 2 * STREAM_BYTES + 702);
}

#[test]
fn replication_goes_up_and_down() {
    let mut cluster = Cluster::builder().separate_roles().start();
    let writer = Writer::start(&cluster);
    // One plain block and one packed.
    writer.run(&[&format!("create /f 1 {MIB} CRC32C 512"), &format!("write {}", MIB + 700), "close"]);
    for replication in [3, 1, 2, 3] {
        writer.run(&[&format!("replicate /f {replication} -> true")]);
        eventually("the NameNode and the DataNodes counted as many replicas as are wanted", || {
            let stored = (1..=3)
                .filter(|&number| stored_bytes(&cluster.datanode_dir(number).join("blocks")) > MIB as u64)
                .count();
            let located = blocks(&cluster, "/f").iter().all(|block| block.replicas.len() == replication);
            located && stored == replication
        });
    }
    (1..=2).for_each(|number| cluster.kill_datanode(number));
    assert_holds(&cluster, "/f", MIB + 700);
}

#[test]
fn file_checksums_are_hadoops() {
    let transcript = |site: &dyn Site| {
        let (writer, mut checksums) = (Writer::start(site), Vec::new());
        let layouts = ["CRC32C 512", "CRC32 512", "CRC32C 1024"];
        for (number, length) in [0, 1, 512, 300_001, MIB, 2 * MIB + 513].into_iter().enumerate() {
            for (variant, layout) in layouts.iter().enumerate() {
                let file = format!("/{number}-{variant}");
                writer.run(&[&format!("create {file} 1 {MIB} {layout}"), &format!("write {length}"), "close"]);
                for prefix in [length, length / 2, length.saturating_sub(1)] {
                    checksums.push(writer.0.ask(&format!("checksums {file} {prefix}")));
                }
            }
        }
        writer.run(&["append /3-0", "write 7", "close", "append /3-1", "write 700", "close"]);
        checksums.extend(["checksums /3-0", "checksums /3-1"].map(|step| writer.0.ask(step)));
        checksums
    };
    let ours = transcript(&Cluster::start());
    assert!(ours.iter().all(|line| line.starts_with("MD5-of-")), "{ours:#?}");
    assert_eq!(ours, transcript(&ApacheCluster::start()));
}

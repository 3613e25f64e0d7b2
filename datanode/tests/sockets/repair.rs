//! Finding damage, and copying replicas for the NameNode.

use std::{
    fs,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

use howdah_wire::{
    checksum::Checksum,
    proto::{
        hdfs::DatanodeId,
        node::{CopyReplicasRequest, InspectRequest, Replica, StoreRequest, store_request::Stored},
        transfer::Stage,
    },
};

use crate::{
    namenode::Heard,
    peer::{Peer, assert_stored, put},
    rig::{CLUSTER, LARGE, Rig, START, block, bytes, ipc, replica},
    upkeep::continuing,
};

const SCRUB_RATE: &str = "dfs.block.scanner.volume.bytes.per.second";

async fn copy(from: &DatanodeId, to: &DatanodeId, replicas: &[Replica]) -> Vec<u64> {
    let request = CopyReplicasRequest { registration: 1, replicas: replicas.to_vec(), target: Some(to.clone()) };
    ipc(from).call(&request).await.unwrap().copied
}

fn flip_last_byte(rig: &Rig, block_id: u64) {
    let file = fs::File::options().write(true).open(rig.dir(0).join(format!("blocks/00/blk_{block_id}"))).unwrap();
    file.write_all_at(&[!bytes(LARGE)[LARGE - 1]], LARGE as u64 - 1).unwrap();
}

fn digested(heard: &Heard) -> Vec<u64> {
    heard.reports.iter().flat_map(|report| &report.digests).map(|it| it.replica.unwrap().block_id).collect()
}

#[tokio::test]
async fn copies_replace_older_replicas_but_never_newer_ones() {
    let rig = Rig::start(3).await;
    let (ids, mut replicas) = (rig.ids(), Vec::new());
    for (id, old_length, length) in [(1, 10, 900), (2, 10, LARGE), (3, LARGE, 900), (4, LARGE + 1, LARGE)] {
        put(&block(id, 2), &ids[..1], &bytes(length)).await;
        put(&block(id, 1), &ids[1..2], &bytes(old_length)).await;
        put(&block(id, 3), &ids[2..], b"newer").await;
        replicas.push(replica(id, 2, length));
    }
    assert!(copy(&ids[0], &ids[1], &[replica(1, 2, 899), replica(2, 1, LARGE), replica(9, 1, 1)]).await.is_empty());
    rig.namenode.until(|heard| heard.reports.iter().any(|report| report.lost.contains(&9))).await;
    assert!(copy(&ids[0], &ids[2], &replicas).await.is_empty());
    assert_eq!(copy(&ids[0], &ids[1], &replicas).await, [1, 2, 3, 4]);
    for Replica { block_id, length, .. } in replicas {
        assert_stored(&ids[..2], &block(block_id, 2), &bytes(length as usize)).await;
        assert_stored(&ids[2..], &block(block_id, 3), b"newer").await;
    }
}

#[tokio::test]
async fn a_late_copy_with_other_bytes_leaves_a_sound_replica_alone() {
    let rig = Rig::start(2).await;
    let ids = rig.ids();
    for (id, length) in [(1, 900), (2, LARGE)] {
        put(&block(id, 1), &ids[..1], &vec![b'x'; length]).await;
        put(&block(id, 1), &ids[1..], &bytes(length)).await;
        assert!(copy(&ids[0], &ids[1], &[replica(id, 1, length)]).await.is_empty());
        assert_stored(&ids[1..], &block(id, 1), &bytes(length)).await;
    }
}

#[tokio::test]
async fn a_batch_keeps_its_sound_copies_and_refuses_the_rest() {
    let rig = Rig::start(1).await;
    let stored = |id, data: &[u8]| {
        let mut meta = Checksum::default().meta_header().to_vec();
        Checksum::default().append_sums(data, &mut meta);
        Stored { replica: Some(replica(id, 1, data.len())), meta, data: data.to_vec() }
    };
    let replicas = vec![
        stored(1, b"sound"),
        Stored { data: b"rotten".to_vec(), ..stored(2, b"intact") },
        Stored { replica: Some(replica(3, 1, 9)), ..stored(3, b"short") },
        Stored { meta: Vec::new(), ..stored(4, b"bare") },
        stored(5, &bytes(LARGE)),
    ];
    let (node, request) = (ipc(&rig.ids()[0]), StoreRequest { cluster_id: CLUSTER.into(), replicas });
    assert!(node.call(&StoreRequest { cluster_id: "theirs".into(), ..request.clone() }).await.is_err());
    let response = node.call(&request).await.unwrap();
    assert!(response.refused == [2, 3, 4, 5] && response.cause.contains("damaged"), "{response:?}");
    assert_stored(&rig.ids(), &block(1, 1), b"sound").await;
}

#[tokio::test]
async fn copies_keep_to_the_set_bandwidth() {
    let rig = Rig::start_with(2, &[("dfs.datanode.data.transfer.bandwidthPerSec", "2000000")]).await;
    let ids = rig.ids();
    for (id, length) in [(1, 200_000), (2, LARGE)] {
        put(&block(id, 1), &ids[..1], &bytes(length)).await;
        let began = Instant::now();
        assert_eq!(copy(&ids[0], &ids[1], &[replica(id, 1, length)]).await, [id]);
        assert!(began.elapsed() > Duration::from_micros(length as u64 / 3));
    }
}

#[tokio::test]
async fn damage_that_a_copy_an_append_or_an_inspection_meets_is_reported_and_repaired_in_place() {
    let (rig, data) = (Rig::start_with(2, &[(SCRUB_RATE, "0")]).await, bytes(LARGE));
    let (ids, replicas) = (rig.ids(), [1, 2, 3].map(|id| replica(id, 1, LARGE)));
    for id in 1..=3 {
        put(&block(id, 1), &ids, &data).await;
        flip_last_byte(&rig, id);
    }
    assert!(copy(&ids[0], &ids[1], &replicas[..1]).await.is_empty());
    let append = continuing(Stage::Append, &block(2, 1), &ids, LARGE, 2);
    assert!(Peer::connect(&ids[0]).await.ask(append).await.message().contains("damaged"));
    let inspection = |replicas: &[Replica]| InspectRequest { registration: 1, replicas: replicas.to_vec() };
    assert_eq!(ipc(&ids[0]).call(&inspection(&replicas[2..])).await.unwrap().sound, []);
    rig.namenode.until(|heard| replicas.iter().all(|&replica| heard.is_damaged(replica))).await;

    assert_eq!(copy(&ids[1], &ids[0], &replicas).await, [1, 2, 3]);
    assert_eq!(ipc(&ids[0]).call(&inspection(&replicas)).await.unwrap().sound.len(), 3);
    assert_stored(&ids, &block(1, 1), &data).await;
}

#[tokio::test]
async fn the_scrubber_finds_damage_and_a_restart_forgets_neither_that_nor_the_digests() {
    let mut rig = Rig::start_with(1, &[("dfs.datanode.scan.period.hours", "50ms"), (SCRUB_RATE, "1g")]).await;
    put(&block(1, 1), &rig.ids(), &bytes(LARGE)).await;
    put(&block(2, 1), &rig.ids(), b"packed").await;
    rig.namenode.until(|heard| digested(heard).contains(&2)).await;
    flip_last_byte(&rig, 1);
    rig.namenode.until(|heard| heard.is_damaged(replica(1, 1, LARGE))).await;

    rig.nodes.remove(0).stop().await;
    rig.namenode = rig.namenode.replace(CLUSTER, START).await;
    rig.settings = vec![(SCRUB_RATE.into(), "0".into())];
    rig.start_node(0).await;
    rig.namenode.until(|heard| digested(heard) == [2] && heard.is_damaged(replica(1, 1, LARGE))).await;
    assert_eq!(rig.namenode.heard().finalized().into_keys().collect::<Vec<_>>(), [2]);
}

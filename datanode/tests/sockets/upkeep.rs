//! Changing replicas that exist: appends, recoveries and a pipeline's newcomer. And the digests of replicas.

use howdah_wire::{
    checksum::{Checksum, crc32c},
    proto::{
        hdfs::{DatanodeId, DatanodeInfo, ExtendedBlock},
        node::{FenceRequest, SealRequest, fence_response::Condition},
        transfer::*,
    },
    transfer::Operation,
};
use md5::{Digest, Md5};

use crate::{
    peer::{Peer, assert_stored, create, header, packet, put},
    rig::{LARGE, Rig, block, bytes, ipc, replica},
};

/// A request to go on with a block of so many bytes under a stamp.
pub(crate) fn continuing(
    stage: Stage,
    block: &ExtendedBlock,
    nodes: &[DatanodeId],
    length: usize,
    stamp: u64,
) -> Operation {
    Operation::Write(WriteBlock {
        stage: stage.into(),
        min_bytes_received: length as u64,
        max_bytes_received: length as u64,
        latest_generation_stamp: stamp,
        ..create(block, nodes)
    })
}

#[tokio::test]
async fn an_append_may_keep_the_stamp_and_start_inside_a_chunk() {
    let rig = Rig::start(2).await;
    for (block, length) in [(block(1, 1), 700), (block(2, 1), LARGE)] {
        let (ids, data) = (rig.ids(), bytes(length + 1_000));
        put(&block, &ids, &data[..length]).await;
        let mut peer = Peer::connect(&ids[0]).await;
        assert!(peer.ask(continuing(Stage::Append, &block, &ids, length, 1)).await.is_success());
        assert_stored(&ids, &block, &data[..length]).await;
        peer.deliver(&packet(0, length, &data[length..][..3]), 2).await;
        peer.deliver(&packet(1, length + 3, &data[length + 3..]), 2).await;
        peer.deliver(&packet(2, data.len(), &[]), 2).await;
        assert_stored(&ids, &block, &data).await;
    }
}

#[tokio::test]
async fn an_append_that_reached_only_some_nodes_is_set_up_again() {
    let (rig, data) = (Rig::start(2).await, bytes(900));
    let ids = rig.ids();
    put(&block(1, 1), &ids, &data[..600]).await;
    let (mut first, mut second) = (Peer::connect(&ids[0]).await, Peer::connect(&ids[0]).await);
    assert!(first.ask(continuing(Stage::Append, &block(1, 1), &ids[..1], 600, 2)).await.is_success());
    assert!(second.ask(continuing(Stage::AppendRecovery, &block(1, 1), &ids, 600, 3)).await.is_success());
    first.send(&packet(0, 600, b"late")).await;
    assert_eq!(first.failure().await, (0, Status::Error));
    second.deliver(&packet(0, 512, &data[512..]), 2).await;
    second.deliver(&packet(1, 900, &[]), 2).await;
    assert_stored(&ids, &block(1, 3), &data).await;
}

#[tokio::test]
async fn a_fence_shuts_writers_out_and_a_seal_cuts_what_they_left() {
    let (rig, data) = (Rig::start(1).await, bytes(1_000));
    let (ids, node) = (rig.ids(), ipc(&rig.ids()[0]));
    let fence = |block_id, recovery_stamp| FenceRequest { block_id, recovery_stamp, registration: 1 };
    let seal = |stamp, length| SealRequest { replica: Some(replica(1, stamp, length)), registration: 1 };
    let mut writer = Peer::writing(&block(1, 1), &ids).await;
    writer.deliver(&packet(0, 0, &data), 1).await;

    assert!(node.call(&FenceRequest { registration: 2, ..fence(1, 9) }).await.is_err());
    assert!(node.call(&seal(5, 700)).await.is_err(), "sealed without a fence");
    let left = node.call(&fence(1, 5)).await.unwrap();
    assert_eq!((left.condition(), left.replica), (Condition::Written, Some(replica(1, 1, 1_000))));
    writer.send(&packet(1, 1_000, b"more")).await;
    assert_eq!(writer.failure().await, (0, Status::Error));
    let repair = continuing(Stage::StreamingRecovery, &block(1, 1), &ids, 1_000, 4);
    assert!(Peer::connect(&ids[0]).await.ask(repair).await.message().contains("being recovered"));
    assert!(node.call(&fence(1, 4)).await.is_err() && node.call(&seal(5, 1_001)).await.is_err());

    for _repeat in 0..2 {
        node.call(&seal(5, 700)).await.unwrap();
    }
    assert_stored(&ids, &block(1, 5), &data[..700]).await;
    rig.namenode.until(|heard| heard.finalized().get(&1).copied() == Some(replica(1, 5, 700))).await;

    assert_eq!(node.call(&fence(2, 5)).await.unwrap().condition(), Condition::Absent);
    let late = Operation::Write(create(&block(2, 1), &ids));
    assert!(Peer::connect(&ids[0]).await.ask(late).await.message().contains("being recovered"));
}

#[tokio::test]
async fn a_newcomer_gets_an_open_replica_and_joins_the_pipeline() {
    let rig = Rig::start(2).await;
    for (id, length) in [(1, 0), (2, 700), (3, LARGE)] {
        let (ids, data) = (rig.ids(), bytes(length + 9));
        let mut writer = Peer::writing(&block(id, 1), &ids[..1]).await;
        if length > 0 {
            writer.deliver(&packet(0, 0, &data[..length]), 1).await;
        }
        let targets = vec![DatanodeInfo { id: ids[1].clone(), ..DatanodeInfo::default() }];
        let transfer = TransferBlock { header: header(&block(id, 1)), targets, ..TransferBlock::default() };
        let mut peer = Peer::connect(&ids[0]).await;
        assert!(peer.ask(Operation::Transfer(transfer)).await.is_success());
        assert!(peer.ask(continuing(Stage::StreamingRecovery, &block(id, 1), &ids, length, 2)).await.is_success());
        peer.deliver(&packet(1, length, &data[length..]), 2).await;
        peer.deliver(&packet(2, data.len(), &[]), 2).await;
        assert_stored(&ids, &block(id, 2), &data).await;
    }
}

#[tokio::test]
async fn digests_cover_any_prefix() {
    let (rig, data) = (Rig::start(1).await, bytes(LARGE));
    put(&block(1, 1), &rig.ids(), &data).await;
    let digest = async |length: usize, kind: BlockChecksumType, stripe_length| {
        let header = header(&ExtendedBlock { length: Some(length as u64), ..block(1, 1) }).base;
        let options = Some(BlockChecksumOptions { checksum_type: Some(kind.into()), stripe_length });
        let request = Operation::Checksum(BlockChecksum { header, options });
        Some(Peer::connect(&rig.ids()[0]).await.ask(request).await.block_checksum?.digest)
    };
    for prefix in [1, 512, 5_000, LARGE - 1, LARGE].map(|length| &data[..length]) {
        let mut sums = Vec::new();
        Checksum::default().append_sums(prefix, &mut sums);
        assert_eq!(digest(prefix.len(), BlockChecksumType::Md5OfCrcs, None).await.unwrap(), Md5::digest(sums).to_vec());
        for stripe_bytes in [1_024, LARGE] {
            let crcs: Vec<_> = prefix.chunks(stripe_bytes).flat_map(|stripe| crc32c(stripe).to_be_bytes()).collect();
            let composite = digest(prefix.len(), BlockChecksumType::CompositeCrc, Some(stripe_bytes as u64)).await;
            assert_eq!(composite.unwrap(), crcs);
        }
    }
    assert_eq!(digest(LARGE + 1, BlockChecksumType::Md5OfCrcs, None).await, None);
    assert_eq!(digest(LARGE, BlockChecksumType::CompositeCrc, Some(700)).await, None);
}

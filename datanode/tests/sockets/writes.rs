//! Write pipelines: what writers really send, bad packets, and nodes that fail.

use howdah_wire::{
    checksum::Checksum,
    packet::{Head, PACKET_BYTES_MAX},
    proto::{
        hdfs::{ChecksumType, DatanodeId},
        transfer::{OperationResponse, PipelineAck, Stage, Status, WriteBlock},
    },
    transfer::Operation,
};
use tokio::{io::BufReader, net::TcpListener};

use crate::{
    peer::{Peer, assert_stored, create, packet, packet_with, put},
    rig::{LARGE, Rig, block, bytes},
};

/// Gives block 1 the stamp 2 on a pipeline.
async fn recover(pipeline: &[DatanodeId], stage: Stage, acknowledged_bytes: usize, sent_bytes: usize) -> Peer {
    let request = WriteBlock {
        stage: stage.into(),
        latest_generation_stamp: 2,
        min_bytes_received: acknowledged_bytes as u64,
        max_bytes_received: sent_bytes as u64,
        ..create(&block(1, 1), pipeline)
    };
    let mut peer = Peer::connect(&pipeline[0]).await;
    assert_eq!(peer.ask(Operation::Write(request)).await, OperationResponse::success());
    peer
}

/// A port that a test answers itself, and its id as a node.
async fn stand_in() -> (TcpListener, DatanodeId) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let transfer_port = listener.local_addr().unwrap().port().into();
    (listener, DatanodeId { ip_address: "127.0.0.1".into(), transfer_port, ..DatanodeId::default() })
}

async fn accept_write(listener: &TcpListener) -> Peer {
    let mut peer = Peer(BufReader::new(listener.accept().await.unwrap().0));
    peer.send_message(&OperationResponse::success()).await;
    peer
}

#[tokio::test]
async fn blocks_of_every_kind_reach_all_three_nodes_over_one_connection() {
    let rig = Rig::start(3).await;
    let mut peer = Peer::connect(&rig.ids()[0]).await;
    for length in [0, 1, 512, 513, 256 << 10, (256 << 10) + 1, 9 << 20] {
        peer.put(&block(length as u64, 1), &rig.ids(), &bytes(length)).await;
        assert_stored(&rig.ids(), &block(length as u64, 1), &bytes(length)).await;
        rig.namenode
            .until(|heard| heard.finalized().get(&(length as u64)).is_some_and(|it| it.length == length as u64))
            .await;
    }
}

#[tokio::test]
async fn the_largest_packet_passes_through_a_pipeline() {
    let (rig, data) = (Rig::start(2).await, bytes(PACKET_BYTES_MAX / 516 * 512));
    let mut peer = Peer::writing(&block(1, 1), &rig.ids()).await;
    peer.deliver(&packet(0, 0, &data), 2).await;
    peer.deliver(&packet(1, data.len(), &[]), 2).await;
    assert_stored(&rig.ids(), &block(1, 1), &data).await;
}

#[tokio::test]
async fn flushes_of_java_and_go_heartbeats_and_repeats_all_add_up() {
    let (rig, data) = (Rig::start(2).await, bytes(1_100));
    let mut peer = Peer::writing(&block(1, 1), &rig.ids()).await;
    let checksum = Checksum::default();
    for packet in [
        packet(4, 0, &data[..100]),
        packet(5, 0, &data[..600]),
        packet_with(Head::heartbeat(), checksum, &[]),
        packet(6, 600, &data[600..700]),
        packet(7, 0, &data[..512]),
        packet_with(Head { offset_bytes: 512, sequence: 8, sync: true, ..Head::default() }, checksum, &data[512..]),
        packet(9, 1_100, &[]),
    ] {
        peer.deliver(&packet, 2).await;
    }
    assert_stored(&rig.ids(), &block(1, 1), &data).await;
}

#[tokio::test]
async fn other_checksums_are_kept_and_missing_ones_are_supplied() {
    let (rig, data) = (Rig::start(1).await, bytes(5_000));
    for (id, kind, chunk_bytes) in
        [(1, ChecksumType::Crc32, 100), (2, ChecksumType::None, 4_096), (3, ChecksumType::Crc32c, 1)]
    {
        let (checksum, mut peer) = (Checksum::new(kind, chunk_bytes).unwrap(), Peer::connect(&rig.ids()[0]).await);
        let request = WriteBlock { checksum: checksum.into(), ..create(&block(id, 1), &rig.ids()) };
        assert!(peer.ask(Operation::Write(request)).await.is_success());
        peer.deliver(&packet_with(Head::default(), checksum, &data), 1).await;
        peer.deliver(&packet(1, data.len(), &[]), 1).await;
        assert_stored(&rig.ids(), &block(id, 1), &data).await;
    }
}

#[tokio::test]
async fn a_bad_packet_ends_only_its_own_connection_and_stores_nothing() {
    let rig = Rig::start(1).await;
    let mut bystander = Peer::writing(&block(100, 1), &rig.ids()).await;
    let mut flipped = packet(0, 0, b"data");
    *flipped.last_mut().unwrap() ^= 1;
    let cases = [
        (flipped, Status::ErrorChecksum),
        (packet(0, 512, b"after a gap"), Status::Error),
        (
            packet_with(Head::default(), Checksum::default().with_kind(ChecksumType::None), b"no sums"),
            Status::ErrorInvalid,
        ),
        (vec![0x7F, 0xFF, 0xFF, 0xFF, 0, 25], Status::ErrorInvalid),
        (vec![0, 0, 0, 4, 0, 2, 0xFF, 0xFF], Status::ErrorInvalid),
    ];
    for (id, (packet, status)) in (0..).zip(cases) {
        let mut peer = Peer::writing(&block(id, 1), &rig.ids()).await;
        peer.send(&packet).await;
        assert_eq!(peer.failure().await, (0, status), "case {id}");
        assert!(peer.is_closed().await);
        assert_stored(&rig.ids(), &block(id, 1), &[]).await;
    }
    bystander.deliver(&packet(0, 0, b"unharmed"), 1).await;
}

#[tokio::test]
async fn refusals_give_their_cause() {
    let rig = Rig::start(1).await;
    put(&block(1, 1), &rig.ids(), b"there").await;
    let mut foreign = create(&block(2, 1), &rig.ids());
    foreign.header.base.block.pool_id = "theirs".into();
    let at = |stage: Stage| WriteBlock { stage: stage.into(), ..create(&block(1, 1), &rig.ids()) };
    for (request, status, cause) in [
        (at(Stage::Create), Status::ErrorExists, "already has"),
        (at(Stage::Append), Status::Error, "5 bytes"),
        (
            WriteBlock { latest_generation_stamp: 2, max_bytes_received: 5, ..at(Stage::StreamingRecovery) },
            Status::Error,
            "finalized",
        ),
        (at(Stage::CloseRecovery), Status::Error, "the writer expects"),
        (WriteBlock { stage: 99, ..at(Stage::Create) }, Status::ErrorInvalid, "stage 99"),
        (foreign, Status::Error, "another cluster"),
    ] {
        let response = Peer::connect(&rig.ids()[0]).await.ask(Operation::Write(request)).await;
        assert!(response.status() == status && response.message().contains(cause), "{response:?}");
    }
    assert_stored(&rig.ids(), &block(1, 1), b"there").await;
}

#[tokio::test]
async fn set_up_names_the_first_node_that_failed() {
    let rig = Rig::start(3).await;
    let ids = rig.ids();
    let (listener, rude) = stand_in().await;
    tokio::spawn(async move { drop(listener.accept().await) });
    put(&block(2, 1), &ids[2..], b"in the way").await;
    for (id, last) in [(1, rude), (2, ids[2].clone())] {
        let request = create(&block(id, 1), &[ids[0].clone(), ids[1].clone(), last.clone()]);
        let response = Peer::connect(&ids[0]).await.ask(Operation::Write(request)).await;
        assert!(!response.is_success() && response.first_bad_link() == last.transfer_address(), "{response:?}");
    }
}

#[tokio::test]
async fn a_write_goes_on_without_a_node_that_stops() {
    for (stopped, length) in [(1, 2_000), (2, LARGE)] {
        let (mut rig, data) = (Rig::start(3).await, bytes(length + 1_000));
        let mut peer = Peer::writing(&block(1, 1), &rig.ids()).await;
        peer.deliver(&packet(0, 0, &data[..length]), 3).await;
        rig.nodes.remove(stopped).stop().await;
        let resent = length / 512 * 512;
        peer.send(&packet(1, resent, &data[resent..])).await;
        assert_eq!(peer.failure().await, (stopped, Status::Error));

        let mut peer = recover(&rig.ids(), Stage::StreamingRecovery, length, data.len()).await;
        peer.deliver(&packet(1, resent, &data[resent..]), 2).await;
        peer.deliver(&packet(2, data.len(), &[]), 2).await;
        assert_stored(&rig.ids(), &block(1, 2), &data).await;
    }
}

#[tokio::test]
async fn a_failed_close_is_finished_whether_or_not_it_reached_a_node() {
    for data in [bytes(2_000), bytes(LARGE)] {
        let rig = Rig::start(2).await;
        put(&block(1, 1), &rig.ids()[..1], &data).await;
        let mut stalled = Peer::writing(&block(1, 1), &rig.ids()[1..]).await;
        stalled.deliver(&packet(0, 0, &data), 1).await;
        recover(&rig.ids(), Stage::CloseRecovery, data.len(), data.len()).await;
        assert_stored(&rig.ids(), &block(1, 2), &data).await;
        let restamped = |heard: &crate::namenode::Heard| {
            heard.reports.iter().flat_map(|report| &report.finalized).filter(|it| it.generation_stamp == 2).count()
        };
        rig.namenode.until(|heard| restamped(heard) >= 2).await;
    }
}

#[tokio::test]
async fn a_node_that_stops_reading_is_blamed_and_earlier_acknowledgements_still_arrive() {
    let rig = Rig::start_with(1, &[("dfs.client.socket-timeout", "2000")]).await;
    let (listener, silent) = stand_in().await;
    let (block, pipeline) = (block(1, 1), [rig.ids()[0].clone(), silent]);
    let (mut peer, mut silent) = tokio::join!(Peer::writing(&block, &pipeline), accept_write(&listener));
    peer.send(&packet(0, 0, &bytes(512))).await;
    peer.send(&packet(1, 512, &bytes(12 << 20))).await;
    silent.0.get_ref().readable().await.unwrap();
    silent.send_message(&PipelineAck::new(0, [Status::Success])).await;
    assert_eq!(peer.receive::<PipelineAck>().await, PipelineAck::new(0, [Status::Success; 2]));
    assert_eq!(peer.failure().await, (1, Status::Error));
}

#[tokio::test]
async fn stopping_ends_transfers_and_keeps_what_an_open_replica_had() {
    let mut rig = Rig::start(1).await;
    let mut peer = Peer::writing(&block(1, 1), &rig.ids()).await;
    peer.deliver(&packet(0, 0, b"flushed"), 1).await;
    rig.nodes.remove(0).stop().await;
    assert!(peer.is_closed().await);
    rig.start_node(0).await;
    assert_eq!(rig.namenode.heard().reports.last().unwrap().unfinished[0].length, 7);
    assert_stored(&rig.ids(), &block(1, 1), b"flushed").await;
}

//! Reads over TCP, by short circuit, and of replicas that are still open.

use std::io::{Read, Write};

use howdah_wire::{
    Kind, checksum::Checksum, proto::transfer::GetReplicaVisibleLengthRequest, rpc, transfer::short_circuit,
};

use crate::{
    peer::{Peer, packet, put},
    rig::{LARGE, Rig, block, bytes},
};

#[tokio::test]
async fn one_connection_reads_any_range_of_packed_and_plain_replicas() {
    let (rig, mut random) = (Rig::start(1).await, fastrand::Rng::with_seed(1));
    for (id, data) in [(1, bytes(100_001)), (2, bytes(LARGE))] {
        put(&block(id, 5), &rig.ids(), &data).await;
        let mut peer = Peer::connect(&rig.ids()[0]).await;
        for length in [1, 511, 513, 20_000, 100_000, data.len()] {
            for offset in [0, random.usize(..=data.len() - length), data.len() - length] {
                assert!(peer.read(&block(id, 4), offset, length).await.unwrap() == data[offset..][..length]);
            }
        }
        assert!(peer.read(&block(id, 6), 0, 1).await.unwrap_err().contains("stale"));
    }
}

#[tokio::test]
async fn an_open_replica_shows_what_was_acknowledged() {
    let rig = Rig::start(2).await;
    let mut writer = Peer::writing(&block(1, 1), &rig.ids()).await;
    writer.deliver(&packet(0, 0, b"one\n"), 2).await;
    for node in rig.ids() {
        let ipc = rpc::Client::new(format!("{}:{}", node.ip_address, node.ipc_port), "test");
        assert_eq!(ipc.call(&GetReplicaVisibleLengthRequest { block: block(1, 1) }).await.unwrap().length, 4);
        assert_eq!(Peer::connect(&node).await.read(&block(1, 1), 0, 4).await.unwrap(), b"one\n");
        let missing = ipc.call(&GetReplicaVisibleLengthRequest { block: block(2, 1) }).await;
        assert!(matches!(missing, Err(rpc::Error::Remote(it)) if it.kind == Kind::ReplicaNotFound));
    }
}

#[tokio::test]
async fn only_finalized_plain_replicas_are_handed_over_and_only_for_reading() {
    let (rig, data) = (Rig::start(1).await, bytes(LARGE));
    let node = rig.ids().remove(0);
    put(&block(1, 1), &rig.ids(), &data).await;
    put(&block(2, 1), &rig.ids(), b"packed").await;
    let mut writer = Peer::writing(&block(3, 1), &rig.ids()).await;
    writer.deliver(&packet(0, 0, &data), 1).await;

    let mut files = short_circuit::request(&node, &block(1, 1)).await.unwrap();
    let (mut handed, mut meta) = (Vec::new(), Vec::new());
    files.data.read_to_end(&mut handed).and(files.meta.read_to_end(&mut meta)).unwrap();
    let mut expected_meta = Checksum::default().meta_header().to_vec();
    Checksum::default().append_sums(&data, &mut expected_meta);
    assert!(handed == data && meta == expected_meta);
    assert!(files.data.write(b"x").is_err() && files.meta.write(b"x").is_err());

    for (block, cause) in [(block(1, 2), "stale"), (block(2, 1), "over TCP"), (block(3, 1), "over TCP")] {
        let refusal = short_circuit::request(&node, &block).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }

    let on_a_copy_of_its_directory = howdah_wire::proto::hdfs::DatanodeId { transfer_port: 1, ..node };
    assert!(short_circuit::request(&on_a_copy_of_its_directory, &block(1, 1)).await.is_err());
}

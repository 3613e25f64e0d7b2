//! Reads and writes outlive DataNodes that are killed or fall silent.

use howdah_client::{Client, CreateOptions, DfsPath, Error};
use howdah_integration::{Cluster, Signal, Site, assert_same_bytes, eventually, seeded_bytes};

use super::{KIB, MIB, SHORT_CIRCUIT, blocks_of, client_with, path, read_on, store};

/// More than a writer buffers and keeps in flight, so some of it is acknowledged when the call returns.
const PAST_THE_WINDOW: usize = 24 * MIB;

async fn replica_counts(client: &Client, file: &DfsPath) -> Vec<usize> {
    client.block_locations(file).await.unwrap().iter().map(|block| block.replicas.len()).collect()
}

/// Leaves the site with one of its three DataNodes.
pub(super) async fn one_node_after_another_dies(site: &dyn Site) {
    let kill = |number: usize| {
        site.servers()[number].signal(Signal::KILL);
        eventually("the DataNode ended", || !site.servers()[number].is_running());
    };
    let client = client_with(site, &[(SHORT_CIRCUIT, "false")]);
    let (before, during, closing, after) = (path("/before"), path("/during"), path("/closing"), path("/after"));
    let data = seeded_bytes(1, 2 * PAST_THE_WINDOW + 1);
    store(&client, &before, blocks_of(MIB), &data[..6 * MIB]).await;

    let mut writer = client.create(&during, CreateOptions::default()).await.unwrap();
    let mut idle = client.create(&closing, CreateOptions::default()).await.unwrap();
    idle.write_bytes(data[..MIB].to_vec().into()).await.unwrap();
    for (number, piece) in [1, 2].into_iter().zip(data.chunks(PAST_THE_WINDOW)) {
        writer.write_all(piece).await.unwrap();
        kill(number);
    }
    writer.write_all(&data[2 * PAST_THE_WINDOW..]).await.unwrap();
    writer.close().await.unwrap();
    idle.close().await.unwrap();
    // The NameNode still takes the dead nodes for live, and offers them for new blocks.
    store(&client, &after, blocks_of(MIB), &data[..2 * MIB]).await;
    for small in (0..6).map(|number| path(&format!("/small/{number}"))) {
        client.write(&small, &data[..250 * KIB]).await.unwrap();
        assert_same_bytes(&client.read(&small).await.unwrap(), &data[..250 * KIB], small.as_str());
    }

    for (file, size) in [(&before, 6 * MIB), (&during, data.len()), (&closing, MIB), (&after, 2 * MIB)] {
        assert_same_bytes(&client.read(file).await.unwrap(), &data[..size], file.as_str());
    }
    assert_eq!(replica_counts(&client, &during).await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_node_is_enough() {
    one_node_after_another_dies(&Cluster::builder().separate_roles().start()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_loses_only_the_node_that_died_wherever_it_stood() {
    let data = seeded_bytes(2, PAST_THE_WINDOW + 3 * MIB + 1);
    let mut cluster = Cluster::builder().separate_roles().start();
    let client = cluster.client();
    let nodes = cluster.status().datanodes.into_iter().map(|node| node.info.unwrap().id.transfer_address());
    let mut options = CreateOptions { favored_nodes: nodes.collect(), ..CreateOptions::default() };
    // Each node stands first, in the middle and last in one of the three pipelines.
    let mut writers = Vec::new();
    for file in ["/1", "/2", "/3"].map(path) {
        options.favored_nodes.rotate_left(1);
        let mut writer = client.create(&file, options.clone()).await.unwrap();
        writer.write_all(&data[..PAST_THE_WINDOW]).await.unwrap();
        writers.push((file, writer));
    }
    cluster.kill_datanode(2);

    for (file, mut writer) in writers {
        writer.write_all(&data[PAST_THE_WINDOW..]).await.unwrap();
        writer.close().await.unwrap();
        assert_eq!(replica_counts(&client, &file).await, [2]);
        for replica in &client.block_locations(&file).await.unwrap()[0].replicas {
            let mut reader = client.open(&file).await.unwrap().prefer_node(&replica.node_uuid);
            assert_same_bytes(&read_on(&mut reader).await.0, &data, file.as_str());
        }
    }
    assert_eq!(cluster.status().corrupt_replica_count, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_under_way_moves_on_from_a_dead_and_from_a_silent_node() {
    let mut cluster = Cluster::builder().separate_roles().start();
    let (file, data) = (path("/file"), seeded_bytes(3, PAST_THE_WINDOW));
    store(&cluster.client(), &file, CreateOptions::default(), &data).await;
    let client = client_with(&cluster, &[(SHORT_CIRCUIT, "false"), ("dfs.client.socket-timeout", "1000")]);
    let mut readers = Vec::new();
    for replica in &client.block_locations(&file).await.unwrap()[0].replicas {
        let mut reader = client.open(&file).await.unwrap().prefer_node(&replica.node_uuid);
        reader.next_chunk().await.unwrap();
        readers.push(reader);
    }
    cluster.kill_datanode(1);
    cluster.datanode(2).signal(Signal::STOP);

    for mut reader in readers {
        let rest = &data[reader.position() as usize..];
        assert_same_bytes(&read_on(&mut reader).await.0, rest, "the rest of the file");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_its_only_node_gone_a_local_read_goes_on_and_all_else_fails_by_name() {
    let mut cluster = Cluster::builder().separate_roles().datanodes(1).start();
    let (client, over_tcp) = (cluster.client(), client_with(&cluster, &[(SHORT_CIRCUIT, "false")]));
    let (file, data) = (path("/file"), seeded_bytes(4, PAST_THE_WINDOW));
    store(&client, &file, CreateOptions::default(), &data).await;
    let (mut local, mut remote) = (client.open(&file).await.unwrap(), over_tcp.open(&file).await.unwrap());
    let first = local.next_chunk().await.unwrap().unwrap();
    let mut writer = client.create(&path("/unfinished"), CreateOptions::default()).await.unwrap();
    writer.write_all(&data).await.unwrap();
    cluster.kill_datanode(1);

    assert_same_bytes(&read_on(&mut local).await.0, &data[first.len()..], "the rest, from the replica's files");
    assert!(matches!(remote.next_chunk().await, Err(Error::Unreadable { offset_bytes: 0, .. })));
    assert!(matches!(writer.close().await, Err(Error::Unwritable { .. })));
    assert!(client.write(&path("/new"), b"data").await.is_err());
    assert_eq!(client.try_stat(&path("/new")).await.unwrap(), None);

    // The node comes back on other ports, which the reader has to learn from the NameNode.
    cluster.restart();
    eventually("the NameNode heard of the replica", || cluster.status().missing_block_count == 0);
    assert_same_bytes(&read_on(&mut remote).await.0, &data, "the file, after the restart");
}

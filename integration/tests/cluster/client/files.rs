//! Bytes come back as they were written, through every call that reads or writes.

use std::io::{BufRead, Read, Seek, SeekFrom, Write};

use futures_util::FutureExt;
use howdah_client::{CreateOptions, Error};
use howdah_integration::{Cluster, Site, assert_same_bytes, seeded_bytes};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::task::spawn_blocking;

use super::{KIB, MIB, SHORT_CIRCUIT, blocks_of, client_with, path, read_on, store};

#[tokio::test(flavor = "multi_thread")]
async fn files_of_every_size_come_back_whole() {
    sizes_at_every_edge(&Cluster::start()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn all_ways_to_read_agree() {
    every_way_to_read(&Cluster::start()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn all_ways_to_write_agree() {
    every_way_to_write(&Cluster::start()).await;
}

pub(super) async fn sizes_at_every_edge(site: &dyn Site) {
    // Not a whole number of packets, so that a block's edge cuts one.
    const BLOCK: usize = MIB + 512;
    let (client, over_tcp) = (site.client(), client_with(site, &[(SHORT_CIRCUIT, "false")]));
    let edges = [1, 512, 64 * KIB, 256 * KIB, 512 * KIB, MIB, BLOCK, 2 * BLOCK];
    for size in edges.into_iter().flat_map(|edge| [edge - 1, edge, edge + 1]) {
        let (file, data) = (path(&format!("/sizes/{size}")), seeded_bytes(size as u64, size));
        store(&client, &file, blocks_of(BLOCK), &data).await;
        let lengths = client.block_locations(&file).await.unwrap().into_iter().map(|block| block.length_bytes as usize);
        assert!(lengths.eq(data.chunks(BLOCK).map(<[u8]>::len)), "the blocks of {file}");
        for client in [&client, &over_tcp] {
            assert_same_bytes(&client.read(&file).await.unwrap(), &data, file.as_str());
            assert_same_bytes(&read_on(&mut client.open(&file).await.unwrap()).await.0, &data, file.as_str());
        }
    }
}

pub(super) async fn every_way_to_read(site: &dyn Site) {
    let (file, data) = (path("/read"), seeded_bytes(1, 3 * MIB + 777));
    store(&site.client(), &file, blocks_of(MIB), &data).await;
    for short_circuit in ["true", "false"] {
        let mut reader = client_with(site, &[(SHORT_CIRCUIT, short_circuit)]).open(&file).await.unwrap();
        let mut random = fastrand::Rng::with_seed(2);
        for step in 0..200 {
            // Near the last read, near a block's edge, or anywhere, up to past the end.
            let places = [reader.position() as usize, random.usize(..=3) * MIB, random.usize(..data.len()), data.len()];
            let start = (random.choice(places).unwrap() + random.usize(..2_000)).saturating_sub(1_000);
            let size_max = 1 << random.u32(..21);
            let mut buffer = vec![0; random.usize(..size_max)];
            let expected = &data[start.min(data.len())..data.len().min(start + buffer.len())];
            reader.seek(SeekFrom::Start(start as u64)).await.unwrap();
            if random.bool() {
                // A read that is given up halfway must leave no trace.
                reader.read_into(&mut buffer).now_or_never();
                reader.set_position(start as u64);
            }
            let mut length = 0;
            while length < buffer.len() {
                let rest = &mut buffer[length..];
                match match step % 3 {
                    0 => reader.read_at((start + length) as u64, rest).await.unwrap(),
                    1 => reader.read_into(rest).await.unwrap(),
                    _ => reader.read(rest).await.unwrap(),
                } {
                    0 => break,
                    read => length += read,
                }
            }
            assert_same_bytes(&buffer[..length], expected, &format!("step {step}, from {start}"));
        }

        let mut blocking = reader.into_blocking();
        let read_tail = move || {
            assert!(blocking.seek(SeekFrom::End(-4 * MIB as i64)).is_err());
            blocking.seek(SeekFrom::End(-2 * MIB as i64)).unwrap();
            let mut tail = Vec::new();
            blocking.read_until(b'\n', &mut tail).and_then(|_| blocking.read_to_end(&mut tail)).map(|_| tail)
        };
        let tail = spawn_blocking(read_tail).await.unwrap().unwrap();
        assert_same_bytes(&tail, &data[data.len() - 2 * MIB..], "a blocking read");
    }
}

pub(super) async fn every_way_to_write(site: &dyn Site) {
    let (client, data) = (site.client(), seeded_bytes(3, 5 * MIB + 1));
    let (file, moved) = (path("/write"), path("/write-moved"));
    let mut writer = client.create(&file, blocks_of(MIB)).await.unwrap();
    client.rename(&file, &moved).await.unwrap();
    let (mut random, mut rest) = (fastrand::Rng::with_seed(4), &data[..4 * MIB]);
    while !rest.is_empty() {
        let size_max = rest.len().min(1 << random.u32(8..20));
        let piece = rest.split_off(..random.usize(1..=size_max)).unwrap();
        match random.u8(..3) {
            0 => writer.write_all(piece).await.unwrap(),
            1 => writer.write_bytes(piece.to_vec().into()).await.unwrap(),
            _ => AsyncWriteExt::write_all(&mut writer, piece).await.unwrap(),
        }
    }
    let (mut blocking, tail) = (writer.into_blocking(), data[4 * MIB..].to_vec());
    let write_tail = move || {
        tail.chunks(1_000).for_each(|piece| blocking.write_all(piece).unwrap());
        blocking.close()
    };
    spawn_blocking(write_tail).await.unwrap().unwrap();
    assert_same_bytes(&client.read(&moved).await.unwrap(), &data, "mixed writes");

    let mut writer = client.create(&file, CreateOptions::default()).await.unwrap();
    writer.write_all(b"whole").await.unwrap();
    writer.shutdown().await.unwrap();
    assert_eq!(writer.write_all(b"late").await.unwrap_err().to_string(), "`/write': Cannot write: the file is closed");
    assert_eq!(client.read(&file).await.unwrap(), b"whole");

    let overwriting = CreateOptions { overwrite: true, ..CreateOptions::default() };
    let mut writer = client.create(&file, overwriting.clone()).await.unwrap();
    writer.write_all(&data).await.unwrap();
    writer.abort().await.unwrap();
    assert_eq!(client.try_stat(&file).await.unwrap(), None);

    // A writer whose file was replaced can neither finish nor remove the new one.
    let mut loser = client.create(&file, overwriting).await.unwrap();
    client.write(&file, b"winner").await.unwrap();
    assert!(loser.shutdown().await.is_err());
    loser.abort().await.unwrap();
    assert_eq!(client.read(&file).await.unwrap(), b"winner");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_favored_node_gets_the_blocks() {
    let cluster = Cluster::start();
    let client = cluster.client();
    for (number, node) in client.cluster_status().await.unwrap().datanodes.into_iter().enumerate() {
        let (file, address) = (path(&format!("/{number}")), node.info.unwrap().id.transfer_address());
        let options = CreateOptions { replication: Some(1), favored_nodes: vec![address.clone()], ..blocks_of(MIB) };
        store(&client, &file, options, &seeded_bytes(5, 2 * MIB + 1)).await;
        let blocks = client.block_locations(&file).await.unwrap();
        let holders: Vec<_> = blocks.iter().flat_map(|block| &block.replicas).map(|replica| &replica.address).collect();
        assert_eq!(holders, [&address; 3]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_never_continues_into_a_file_that_replaced_its_own() {
    let cluster = Cluster::start();
    let (client, file, data) = (cluster.client(), path("/replaced"), seeded_bytes(6, 3 * MIB));
    store(&client, &file, blocks_of(MIB), &data).await;
    let mut reader = client.open(&file).await.unwrap();
    store(&client, &file, CreateOptions { overwrite: true, ..blocks_of(MIB) }, &seeded_bytes(7, 3 * MIB)).await;
    let on_disk = || (1..=3).any(|node| !super::damage::find(&cluster.datanode_dir(node), &data[..64]).is_empty());
    howdah_integration::eventually("the old replicas were deleted", || !on_disk());

    let (bytes, error) = read_on(&mut reader).await;
    assert!(bytes.is_empty() && matches!(error, Some(Error::Unreadable { offset_bytes: 0, .. })), "{error:?}");
}

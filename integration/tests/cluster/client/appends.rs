//! Appending, flushing and syncing.

use howdah_client::CreateOptions;
use howdah_integration::{Cluster, Site, assert_same_bytes, seeded_bytes};

use super::{KIB, MIB, blocks_of, path, store};

pub(super) async fn appends_and_flushes_at_every_edge(site: &dyn Site) {
    let (client, file, data) = (site.client(), path("/appended"), seeded_bytes(1, 4 * MIB));
    store(&client, &file, blocks_of(MIB), &[]).await;
    let mut length = 0;
    for end in [0, 1, 1, 511, 513, 1_113, 300 * KIB + 1, MIB, MIB, MIB + 7, 2 * MIB + 9] {
        let mut writer = client.append(&file).await.unwrap();
        writer.write_bytes(data[length..end].to_vec().into()).await.unwrap();
        writer.close().await.unwrap();
        length = end;
        assert_same_bytes(&client.read(&file).await.unwrap(), &data[..end], "after an append");
    }

    let mut writer = client.append(&file).await.unwrap();
    assert!(site.client().append(&file).await.is_err(), "a second writer got the file");
    for (step, end) in [9, 10, 10, 10, 700, 1_024, MIB, MIB, MIB + 1].map(|end| 2 * MIB + end).into_iter().enumerate() {
        writer.write_all(&data[length..end]).await.unwrap();
        if step % 2 == 0 { writer.hflush().await } else { writer.hsync().await }.unwrap();
        length = end;
        assert_same_bytes(&client.read(&file).await.unwrap(), &data[..end], "after a flush");
    }
    writer.write_all(&data[length..]).await.unwrap();
    writer.close().await.unwrap();
    assert_same_bytes(&client.read(&file).await.unwrap(), &data, "after the close");
    assert_eq!(client.block_locations(&file).await.unwrap().len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn appends_and_flushes() {
    appends_and_flushes_at_every_edge(&Cluster::start()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_aborted_append_keeps_the_file_and_frees_it() {
    let cluster = Cluster::start();
    let (client, file) = (cluster.client(), path("/file"));
    client.write(&file, b"one").await.unwrap();
    let mut writer = client.append(&file).await.unwrap();
    writer.write_all(b" two").await.unwrap();
    writer.hflush().await.unwrap();
    writer.write_all(b" never sent").await.unwrap();
    writer.abort().await.unwrap();
    client.append(&file).await.unwrap().abort().await.unwrap();
    assert!(client.is_file_closed(&file).await.unwrap());
    assert_eq!(client.read(&file).await.unwrap(), b"one two"[..]);
}

#[tokio::test(flavor = "multi_thread")]
async fn dead_nodes_are_replaced_under_a_write_a_close_and_an_append() {
    let mut cluster = Cluster::builder().separate_roles().datanodes(5).start();
    let (client, file, data) = (cluster.client(), path("/file"), seeded_bytes(2, 600 * KIB));
    let kill_one = async |cluster: &mut Cluster, dead: &mut Vec<usize>| {
        let replicas = client.block_locations(&file).await.unwrap().remove(0).replicas;
        assert_eq!(replicas.len(), 2);
        let address = replicas[dead.len() % 2].address.parse().unwrap();
        let mut living = (1..=5).filter(|number| !dead.contains(number));
        let number = living.find(|&number| cluster.datanode(number).listening_addresses().contains(&address)).unwrap();
        cluster.kill_datanode(number);
        dead.push(number);
    };
    let mut dead = Vec::new();

    let mut writer = client.create(&file, CreateOptions { replication: Some(2), ..blocks_of(MIB) }).await.unwrap();
    for piece in data[..400 * KIB + 2].chunks(200 * KIB + 1) {
        writer.write_all(piece).await.unwrap();
        writer.hsync().await.unwrap();
        kill_one(&mut cluster, &mut dead).await;
    }
    writer.close().await.unwrap();
    kill_one(&mut cluster, &mut dead).await;
    let mut writer = client.append(&file).await.unwrap();
    writer.write_all(&data[400 * KIB + 2..]).await.unwrap();
    writer.close().await.unwrap();
    kill_one(&mut cluster, &mut dead).await;
    assert_same_bytes(&client.read(&file).await.unwrap(), &data, "from the one node that is left");
}

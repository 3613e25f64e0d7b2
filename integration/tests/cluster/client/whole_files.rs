//! Truncating, joining and checksumming files.

use howdah_client::ChecksumMode;
use howdah_integration::{Cluster, Site, assert_same_bytes, block_on, eventually, seeded_bytes};

use super::{MIB, blocks_of, path, store};

#[tokio::test(flavor = "multi_thread")]
async fn whole_files_behave_as_on_apache_hdfs() {
    let cluster = Cluster::start();
    cuts_and_joins(&cluster).await;
    checksums(&cluster).await;
}

pub(super) async fn cuts_and_joins(site: &dyn Site) {
    let (client, data) = (site.client(), seeded_bytes(1, 2 * MIB + 700));
    let [target, source] = ["/whole/target", "/whole/source"].map(path);
    store(&client, &target, blocks_of(MIB), &data[..MIB + 100]).await;
    store(&client, &source, blocks_of(MIB), &data[MIB + 100..]).await;
    client.concat(&target, std::slice::from_ref(&source)).await.unwrap();
    assert_eq!(client.try_stat(&source).await.unwrap(), None);
    assert_same_bytes(&client.read(&target).await.unwrap(), &data, "the joined file");

    client.truncate(&target, MIB as u64 + 777).await.unwrap();
    eventually("the cut is made", || block_on(client.is_file_closed(&target)).unwrap());
    assert_same_bytes(&client.read(&target).await.unwrap(), &data[..MIB + 777], "the cut file");
    assert!(client.recover_lease(&target).await.unwrap());
    assert!(client.set_replication(&target, 2).await.unwrap());
    assert_eq!(client.stat(&target).await.unwrap().replication, 2);
}

/// Three digests do not fill Hadoop's buffer, and two do.
pub(super) async fn checksums(site: &dyn Site) {
    let client = site.client();
    let files = [0, 1, 513, 2 * MIB, 2 * MIB + 5].map(|size| (format!("/sums/{size}"), size));
    for (name, size) in &files {
        store(&client, &path(name), blocks_of(MIB), &seeded_bytes(2, *size)).await;
    }
    for (mode, setting) in [(ChecksumMode::Md5, "MD5MD5CRC"), (ChecksumMode::CompositeCrc, "COMPOSITE_CRC")] {
        let mut ours = String::new();
        for (name, _) in &files {
            let checksum = client.checksum_as(&path(name), mode).await.unwrap();
            ours += &format!("{name}\t{}\t{}\n", checksum.algorithm(), checksum.hex());
        }
        let hadoop = site.hadoop(&["fs", "-D", &format!("dfs.checksum.combine.mode={setting}"), "-checksum"]);
        assert_eq!(ours, hadoop.args(files.iter().map(|file| &file.0)).succeeds().text());
    }
}

//! A DataNode with several disks, and all that can happen to one.

use std::{fs, path::Path};

use howdah_client::DfsPath;
use howdah_integration::{
    Cluster, LoopDisk, Site, as_root, assert_same_bytes, block_on, eventually, howdah, seeded_bytes,
};
use howdah_wire::proto::node::{Usage, Volume};
use tempfile::TempDir;

pub(crate) const VOLUMES: &str = "dfs.datanode.data.dir";

pub(crate) fn list(paths: &[impl AsRef<Path>]) -> String {
    paths.iter().map(|path| path.as_ref().to_str().unwrap()).collect::<Vec<_>>().join(",")
}

/// Of each DataNode.
pub(crate) fn usages(cluster: &Cluster) -> Vec<Usage> {
    cluster.status().datanodes.into_iter().filter_map(|node| node.usage).collect()
}

pub(crate) fn volume(cluster: &Cluster, path: &Path) -> Volume {
    let volumes = usages(cluster).into_iter().flat_map(|usage| usage.volumes);
    volumes.into_iter().find(|volume| Path::new(&volume.path) == path).unwrap_or_default()
}

/// Every third is too large to be packed.
pub(crate) fn file(number: u64) -> (DfsPath, Vec<u8>) {
    let length_bytes = if number.is_multiple_of(3) { 300_000 } else { 3_000 };
    (DfsPath::new(format!("/files/{number}")).unwrap(), seeded_bytes(number, length_bytes))
}

#[track_caller]
pub(crate) fn write(cluster: &Cluster, numbers: std::ops::Range<u64>) {
    let client = cluster.client();
    numbers.map(file).for_each(|(path, content)| block_on(client.write(&path, &content)).unwrap());
}

#[track_caller]
pub(crate) fn assert_readable(cluster: &Cluster, numbers: std::ops::Range<u64>) {
    let client = cluster.client();
    for (path, content) in numbers.map(file) {
        assert_same_bytes(&block_on(client.read(&path)).unwrap(), &content, path.as_str());
    }
}

pub(crate) fn quick() -> howdah_integration::ClusterBuilder {
    Cluster::builder().setting("dfs.heartbeat.interval", "100ms").setting("dfs.blocksize", "1m")
}

#[test]
fn a_lost_volume_is_named_and_its_replicas_are_made_again_while_its_node_goes_on() {
    let root = TempDir::new().unwrap();
    let disks = ["größe 1", "100%"].map(|name| root.path().join(name));
    let cluster = quick().datanodes(2).setting(VOLUMES, list(&disks)).start();
    let [doomed, other] = disks.map(|disk| disk.join("datanode-1"));
    write(&cluster, 0..12);
    eventually("both volumes hold half", || [&doomed, &other].map(|it| volume(&cluster, it).replica_count) == [6, 6]);
    assert!(usages(&cluster).iter().all(|usage| usage.capacity_bytes == usage.volumes[0].capacity_bytes));

    fs::rename(&doomed, root.path().join("pulled")).unwrap();
    assert_readable(&cluster, 0..12);
    eventually("the other volume has it all", || volume(&cluster, &other).replica_count == 12);
    assert!(volume(&cluster, &doomed).failure.starts_with("is missing"));
    assert!(cluster.howdah(&["admin", "nodes"]).run().text().contains("is missing; bring its disk back"));
    write(&cluster, 12..16);
    eventually("the node still takes writes", || volume(&cluster, &other).replica_count == 16);
    assert!(!doomed.exists() && cluster.log().contains(&format!("{} is taken out", doomed.display())));
}

#[test]
fn swapped_foreign_missing_and_replaced_disks_are_told_apart_and_nothing_on_them_is_harmed() {
    let root = TempDir::new().unwrap();
    let disks = ["a", "b"].map(|name| root.path().join(name));
    let mut cluster = quick().datanodes(2).setting(VOLUMES, list(&disks)).start();
    let [[a, foreign], [b, _]] = disks.map(|disk| [1, 2].map(|number| disk.join(format!("datanode-{number}"))));
    let (shelf, rename) = (root.path().join("shelf"), |from: &Path, to: &Path| fs::rename(from, to).unwrap());
    write(&cluster, 0..6);
    let mut after = |change: &dyn Fn()| {
        cluster.stop();
        change();
        cluster.restart();
        assert_readable(&cluster, 0..6);
        (volume(&cluster, &a), cluster.log())
    };

    let (swapped, log) = after(&|| [(&a, &shelf), (&b, &a), (&shelf, &b)].into_iter().for_each(|(x, y)| rename(x, y)));
    assert!(
        swapped.replica_count == 3 && log.contains(&format!("{} was swapped: it was at {}", a.display(), b.display()))
    );
    assert!(after(&|| rename(&a, &shelf)).0.failure.starts_with("is missing"));
    let (intruder, _) = after(&|| rename(&foreign, &a));
    assert!(intruder.failure.starts_with("is foreign: it belongs to the DataNode"), "{intruder:?}");
    assert!(fs::read_dir(a.join("segments")).unwrap().count() > 0);
    let (replacement, log) = after(&|| {
        rename(&a, &foreign);
        fs::create_dir(&a).unwrap();
    });
    assert!(
        replacement.failure.is_empty() && replacement.id != swapped.id && log.contains("was replaced by an empty one")
    );
}

#[test]
fn each_volume_is_locked_and_a_node_without_one_says_why() {
    let (root, cluster) = (TempDir::new().unwrap(), quick().separate_roles().datanodes(0).start());
    let datanode = |home: &str, volumes: &[&str]| {
        let command = howdah(&["datanode", "--free-ports", "--namenode", &cluster.address(), "--dir", home]);
        command.args(volumes.iter().flat_map(|volume| ["--volume", volume])).current_dir(root.path())
    };
    let first = datanode("first", &["a", "b", "./a"]).spawn();
    first.wait_until("it has two volumes", || usages(&cluster).pop().filter(|usage| usage.volumes.len() == 2));
    datanode("second", &["b"]).fails().assert_one_line(&["/b is in use by another server"]);
    drop(first);
    fs::write(root.path().join("file"), "").unwrap();
    datanode("third", &["file/c"]).fails().assert_one_line(&["no volume", "file/c has failed", "Not a directory"]);
    assert!(datanode("fourth", &["c,d"]).fails().stderr.contains("repeat --volume"));
}

#[test]
fn an_unmounted_disk_is_never_mistaken_for_its_mount_point() {
    let (disk, other) = (LoopDisk::new(64 << 20), TempDir::new().unwrap());
    let mut cluster =
        quick().separate_roles().datanodes(1).setting(VOLUMES, list(&[&*disk.path(), other.path()])).start();
    write(&cluster, 0..2);
    as_root("umount").arg("--lazy").arg(disk.path()).succeeds();
    for _start in 0..2 {
        eventually("it is named", || volume(&cluster, &disk.path()).failure.starts_with("is unmounted"));
        cluster.stop();
        cluster.restart();
    }
    write(&cluster, 2..6);
    assert_eq!(fs::read_dir(disk.path()).unwrap().count(), 0);
}
